"""`wakeful deploy` and `wakeful doctor` against the deployed stack."""

import json
import time

import pytest

from tests.support.emulator import wait_for
from tests.support.served import api_of
from tests.support.stack import NAME, on_the_stack
from wakeful.backends.aws.queue import encode
from wakeful.ports.table import Delete, Key, Put
from wakeful.store.orphans import CollectOrphans
from wakeful.store.trees import Tree, save_file
from wakeful.wiring.aws import stack_platform

pytestmark = on_the_stack


@pytest.fixture
def platform(stack, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", stack.emulator.url)
    return stack_platform(NAME)


def doctor(stack, *arguments):
    done = stack.wakeful("doctor", "--stack", NAME, "--json", *arguments)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return {found["check"]: found for found in report["checks"] if found["status"] != "ok"}


def test_doctor_finds_dead_letters_and_late_work_and_redrives(stack, platform):
    sqs, stuck = stack.emulator.client("sqs"), Key("test", "stuck")
    sqs.send_message(QueueUrl=stack.resource("WakeDeadLetters"), MessageBody=encode(Key("test", "dead")))
    now = int(time.time())
    late = {"shard": 0, "ring_at": now + 800, "due_at": (now - 3600) * 1000, "queue": "wake", "rev": "1"}
    platform.store.table.write([Put(stuck, late)])
    found = doctor(stack)
    platform.store.table.write([Delete(stuck)])
    assert found["dead letters"]["detail"].startswith("1 for wake.")
    assert "raise WakeConcurrency" in found["work"]["detail"]

    assert {check: left["status"] for check, left in doctor(stack, "--redrive").items()} == {
        "alarms": "warning"
    }


def test_a_bad_message_fails_alone_and_is_logged_and_counted(stack):
    messages = [{"messageId": "bad", "body": "{"}, {"messageId": "good", "body": encode(Key("no", "row"))}]
    assert stack.invoke("dispatch", {"Records": messages}) == {
        "batchItemFailures": [{"itemIdentifier": "bad"}]
    }
    stack.tick()

    def measured():
        return {"FailedRings", "OverdueSeconds"} <= {
            name for line in stack.logs() if "_aws" in line and line["service"] == NAME for name in line
        }

    wait_for(measured, "the metrics")
    assert any(line.get("level") == "ERROR" and line["exception_name"] == "Invalid" for line in stack.logs())


def test_deploying_again_upgrades_in_place_and_keeps_everything(stack, platform):
    platform.store.blobs.put("kept", b"a package")
    sealed = platform.vault.seal("hunter2", "connection:ann")

    settings = ("LogRetentionDays=7", "Dashboard=true", "MailFrom=a@example.com", "WakeMemory=1024")
    again = stack.deploy(*(f"--set={setting}" for setting in settings), "--tag", "Cost centre=R and D")

    assert again == {"stack": NAME, "url": stack.url, "token": None, "link": None}
    (described,) = stack.emulator.client("cloudformation").describe_stacks(StackName=NAME)["Stacks"]
    assert described["Tags"] == [{"Key": "Cost centre", "Value": "R and D"}]
    upgraded = stack_platform(NAME)
    assert (upgraded.settings.mail_from, upgraded.public_url) == ("a@example.com", stack.url)
    assert upgraded.config.environ["OPENAI_BASE_URL"] == stack.model.base_url
    assert upgraded.store.blobs.get("kept") == b"a package"
    assert upgraded.vault.open(sealed, "connection:ann") == "hunter2"
    assert api_of(stack).get("/v1/runs").status_code == 200


def test_the_dispatch_function_deletes_a_blob_that_no_record_owns(platform):
    store = platform.store
    lost, owned = (save_file(store, "/workspace/", b"x") for _ in range(2))
    store.transact(lambda tx: tx.put(Tree(scope="test", files={"/workspace/a": owned})))
    # The emulator's clock cannot be moved, so the collection starts at its second scan.
    job = CollectOrphans(suspects=(lost.blob, owned.blob), listed_to=None, scans=1)
    store.transact(lambda tx: tx.plan(job))
    wait_for(lambda: store.due(job.ref) is None, "the collection to end")
    assert {lost.blob, owned.blob} & set(store.blobs.written_before(time.time() + 60)) == {owned.blob}

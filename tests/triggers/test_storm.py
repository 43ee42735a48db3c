"""Many senders and workers at once, on SQLite and on the emulator's DynamoDB and S3."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.support.emulator import emulate, template
from wakeful.backends.aws.blobs import S3Blobs
from wakeful.backends.aws.clients import Clients
from wakeful.backends.aws.queue import SqsQueue
from wakeful.backends.aws.table import DynamoTable
from wakeful.manifest.models import DEFAULT_MODEL
from wakeful.models.script import ScriptedModel, parse_script
from wakeful.store.deliveries import Delivery
from wakeful.store.tick import tick

ON_EMULATOR = pytest.mark.xdist_group("triggers-emulator")


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with emulate(tmp_path_factory.mktemp("emulator")) as emulator:
        yield emulator


@pytest.fixture
def aws(world, emulator, monkeypatch):
    """Moves the world's table and blobs there. Its queue stays, since SQS would keep real time."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    clients, name = Clients(), f"test-{uuid.uuid4().hex}"
    declared = template()["Resources"]["Table"]["Properties"]
    shape = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
    clients.dynamodb.create_table(TableName=name, **{part: declared[part] for part in shape})
    clients.s3.create_bucket(Bucket=name)
    world.store.table, world.store.blobs = DynamoTable(clients, name), S3Blobs(clients, name)
    world.store.transact(lambda tx: tx.put(world.user))
    return clients


class NoisyQueue:
    """Drops a tenth of the rings, and gives the rest twice."""

    def __init__(self, queue):
        self.queue, self.chance = queue, random.Random(0)

    def ring(self, rings):
        self.queue.ring([ring for ring in rings if self.chance.random() >= 0.1] * 2)


@pytest.mark.parametrize(
    ("backend", "window"), [("local", 0), ("local", 30), pytest.param("aws", 30, marks=ON_EMULATOR)]
)
def test_500_deliveries_from_16_threads_are_each_in_exactly_one_run(request, world, hook, backend, window):
    if backend == "aws":
        request.getfixturevalue("aws")
    agent, bodies = (
        hook(window),
        [str(number).ljust(5000 if number % 50 == 0 else 0) for number in range(500)],
    )
    world.store.queue = NoisyQueue(world.queue)
    script = parse_script({"rules": [{"steps": [{"say": "NO_REPLY"}]}]}, "script")
    world.models[DEFAULT_MODEL] = ScriptedModel(script, id="script:inline")

    def send(body):
        world.clock.advance(0.2)  # So windows close while deliveries still arrive.
        return agent.post(body).status

    with ThreadPoolExecutor(16) as senders, ThreadPoolExecutor(3) as workers:

        def work():
            list(workers.map(lambda _: world.drain(), range(3)))

        sent = [senders.submit(send, body) for body in bodies]
        while wait(sent, 0.01).not_done:
            work()
        assert {answer.result() for answer in sent} == {202}
        for _ in range(500):
            world.clock.advance(61)
            tick(world.platform.store)
            work()
            waiting = world.store.page(Delivery.of(agent.state().id), limit=1).items
            if not waiting and all(run.finished for run in agent.runs()):
                break

    wakes = agent.bodies()
    assert sorted(body for wake in wakes for body in wake) == sorted(bodies)
    assert {run.status for run in agent.runs()} == {"success"}
    assert 1 < len(wakes) < 50 if window else len(wakes) == 500


@ON_EMULATOR
def test_a_delivery_takes_three_aws_calls_and_four_when_it_goes_to_s3(world, hook, aws):
    agent, calls = hook(), []
    url = aws.sqs.create_queue(QueueName=uuid.uuid4().hex)["QueueUrl"]
    world.store.queue = SqsQueue(aws, {"dispatch": url})
    for client in (aws.dynamodb, aws.s3, aws.sqs):
        client.meta.events.register("before-call", lambda model, **_: calls.append(model.name))

    def cost(body, headers=None):
        calls.clear()
        assert agent.post(body, headers).status == 202
        return list(calls)

    small = ["UpdateItem", "TransactWriteItems", "SendMessageBatch"]
    assert cost("the first of its minute") == cost("x" * 4096) == cost("a", {"webhook-id": "1"}) == small
    assert cost("a", {"webhook-id": "1"}) == ["UpdateItem", "TransactWriteItems", "GetItem"]
    assert cost("x" * 4097) == ["UpdateItem", "PutObject", "TransactWriteItems", "SendMessageBatch"]

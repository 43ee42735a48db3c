"""The examples as their users run them, and the SDK against a real `wakeful serve`."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from pydantic import BaseModel, field_validator

from tests.support.model_server import calls
from tests.support.programs import wakeful
from tests.support.served import TOKEN, Served, api_of, eventually
from wakeful.sdk import Agent, RunFailed, Skills, generate_text, generate_text_async, toolbox

EXAMPLES = Path(__file__).parents[2] / "examples/sdk"
NEW_DEAL = {"events": [{"event_type": "record.created", "id": {"object_id": "id-deals", "record_id": "d1"}}]}
TYPED = """
from typing import assert_type
from score_deals import Score
from wakeful_generated import AttioObject, toolbox
from wakeful.sdk import Agent, JobEvent, ScheduleEvent, Triggers, create_job, generate_text

assert_type(generate_text("", output_schema=Score), Score)
assert_type(generate_text(""), str)
async def main() -> None:
    assert_type(await Agent.create().run_and_wait_async("", Score), Score)
def either(event: JobEvent) -> None: ...
def timed(event: ScheduleEvent) -> None: ...
create_job("a", [Triggers.schedule(), Triggers.webhook()], either)
create_job("b", [Triggers.watch("")], timed)  # type: ignore[arg-type]
toolbox.attio.get_record(object=AttioObject.DEALS, record_id="d1")
toolbox.attio.get_record(object=AttioObject.DEALS)  # type: ignore[call-arg]
"""


class Even(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def _even(cls, n):
        assert n % 2 == 0 and 100 / n
        return n


@contextmanager
def serving_jobs(file, data, environ, *stand_ins):
    command = [sys.executable, "-m", "wakeful", "serve", "--port", "0", "--data", data, "--jobs", file]
    environ = {**os.environ, **environ, "WAKEFUL_OWNER_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for word in process.stdout.readline().split() if word.startswith("http"))
            api = api_of(Served(process, url, None, None))
            for service in stand_ins:
                api.put(f"/v1/connections/{service.name}", json={"token": service.token}).raise_for_status()
            yield api
        finally:
            process.terminate()


def new_deal(api, job):
    def finished():
        return [run for run in api.get(f"/v1/installs/job_{job}/runs").json()["items"] if run["finished_at"]]

    before, url = (
        len(finished()),
        api.post(f"/v1/installs/job_{job}/triggers/attio/url", json={}).json()["url"],
    )
    httpx2.post(url, json=NEW_DEAL).raise_for_status()
    return eventually(lambda: len(runs := finished()) > before and runs)[0]


def test_a_deal_is_written_only_for_a_valid_score_and_a_program_works_remotely(
    tmp_path, environ, model_server, attio, monkeypatch
):
    score = {"score": 850, "rationale": "A good fit.", "next_action": "accept"}
    model_server.queue(json.dumps(score), json.dumps(score), json.dumps(score | {"score": 85}))
    with serving_jobs(EXAMPLES / "score_deals.py", tmp_path / "data", environ, attio) as api:
        failed = new_deal(api, "score-new-deal")
        assert failed["status"] == "failed" and "output schema" in failed["error"]
        assert {request.method for request in attio.requests} == {"GET"}
        assert new_deal(api, "score-new-deal")["status"] == "success"
        assert (attio.records["deals"]["d1"]["fit_score"], attio.notes[0]["content"]) == (85, "A good fit.")
        assert (
            "<data-" in model_server.requests[0].prompt and "Acme renewal" in model_server.requests[0].prompt
        )

        monkeypatch.setenv("WAKEFUL_URL", str(api.base_url))
        monkeypatch.setenv("WAKEFUL_TOKEN", TOKEN)
        name = "word " * 20_000
        model_server.queue(calls("attio_create_record", object="deals", values={"name": name}), '{"n": 2}')
        options = {"tool_approvals": ["attio.write"], "on_approval": lambda _: True}
        assert (
            generate_text("Go.", skills=[Skills.attio(object="deals")], output_schema=Even, **options).n == 2
        )
        assert toolbox.attio.get_record(object="deals", record_id="new1")["values"]["name"] == name


@pytest.mark.parametrize(("n", "reason"), [(3, "Assertion failed"), (0, "ZeroDivisionError")])
def test_an_answer_that_a_validator_refuses_fails_its_run_on_a_deployment(served, monkeypatch, n, reason):
    monkeypatch.setenv("WAKEFUL_URL", served.url)
    monkeypatch.setenv("WAKEFUL_TOKEN", served.token)
    served.model.queue(*[json.dumps({"n": n})] * 2)
    with pytest.raises(RunFailed, match=reason) as raised:
        generate_text("Go.", output_schema=Even)
    run = api_of(served).get(f"/v1/runs/{raised.value.run_id}").json()
    assert (run["status"], run["output"], run["reply"]) == ("failed", None, None) and reason in run["error"]


def test_a_validator_gets_the_answer_repaired_on_a_deployment_within_the_same_budgets(served, monkeypatch):
    monkeypatch.setenv("WAKEFUL_URL", served.url)
    monkeypatch.setenv("WAKEFUL_TOKEN", served.token)
    served.model.queue('{"n": 3}', '{"n": 2}')
    [end] = [event for event in Agent.create().run("Go on.", Even) if event.type == "run.finished"]
    assert (end.status, end.output, end.usage.turns) == ("success", Even(n=2), 2)
    repair = served.model.requests[-1]
    assert "Assertion failed" in repair.prompt and repair.text.count("Go on.") == 1

    served.model.queue('{"n": 3}')
    with pytest.raises(RunFailed, match="max_turns"):
        generate_text("Go.", output_schema=Even, policy={"budgets": {"max_turns": 1}})

    served.model.queue("Not JSON.", '{"n": 3}')  # The one repair goes on the schema.
    with pytest.raises(RunFailed, match="even after a repair"):
        asyncio.run(generate_text_async("Go.", output_schema=Even))


def test_the_generated_module_is_typed_and_a_job_runs_on_it(
    machine, tmp_path, environ, model_server, attio, slack
):
    slack.channels |= {"C4": "deal_desk", "C5": "2027", "C6": 'a"""b', "C7": "日本"}
    folder = shutil.copytree(EXAMPLES, tmp_path / "project")
    assert wakeful("generate", cwd=folder).returncode == 0
    (folder / "typed.py").write_text(TYPED)
    checks = ["--config-file", EXAMPLES.parents[1] / "pyproject.toml", "--follow-imports", "silent"]
    cache = ["--cache-dir", Path(os.environ["XDG_CACHE_HOME"]) / "mypy-sdk"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *checks, *cache, *folder.glob("*.py")],
        cwd=folder,
        env={**os.environ, "MYPYPATH": str(EXAMPLES.parents[1] / "shared")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    model_server.queue(calls("slack_post_message", channel="#deal-desk", text="A fit."), "Briefed.")
    with serving_jobs(folder / "brief_the_desk.py", tmp_path / "data", environ, attio, slack) as api:
        assert new_deal(api, "brief-the-desk")["reply"] == "Briefed."
    assert [post["channel"] for post in slack.posts] == ["deal-desk"]


def test_the_router_streams_and_asks_before_it_writes(machine, model_server, attio):
    model_server.queue(
        calls("attio_update_record", object="deals", record_id="d1", values={"stage": "Won"}), "Routed."
    )
    command = [sys.executable, EXAMPLES / "route_with_approval.py", "d1"]
    done = subprocess.run(command, input="n\n", capture_output=True, text=True, check=True)
    assert "[attio_update_record was refused" in done.stdout and done.stdout.endswith("success: Routed.\n")
    assert attio.requests == []

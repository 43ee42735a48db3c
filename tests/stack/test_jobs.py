import httpx2

from tests.support.served import api_of, eventually
from tests.support.stack import NAME, on_the_stack

pytestmark = on_the_stack

JOBS = """
import os
from greetings import PROMPT
from wakeful.sdk import Triggers, create_job, generate_text

def greet(event):
    return f"{generate_text(PROMPT + event.format_for_agent())} {os.environ['WAKEFUL_JOBS_FILE']}"

create_job("greet", [Triggers.webhook()], greet)
"""


def test_a_deployed_job_runs_in_its_own_function_and_is_not_dropped_by_accident(stack, tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    (tmp_path / "greetings.py").write_text("PROMPT = 'Greet the sender.'")
    (tmp_path / ".env").write_text("SECRET=1")
    api = api_of(stack)
    try:
        stack.deploy("--jobs", tmp_path / "jobs.py")
        shipped = {path.name for path in (stack.built / "JobsFunction/code").iterdir() if path.is_file()}
        assert shipped == {"jobs.py", "greetings.py"}
        stack.model.queue("Hello.")
        url = stack.wakeful("webhook", "job_greet", "webhook").stdout.strip()
        httpx2.post(url, json={"from": "Ada"}, timeout=90).raise_for_status()

        def finished():
            stack.tick()
            return [
                run for run in api.get("/v1/installs/job_greet/runs").json()["items"] if run["finished_at"]
            ]

        assert [(run["error"], run["reply"]) for run in eventually(finished)] == [(None, "Hello. jobs.py")]
        assert "--no-jobs" in stack.wakeful("deploy", "--stack", NAME, "--yes").stderr
    finally:
        stack.deploy("--no-jobs")
    assert httpx2.post(url, json={}, timeout=90).status_code == 409

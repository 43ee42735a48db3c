"""A GitHub token dies, and the model says nothing. Through the real CLI, against `wakeful serve`."""

import json

from tests.manifest.folders import agent_package, write
from tests.support.github import GitHub
from tests.support.model_server import calls
from tests.support.served import api_of, eventually, serving

AGENT = "@you/notes"


def test_a_dead_token_is_seen_and_mended_from_the_command_line(tmp_path, model_server, site):
    github = GitHub(site)
    model_server.decide = lambda asked: "NO_REPLY" if asked.results else calls("github_list_repos")
    weekly = {"schedule": {"every": "friday", "at": "16:00", "timezone": "UTC"}}
    policy = {"triggers": {"weekly": {"expect": {"every": "168h"}}}}
    package = agent_package(policy, id=AGENT, tools=["github.read"], triggers={"weekly": weekly})
    folder = write(tmp_path / "notes", package)
    with serving(tmp_path / "data", model_server, site, **github.environ) as served, api_of(served) as api:

        def cli(*arguments, code=0, **options):
            done = served.wakeful(*arguments, **options)
            assert done.returncode == code, done.stderr
            return done.stdout

        cli("publish", folder, "--note", "First.")
        api.post("/v1/installs", json={"agent": AGENT}).raise_for_status()
        cli("connect", "github", "--token-stdin", stdin=github.token)
        github.tokens.clear()

        run_id = json.loads(cli("trigger", "run", AGENT, "weekly", "--json"))["run_id"]
        eventually(lambda: len(api.get("/v1/status").json()["items"]) == 2, 30)
        assert api.get(f"/v1/runs/{run_id}").json()["status"] == "failed"
        assert [note["topic"] for note in api.get("/v1/notifications").json()["items"]] == ["connection"]
        assert "`wakeful connect github --token-stdin`" in cli("status", code=1)
        [trigger] = json.loads(cli("trigger", "list", AGENT, "--json"))["items"]
        assert (trigger["failures"], trigger["succeeded_at"]) == (1, None)
        assert run_id in cli("trigger", "history", AGENT)

        for _ in range(9):
            api.post(f"/v1/installs/{api.get(f'/v1/runs/{run_id}').json()['install']}/triggers/weekly/run")
        eventually(lambda: api.get("/v1/status").json()["items"][-1]["kind"] == "paused", 60)
        assert "weekly (paused): every Friday at 16:00 (UTC); should succeed" in cli(
            "installs", "show", AGENT
        )

        github.tokens.add("a-new-token")
        cli("connect", "github", "--token-stdin", stdin="a-new-token")
        assert cli("status") == "Nothing needs you.\n"
        assert cli("trigger", "off", AGENT, "weekly") == "weekly is off.\n"
        assert cli("trigger", "on", AGENT, "weekly").startswith("weekly is on. Its next wake is at")

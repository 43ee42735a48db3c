"""One user publishes the release-notes agent. Another installs it, connects GitHub and gets the notes."""

import json
import os
import re
import subprocess
import sys
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx2

from tests.support.github import GitHub
from tests.support.model_server import calls
from tests.support.programs import wakeful
from tests.support.served import api_of, eventually

BRIEF = "Every Friday, draft release notes from the pull requests merged into acme/app. Follow style.md."
WEEK = {"repo": "acme/app", "since": "2027-01-02", "until": "2027-01-08"}


def think(asked):
    if asked.instructions.startswith("Edit"):
        return "New: " + ", ".join(re.findall(r'"title":"(.*?)"', asked.prompt))
    if (step := len(asked.results)) < 2:
        return [calls("load_skill", name="tone"), calls("github_list_merged_pull_requests", **WEEK)][step]
    if step == 2:
        return calls("hand_to_editor", task=asked.results[1])
    greeting = re.search(r'Begin with "(.*?)"', asked.results[0])[1]
    return f"{greeting} {asked.results[2].splitlines()[1]}"


def packages(publisher):
    friday = {"schedule": {"every": "friday", "at": "16:00", "timezone": "user"}}
    tools = [
        "service:@terminus/web",
        {"id": "github.read", "when": "Read this week's merged pull requests."},
        f"skill:@{publisher}/tone",
        f"agent:@{publisher}/editor",
    ]
    return {
        "tone": {"SKILL.md": '---\nname: tone\ndescription: How we write.\n---\nBegin with "Good news!"\n'},
        "editor": {"AGENT.md": "Edit what you are given.", "terminus.json": '{"kind": "agent"}'},
        "release-notes": {
            "AGENT.md": BRIEF,
            "style.md": "For customers.",
            "terminus.json": json.dumps({"kind": "agent", "tools": tools, "triggers": {"weekly": friday}}),
        },
    }


def connect_in_a_browser(environ, *arguments, paste=False):
    """Runs the real command, and follows its link as a browser would: to the end, or on another machine."""
    command = [sys.executable, "-m", "wakeful", "connect", *arguments, "--json"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env={**os.environ, **environ}, text=True, **pipes) as process:
        try:
            said = ""
            while not (line := process.stderr.readline()).startswith("http"):
                assert line, said
                said += line
            page = httpx2.get(line.strip(), follow_redirects=not paste, timeout=90)
            assert paste or "close this page" in page.text, page.text
            out, err = process.communicate(page.headers["location"] + "\n" if paste else None, timeout=90)
        finally:
            process.kill()
    assert process.returncode == 0, err
    return json.loads(out)


def is_published_installed_and_connected(deployment, folder):
    """The deployment must have been started with `GitHub(deployment.site).environ`."""

    def cli(*arguments):
        done = deployment.wakeful(*arguments)
        assert done.returncode == 0, done.stderr

    def wake():
        run_id = bo.post(f"{install}/triggers/weekly/run").json()["run_id"]

        def told():
            deployment.tick()
            return [note for note in bo.get("/v1/notifications").json()["items"] if run_id in note["link"]]

        return run_id, eventually(told)[0]["text"]

    def updated():
        deployment.tick()
        return bo.get(install).json()["version"] == "0.0.2"

    github, ada, deployment.model.decide = GitHub(deployment.site), api_of(deployment), think
    github.lifetime = 8 * 3600
    github.pull("acme/app", "Old news", "2027-01-01T12:00:00Z")
    github.pull("acme/app", "Dark mode", "2027-01-05T12:00:00Z")
    github.pull("acme/app", "Exports", "2027-01-08T12:00:00Z")
    publisher = ada.get("/v1/me").json()["handle"]
    for slug, files in packages(publisher).items():
        (folder / slug).mkdir()
        for name, text in files.items():
            (folder / slug / name).write_text(text)
        cli("push", folder / slug)
        cli("publish", folder / slug, "--note", "First.")

    code = ada.post("/v1/users", json={"handle": "bo"}).json()["url"].partition("#")[2]
    sign_in = {"code": code, "name": "laptop", "timezone": "Asia/Tokyo"}
    token = ada.post("/v1/sign-in", json=sign_in).json()["token"]
    as_bo = {"WAKEFUL_URL": deployment.url, "WAKEFUL_TOKEN": token}
    bo = httpx2.Client(base_url=deployment.url, headers={"Authorization": f"Bearer {token}"}, timeout=90)
    installed = wakeful("install", f"@{publisher}/release-notes", "--yes", "--json", env=as_bo)
    assert "wakeful connect github" in installed.stderr
    install = f"/v1/installs/{json.loads(installed.stdout)['id']}"
    slot = datetime.fromisoformat(bo.get(f"{install}/triggers/weekly").json()["next"])
    assert f"{slot.astimezone(ZoneInfo('Asia/Tokyo')):%A %H:%M}" == "Friday 16:00"

    assert connect_in_a_browser(as_bo, "github")["account"] == "octo"
    assert bo.get(install).json()["missing_connections"] == []
    assert ada.get("/v1/connections/github").json()["status"] == "not_connected"
    github.tokens.clear()  # As if the week had passed: the worker must renew the token that the API stored.
    run_id, told = wake()
    assert (told, github.refreshes) == ("Good news! New: Dark mode, Exports", 1)
    assert ada.get(f"/v1/runs/{run_id}").status_code == 404
    seen = bo.get(f"/v1/runs/{run_id}/log").text + str([asked.body for asked in deployment.model.requests])
    assert [secret for secret in (*github.issued, github.client_secret) if secret in seen] == []

    assert bo.patch(f"{install}/triggers/weekly", json={"enabled": False}).is_success
    (folder / "release-notes/style.md").write_text("For customers, and shorter.")
    cli("publish", folder / "release-notes", "--note", "Shorter.")
    eventually(updated)
    weekly = bo.get(f"{install}/triggers/weekly").json()
    assert (weekly["enabled"], weekly["next"]) == (False, None)
    assert bo.delete(install).is_success

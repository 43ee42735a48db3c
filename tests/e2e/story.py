"""An agent folder is pushed, published and installed, and then wakes in all four ways."""

import json
import re

import httpx2

from tests.support.model_server import calls
from tests.support.served import api_of, eventually

PAGE = "<html><body><h1>Kettle</h1><p>Now ${}</p></body></html>"


def think(asked):
    if trigger := re.search(r'trigger "(\w+)"', asked.prompt):
        return f"Woken by {trigger[1]}.\nThat is all."
    if len(asked.prompts) > 1:
        return f"You have written {len(asked.prompts)} times."
    steps = [calls("read_file", path="motto.txt"), calls("write_file", path="met.txt", content="Ada")]
    return steps[len(asked.results)] if len(asked.results) < 2 else asked.results[0].splitlines()[1]


def wakes_in_all_four_ways(deployment, folder):
    def cli(*arguments):
        done = deployment.wakeful(*arguments, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def finished(trigger):
        deployment.tick()
        runs = api.get(f"/v1/installs/{install}/runs", params={"trigger": trigger}).json()["items"]
        return runs if runs and all(run["finished_at"] for run in runs) else None

    def told_of(run):
        notes = api.get("/v1/notifications").json()["items"]
        return [(note["agent"], note["text"]) for note in notes if run["id"] in note["link"]]

    def prompt_of(run):
        return api.get(f"/v1/runs/{run['id']}/log").json()["items"][0]["text"]

    api, deployment.model.decide = api_of(deployment), think
    price = {"url": deployment.site.route("/kettle", PAGE.format("60.00")), "pattern": r"\$([0-9.]+)"}
    triggers = {
        "minutely": {"schedule": {"cron": "* * * * *", "timezone": "UTC"}},
        "deploys": {"webhook": {"coalesce_seconds": 15}, "prompt": "Summarise the deploys."},
        "price": {"watch": {**price, "condition": {"below": 50}}},
    }
    (folder := folder / "four-ways").mkdir()
    (folder / "AGENT.md").write_text("Be brief.")
    (folder / "motto.txt").write_text("Always awake.")
    (folder / "terminus.json").write_text(json.dumps({"kind": "agent", "triggers": triggers}))
    address = cli("push", folder)["id"]
    cli("publish", folder, "--note", "First.")
    install = cli("install", address, "--yes")["id"]

    hook = cli("webhook", install, "deploys")["url"]
    for number in (1, 2, 2, 3):
        sent = httpx2.post(
            hook, json={"deploy": f"v{number}"}, headers={"Idempotency-Key": str(number)}, timeout=90
        )
        assert sent.status_code == 202

    turn = api.post(f"/v1/installs/{install}/chat", json={"message": "What is your motto?", "wait": 0}).json()
    followed = deployment.wakeful("runs", "follow", turn["id"], "--json").stdout.splitlines()
    assert [json.loads(line)["seq"] for line in followed] == list(range(1, len(followed) + 1))
    assert json.loads(followed[-1])["reply"] == "Always awake."
    assert api.get(f"/v1/installs/{install}/files/met.txt").text == "Ada"
    again = deployment.wakeful("chat", address, "Again.", "--resume", turn["conversation_id"])
    assert again.stdout == "You have written 2 times.\n"

    eventually(lambda: api.get(f"/v1/installs/{install}/triggers/price/history").json()["items"])
    assert finished("price") is None
    deployment.site.route("/kettle", PAGE.format("41.50"))
    assert api.post(f"/v1/installs/{install}/triggers/price/run").is_success
    [drop] = eventually(lambda: finished("price"))
    assert "41.5" in prompt_of(drop)

    [burst] = eventually(lambda: finished("deploys"))
    assert re.findall(r"\bv\d\b", prompt_of(burst)) == ["v1", "v2", "v3"]

    slot = eventually(lambda: finished("minutely"))[-1]
    for run in (drop, burst, slot):
        assert run["status"] == "success"
        assert eventually(lambda run=run: told_of(run)) == [(address, f"Woken by {run['trigger']}.")]
    assert api.delete(f"/v1/installs/{install}").is_success
    assert httpx2.post(hook, json={}, timeout=90).status_code == 404
    return hook

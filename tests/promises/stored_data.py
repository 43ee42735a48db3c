"""A data folder as text: a JSON line for each row, blob and key. Run it with a name to make a new sample."""

import hmac
import json
import sqlite3
import sys
import tempfile
from base64 import b64decode, b64encode
from contextlib import closing
from pathlib import Path

import httpx2

from tests.proofs.offline import OfflineNet, cut_off
from tests.registry.samples import DAILY, service, skill
from tests.support.api import Api
from tests.support.clock import FakeClock
from tests.support.model_server import ModelServer, calls
from tests.support.world import World
from wakeful.backends.local.table import SqliteTable
from wakeful.ports.table import Key, Put

FOLDER = Path(__file__).parent / "stored"
SERVICE_KEY, SIGNING_SECRET = "a-sample-service-key", "a-sample-signing-secret"
TRIGGERS = {
    **DAILY,
    "deploys": {"webhook": {"coalesce_seconds": 300}},
    "price": {"watch": {"url": "https://shop.example.com/kettle", "pattern": r"\$([0-9.]+)"}},
}


def open_world(folder, clock, model_server, price):
    """Also gives the list of its outgoing requests."""
    world, sent = World(folder, clock, model_server.environ), []

    def answer(request):
        sent.append(request)
        return httpx2.Response(200, html=f"<p>Now ${price}</p>")

    cut_off(world, model_server, OfflineNet(answer=answer))
    model_server.decide = lambda _: "Noted."
    return world, sent


def live_a_little(world, model_server):
    """Gives what the people in the sample know, and the store does not."""
    api = Api(world)
    ada, bob = api.owner, api.user("bob")
    ada.publish("style", skill())
    ada.publish("crm", service(), kind="service", auth="key")
    ada.put("/v1/service-keys/ada/crm", {"key": SERVICE_KEY})
    tools, policy = ["skill:@ada/style", "service:@ada/crm"], {"approvals": ["edit_file"]}
    for instructions in ("Be brief.", "Be very brief."):
        ada.publish("plan", {"AGENT.md": instructions}, tools=tools, triggers=TRIGGERS, policy=policy)
    ada.patch(ada.creation("plan"), {"price": 5, "visitors": {"allowed": True}})
    install = bob.install("@ada/plan")
    world.advance(120)
    bob.post("/v1/channels", {"kind": "webhook", "to": "https://inbox.example.com/told"})
    bob.post("/v1/routines", {"routine": {"name": "Digest", "prompt": "Sum up.", "cron": "0 8 * * *"}})
    model_server.queue(calls("write_file", path="diary.txt", content="Kettle: dear."))
    conversation = bob.chat(install, "My word is marzipan.")["conversation_id"]
    model_server.queue(calls("edit_file", path="diary.txt", old_text="dear", new_text="cheap"))
    bob.chat(install, "Correct the diary.")
    visit = api.nobody.post("/v1/visits/ada/plan", {})["token"]
    hook = bob.post(
        f"/v1/installs/{install.id}/triggers/deploys/url", {"verify": "github", "secret": SIGNING_SECRET}
    )
    known = {"token": bob.token, "visit": visit, "install": install.id, "conversation": conversation}
    for body in ("v1", "v2" + "." * 4096):
        deliver(api, hook["url"], body).raise_for_status()
    return known | {"hook": hook["url"], "at": world.clock.now()}


def deliver(api, url, body):
    signature = hmac.digest(SIGNING_SECRET.encode(), body.encode(), "sha256").hex()
    return api.http.post(url, content=body, headers={"X-Hub-Signature-256": f"sha256={signature}"})


def dump(folder, known):
    lines = [{"known": known}]
    with closing(sqlite3.connect(folder / "wakeful.db")) as database:
        for pk, sk, attributes in database.execute("select pk, sk, attributes from items order by pk, sk"):
            lines.append({"pk": pk.decode(), "sk": sk.decode(), "attributes": json.loads(attributes)})
    blobs = (path for path in sorted(folder.rglob("*@blob")) if "uploads" not in path.parts)
    for path in (folder / "vault.key", *blobs):
        content = path.read_bytes()
        form = {"text": content.decode()} if content.isascii() else {"base64": b64encode(content).decode()}
        lines.append({"file": path.relative_to(folder).as_posix(), **form})
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def load(sample, folder):
    """Fills a data folder. Gives what is known beside it, and the keys of its rows."""
    first, *lines = map(json.loads, sample.read_text().splitlines())
    for line in (line for line in lines if "file" in line):
        (path := folder / line["file"]).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(line["text"].encode() if "text" in line else b64decode(line["base64"]))
    rows = {Key(line["pk"], line["sk"]): line["attributes"] for line in lines if "pk" in line}
    with closing(SqliteTable(folder / "wakeful.db")) as table:
        for key, attributes in rows.items():
            table.write([Put(key, attributes)])
    return first["known"], list(rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, ModelServer() as server:
        world, _ = open_world(Path(temporary), FakeClock(), server, "60.00")
        text = dump(Path(temporary), live_a_little(world, server))
    (FOLDER / f"{sys.argv[1]}.jsonl").write_text(text)

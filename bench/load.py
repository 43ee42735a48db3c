"""What `wakeful serve` takes in: deliveries to one coalescing trigger, and schedules that share a minute."""

import asyncio
import json
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any
from urllib.parse import urlsplit

from bench.meter import QUIET, Figure, report
from tests.support.model_server import ModelServer, Reply
from tests.support.served import serving
from tests.support.site import Site
from wakeful.errors import WakefulError
from wakeful.sdk.client import Client

DELIVERIES, SENDERS = 6000, 16
AGENTS, SCHEDULES_EACH = 10, 100
LEAD_SECONDS = 90  # For installing them all before their minute.


def install(served: Any, folder: Path, triggers: dict[str, Any]) -> str:
    folder.mkdir()
    (folder / "AGENT.md").write_text(f"You are {folder.name}.")  # Equal folders would be one agent.
    (folder / "terminus.json").write_text(json.dumps({"kind": "agent", "triggers": triggers}))
    address = json.loads(served.wakeful("push", folder, "--json").stdout)["id"]
    served.wakeful("publish", folder, "--note", "First.")
    return str(json.loads(served.wakeful("install", address, "--yes", "--json").stdout)["id"])


async def send(url: str, numbers: range) -> None:
    """Plain sockets, so that the senders leave both cores to the server as far as they can."""
    parts = urlsplit(url)
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
    for number in numbers:
        body = json.dumps({"number": number, "text": "x" * 500})
        head = f"Host: {parts.netloc}\r\nContent-Type: application/json\r\nIdempotency-Key: {number}\r\n"
        writer.write(
            f"POST {parts.path} HTTP/1.1\r\n{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        answer = await reader.readuntil(b"}")
        assert answer.startswith(b"HTTP/1.1 202"), answer
    writer.close()


def deliveries_a_second(served: Any, folder: Path) -> Figure:
    installed = install(served, folder / "hooks", {"burst": {"webhook": {"coalesce_seconds": 5}}})
    url = json.loads(served.wakeful("webhook", installed, "burst", "--json").stdout)["url"]

    async def flood() -> None:
        await asyncio.gather(*(send(url, range(first, DELIVERIES, SENDERS)) for first in range(SENDERS)))

    began = time.monotonic()
    asyncio.run(flood())
    return Figure("deliveries acknowledged", DELIVERIES / (time.monotonic() - began), "a second", least=300)


def shared_minute(served: Any, folder: Path) -> Figure:
    minute = (time.time() + LEAD_SECONDS) // 60 * 60 + 60
    daily = {"every": "day", "at": f"{datetime.fromtimestamp(minute, UTC):%H:%M}", "timezone": "UTC"}
    triggers = {f"slot-{number}": {"schedule": daily} for number in range(SCHEDULES_EACH)}
    for number in range(AGENTS):
        install(served, folder / f"timed-{number}", triggers)
    time.sleep(minute + 60 - time.time())
    with closing(Client(served.url, served.token)) as api:
        runs = [run for run in api.items("/v1/runs", limit=200) if run["trigger"] in triggers]
    assert len(runs) == AGENTS * SCHEDULES_EACH, f"Only {len(runs)} were recorded within the minute."
    last = max(datetime.fromisoformat(run["created_at"]).timestamp() for run in runs)
    return Figure(f"{len(runs):,} schedules of one minute, all recorded after", last + 1 - minute, "s", 60)


def beside_another_user(served: Any, folder: Path) -> list[Figure]:
    """The owner's wait for a chat and for a webhook, with another user's slow work and without."""
    owner, hold = Client(served.url, served.token), threading.Event()
    code = owner.call("POST", "/v1/users", {"handle": "other"})["url"].partition("#")[2]
    other = replace(served, token=owner.call("POST", "/v1/sign-in", {"code": code, "name": "Bench"})["token"])
    served.model.decide = lambda asked: Reply("Late.", hold=hold) if "Slow." in asked.prompt else "Done."
    page = served.site.route("/slow", lambda _: hold.wait(25) and "Read.")
    hook = {"webhook": {}, "prompt": "Slow."}
    theirs = install(
        other, folder / "theirs", {"hook": hook, "page": {"watch": {"url": page, "interval_minutes": 60}}}
    )
    mine = install(served, folder / "mine", {"hook": {"webhook": {"coalesce_seconds": 3600}}})
    url = json.loads(served.wakeful("webhook", mine, "hook", "--json").stdout)["url"]

    def waits() -> list[float]:
        requests = [(f"/v1/installs/{mine}/chat", {"message": "Hi."}), (urlsplit(url).path, {})]
        return [median(repeat(partial(owner.call, "POST", *r), number=1, repeat=41)) for r in requests]

    def press(path: str, body: dict[str, Any]) -> None:
        with closing(Client(other.url, other.token)) as api, suppress(WakefulError):
            api.call("POST", f"/v1/installs/{theirs}/{path}", body)

    alone = waits()
    load = [("chat", {"message": "Slow."}), ("triggers/hook/run", {})] * 16 + [("triggers/page/run", {})] * 40
    with ThreadPoolExecutor(len(load)) as pool:
        for request in load:
            pool.submit(press, *request)
        time.sleep(5)
        loaded = waits()
        hold.set()
    names = ("a chat beside another user's slow work", "a delivery beside the same")
    return [Figure(n, b / a, "times as long", 2) for n, a, b in zip(names, alone, loaded, strict=True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ModelServer(decide="Done.") as model, Site() as site:
        os.environ.update(QUIET, HOME=name, XDG_CONFIG_HOME=name)
        with serving(Path(name, "data"), model, site, WAKEFUL_WEBHOOK_PER_MINUTE="1000000") as served:
            figures = [deliveries_a_second(served, Path(name)), shared_minute(served, Path(name))]
        with serving(Path(name, "more"), model, site) as served:
            report([*figures, *beside_another_user(served, Path(name))])


if __name__ == "__main__":
    main()

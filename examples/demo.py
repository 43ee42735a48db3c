"""`make demo`: starts the platform, installs four of the agents here, and wakes each in its own way.

It uses only what you would: `wakeful serve`, the CLI and the HTTP API. MODEL=provider:model picks the model.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx2

from wakeful.cli.output import echo
from wakeful.models.endpoints import find_endpoint
from wakeful.sdk.client import Client

HERE = Path(__file__).parent
WAKEFUL = [sys.executable, "-m", "wakeful"]
HOSTED = [
    "openai:gpt-5.6-luna",
    "anthropic:claude-haiku-4-5",
    "google:gemini-3.8-flash",
    "openrouter:openai/gpt-5.6-luna",
]
PATIENCE = 600  # A model on a laptop's CPU can be slow.


class Shop(BaseHTTPRequestHandler):
    price = "64.00"

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(f"<h1>Kettle</h1><p>Only ${self.price}.</p>".encode())

    def log_message(self, *_: Any) -> None:
        pass


class Demo:
    def __init__(self, api: Client, environ: dict[str, str], folder: Path, model: str | None) -> None:
        self.api, self.environ, self.folder, self.model = api, environ, folder, model

    def chat(self) -> None:
        install = self.install("1. A chat turn", "front-desk")
        echo("   You ask:   Can I return a kettle?")
        run = self.api.call("POST", f"{install}/chat", {"message": "Can I return a kettle?", "wait": 0})
        self.report(run["id"])

    def burst(self) -> None:
        install = self.install("2. A burst of webhooks, gathered into one wake", "on-call")
        url = self.api.call("POST", f"{install}/triggers/alerts/url", {})["url"]
        for count, hosts in enumerate([("web-1", "web-2", "web-3"), ("web-1",)], 1):
            echo(f"   Posted:    'disk full' {'again ' * (count > 1)}from {', '.join(hosts)}")
            for host in hosts:
                httpx2.post(url, json={"alert": "disk full", "host": host}).raise_for_status()
            self.report(self.listed(f"{install}/runs", count)[0]["id"])

    def schedule(self) -> None:
        trigger = self.install("3. A schedule", "standup") + "/triggers/morning"
        plan = self.api.call("GET", trigger)
        echo(f"   Planned:   {plan['description']}, next at {plan['next']}. The demo fires it now.")
        self.report(self.api.call("POST", f"{trigger}/run")["run_id"])

    def price_drop(self) -> None:
        trigger = self.install("4. A price drop on a page", "price-watch") + "/triggers/kettle"
        echo(f"   At $64.00: {self.listed(f'{trigger}/history', 1)[0]['detail']}")
        for Shop.price in ("59.00", "47.50"):
            look = self.api.call("POST", f"{trigger}/run")
            echo(f"   At ${Shop.price}: {look['detail']}")
        self.report(look["run_id"])

    def install(self, heading: str, name: str) -> str:
        echo(f"\n{heading} (examples/{name})")
        folder = shutil.copytree(HERE / name, self.folder / name, ignore=shutil.ignore_patterns(".*"))
        manifest, shop = folder / "terminus.json", f"http://{self.environ['WAKEFUL_ALLOW_HOSTS']}"
        manifest.write_text(manifest.read_text().replace("https://example.com", shop))
        address = self.cli("push", str(folder))["id"]
        self.cli("publish", str(folder), "--note", "For the demo.")
        model = self.model or f"script:{folder / 'script.json'}"
        return f"/v1/installs/{self.cli('install', address, '--model', model, '--yes')['id']}"

    def cli(self, *arguments: str) -> Any:
        command = [*WAKEFUL, *arguments, "--json"]
        done = subprocess.run(command, env=self.environ, capture_output=True, text=True, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else sys.exit(done.stderr)

    def report(self, run_id: str) -> None:
        for event in self.api.events(run_id):
            if event["type"] == "tool.started":
                echo(f"   It calls:  {event['tool']} {event['arguments'].get('path', '')}")
        if event["status"] != "success":
            sys.exit(f"   The run ended as {event['status']}: {event['error']}")
        if event["reply"] in ("", "NO_REPLY"):
            echo("   It has nothing new to say, so nobody is told.")
        elif self.api.call("GET", f"/v1/runs/{run_id}")["trigger"]:
            notes = until(lambda: [n for n in self.api.items("/v1/notifications") if n["run_id"] == run_id])
            echo(f"   Notified:  {notes[0]['text']}")
        else:
            echo(f"   It says:   {event['reply']}")

    def listed(self, route: str, count: int) -> list[Any]:
        return until(lambda: items if len(items := list(self.api.items(route))) >= count else [])


def until(look: Callable[[], list[Any]]) -> list[Any]:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            sys.exit("The demo waited in vain.")
        time.sleep(0.2)
    return found


def real_model() -> str | None:
    if chosen := os.environ.get("MODEL"):
        return chosen
    for model in HOSTED:
        if not find_endpoint(model.partition(":")[0], os.environ).lacks_key:
            return model
    for provider in ("ollama", "local"):
        if f"{provider.upper()}_BASE_URL" in os.environ:
            url = find_endpoint(provider, os.environ).base_url
            try:
                return f"{provider}:{httpx2.get(f'{url}/models').json()['data'][0]['id']}"
            except (httpx2.HTTPError, ValueError, LookupError, TypeError):
                sys.exit(f"{url} lists no model. Start it, or name one: make demo MODEL={provider}:NAME")
    return None


@contextmanager
def platform(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the environment of a CLI that is signed in to it."""
    shop = HTTPServer(("127.0.0.1", 0), Shop)
    threading.Thread(target=shop.serve_forever, daemon=True).start()
    token = secrets.token_urlsafe()
    environ = {name: value for name, value in os.environ.items() if name != "WAKEFUL_PUBLIC_URL"}
    environ |= {"WAKEFUL_ALLOW_HOSTS": f"127.0.0.1:{shop.server_port}", "WAKEFUL_OWNER_TOKEN": token}
    command = [*WAKEFUL, "serve", "--port", "0", "--data", str(folder / "data")]
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            greeting = server.stdout.readline().split() or sys.exit("`wakeful serve` did not start.")
            yield environ | {"WAKEFUL_URL": greeting[-1], "WAKEFUL_TOKEN": token}
        finally:
            server.terminate()


def main() -> None:
    if model := real_model():
        echo(f"The agents run on {model}.")
    else:
        echo(
            "No model is set up, so each agent follows its script.json instead of thinking. All else is real."
        )
        echo("For a real model, set OPENAI_API_KEY or OLLAMA_BASE_URL.")
    with tempfile.TemporaryDirectory(prefix="wakeful-demo-") as folder, platform(Path(folder)) as environ:
        api = Client(environ["WAKEFUL_URL"], environ["WAKEFUL_TOKEN"])
        demo = Demo(api, environ, Path(folder), model)
        for step in (demo.chat, demo.burst, demo.schedule, demo.price_drop):
            step()
        echo(f"\nThese runs are in the console: {api.call('POST', '/v1/me/sign-in-link')['url']}")
        if sys.stdin.isatty() and sys.stdout.isatty():
            echo("It stays up until you press Ctrl-C, and keeps nothing.")
            threading.Event().wait()
        echo("This is no terminal, so the demo stops now, and that link with it.")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()

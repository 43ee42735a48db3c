import json
import socket

from tests.services.story import BRIEF, WEEK, connect_in_a_browser, is_published_installed_and_connected
from tests.support.github import GitHub
from tests.support.model_server import calls
from tests.support.programs import wakeful
from tests.support.served import serving
from wakeful.cli.connect import targets as connect_places
from wakeful.cli.dev import page as dev_page
from wakeful.cli.operating import serve
from wakeful.engine.following import follow
from wakeful.registry.installing.unpublished import package_of
from wakeful.runs.chat import say
from wakeful.wiring.embedded import Embedded


def test_one_user_publishes_and_another_installs_connects_and_gets_the_notes(tmp_path, model_server, site):
    with serving(tmp_path / "served", model_server, site, **GitHub(site).environ) as served:
        is_published_installed_and_connected(served, tmp_path)


def test_an_account_can_be_connected_while_serve_and_dev_hold_their_ports():
    assert connect_places.LOCAL_PORT not in (serve.DEFAULT_PORT, dev_page.DEFAULT_PORT)


def test_a_connection_on_this_machine_serves_each_agent_that_runs_here(
    tmp_path, model_server, site, monkeypatch
):
    def ask(folder):
        model_server.queue(calls("github_list_merged_pull_requests", **WEEK), lambda asked: asked.results[0])
        with Embedded(tmp_path / folder, ticks=False) as here:
            install = here.install("inst_a", "@you/notes", package_of(BRIEF, {"tools": ["github.read"]}))
            *_, last = follow(here.store, say(here.store, install, "Go.").id)
        return last.public()["reply"]

    github = GitHub(site)
    github.pull("acme/app", "Dark mode", "2027-01-05T12:00:00Z")
    for name, value in {**github.environ, **model_server.environ, "WAKEFUL_ALLOW_HOSTS": site.host}.items():
        monkeypatch.setenv(name, value)
    assert "`wakeful connect github --local`" in ask("one")
    done = wakeful("connect", "github", "--token-stdin", stdin=f"{github.token}\r\n")
    assert done.stdout == "GitHub is connected on this machine, as octo.\n"
    assert "Dark mode" in ask("one")

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    assert connect_in_a_browser({}, "github", "--port", port, paste=True)["method"] == "oauth"
    assert "Dark mode" in ask("another")
    assert github.requests[-1].headers["Authorization"] == f"Bearer {github.issued[-1]}"
    assert json.loads(wakeful("connect", "github", "--remove", "--json").stdout)["revoked"]

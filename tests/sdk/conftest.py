import sys

import pytest

from tests.support.attio import Attio
from tests.support.gmail import Gmail
from tests.support.site import Site
from tests.support.slack import Slack
from wakeful.runs import connections
from wakeful.sdk.current import backends
from wakeful.sdk.in_process import record_folder
from wakeful.store.runs import Run, RunMark
from wakeful.tools.services.connections.connecting import connect_token
from wakeful.wiring.embedded import LOCAL_USER, machine_platform
from wakeful.wiring.local import local_platform


@pytest.fixture(autouse=True)
def own_place(home, monkeypatch):
    monkeypatch.setattr(backends, "host", None)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    backends.close()


@pytest.fixture
def attio():
    with Site() as site:
        yield Attio(site)


@pytest.fixture
def slack():
    with Site() as site:
        yield Slack(site)


@pytest.fixture
def environ(model_server, attio, slack):
    return {"WAKEFUL_ALLOW_HOSTS": "127.0.0.1:*", **model_server.environ, **attio.environ, **slack.environ}


@pytest.fixture
def machine(environ, monkeypatch, attio, slack):
    """This machine, with Attio and Slack connected. Gives a way to read its record of runs, newest first."""
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    connect(attio)
    connect(slack)
    store = local_platform(record_folder()).store
    yield lambda: [store.get(Run.at(m.run_id)) for m in store.all(RunMark.of(LOCAL_USER), reverse=True)]
    store.table.close()


@pytest.fixture
def gmail(machine, site, monkeypatch):
    service = Gmail(site)
    for name, value in service.environ.items():
        monkeypatch.setenv(name, value)
    connect(service)
    return service


def connect(service):
    platform = machine_platform()
    provider = connections.connector_provider(platform.config, service.name)
    keyring = connections.keyring_of(platform, LOCAL_USER)
    connect_token(keyring, platform.net, LOCAL_USER, provider, service.token, None)
    service.requests.clear()

import pytest

from tests.support.api import api  # noqa: F401
from tests.support.model_server import Reply
from tests.support.tools import answer, approvals, recorder, tighten
from wakeful.cli import session
from wakeful.cli.using.approve import approve
from wakeful.sdk.client import Client


class Terminal:
    def __init__(self, lines):
        self.readline = lines.__next__

    def isatty(self):
        return True


@pytest.fixture
def signed_in(api, monkeypatch):  # noqa: F811
    client = Client(str(api.http.base_url), api.owner.token)
    client._http = api.http
    monkeypatch.setattr(session, "client", lambda: client)


def test_going_through_approvals_survives_a_skipped_one_and_one_answered_elsewhere(
    world, model_server, signed_in, monkeypatch
):
    def typed():
        yield ""  # Ctrl-D
        answer(world, second, approved=False)
        yield from ("y\n", "y\n")

    sent = recorder(world, "send")
    model_server.queue(Reply(calls=[("send", {"n": n}) for n in (1, 2, 3)]))
    world.chat(tighten(world, world.install(), approvals=["send"]))
    first, second, _ = approvals(world)
    monkeypatch.setattr("sys.stdin", Terminal(typed()))
    approve()
    world.drain()
    assert (approvals(world), sent) == ([first], [{"n": 3}])

import io
import socket
import threading

import pytest
import uvicorn

from tests.support.api import api  # noqa: F401
from wakeful.cli.app import run


@pytest.fixture
def ada(api):  # noqa: F811
    return api.owner


@pytest.fixture
def bob(api):  # noqa: F811
    return api.user("bob")


@pytest.fixture
def wakeful(api, world, monkeypatch, capsys, tmp_path):  # noqa: F811
    """Runs a command against the API on a real socket, signed in as the owner."""
    listener = socket.create_server(("127.0.0.1", 0))
    world.change(own_url=f"http://127.0.0.1:{listener.getsockname()[1]}")
    server = uvicorn.Server(uvicorn.Config(api.app, log_config=None, lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WAKEFUL_URL", world.platform.own_url)
    monkeypatch.setenv("WAKEFUL_TOKEN", api.owner.token)

    def command(*arguments, status=0, typed=""):
        monkeypatch.setattr("sys.argv", ["wakeful", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as ended:
            run()
        printed = capsys.readouterr()
        assert (ended.value.code or 0) == status, printed
        return printed

    yield command
    server.should_exit = True
    thread.join()

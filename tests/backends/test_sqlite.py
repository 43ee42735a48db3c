import sqlite3
import subprocess
import sys

import pytest

from wakeful.backends.local.table import SqliteTable
from wakeful.errors import Unavailable
from wakeful.ports.table import Key, Put

WRITER = """
import pathlib, sys
from wakeful.backends.local.table import SqliteTable
from wakeful.ports.table import Key, Put, Update
table = SqliteTable(pathlib.Path(sys.argv[1]))
for n in range(int(sys.argv[3])):
    table.write([Put(Key("log", f"{sys.argv[2]}-{n}"), {}), Update(Key("count", "all"), add={"n": 1})])
    print(n, flush=True)
"""


def writer(path, name, count):
    return subprocess.Popen([sys.executable, "-c", WRITER, path, name, str(count)], stdout=subprocess.PIPE)


def test_processes_that_start_together_share_a_new_file(tmp_path):
    path = tmp_path / "new" / "table.db"
    for process in [writer(path, name, 100) for name in "abcd"]:
        process.communicate()
        assert process.returncode == 0
    assert SqliteTable(path).get(Key("count", "all")).attributes == {"n": 400}
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}


def test_kill_9_loses_no_confirmed_write_and_leaves_no_half_of_one(tmp_path):
    with writer(tmp_path / "table.db", "a", 10**9) as process:
        confirmed = [process.stdout.readline() for _ in range(300)]
        process.kill()
        confirmed += process.stdout.readlines()
    table = SqliteTable(tmp_path / "table.db")
    assert len(table.query("log")) == table.get(Key("count", "all")).attributes["n"] >= len(confirmed)


def test_a_sweep_removes_only_what_has_expired(tmp_path):
    table = SqliteTable(tmp_path / "table.db")
    for number in range(1200):
        table.write([Put(Key("p", f"old{number}"), {"expires_at": 99})])
    table.write([Put(Key("p", "later"), {"expires_at": 101}), Put(Key("p", "never"), {})])
    assert table.sweep(100) == 1200
    assert [item.key.sk for item in table.query("p")] == ["later", "never"]


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "table.db"
    path.write_text("my notes " * 100)
    with pytest.raises(Unavailable, match=r"table\.db: cannot be opened"):
        SqliteTable(path).write([Put(Key("p", "a"), {})])
    assert path.read_text() == "my notes " * 100


@pytest.mark.parametrize("made_by_release_0_1", [False, True])
def test_a_sweep_gives_the_space_back(tmp_path, made_by_release_0_1):
    path = tmp_path / "table.db"
    if made_by_release_0_1:  # It set no auto_vacuum.
        sqlite3.connect(path).execute("PRAGMA journal_mode = WAL").connection.close()
    table = SqliteTable(path)
    table.write([Put(Key("p", "kept"), {})])
    for _ in range(2):
        for number in range(200):
            table.write([Put(Key("p", f"old{number}"), {"expires_at": 99, "body": "x" * 30_000})])
        table.sweep(0)
        assert path.stat().st_size > 6_000_000
        table.sweep(100)
        assert path.stat().st_size < 100_000
    assert [item.key.sk for item in table.query("p")] == ["kept"]

"""A local store that cannot work says why, and what to do."""

import sqlite3

import pytest

from wakeful.errors import Unavailable
from wakeful.store.users import User
from wakeful.wiring.local import local_platform


@pytest.fixture
def add_users(tmp_path, clock):
    def add(*ids):
        store = local_platform(tmp_path, clock=clock).store
        try:
            store.transact(lambda tx: [tx.put(User(id=id, handle=id)) for id in ids])
        finally:
            store.table.close()

    add("first")
    return add


@pytest.mark.parametrize(
    ("pragma", "said"),
    [
        ("query_only = ON", "readonly database. This user must be able to write"),
        ("max_page_count = 1", "disk is full. Free some space"),
    ],
)
def test_a_database_that_cannot_be_written_names_the_cause(add_users, monkeypatch, pragma, said):
    def connect(
        *arguments, real=sqlite3.connect, **options
    ):  # Permissions would not stop a test run as root.
        (db := real(*arguments, **options)).execute(f"PRAGMA {pragma}")
        return db

    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(Unavailable, match=rf"wakeful\.db: cannot be written: .*{said}"):
        add_users(*(f"user-{number}" for number in range(50)))


@pytest.mark.parametrize("intact", [0, 4096])
def test_a_damaged_database_is_named_and_left_alone(add_users, tmp_path, intact):
    data = (file := tmp_path / "wakeful.db").read_bytes()
    file.write_bytes(damaged := data[:intact].ljust(len(data), b"?"))
    with pytest.raises(Unavailable, match=r"wakeful\.db: .*The file is damaged\. Restore it .* whole folder"):
        add_users("second")
    assert file.read_bytes() == damaged


def test_a_lock_that_another_program_keeps_is_named(add_users, tmp_path, monkeypatch):
    monkeypatch.setattr("wakeful.backends.local.table._BUSY_SECONDS", 0)
    (other := sqlite3.connect(tmp_path / "wakeful.db")).execute("BEGIN IMMEDIATE")
    with pytest.raises(Unavailable, match="Another program holds a lock"):
        add_users("second")
    other.close()

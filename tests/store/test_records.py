from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.faults import inject, once_at
from wakeful.backends.clock import SystemClock
from wakeful.errors import WakefulError
from wakeful.store.record import Expiring, Span
from wakeful.store.transaction import Taken


class Note(Expiring):
    name: str = "a"
    text: str = ""

    @property
    def ref(self):
        return Span(type(self), "notes", "note#").at(self.name)


NOTES, A = Span(Note, "notes", "note#"), Note().ref


def append(store, text):
    store.transact(lambda tx: tx.put(Note(text=(tx.get(A) or Note()).text + text)))


def test_concurrent_changes_are_all_kept(world):
    world.store.clock = SystemClock()  # On the fake clock, a writer that lost a race would not back off.
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: append(world.store, "x"), range(80)))
    assert world.store.get(A).text == "x" * 80


def test_a_change_starts_again_if_what_it_only_read_has_changed(world):
    def copy(tx):
        source = tx.get(A)
        if source is None:
            append(world.store, "late")
        tx.put(Note(name="b", text=source.text if source else "stale"))

    world.store.transact(copy)
    assert world.store.get(NOTES.at("b")).text == "late"


@pytest.mark.parametrize("fault", ["conflict", "lost before", "lost after"])
def test_a_change_is_made_once_whatever_became_of_the_answer(world, fault):
    inject(world, once_at(1, fault))
    append(world.store, "x")
    assert world.store.get(A).text == "x"


def test_a_record_that_is_mostly_read_is_parsed_once_and_never_stale(world, monkeypatch):
    monkeypatch.setattr(Note, "read_mostly", True)
    append(world.store, "a")
    assert world.store.get(A) is world.store.get(A)
    append(world.store, "b")
    assert world.store.get(A).text == "ab"


def test_create_refuses_a_key_in_use_and_writes_nothing(world):
    append(world.store, "first")
    with pytest.raises(Taken):
        world.store.transact(lambda tx: (tx.create(Note()), tx.put(Note(name="b"))))
    assert [note.text for note in world.store.all(NOTES)] == ["first"]


def test_a_large_record_reads_back_whole_and_leaves_no_old_blob(world, tmp_path):
    for _ in range(3):
        append(world.store, "語" * 200_000)
    assert world.store.get(A).text == "語" * 600_000
    assert sum(path.is_file() for path in tmp_path.glob("world/blobs/records/*")) == 1


def test_an_expired_record_is_gone_although_the_table_still_has_it(world):
    world.store.transact(lambda tx: tx.put(Note(text="old", expires_at=tx.now + 10)))
    world.clock.advance(10)
    assert world.store.table.get(A.key)
    assert (world.store.get(A), list(world.store.all(NOTES))) == (None, [])


def test_pages_cover_a_list_once_in_either_direction(world):
    names = [f"{number:02}" for number in range(7)]
    world.store.transact(lambda tx: [tx.put(Note(name=name)) for name in names])
    for reverse in (False, True):
        first = world.store.page(NOTES, limit=4, reverse=reverse)
        second = world.store.page(NOTES, first.next, limit=3, reverse=reverse)
        assert [note.name for note in first.items + second.items] == sorted(names, reverse=reverse)
        assert second.next is None


@pytest.mark.parametrize("name", ["x" * 5000, "\ud800"])
def test_an_impossible_key_is_simply_absent(world, name):
    assert world.store.get(NOTES.at(name)) is None


def test_half_a_surrogate_pair_does_not_stop_a_write(world):
    world.store.transact(lambda tx: tx.put(Note().but(text="a\ud800b")))
    assert world.store.get(A).text == "a?b"


def test_an_older_format_is_upgraded_and_a_newer_one_refused(world):
    class Newer(Note):
        format = 2
        words: list[str]

        @classmethod
        def upgrade(cls, data, stored_format):
            return {**data, "words": data["text"].split()}

    append(world.store, "a b")
    newer = world.store.get(Newer(words=[]).ref)
    assert newer.words == ["a", "b"]
    world.store.transact(lambda tx: tx.put(newer))
    with pytest.raises(WakefulError, match="newer Wakeful"):
        world.store.get(A)


def test_a_key_is_made_from_its_format_and_braces_in_a_value_stay_text():
    class Line(Expiring):
        key_format = "book#{book}", "line#{chapter}#{name}"
        book: str
        chapter: str
        name: str

    ref = Line(book="{name}", chapter="{0}", name="}").ref
    assert ref.key == ("book#{name}", "line#{0}#}")
    assert ref == Line.at("{name}", "{0}", "}") == Line.of("{name}", "{0}").at("}")
    assert Line.of("b").prefix == "line#"
    with pytest.raises(TypeError, match="The key of a Line"):
        Line.at("b", "c")

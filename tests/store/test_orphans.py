import pytest

from tests.support.faults import Killed, inject, once_at
from tests.support.model_server import calls
from wakeful.errors import NotFound, Refused
from wakeful.runs.chat import say
from wakeful.store import orphans
from wakeful.store.orphans import CollectOrphans, schedule_collection
from wakeful.store.store import DAY
from wakeful.store.trees import Tree, save_file


def blobs(world):
    return set(world.store.blobs.written_before(world.clock.now() + 1))


def collect(world):
    schedule_collection(world.store)
    world.jump(orphans.EVERY_SECONDS)
    while world.store.due(CollectOrphans().ref):
        world.jump(orphans.SECOND_SCAN_SECONDS)


def test_a_refused_chat_keeps_no_attachment(world):
    install = world.install()
    before = blobs(world)
    with pytest.raises(NotFound):
        say(world.store, install, "Hi.", conversation_id="conv_none", attachments={"a.txt": b"a"})
    assert blobs(world) == before


def test_an_idempotency_key_with_another_file_is_refused(world):
    install = world.install()

    def send(content):
        return say(world.store, install, "Hi.", attachments={"a.txt": content}, idempotency_key="k")

    first, kept = send(b"one"), blobs(world)
    assert send(b"one").id == first.id
    with pytest.raises(Refused, match="another request"):
        send(b"two")
    assert blobs(world) == kept


@pytest.mark.parametrize("small_steps", [False, True])
def test_only_blobs_that_no_record_owns_are_collected(world, model_server, monkeypatch, small_steps):
    if small_steps:
        for name, value in {"PAGE": 3, "MAX_SUSPECTS": 150, "WORK_SECONDS": -1}.items():
            monkeypatch.setattr(orphans, name, value)
    model_server.queue(calls("write_file", path="notes.md", content="n" * 50_000), "Done.")
    install = world.install()
    world.chat(install, attachments={"a.txt": b"a"})
    # So many files that the tree itself is stored in a blob.
    many = {f"/workspace/{n}": save_file(world.store, "/workspace/", b"x") for n in range(300)}
    world.store.transact(lambda tx: tx.put(Tree(scope="many", files=many)))
    world.store.blobs.put("put-here-by-the-operator.txt", b"x")
    owned = blobs(world)
    assert {key.partition("/")[0] for key in owned} >= {"files", "packages", "records", "expiring"}

    inject(world, once_at(1, "killed before"))
    with pytest.raises(Killed):
        say(world.store, install, "Hi.", attachments={f"{n}.txt": b"lost" for n in range(7)})
    save_file(world.store, "/tmp/", b"lost")
    assert len(blobs(world) - owned) == 8
    collect(world)
    assert blobs(world) == owned


def test_a_young_blob_stays_and_so_does_one_that_gets_its_record_between_the_scans(world):
    late = save_file(world.store, "/workspace/", b"late")
    schedule_collection(world.store)
    world.jump(orphans.EVERY_SECONDS - DAY / 2)
    young = save_file(world.store, "/workspace/", b"young")
    schedule_collection(world.store)  # This must not put the collection off.
    world.jump(DAY / 2)
    assert world.store.get(CollectOrphans().ref).suspects == (late.blob,)
    world.store.transact(lambda tx: tx.put(Tree(scope="late", files={"/workspace/late": late})))
    world.jump(orphans.SECOND_SCAN_SECONDS)
    assert blobs(world) == {late.blob, young.blob} and world.store.due(CollectOrphans().ref) is None

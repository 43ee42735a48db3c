from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from wakeful.backends.aws.blobs import S3Blobs
from wakeful.backends.local.blobs import FileBlobs
from wakeful.errors import Forbidden, TooLarge
from wakeful.ports.blobs import BlobMissing

DAY = 86400


@pytest.fixture
def files(tmp_path, clock):
    return FileBlobs(tmp_path / "blobs", clock, lambda: "http://127.0.0.1:9/")


def exists(blobs, key):
    try:
        blobs.get(key)
    except BlobMissing:
        return False
    return True


def token(transfer):
    return transfer.url.removeprefix("http://127.0.0.1:9/transfer/")


def test_a_blob_reads_back_up_to_a_cap(blobs):
    blobs.put("a", b"")
    blobs.put("a/b.bin", bytes(range(256)))
    assert blobs.get("a") == b""
    assert blobs.get("a/b.bin", max_bytes=256) == bytes(range(256))
    with pytest.raises(TooLarge):
        blobs.get("a/b.bin", max_bytes=255)


def test_deleting_takes_only_what_was_named_and_may_be_repeated(blobs):
    keys = ["run/1", "run/1/a", "run/1/deep/b", "run/10/a", "other"]
    for key in keys:
        blobs.put(key, b"x")
    for _ in range(2):
        blobs.delete_under("run/1/")
        blobs.delete("other")
    assert [key for key in keys if exists(blobs, key)] == ["run/1", "run/10/a"]


@pytest.mark.parametrize("key", ["", "/a", "a/", "a//b", "../a", "a/./b", "a b", "a\n", "@transfer.key"])
def test_a_key_cannot_leave_its_alphabet(blobs, key):
    for use in (
        lambda: blobs.put(key, b""),
        lambda: blobs.download(key, 60),
        lambda: blobs.delete_under(key + "/"),
    ):
        with pytest.raises(ValueError):
            use()


@pytest.mark.xdist_group("emulator")
def test_presigned_urls_carry_a_blob_in_and_out_of_s3(clients, name):
    clients.s3.create_bucket(Bucket=name)
    blobs = S3Blobs(clients, name)
    up = blobs.upload("transfer/a", 6, 60)
    assert parse_qs(urlsplit(up.url).query)["X-Amz-SignedHeaders"] == ["content-length;host"]
    httpx2.put(up.url, content=b"<html>", headers=up.headers).raise_for_status()
    down = httpx2.get(blobs.download("transfer/a", 60, 'é "1"\r\n.html').url)
    assert down.content == b"<html>"
    assert down.headers["content-type"] == "application/octet-stream"
    assert down.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%20%221%22%0D%0A.html"


def test_a_local_transfer_url_allows_one_method_until_it_expires(files, tmp_path, clock):
    up, down = token(files.upload("transfer/a", 6, 60)), token(files.download("a", 60, "é.txt"))
    restarted = FileBlobs(tmp_path / "blobs", clock, str)
    assert (restarted.redeem(up, "PUT").key, restarted.redeem(up, "PUT").size) == ("transfer/a", 6)
    assert restarted.redeem(down, "GET").filename == "é.txt"
    for wrong in (up, up.split(".")[0] + "." + down.split(".")[1], down[:-1], "", "é.é", "."):
        with pytest.raises(Forbidden):
            files.redeem(wrong, "GET")
    clock.advance(61)
    with pytest.raises(Forbidden):
        files.redeem(down, "GET")


def test_a_sweep_follows_the_buckets_lifecycle(files, clock):
    keys = ["kept/a", "expiring/run/a", "transfer/a"]
    for key in keys:
        files.put(key, b"x")
    for days, left in ((0.9, keys), (36, keys[:2]), (38, keys[:1])):
        files.sweep(clock.now() + days * DAY, retention_days=30)
        assert [key for key in keys if exists(files, key)] == left


def test_blobs_are_listed_in_order_and_by_age(blobs):
    for key in ("b/2", "a", "b/1", "a-1"):
        blobs.put(key, b"x")
    assert list(blobs.written_before(4e9)) == ["a", "a-1", "b/1", "b/2"]
    assert list(blobs.written_before(4e9, after="a-1")) == ["b/1", "b/2"]
    assert list(blobs.written_before(1e9)) == []

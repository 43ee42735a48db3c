"""Blobs on S3."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any
from urllib.parse import quote

from botocore.exceptions import ClientError

from wakeful.backends.aws.clients import Clients, calling, error_code
from wakeful.backends.limits import check_blob_key, check_blob_prefix
from wakeful.errors import TooLarge, Unavailable
from wakeful.ports.blobs import BlobMissing, Transfer


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._clients = clients
        self._bucket = bucket

    def put(self, key: str, data: bytes) -> None:
        with calling("S3"):
            self._clients.s3.put_object(**self._at(key), Body=data)

    def get(self, key: str, max_bytes: int | None = None) -> bytes:
        with calling("S3"):
            try:
                answer = self._clients.s3.get_object(**self._at(key))
            except ClientError as error:
                # S3 answers NoSuchKey only if the role may list the bucket, and AccessDenied otherwise.
                if error_code(error) == "NoSuchKey":
                    raise BlobMissing(f"The stored file {key} is gone, or was never uploaded.") from None
                raise
            with closing(answer["Body"]) as body:
                if max_bytes is not None and answer["ContentLength"] > max_bytes:
                    raise TooLarge(f"The stored file is over the limit of {max_bytes} bytes.")
                return body.read()

    def delete(self, key: str) -> None:
        with calling("S3"):
            self._clients.s3.delete_object(**self._at(key))

    def delete_under(self, prefix: str) -> None:
        check_blob_prefix(prefix)
        with calling("S3"):
            s3 = self._clients.s3
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=prefix):
                keys: list[Any] = [{"Key": found["Key"]} for found in page.get("Contents", ())]
                if not keys:
                    continue
                answer = s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True})
                if left := answer.get("Errors"):
                    raise Unavailable(f"S3 did not delete {len(left)} files ({left[0]['Code']}). Try again.")

    def written_before(self, instant: float, after: str = "") -> Iterator[str]:
        with calling("S3"):
            start: dict[str, Any] = {"StartAfter": after} if after else {}
            for page in self._clients.s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, **start
            ):
                found = page.get("Contents", ())
                yield from (each["Key"] for each in found if each["LastModified"].timestamp() < instant)

    def upload(self, key: str, size: int | None, seconds: int) -> Transfer:
        # Content-Length is signed but not returned: clients send it anyway, and browsers forbid setting it.
        length = {} if size is None else {"ContentLength": size}
        return self._presign("PUT", "put_object", self._at(key) | length, seconds)

    def download(self, key: str, seconds: int, filename: str | None = None) -> Transfer:
        named = f"; filename*=UTF-8''{quote(filename, safe='')}" if filename else ""
        answer = {
            "ResponseContentType": "application/octet-stream",
            "ResponseContentDisposition": f"attachment{named}",
        }
        return self._presign("GET", "get_object", self._at(key) | answer, seconds)

    def _at(self, key: str) -> dict[str, Any]:
        return {"Bucket": self._bucket, "Key": check_blob_key(key)}

    def _presign(self, method: str, operation: str, arguments: dict[str, Any], seconds: int) -> Transfer:
        with calling("S3"):
            url = self._clients.s3.generate_presigned_url(operation, arguments, seconds)
        return Transfer(method=method, url=url, headers={})

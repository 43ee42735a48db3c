"""Presigns many downloads at once.

The S3 client needs about half a millisecond for each URL, and a run can have 10,000 files. Here botocore
prepares one request, and only its signature is worked out again for each key.
"""

from collections.abc import Sequence
from typing import Any

from botocore.auth import S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from wakeful.backends.aws.clients import Clients
from wakeful.backends.limits import check_blob_key
from wakeful.ports.blobs import Blobs

ANY_KEY = "any-key"
SIGNATURE = "&X-Amz-Signature="


def presign_downloads(clients: Clients, blobs: Blobs, keys: Sequence[str], seconds: int) -> dict[str, str]:
    """A URL for each key. `blobs` is the bucket on S3. Keys hold only characters that need no escaping."""
    if not keys:
        return {}
    bucket = blobs.download(ANY_KEY, seconds).url.partition("?")[0].removesuffix(ANY_KEY)
    credentials: Any = clients.session.get_credentials()
    signer: Any = S3SigV4QueryAuth(
        credentials.get_frozen_credentials(), "s3", clients.s3.meta.region_name, seconds
    )
    request = AWSRequest("GET", bucket + ANY_KEY)
    signer.add_auth(request)
    request.url = str(request.url).partition(SIGNATURE)[0]
    before, _, after = signer.canonical_request(request).partition(f"/{ANY_KEY}\n")
    query = request.url.partition("?")[2]

    def url(key: str) -> str:
        signature = signer.signature(signer.string_to_sign(request, f"{before}/{key}\n{after}"), request)
        return f"{bucket}{key}?{query}{SIGNATURE}{signature}"

    return {key: url(check_blob_key(key)) for key in keys}

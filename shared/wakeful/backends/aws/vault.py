"""Envelope encryption: each secret has its own data key, which only KMS can unwrap."""

from functools import lru_cache

from botocore.exceptions import ClientError

from wakeful.backends import cipher
from wakeful.backends.aws.clients import Clients, calling, error_code

_SCHEME = "kms1"
_CACHED_KEYS = 256
_WRONG_KEY_ERRORS = {"InvalidCiphertextException", "IncorrectKeyException"}


class KmsVault:
    def __init__(self, clients: Clients, key_id: str) -> None:
        self._clients = clients
        self._key_id = key_id
        # Cached, so that a burst of signed deliveries calls KMS only once.
        self._unwrap = lru_cache(_CACHED_KEYS)(self._decrypt_key)

    def seal(self, secret: str, context: str) -> str:
        with calling("KMS"):
            key = self._clients.kms.generate_data_key(
                KeyId=self._key_id, KeySpec="AES_256", EncryptionContext=_encryption_context(context)
            )
        return cipher.pack(_SCHEME, key["CiphertextBlob"], cipher.encrypt(key["Plaintext"], secret, context))

    def open(self, sealed: str, context: str) -> str:
        wrapped, body = cipher.unpack(sealed, _SCHEME, 2)
        return cipher.decrypt(self._unwrap(wrapped, context), body, context)

    def _decrypt_key(self, wrapped: bytes, context: str) -> bytes:
        with calling("KMS"):
            try:
                return self._clients.kms.decrypt(
                    KeyId=self._key_id, CiphertextBlob=wrapped, EncryptionContext=_encryption_context(context)
                )["Plaintext"]
            except ClientError as error:
                if error_code(error) in _WRONG_KEY_ERRORS:
                    raise cipher.cannot_open() from None
                raise


def _encryption_context(context: str) -> dict[str, str]:
    """CloudTrail records both. IAM reads `purpose`: the webhook function opens only `webhook:` secrets."""
    return {"purpose": context.partition(":")[0], "context": context}

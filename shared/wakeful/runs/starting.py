"""Starting a run for a request that its sender may repeat."""

import hashlib
import json
from collections.abc import Mapping

from wakeful.engine.start import NewRun, start_run
from wakeful.errors import Refused
from wakeful.store.runs import RequestKey, Run
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction


def start_once(
    store: Store, new: NewRun, idempotency_key: str | None = None, contents: Mapping[str, bytes] | None = None
) -> Run:
    """For a day, the same `idempotency_key` gives the same run. `contents` are those of `new.files`."""
    policies = [policy.written() for policy in new.policies]
    files = [(path, hashlib.sha256(data).hexdigest()) for path, data in sorted((contents or {}).items())]
    asked = (new.text, new.title, new.conversation_id, new.model, policies, files) + (
        "dry run",
    ) * new.dry_run

    def change(tx: Transaction) -> Run:
        if idempotency_key is not None:
            key = RequestKey(
                install=new.install.id,
                digest=_digest(idempotency_key),
                fingerprint=_digest(asked),
                run_id=new.id,
                expires_at=tx.now + DAY,
            )
            if seen := tx.get(key.ref):
                if seen.fingerprint != key.fingerprint:
                    raise Refused("This Idempotency-Key was used for another request. Use a new one.")
                return tx.need(Run.at(seen.run_id))
            tx.put(key)
        return start_run(tx, new)

    return store.transact(change)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()

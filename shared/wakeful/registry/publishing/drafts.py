"""A creation's draft. Its revision is the digest of its files, and each change names its base revision."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from wakeful.errors import Invalid, NotFound, Refused
from wakeful.manifest.agent import POLICY, Agent
from wakeful.manifest.known import Known
from wakeful.manifest.names import version_order
from wakeful.manifest.packages.folder import load
from wakeful.manifest.packages.package import MANIFEST, Kind, Package, kind_of, unpack
from wakeful.manifest.packages.secrets import find_secrets
from wakeful.manifest.packages.starters import starter
from wakeful.manifest.reading.problems import Problem, Problems, gathering, refuse, shown
from wakeful.ports.blobs import BlobMissing
from wakeful.registry.installing.closure import check_names, resolve
from wakeful.registry.publishing import creations
from wakeful.registry.publishing.catalogue import finder
from wakeful.registry.publishing.packages import Loaded, listing_of, same_files, store_package
from wakeful.remedies import Remedy
from wakeful.store.creations import Creation, Draft
from wakeful.store.releases import Release
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.users import User


@dataclass(frozen=True)
class Checked:
    loaded: Loaded
    tools: Mapping[str, Release]  # An agent's closure.


def read_draft(store: Store, creation: Creation) -> Package:
    """A blank draft reads as the starter files."""
    while draft := store.get(Draft.at(creation.address)):
        try:
            return unpack(store.blobs.get(draft.blob))
        except BlobMissing:
            if store.get(draft.ref) == draft:  # Else somebody saved between the two reads.
                raise
    return starter(creation.kind, creation.address)


def check(store: Store, known: Known, address: str, kind: Kind, package: Package) -> Checked:
    """Every rule that a release must meet. Raises Problems, with all of them at once."""
    if (found_kind := kind_of(package)) != kind:
        raise refuse(
            f"{MANIFEST}: kind", f"{address} is of the kind {kind}, not {found_kind}. Use another id."
        )
    found = find_secrets(package)
    tools: dict[str, Release] = {}
    with gathering(found):
        loaded = load(package, known)
        if loaded.manifest.id not in (None, address):
            mismatch = f"This says {loaded.manifest.id}, but the draft is {address}. Make them match."
            found.append(Problem(f"{MANIFEST}: id", mismatch))
        if isinstance(loaded, Agent):
            tools = resolve(address, loaded.manifest, finder(store))
            check_names(loaded.policy, loaded.manifest, tools, POLICY)
    if found:
        raise Problems(found)
    return Checked(loaded, tools)


def push(
    store: Store, known: Known, user: User, address: str, package: Package, base: str | None, force: bool
) -> Checked:
    """Replaces the draft, and makes the creation if the address is the user's and new.

    `base` is the revision that the folder last saw.
    """
    creation = store.get(Creation.at(address))
    if creation is None or not creation.is_maintained_by(user.id):
        creations.check_own(user, address)
        creation = None
    kind = creation.kind if creation else kind_of(package)
    checked = check(store, known, address, kind, package)

    def admit(tx: Transaction, draft: Draft | None) -> None:
        existing = tx.get(Creation.at(address))
        if existing is None or not existing.is_maintained_by(user.id):
            creations.begin(tx, user, address, kind)
        elif existing.kind != kind:
            raise Refused(f"{address} has just been made as another kind. Use another id.")
        elif draft and not force and draft.revision not in (base, package.digest):
            if base is None and _loses_no_edits(store, existing, draft, checked.loaded.manifest.version):
                return
            raise Refused(
                f"The draft of {address} has edits that this folder has not seen, the last by {draft.by}.",
                Remedy("compare_draft", address),
            )

    _replace(store, user, address, package, admit, edited=False)
    return checked


def edit(
    store: Store,
    user: User,
    address: str,
    base: str,
    changes: Mapping[str, bytes | None],
    *,
    by_hand: bool = True,
) -> Package:
    """Writes files, and deletes those given as None. Work in progress may be invalid, but holds no secret.

    Only a change `by_hand` stops a fresh checkout from replacing the draft.
    """
    creation = creations.maintained(store, user, address)
    old = read_draft(store, creation)
    stale = Refused("The draft has changed since you opened it. Load it again, then repeat your edit.")
    if old.digest != base:
        raise stale
    for path, content in changes.items():
        if content is None and path not in old.files:
            raise NotFound(f"The draft has no file {shown(path)}.")
    new = changed(old, changes)
    if secrets := find_secrets(Package({path: new.files[path] for path in changes if path in new.files})):
        raise Problems(secrets)

    def admit(tx: Transaction, draft: Draft | None) -> None:
        creations.hold(tx, user, address)
        if draft and draft.revision not in (base, new.digest):
            raise stale

    _replace(store, user, address, new, admit, edited=True if by_hand else None)
    return new


def changed(package: Package, changes: Mapping[str, bytes | None]) -> Package:
    if any(path != unicodedata.normalize("NFC", path) for path in changes):
        raise Invalid("A file's name must be in Unicode's composed form (NFC). Type the name again.")
    return Package({path: data for path, data in {**package.files, **changes}.items() if data is not None})


def _loses_no_edits(store: Store, creation: Creation, draft: Draft, version: str | None) -> bool:
    """Whether a fresh checkout, which has this `version`, may replace the draft.

    Edits that have been released give way only to a higher version, which shows that the folder is newer.
    """
    if draft.edited is False:
        return True
    highest = creation.highest
    release = store.get(Release.at(Release.published_id(creation.address, highest))) if highest else None
    if release is None or not same_files(release.files, draft.files):
        return False
    return version_order(version) > version_order(release.version) if version else draft.edited is None


def _replace(
    store: Store,
    user: User,
    address: str,
    package: Package,
    admit: Callable[[Transaction, Draft | None], None],
    edited: bool | None,
) -> None:
    """With None for `edited`, the draft keeps the value that it has."""
    blob, files = store_package(store, package), listing_of(package)

    def change(tx: Transaction) -> None:
        admit(tx, old := tx.get(Draft.at(address)))
        creations.refresh_trials(tx, tx.need(Creation.at(address)))
        if old and old.blob != blob:
            tx.discard(old.blob)
        tx.put(
            Draft(
                address=address,
                revision=package.digest,
                files=files,
                blob=blob,
                by=user.handle,
                updated_at=tx.now,
                edited=old.edited if old and edited is None else edited,
            )
        )

    try:
        store.transact(change)
    except (Refused, NotFound):
        store.blobs.delete(blob)
        raise

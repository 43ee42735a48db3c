"""An install's workspace, as its installer sees it."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import RedirectResponse

from wakeful.api.access import OwnInstall, ThePlatform
from wakeful.api.shapes import Instant, Items, View
from wakeful.engine.files import WORKSPACE, absolute
from wakeful.errors import NotFound
from wakeful.runs.platform import Platform
from wakeful.store.transaction import Transaction
from wakeful.store.trees import StoredFile, Tree

router = APIRouter(prefix="/v1/installs/{install_id}/files", tags=["files"])
MAX_DIRECT_BYTES = 4_000_000  # In base64 this still fits Lambda's 6 MB.
DOWNLOAD_SECONDS = 300
_EXACT_PATH = (
    "The file's path, used instead of the one in the URL's path. API Gateway alters `%` and `?` there."
)


def _file_path(path: str, exact: Annotated[str | None, Query(description=_EXACT_PATH)] = None) -> str:
    return exact or path


FilePath = Annotated[str, Depends(_file_path)]


class FileView(View):
    path: str
    size: int
    modified_at: Instant


@router.get("")
def list_files(platform: ThePlatform, install: OwnInstall) -> Items[FileView]:
    tree = platform.store.get(Tree.at(install.id))
    files = sorted(tree.files.items()) if tree else []
    inside = len(WORKSPACE) + 1
    return Items(items=[FileView(path=p[inside:], size=f.size, modified_at=f.modified_at) for p, f in files])


@router.get("/{path:path}", response_class=Response)
def download_file(path: FilePath, platform: ThePlatform, install: OwnInstall) -> Response:
    """The file comes as an attachment, so it cannot run script. On AWS, a large file is a redirect to S3."""
    store = platform.store
    return download(platform, _find(store.get(Tree.at(install.id)), path), path.rpartition("/")[2])


@router.delete("/{path:path}", status_code=204)
def delete_file(path: FilePath, platform: ThePlatform, install: OwnInstall) -> None:
    def change(tx: Transaction) -> None:
        file = _find(tx.get(Tree.at(install.id)), path)
        tree = tx.need(Tree.at(install.id))
        tx.put(tree.but(files={name: kept for name, kept in tree.files.items() if kept is not file}))
        tx.discard(file.blob)

    platform.store.transact(change)


def download(platform: Platform, file: StoredFile, name: str) -> Response:
    blobs = platform.store.blobs
    if platform.deployed and file.size > MAX_DIRECT_BYTES:
        return RedirectResponse(blobs.download(file.blob, DOWNLOAD_SECONDS, name).url)
    return attachment(blobs.get(file.blob), name)


def attachment(data: bytes, name: str | None) -> Response:
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name or 'file', safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(data, headers=headers, media_type="application/octet-stream")


def _find(tree: Tree | None, path: str) -> StoredFile:
    if tree is None or (file := tree.files.get(absolute(path))) is None:
        raise NotFound(f"The workspace has no file {path!r}.")
    return file

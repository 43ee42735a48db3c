"""The deployment that this user is signed in to: WAKEFUL_URL and WAKEFUL_TOKEN, or what `login` saved."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from wakeful.atomic import save
from wakeful.errors import Invalid
from wakeful.remedies import Remedy
from wakeful.wiring.settings import user_folder

if TYPE_CHECKING:
    from wakeful.sdk.client import Client

LOCAL = "local"  # As WAKEFUL_URL, it names the record of the SDK's in-process runs.


def deployment() -> "Client | None":
    url, token = os.environ.get("WAKEFUL_URL"), os.environ.get("WAKEFUL_TOKEN")
    if url == LOCAL:
        url = token = None
    if not (url and token) and (saved := _saved()):
        url = url or saved["url"]
        # A saved token is only ever sent to the deployment that it came from.
        token = token or (saved["token"] if url.rstrip("/") == saved["url"] else None)
    if not (url and token):
        return None
    from wakeful.sdk.client import Client

    return Client(url, token)


def remember(url: str, token: str) -> None:
    _file().parent.mkdir(parents=True, exist_ok=True)
    save(_file(), json.dumps({"url": url.rstrip("/"), "token": token}).encode(), mode=0o600)


def _file() -> Path:
    return user_folder("config") / "login.json"


def _saved() -> dict[str, str] | None:
    try:
        saved = json.loads(_file().read_bytes())
        return {"url": str(saved["url"]), "token": str(saved["token"])}
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise Invalid(f"{_file()} is damaged.", Remedy("login")) from None

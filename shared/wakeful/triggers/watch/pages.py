"""Fetches a watched page, and extracts the text or number that polls compare."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from io import StringIO

import regex
from w3lib import encoding

from wakeful.charsets import declared_charset
from wakeful.documents.visible import tidy, visible_text
from wakeful.errors import Invalid, Unavailable
from wakeful.manifest.reading.problems import shown
from wakeful.net import Net, Response, TooManyRedirects, host_of
from wakeful.store.triggers import Reading, WatchMemory
from wakeful.triggers.watch.definition import Watch
from wakeful.triggers.watch.numbers import MayBeCut, number_at

# A watch keeps the reader that took its baseline, since another could show the same page as changed.
# Reader 1 sends no cookies and believes the declared charset. Reader 2 sends them and detects the charset.
READER = 2
FETCH_SECONDS = 20
PATTERN_SECONDS = 2.0
MAX_PAGE_BYTES = 10_000_000
MAX_JSON_GROWTH = 10  # Indenting makes ordinary JSON two to six times as long.
NO_JAVASCRIPT = "Pages are read without JavaScript, so text that a script adds is not there."
_ACCEPT = "text/html,application/xhtml+xml,application/json;q=0.9,*/*;q=0.8"
_VALIDATORS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
_HTML = re.compile(r"\s*<(?:!doctype html|html|head|body|div|p|!--)\b", re.I)


@dataclass(frozen=True)
class PageText:
    text: str  # What is compared when there is no pattern.
    searched: tuple[str, ...]  # Where a pattern is looked for, in this order.
    language: str = ""
    is_json: bool = False


def read_page(
    net: Net, watch: Watch, memory: WatchMemory | None, allows_url: Callable[[str], bool] | None
) -> tuple[Reading, dict[str, str]] | None:
    """The reading, and the headers for the next conditional request. None if the site answers 304."""
    validators, reader = (memory.validators, memory.reader) if memory else ({}, READER)
    fetch = partial(
        net.request,
        "GET",
        watch.url,
        headers={"accept": _ACCEPT, **validators},
        timeout=FETCH_SECONDS,
        max_bytes=MAX_PAGE_BYTES,
        allows_url=allows_url,
    )
    try:
        response = fetch(keep_cookies=reader > 1)
    except TooManyRedirects:
        if reader > 1:
            raise
        response = fetch(keep_cookies=True)  # The site has begun to require them.
    if response.status == 304 and validators:
        return None
    if not response.ok:
        raise Unavailable(f"{host_of(response.url)} answered with the status {response.status}.")
    offered = {asked: response.headers.get(given, "") for given, asked in _VALIDATORS.items()}
    usable = {name: value for name, value in offered.items() if re.fullmatch("[ -~]{1,500}", value)}
    source = response.text if reader > 1 else _as_declared(response)
    return _reading(_page(response, source), watch), usable


def _as_declared(response: Response) -> str:
    marked, mark = encoding.read_bom(response.body)
    charset = marked or declared_charset(response.headers.get("content-type", ""), response.body)
    return response.body[len(mark or b"") :].decode(charset or "utf-8", "replace")


def _page(response: Response, source: str) -> PageText:
    kind = response.media_type
    if "\0" in source[:2000] or source.startswith("%PDF-"):
        digest = hashlib.sha256(response.body).hexdigest()
        return PageText(f"A file of {len(response.body):,} bytes with the SHA-256 {digest}", ())
    if (document := _as_json(source)) is not None:
        return PageText(document, (source, document), is_json=True)
    language = response.headers.get("content-language", "")
    if "html" in kind or (not kind and _HTML.match(source)):
        text, stated = visible_text(source)
        return PageText(text, (text, source), stated or language)
    text = tidy(re.sub(r">\s*<", ">\n<", source) if kind.endswith("xml") else source)
    return PageText(text, (text, source), language)


def _as_json(source: str) -> str | None:
    """One value per line and sorted keys, so that a diff is short and reordered keys are no change."""
    if source.lstrip()[:1] not in ("{", "["):
        return None
    encoder, text = json.JSONEncoder(indent=1, sort_keys=True, ensure_ascii=False), StringIO()
    try:
        for piece in encoder.iterencode(json.loads(source)):
            text.write(piece)
            if text.tell() > MAX_JSON_GROWTH * len(source) + 100_000:  # Each line is indented by its depth.
                raise Invalid("The page's JSON nests too many values too deeply to be compared line by line.")
    except (ValueError, RecursionError):
        return None
    return text.getvalue().encode(errors="replace").decode()


def _reading(page: PageText, watch: Watch) -> Reading:
    if watch.pattern is None:
        if not page.text:
            raise Invalid(f"The page shows no text. {NO_JAVASCRIPT}")
        return Reading(text=page.text)
    for text in page.searched:
        # People type a space where the text has a tab or a line break. Replacing these keeps all offsets.
        if found := _search(watch.pattern, text) or _search(watch.pattern, re.sub("[\t\n]", " ", text)):
            # In a pattern such as `(a)|(b)`, use the group that matched.
            group = next((n for n in range(1, len(found.groups()) + 1) if found.start(n) >= 0), 0)
            match = tidy(found[group])
            try:
                number = number_at(text, found.start(group), found.end(group), page.language, page.is_json)
            except MayBeCut:
                if watch.condition:
                    raise
                number = None  # Without a condition, only the text is compared.
            if watch.condition and number is None:
                raise Invalid(f"The pattern matched {shown(match[:80])}, which holds no number.")
            return Reading(text=match, number=number)
    raise Invalid(f"The pattern was not found on the page. {NO_JAVASCRIPT}")


def _search(pattern: str, text: str) -> "regex.Match[str] | None":
    try:
        return regex.search(pattern, text, timeout=PATTERN_SECONDS, concurrent=True)
    except (TimeoutError, MemoryError):
        raise Invalid(
            f"The pattern timed out after {PATTERN_SECONDS:g} seconds on this page. "
            "Simplify it: a repeat inside a repeat is the usual cause."
        ) from None

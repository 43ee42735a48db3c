"""Maps a journal that the user names. It needs no proof, and no process is looked at."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from threading import Event as Flag

from wakeful import charsets
from wakeful.errors import Invalid, NotFound
from wakeful.observe.binding import Identity
from wakeful.observe.feed import Event, Feed
from wakeful.observe.follow import Opener
from wakeful.observe.provider import Plugin, identify
from wakeful.ports.clock import Clock


def read_journal(
    path: Path, plugin: Plugin, clock: Clock, stop: Flag, *, once: bool, interval: float = 0.25
) -> Iterator[Event | Exception]:
    """Its events, and what the mapping raised. Unless `once`, it follows the file until `stop` is set."""
    opener, name = _opener(path), plugin.manifest.display_name
    try:
        identity = identify(plugin.provider, opener)
    except Exception as error:
        raise Invalid(f"The provider for {name} raised {type(error).__name__} on {path}.") from None
    version = identity.version if identity else None
    mapping = plugin.manifest.mapping_for(version)
    if mapping is None:
        raise Invalid(f"{path}: unsupported-provider-version. No mapping covers {name} {version}.")

    events: list[Event] = []
    feed = Feed(plugin, opener, identity or Identity(path.stem), mapping, None, clock, events.append)
    feed.start(None)
    old_before, recognised = clock.now(), identity is not None or not once
    while True:
        for failure in feed.read(old_before=old_before, final=once):
            if failure:
                yield failure
            recognised = recognised or len(events) > 1
            if recognised:
                yield from _drain(events)
        if not recognised:
            raise Invalid(f"{path} holds no record that {name} writes. Check the file and --provider.")
        feed.end_turn_if_quiet(old_before=old_before)
        yield from _drain(events)
        if once or stop.wait(interval):
            break
        if feed.follower.was_rewritten():
            feed.follower.rewind()
        old_before = 0
    feed.stop("end-of-journal" if once else "observer-stopped")
    yield from _drain(events)


def _drain(events: list[Event]) -> list[Event]:
    taken, events[:] = events[:], []
    return taken


def _opener(path: Path) -> Opener:
    try:
        with path.open("rb") as stream:
            start = stream.read(256)
            wide = charsets.encoding_of(start, "utf-8") != "utf-8"
            if stream.seekable() and not wide:
                return lambda: path.open("rb")
            content = start + stream.read()  # A pipe, or a copy that PowerShell made: neither will grow.
    except OSError as error:
        raise NotFound(f"{path} cannot be read: {error.strerror}.") from None
    if wide:
        content = charsets.decode(content, errors="replace").encode()
    return lambda: BytesIO(content)

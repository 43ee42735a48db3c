"""When a cron line fires. cronsim finds the wall-clock times; this module places them in a zone."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from wakeful.manifest.reading.problems import shown

FIELDS = (
    ("minute", 0, 59),
    ("hour", 0, 23),
    ("day-of-month", 1, 31),
    ("month", 1, 12),
    ("day-of-week", 0, 7),
)

_ANY_DAY = datetime(2024, 1, 1)  # noqa: DTZ001


def check_cron(line: str, *, simple: bool) -> None:
    """Raises ValueError. With `simple`, each field must be `*`, `*/N` or one number."""
    fields = line.split()
    if len(fields) != len(FIELDS):
        raise ValueError(
            f"{shown(line)} does not have five fields. "
            'Give minute, hour, day of month, month and weekday, such as "0 9 * * 1".'
        )
    for index, (field, (name, low, high)) in enumerate(zip(fields, FIELDS, strict=True)):
        if simple and not re.fullmatch(r"\*|(\*/)?[0-9]+", field):
            raise ValueError(
                f"The {name} field is {shown(field)}, but each field must be *, */N or one number. "
                "For a range or a list, add one trigger for each value."
            )
        try:
            CronSim(" ".join(field if at == index else "*" for at in range(5)), _ANY_DAY)
        except (CronSimError, ValueError, TypeError, AssertionError):
            raise ValueError(
                f"{shown(field)} is not a valid {name} field. Use {low} to {high}, and steps of 1 or more."
            ) from None
    try:
        next(CronSim(line, _ANY_DAY))
    except (CronSimError, StopIteration):
        raise ValueError(f"{shown(line)} never fires: that month has no such day. Change either.") from None


def explain_cron(line: str) -> str:
    words = CronSim(line, _ANY_DAY).explain()
    return words[0].lower() + words[1:]


def wall_times(line: str, after: float, zone: ZoneInfo) -> Iterator[datetime]:
    """Naive times that match, from early enough to include those that a clock set back will repeat."""
    offsets = (datetime.fromtimestamp(at, zone).utcoffset() for at in (after, after + 86400))
    start = datetime.fromtimestamp(after // 1, UTC) + min(o for o in offsets if o is not None)
    return CronSim(line, start.replace(tzinfo=None))


def instants(line: str, walls: Iterable[datetime], zone: ZoneInfo) -> Iterator[float]:
    """Debian cron's rules for a clock change, in time order.

    A line with a fixed minute and hour fires once for a repeated time, and right after the change for a
    skipped one. A line whose minute or hour starts with `*` fires whenever the clock shows a match.
    """
    fixed = not any(field.startswith("*") for field in line.split()[:2])
    repeats: deque[float] = deque()
    for wall in walls:
        first, second = (wall.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        if first > second:
            if fixed:
                yield _moment_of_change(second, first, zone)
            continue
        while repeats and repeats[0] < first:
            yield repeats.popleft()
        yield first
        if first < second and not fixed:
            repeats.append(second)


def _moment_of_change(before: float, after: float, zone: ZoneInfo) -> float:
    old = datetime.fromtimestamp(before, zone).utcoffset()
    while before < after and datetime.fromtimestamp(before, zone).utcoffset() == old:
        before += 60
    return before

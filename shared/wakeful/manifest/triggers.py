"""What wakes an agent: a schedule, a webhook or a watch."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, ValidationInfo, field_validator

from wakeful.manifest.addresses import PublicUrl
from wakeful.manifest.known import Known
from wakeful.manifest.reading.problems import refuse, shown
from wakeful.manifest.reading.written import WHOLE, Fault, Number, Written, exactly_one, known_of
from wakeful.manifest.schedule import Schedule

NAME = "[a-z0-9_-]{1,48}"
MAX_PROMPT = 20_000
MAX_REPEATS = 20_000


class Webhook(Written):
    """Wakes the agent for a POST to the secret URL of an install."""

    coalesce_seconds: Annotated[int, Field(strict=True, ge=0, le=3600), WHOLE] = Field(
        0, description="Gathers the deliveries of this many seconds into one wake."
    )


class Condition(Written):
    """A test of the number that the pattern captures. Holds exactly one key."""

    changed_by_pct: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="Wakes when the number has moved this far from the last one reported."
    )
    below: Number | None = Field(None, description="Wakes when the number is under this one.")
    above: Number | None = Field(None, description="Wakes when the number is over this one.")

    @classmethod
    def _clashes(cls, given: Mapping[str, Any]) -> Iterator[Fault]:
        return exactly_one(given, "changed_by_pct", "below", "above")

    def describe(self) -> str:
        if self.changed_by_pct is not None:
            return f"changes by {self.changed_by_pct:.15g}%"
        return f"is below {self.below:.15g}" if self.below is not None else f"is above {self.above:.15g}"


class Watch(Written):
    """Wakes the agent when a page changes."""

    url: PublicUrl = Field(description="A public https page.")
    pattern: Annotated[str, Field(min_length=1, max_length=2000)] | None = Field(
        None, description="A regular expression. Its first match is compared, or that match's first group."
    )
    interval_minutes: Annotated[int, Field(strict=True, ge=15, le=10080), WHOLE] = Field(
        60, description="How often the page is read."
    )
    condition: Condition | None = None

    @field_validator("pattern")
    @classmethod
    def _pattern(cls, pattern: str, info: ValidationInfo) -> str:
        if known_of(info):
            _check_pattern(pattern)
        return pattern

    @classmethod
    def _clashes(cls, given: Mapping[str, Any]) -> Iterator[Fault]:
        if "condition" in given and "pattern" not in given:
            yield ("condition",), 'A condition needs a number. Add a "pattern", such as "([0-9.,]+) EUR".'


def _check_pattern(pattern: str) -> None:
    import regex

    if "\b" in pattern:
        raise ValueError('In JSON, "\\b" is a backspace. Write "\\\\b" for the edge of a word.')
    if _unrolled_size(pattern) > MAX_REPEATS:
        raise ValueError("The {n} counts of this pattern are too large. Use + or * in their place.")
    try:
        regex.compile(pattern)
    except Exception as error:  # Besides its own error, `regex` raises several built-in ones on bad input.
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise ValueError(f"{shown(pattern)} is not a regular expression: {reason}. Correct it.") from None


def _unrolled_size(pattern: str) -> int:
    """`regex` unrolls `{n}` as it compiles, with no timeout, so `(a{9999}){9999}` would take gigabytes."""
    groups, last = [0], 0
    for token in re.finditer(
        r"\{\s*([0-9][0-9\s]*)[,0-9\s]*\}|\\.|\[\^?.(?:\\.|[^\]\\])*+\]|\S", pattern, re.S
    ):
        if token[1]:
            repeated = last * max(1, int("".join(token[1].split())))
            groups[-1], last = groups[-1] + repeated - last, repeated
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


class Trigger(Written):
    """Holds exactly one of schedule, webhook or watch."""

    schedule: Schedule | None = None
    webhook: Webhook | None = None
    watch: Watch | None = None
    prompt: Annotated[str, Field(max_length=MAX_PROMPT)] | None = Field(
        None, description="What the wake says. Without it, the agent is told why it woke."
    )
    enabled: StrictBool = Field(True, description="false starts the trigger switched off.")

    @classmethod
    def _clashes(cls, given: Mapping[str, Any]) -> Iterator[Fault]:
        return exactly_one(given, "schedule", "webhook", "watch")

    @property
    def kind(self) -> Literal["schedule", "webhook", "watch"]:
        return "schedule" if self.schedule else "watch" if self.watch else "webhook"

    def describe(self) -> str:
        if self.schedule:
            return self.schedule.describe()
        if watch := self.watch:
            change = f"the number on {watch.url} {watch.condition.describe()}" if watch.condition else None
            return f"when {change or f'{watch.url} changes'}, read every {watch.interval_minutes} minutes"
        window = self.webhook.coalesce_seconds if self.webhook else 0
        return f"on deliveries, gathered for {window} seconds" if window else "on each delivery"


def _name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f"{shown(name)} is not a trigger name. Use up to 48 lowercase letters, digits, - and _."
        )
    return name


TriggerName = Annotated[str, AfterValidator(_name)]


def check_trigger_name(name: str) -> str:
    try:
        return _name(name)
    except ValueError as error:
        raise refuse("", str(error)) from None


def parse_trigger(data: object, known: Known, place: str = "") -> Trigger:
    """One trigger, under the rules of terminus.json."""
    return Trigger.read(data, place, known)

"""The scripted model, for demos and tests. docs/models.md has the format.

It keeps no state: its place in a turn is the number of replies since the user's last message. So a run that
moves to another worker carries on where it was.
"""

import json
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import regex
from pydantic import AfterValidator, Field, ValidationError, model_validator

from wakeful.errors import Invalid
from wakeful.manifest.reading.text import explain, parse_json
from wakeful.models.reply import whole_characters
from wakeful.ports.data import Strict
from wakeful.ports.model import (
    AssistantMessage,
    Completion,
    Message,
    ModelError,
    ModelRequest,
    Tokens,
    ToolCall,
)

# What the engine puts before a turn's text and around a tool's result. Both are hidden from scripts.
_TIME_LINE = re.compile(r"\A\[It is [^\n]*\](\n\n|\Z)")
_FENCED = re.compile(r"\A<(data-\w+)[^\n]*>\n(.*)\n</\1>\Z", re.DOTALL)
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]


class ScriptedCall(Strict):
    call: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Step(Strict):
    """One reply of the model. `match` must be found in the last tool results, or `else` is the reply."""

    match: Pattern | None = None
    otherwise: str | None = Field(default=None, alias="else")
    say: str | dict[str, Any] | list[Any] | None = None  # An object or a list is sent as JSON.
    call: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    calls: tuple[ScriptedCall, ...] = ()

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.say is None and not self.call and not self.calls:
            raise ValueError('This step does nothing. Add "say", "call" or "calls".')
        return self


class Rule(Strict):
    when: Pattern = ""
    steps: list[Step] = Field(min_length=1)


class Script(Strict):
    rules: list[Rule] = Field(min_length=1)


def parse_script(data: object, where: str) -> Script:
    try:
        return Script.model_validate(data)
    except ValidationError as error:
        raise explain(error, where) from None


def read_script(path: Path, where: str) -> Script:
    # A package chooses the path and errors quote the file, so other files are refused before validation.
    try:
        data = parse_json(path.read_bytes(), where) if path.is_file() else None
    except OSError:
        data = None
    if not isinstance(data, dict) or "rules" not in data:
        raise Invalid(f'There is no script at {where}. Name a JSON file that holds {{"rules": [...]}}.')
    return parse_script(data, where)


@dataclass(frozen=True)
class ScriptedModel:
    script: Script
    id: str = "script:inline"
    context_tokens: int = 1_000_000

    def cost(self, tokens: Tokens) -> float:
        return 0.0

    def respond(self, request: ModelRequest, on_text: Callable[[str], None]) -> Completion:
        message = self._reply(*_turn(request.messages))
        for word in re.findall(r"\S+\s*|\s+", message.text):
            on_text(word)
        return Completion(message)

    def _reply(self, text: str, results: list[list[str]]) -> AssistantMessage:
        for rule in self.script.rules:
            if (captures := self._search(rule.when, text)) is not None:
                break
        else:
            raise ModelError(f'No rule of {self.id} matches this turn. Add a last one with no "when".')
        values = {"text": text, "result": "", "results": "", **captures}
        for step, latest in zip(rule.steps, [[], *results], strict=False):
            if latest:
                values["result"] = "\n".join(latest)
                values["results"] = f"{values['results']}\n{values['result']}".removeprefix("\n")
            if step.match is None:
                continue
            if (captures := self._search(step.match, values["result"] if latest else text)) is not None:
                values |= captures
            elif step.otherwise is not None:
                return AssistantMessage(text=self._fill(step.otherwise, values))
            else:
                raise ModelError(f'{self.id} did not find "{step.match}" in the result. Add an "else".')
        if len(results) >= len(rule.steps):
            return AssistantMessage()
        return self._message(rule.steps[len(results)], values)

    def _message(self, step: Step, values: Mapping[str, str]) -> AssistantMessage:
        said = self._fill("" if step.say is None else step.say, values)
        said = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
        wanted = [ScriptedCall(call=step.call, arguments=step.arguments)] if step.call else []
        calls = tuple(
            ToolCall(
                id=f"call_{secrets.token_hex(12)}",
                name=self._fill(each.call, values),
                arguments=json.dumps(self._fill(each.arguments, values), ensure_ascii=False),
            )
            for each in (*wanted, *step.calls)
        )
        return AssistantMessage(commentary=said, calls=calls) if calls else AssistantMessage(text=said)

    def _search(self, pattern: str, text: str) -> dict[str, str] | None:
        try:
            found = regex.search(pattern, text, timeout=2)
        except TimeoutError:
            raise ModelError(f'{self.id}: the pattern "{pattern}" takes too long. Simplify it.') from None
        if not found:
            return None
        numbered = {str(number): group for number, group in enumerate((found[0], *found.groups("")))}
        return numbered | {name: group or "" for name, group in found.groupdict().items()}

    def _fill(self, template: Any, values: Mapping[str, str]) -> Any:
        """A placeholder that names nothing stays as it is, so a script can write templates of its own."""
        if isinstance(template, dict):
            return {key: self._fill(value, values) for key, value in template.items()}
        if isinstance(template, list):
            return [self._fill(value, values) for value in template]
        if isinstance(template, str):
            return whole_characters(_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template))
        return template


def _turn(messages: Sequence[Message]) -> tuple[str, list[list[str]]]:
    """The user's last message, and the tool results that followed each reply since."""
    text = ""
    results: list[list[str]] = []
    for message in messages:
        if message.role == "user":
            text, results = _TIME_LINE.sub("", message.text), []
        elif message.role == "assistant":
            results.append([])
        elif results:
            results[-1].append(_FENCED.sub(r"\2", message.text))
    return text, results

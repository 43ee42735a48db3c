"""What a call will do, in one line for a person. It can quote outside text, so it is always plain text."""

import json
import logging
from collections.abc import Callable
from typing import Any

from wakeful.engine.tool import Arguments, Call, Tool
from wakeful.errors import WakefulError

logger = logging.getLogger(__name__)
MAX_CHARACTERS = 400
VALUE_CHARACTERS = 100


def summarise(tool: Tool, arguments: Arguments, call: Call) -> str:
    """The tool's own summary, or else its name and arguments. A look-up that fails never stops the call."""
    problem = ""
    try:
        if tool.summary:
            return _one_line(tool.summary(arguments, call), MAX_CHARACTERS)
    except WakefulError as error:
        problem = f". Its details could not be looked up: {error}"
    except Exception:
        logger.exception("A summary broke.", extra={"run_id": call.run.id, "tool": tool.name})
    return _one_line(f"Call {tool.name}{listed(arguments)}{problem}", MAX_CHARACTERS)


def listed(arguments: Arguments) -> str:
    """The arguments that have a value, as the end of a sentence."""
    given = [f"{name}: {brief(value)}" for name, value in arguments.items() if value not in (None, "", [])]
    return f" with {'; '.join(given)}" if given else ""


def template(text: str) -> Callable[[Arguments, Call], str]:
    """A tool's `summary`, for a tool that needs to look nothing up."""
    return lambda arguments, _: from_template(text, arguments)


def from_template(text: str, arguments: Arguments) -> str:
    """Puts each argument in its place in a template such as `Post to {channel}: {text}`."""
    return text.format_map({name: brief(value) for name, value in arguments.items()})


def brief(value: Any) -> str:
    """A value as a summary shows it. It is cut, so that a long value cannot push out the next."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return _one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _one_line(text: str, most: int = VALUE_CHARACTERS) -> str:
    """Invisible and direction-changing characters are spelled out, so that they cannot disguise the text."""
    line = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in " ".join(text.split())[: most + 1])
    return line if len(line) <= most else line[: most - 1] + "…"

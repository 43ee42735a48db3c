"""The notification that an unattended run's reply becomes."""

import json
import re

from wakeful.engine.answers import is_silent
from wakeful.engine.job_failure import ALL_FAILED
from wakeful.store.runs import Run

LINE_CHARACTERS = 300
_DECORATION = re.compile(r"```.*|[-=*_~\s]*")


def reply_notice(run: Run) -> str | None:
    """None if the run has nothing to tell."""
    is_news = run.status == "success" and run.unattended and not run.parent and not is_silent(run.reply)
    return opening_line(run) if is_news else None


def replied_despite_failure(run: Run) -> bool:
    """Whether a run whose calls all failed still has a reply for the user, such as "the shop is down".

    A missing or dead connection is reported once, in place of all the replies about it.
    """
    unconnected = run.remedy is not None and run.remedy.action == "connect"
    return (run.error or "").startswith(ALL_FAILED) and not is_silent(run.reply) and not unconnected


def opening_line(run: Run) -> str:
    if run.output is not None:
        line = json.dumps(run.output, ensure_ascii=False)
    else:
        lines = (run.reply or "").strip().splitlines()
        line = next((line for line in lines if not _DECORATION.fullmatch(line)), lines[0])
    line = re.sub(r"^#{1,6} ", "", " ".join(line.split()))
    return line if len(line) <= LINE_CHARACTERS else line[: LINE_CHARACTERS - 1] + "…"

"""Checks a final answer, which either ends the run or is sent back to the model once."""

import re
from typing import Any

from wakeful.engine import strict_json
from wakeful.engine.config import RunConfig
from wakeful.engine.schemas import conform
from wakeful.engine.stops import End
from wakeful.engine.transcript import Transcript
from wakeful.errors import Invalid
from wakeful.store.log import Reminded

DECIDE = (
    "Nobody is here to answer. Decide for yourself, using your best judgment, and carry on. "
    "If that was your final report, give it again."
)
_CODE_BLOCK = re.compile(r"\A```\w*\s*\n(.*)```\Z", re.DOTALL)


def is_silent(reply: str | None) -> bool:
    return (reply or "").strip().strip("`*_.\"' \n\u200b") in ("", "NO_REPLY")


def output_schemas(config: RunConfig) -> list[dict[str, Any]]:
    return [policy.output_schema for policy in config.policies if policy.output_schema is not None]


def judge(text: str, transcript: Transcript, config: RunConfig, may_remind: bool) -> End | Reminded:
    """`may_remind`: the run is unattended, and has the budget for another model call."""
    reply = text.strip()
    if schemas := output_schemas(config):
        return _judge_output(reply, schemas, transcript, config)
    if may_remind and reply.rstrip("*_").endswith(("?", "？", "؟")) and "question" not in transcript.reminded:
        return Reminded(about="question", text=DECIDE)
    # If the model adds nothing after the reminder, the report that ended in a question is the reply.
    return End("success", reply=transcript.question if transcript.question and is_silent(reply) else reply)


def _judge_output(
    reply: str, schemas: list[dict[str, Any]], transcript: Transcript, config: RunConfig
) -> End | Reminded:
    try:
        output = strict_json.parse(_CODE_BLOCK.sub(r"\1", reply))
        for schema in schemas:
            conform(output, schema)
        if config.check_output:
            config.check_output(output)
    except Invalid as error:
        return reject_output(str(error), "output" in transcript.reminded)
    return End("success", reply=reply, output=output)


def reject_output(why: str, repaired: bool) -> End | Reminded:
    """The model gets one chance to repair its answer."""
    if repaired:
        return End("failed", f"The answer does not match the output schema, even after a repair. {why}")
    text = f"Your answer does not match the output schema. {why}\nReply again with only the corrected JSON."
    return Reminded(about="output", text=text)

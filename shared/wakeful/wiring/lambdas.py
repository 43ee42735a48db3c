"""The Lambda entry point of every worker: turns SQS messages into use cases."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools import Logger

from wakeful.backends.aws.queue import decode
from wakeful.runs.jobs import answer
from wakeful.runs.platform import Platform
from wakeful.store.due import Lifetime

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext


def answer_batch(
    platform: Platform, logger: Logger, event: dict[str, Any], context: "LambdaContext"
) -> dict[str, Any]:
    """Answers side by side, so that a slow site holds up no other, and names the messages that failed."""
    deadline = platform.clock.now() + context.get_remaining_time_in_millis() / 1000

    def failed(message: dict[str, Any]) -> bool:
        try:
            key = decode(message["body"])
            logger.thread_safe_append_keys(row=f"{key.pk} {key.sk}")
            answer(platform, key, Lifetime(deadline))
        except Exception:
            logger.exception("Some work failed, and will be tried again.", extra={"metric": "FailedRings"})
            return True
        finally:
            logger.thread_safe_clear_keys()
        return False

    messages = event["Records"]
    with ThreadPoolExecutor(max(len(messages), 1)) as pool:
        outcomes = zip(messages, pool.map(failed, messages), strict=True)
        return {"batchItemFailures": [{"itemIdentifier": m["messageId"]} for m, bad in outcomes if bad]}

"""What `workers` is to a laptop, in a deployment: SQS messages and the Scheduler's tick become use cases."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import MetricUnit

from wakeful.backends.aws.queue import decode
from wakeful.backends.aws.telemetry import measure
from wakeful.runs.platform import Platform
from wakeful.wiring.work import answer, tick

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
            answer(platform, key, deadline)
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


def keep_time(platform: Platform) -> dict[str, float]:
    ticked = tick(platform)
    # One metric serves two alarms: a high one means overdue work, and none a silent tick.
    measure("OverdueSeconds", ticked.overdue_seconds, MetricUnit.Seconds)
    return {"rung": ticked.rung, "overdue_seconds": ticked.overdue_seconds}

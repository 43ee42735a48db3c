"""The minute tick: rings all work that is due."""

from typing import Any

from aws_lambda_powertools.metrics import MetricUnit

from wakeful.backends.aws.telemetry import measure, start_function
from wakeful.store.due import SHARDS
from wakeful.store.orphans import schedule_collection
from wakeful.store.tick import tick
from wakeful.wiring.aws import aws_platform

logger, platform = start_function(), aws_platform()


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    ticked = tick(platform.store, threads=SHARDS)
    # One metric serves two alarms: a high value means overdue work, and no value means a silent tick.
    measure("OverdueSeconds", ticked.overdue_seconds, MetricUnit.Seconds)
    if platform.clock.now() % 3600 < 60:
        schedule_collection(platform.store)
    return {"rung": ticked.rung, "overdue_seconds": ticked.overdue_seconds}

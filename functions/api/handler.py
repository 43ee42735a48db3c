"""The REST API and the console."""

from typing import Any

from mangum import Mangum

from wakeful.backends.aws.telemetry import start_function
from wakeful.console.app import create_console
from wakeful.wiring.aws import aws_platform

logger = start_function()
serve = Mangum(create_console(aws_platform()), lifespan="off")


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return serve(event, context)

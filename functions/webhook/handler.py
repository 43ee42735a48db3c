"""Checks a delivery and stores it. This is the hottest path, so it imports neither FastAPI nor openai."""

from base64 import b64decode
from typing import Any

from wakeful.backends.aws.telemetry import start_logging
from wakeful.triggers.settings import TriggerSettings
from wakeful.triggers.webhook.receiving import HookRequest, receive
from wakeful.wiring.aws import aws_platform

logger, platform = start_logging(), aws_platform()


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    text = event.get("body") or ""
    body = b64decode(text) if event.get("isBase64Encoded") else text.encode(errors="replace")
    request = HookRequest(event["pathParameters"]["secret"], event["headers"], body)
    answer = receive(platform.store, lambda: platform.vault, platform.config.read(TriggerSettings), request)
    return {"statusCode": answer.status, "headers": dict(answer.headers), "body": answer.body}

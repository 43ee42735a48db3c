"""Every error as an RFC 9457 problem."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from wakeful.errors import TooFrequent, Unauthenticated, WakefulError
from wakeful.manifest.reading.problems import Problems
from wakeful.manifest.reading.text import fault_of


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Response(json.dumps(body | more), status, headers, "application/problem+json")


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(WakefulError)
    async def expected(_: Request, error: WakefulError) -> Response:
        headers = {}
        more: dict[str, Any] = {"remedy": asdict(error.remedy)} if error.remedy else {}
        if isinstance(error, TooFrequent):
            headers["Retry-After"] = str(error.retry_after)
        if isinstance(error, Unauthenticated):
            headers["WWW-Authenticate"] = "Bearer"
        if isinstance(error, Problems):
            more["problems"] = [asdict(each) for each in error.problems]
        return problem(error.status, error.message, headers, **more)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return problem(
                400, f"The body is not JSON: {first['ctx']['error']}, at character {first['loc'][1]}."
            )
        if isinstance(first.get("input"), bytes):
            return problem(400, "The body must be JSON, sent with `Content-Type: application/json`.")
        faults = map(fault_of, error.errors()[:10])
        return problem(422, " ".join(f"{'.'.join(map(str, at[1:] or at))}: {text}" for at, text in faults))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(Exception)
    async def broken(_: Request, __: Exception) -> Response:
        return problem(500, "Wakeful broke while answering. The operator's log has the details.")

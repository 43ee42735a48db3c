"""Stopping a server that has open event streams. Left alone, uvicorn prints a traceback for each."""

import socket

import anyio
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wakeful.api.problems import problem

GRACE_SECONDS = 0.5


class Requests:
    """Wraps an application, so that the requests that only wait can be ended with a proper answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open: set[anyio.CancelScope] = set()

    def end_soon(self) -> None:
        for request in self._open:
            request.deadline = anyio.current_time() + GRACE_SECONDS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = complete = False

        async def send_and_note(message: Message) -> None:
            nonlocal started, complete
            await send(message)
            started, complete = True, message["type"] == "http.response.body" and not message.get("more_body")

        with anyio.CancelScope() as request:
            self._open.add(request)
            try:
                await self._app(scope, receive, send_and_note)
            finally:
                self._open.remove(request)
        if request.cancel_called and not started:
            await problem(503, "Wakeful is stopping. Try again once it is back.")(scope, receive, send)
        elif request.cancel_called and not complete:
            await send({"type": "http.response.body"})


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, requests: Requests) -> None:
        super().__init__(config)
        self._requests = requests

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._requests.end_soon()
        await super().shutdown(sockets)

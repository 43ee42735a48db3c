"""Sends one request to an address that the guard has checked, from a thread or from async code."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import closing

import httpx2
from anyio import to_thread

from wakeful.background import in_background
from wakeful.net.deadline import Deadline
from wakeful.net.guard import Blocked, Guard, Target, Unreachable
from wakeful.net.inflate import check_size, read_body, unwanted_compression
from wakeful.net.response import Response

# A pool knows a connection only by its IP address, and would reuse it for a host name that the certificate
# was never checked against. So no connection is kept.
_NO_POOL = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout)
_DEFAULT_HEADERS = {
    "accept-encoding": "gzip, deflate",
    "user-agent": "Mozilla/5.0 (compatible; Wakeful)",
    "accept": "*/*",
}


class Transport:
    def __init__(self, guard: Guard, inner: httpx2.BaseTransport | None) -> None:
        self._guard, self._inner = guard, inner or httpx2.HTTPTransport(limits=_NO_POOL)

    def send(
        self,
        method: str,
        target: Target,
        headers: Mapping[str, str],
        body: bytes | None,
        deadline: Deadline,
        max_bytes: int,
    ) -> Response:
        request, sent = _request(method, target, headers, body), False
        try:
            # A DNS look-up cannot be interrupted.
            addresses = in_background(self._guard.addresses, target).result(deadline.left())
            while True:
                left = deadline.left()
                timeout = httpx2.Timeout(left, connect=left / len(addresses))
                request.extensions = {"timeout": timeout.as_dict(), "trace": deadline.trace}
                try:
                    sent = True
                    answer = self._inner.handle_request(_pinned(request, target, addresses.pop(0)))
                    break
                except _NOT_CONNECTED:
                    sent = False
                    if not addresses:
                        raise
            with closing(answer):
                assert isinstance(answer.stream, httpx2.SyncByteStream)
                coding = answer.headers.get("content-encoding", "")
                received = read_body(answer.stream, coding, max_bytes, target.authority)
            deadline.left()  # The deadline closes the socket, which looks like the end of an unsized body.
        except (httpx2.TransportError, TimeoutError) as error:
            raise _unreachable(target, TimeoutError() if deadline.passed else error, sent) from None
        return Response(answer.status_code, answer.headers, received, target.url)


class AsyncTransport(httpx2.AsyncBaseTransport):
    """httpx2's client sends each redirect through here again. The caller limits the total time."""

    def __init__(
        self,
        guard: Guard,
        allows_url: Callable[[str], bool] | None,
        max_bytes: int,
        inner: httpx2.AsyncBaseTransport | None,
    ) -> None:
        self._guard, self._allows_url, self._max_bytes = guard, allows_url, max_bytes
        self._inner = inner or httpx2.AsyncHTTPTransport(limits=_NO_POOL)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        target = self._guard.check(str(request.url), self._allows_url)
        # With nothing to inflate, the cap on bytes received is a cap on memory.
        request.headers["accept-encoding"] = "identity"
        addresses = await to_thread.run_sync(self._guard.addresses, target, abandon_on_cancel=True)
        while True:
            try:
                answer = await self._inner.handle_async_request(_pinned(request, target, addresses.pop(0)))
                break
            except httpx2.TransportError as error:
                if (sent := not isinstance(error, _NOT_CONNECTED)) or not addresses:
                    raise _unreachable(target, error, sent) from None
        if answer.headers.get("content-encoding", "identity").lower() != "identity":
            await answer.aclose()
            raise unwanted_compression(target.authority)
        stream = _CappedStream(answer, self._max_bytes, target.authority)
        return httpx2.Response(answer.status_code, headers=answer.headers, stream=stream)

    async def aclose(self) -> None:
        await self._inner.aclose()


class _CappedStream(httpx2.AsyncByteStream):
    def __init__(self, answer: httpx2.Response, max_bytes: int, host: str) -> None:
        self._answer, self._max_bytes, self._host = answer, max_bytes, host

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert isinstance(self._answer.stream, httpx2.AsyncByteStream)
        size = 0
        async for chunk in self._answer.stream:
            size += len(chunk)
            check_size(size, self._max_bytes, self._host)
            yield chunk

    async def aclose(self) -> None:
        await self._answer.aclose()


def _request(method: str, target: Target, headers: Mapping[str, str], body: bytes | None) -> httpx2.Request:
    fields = httpx2.Headers({"host": target.authority, **_DEFAULT_HEADERS, **headers}, encoding="utf-8")
    try:
        return httpx2.Request(method, target.url, headers=fields, content=body)
    except httpx2.InvalidURL:
        raise Blocked(f"The address on {target.authority} is too long or holds control characters.") from None


def _pinned(request: httpx2.Request, target: Target, address: str) -> httpx2.Request:
    """A copy that connects to the checked address, while TLS and the server still see the host name."""
    url, extensions = request.url.copy_with(host=address), {**request.extensions, "sni_hostname": target.host}
    pinned = httpx2.Request(
        request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
    )
    pinned.headers["host"] = target.authority
    return pinned


def _unreachable(target: Target, error: Exception, sent: bool) -> Unreachable:
    """The library's own message is left out, because it may quote the URL and so a secret."""
    reason = "broke off before its answer was complete"
    if isinstance(error, httpx2.TimeoutException | TimeoutError):
        reason = "did not answer in time"
    elif "certificate" in str(error).lower():
        reason = "has a certificate that is expired, untrusted or for another name"
    elif isinstance(error, httpx2.ConnectError):
        reason = "did not accept the connection"
    return Unreachable(f"{target.authority} {reason}.", sent=sent)

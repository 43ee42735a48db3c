"""The cookies of one fetch, for sites that set a cookie and then redirect."""

from collections import defaultdict
from urllib.parse import quote

import httpx2

from wakeful.net.guard import Target
from wakeful.net.response import Response


class Cookies:
    """Each origin has its own jar. A shared jar would let `Domain=github.io` reach other people's sites."""

    def __init__(self) -> None:
        self._jars: dict[str, httpx2.Cookies] = defaultdict(httpx2.Cookies)

    def store(self, target: Target, response: Response) -> None:
        received = httpx2.Response(response.status, headers=response.headers, request=_request(target))
        self._jars[target.origin].extract_cookies(received)

    def headers(self, target: Target) -> dict[str, str]:
        self._jars[target.origin].set_cookie_header(request := _request(target))
        return {"cookie": request.headers["cookie"]} if "cookie" in request.headers else {}


def _request(target: Target) -> httpx2.Request:
    path = target.path.partition("?")[0][:2000]  # httpx2 refuses a very long URL.
    return httpx2.Request("GET", target.origin + quote(path, safe="/%:@!$&'()*+,;="))

"""What may be reached. DNS and the wire are both fake here, so nothing is ever contacted."""

import anyio
import httpx2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeful.errors import Invalid, TooLarge, WakefulError
from wakeful.net import Blocked, Net, NetSettings, Unreachable, host_of

PUBLIC, OTHER = "93.184.215.14", "2606:4700::1111"
NOT_PUBLIC = [
    *("0.0.0.0", "10.1.2.3", "100.64.0.1", "127.0.0.1", "169.254.169.254", "172.16.0.1", "192.0.0.8"),
    *("192.168.1.1", "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00:ec2::254"),
    *("ff02::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1"),
    *("2002:7f00:1::1", "2001:0:1:2::3", "2001:db8::1"),
]


class Web:
    def __init__(self, answer=lambda request: httpx2.Response(200), names=None, allow=()):
        self.sent, self.looked_up = [], []
        self._answer, self._names = answer, names or {}
        self.net = Net(allow, self._resolve, httpx2.MockTransport(self._send))

    def _resolve(self, host, port):
        self.looked_up.append(host)
        return self._names.get(host, [PUBLIC])

    def _send(self, request):
        self.sent.append(request)
        return self._answer(request)


def redirecting(to, status=302):
    moved = httpx2.Response(status, headers={"location": to})
    return lambda request: moved if request.url.path == "/start" else httpx2.Response(200)


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_blocked_when_written_and_when_resolved(address):
    web = Web(names={"shop.example": [PUBLIC, address]})
    for host in ("shop.example", f"[{address}]" if ":" in address else address):
        with pytest.raises(Blocked, match="WAKEFUL_ALLOW_HOSTS"):
            web.net.request("GET", f"https://{host}/")
    assert web.sent == []


@pytest.mark.parametrize("address", [PUBLIC, OTHER, f"::ffff:{PUBLIC}", "64:ff9b::5db8:d70e"])
def test_a_public_address_is_reached(address):
    assert Web(names={"shop.example": [address]}).net.request("GET", "https://shop.example").ok


@pytest.mark.parametrize(
    "url",
    [
        *(f"https://{host}/" for host in ("2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.")),
        *(f"https://{host}/" for host in ("１２７。０。０。１", "LOCALHOST.", "a.localhost", "1.2.3.4.5")),
        *("http://shop.example", "ftp://shop.example", "file:///etc/hosts", "shop.example", "https://"),
        *("https://shop.example\\@10.0.0.1", "https://shop.example@10.0.0.1", "https://shop.example:99999"),
        *("https://[fe80::1%25eth0]/", "https://shop example/", "https://shop.example/\ud800"),
    ],
)
def test_a_bad_url_is_blocked_with_no_look_up(url):
    web = Web()
    with pytest.raises(Blocked):
        web.net.check(url)
    with pytest.raises(Blocked):
        web.net.request("GET", url)
    assert (web.looked_up, web.sent) == ([], [])


def test_the_connection_goes_to_the_checked_address_under_the_name():
    web = Web()
    response = web.net.request("GET", "https://Bücher.example:8443/a b?q=é#top", headers={"Host": "x"})
    (request,) = web.sent
    assert str(request.url) == f"https://{PUBLIC}:8443/a%20b?q=%C3%A9"
    assert request.headers["host"] == "xn--bcher-kva.example:8443"
    assert request.extensions["sni_hostname"] == host_of(response.url) == "xn--bcher-kva.example"
    assert web.looked_up == ["xn--bcher-kva.example"]


@pytest.mark.parametrize("to", ["https://inside.example/", "http://shop.example/", "//10.0.0.1", "file:///a"])
def test_each_redirect_is_checked_again(to):
    web = Web(redirecting(to), {"inside.example": ["10.0.0.1"]})
    with pytest.raises(Blocked):
        web.net.request("GET", "https://shop.example/start")
    assert len(web.sent) == 1


def test_a_name_that_turns_private_between_hops_is_blocked():
    names = {"shop.example": [PUBLIC]}

    def rebind(request):
        names["shop.example"] = ["10.0.0.1"]
        return httpx2.Response(302, headers={"location": "/next"})

    with pytest.raises(Blocked):
        Web(rebind, names).net.request("GET", "https://shop.example/")


def test_permit_judges_a_redirect_before_its_name_is_looked_up():
    web = Web(redirecting("https://other.example/"))
    with pytest.raises(Blocked, match=r"other\.example is outside"):
        web.net.request(
            "GET", "https://shop.example/start", allows_url=lambda u: host_of(u) == "shop.example"
        )
    assert web.looked_up == ["shop.example"]


@pytest.mark.parametrize(
    ("to", "kept"), [("/next", True), ("https://other.example/", False), ("https://shop.example:444", False)]
)
def test_credentials_stay_with_their_origin(to, kept):
    web = Web(redirecting(to))
    web.net.request("GET", "https://me:pw@shop.example/start", headers={"X-Token": "t", "Accept": "a/b"})
    headers = web.sent[1].headers
    assert ("x-token" in headers, "authorization" in headers, headers["accept"]) == (kept, kept, "a/b")


@pytest.mark.parametrize(
    ("status", "to", "second"),
    [
        (302, "/next", [("GET", b"")]),
        (307, "/next", [("POST", b"secret")]),
        (303, "https://other.example", [("GET", b"")]),
        (308, "https://other.example", []),
    ],
)
def test_a_body_follows_a_redirect_only_within_its_origin(status, to, second):
    web = Web(redirecting(to, status))
    web.net.request("POST", "https://shop.example/start", content="secret")
    assert [(request.method, request.content) for request in web.sent[1:]] == second


def test_redirects_are_limited_and_can_be_turned_off():
    web = Web(redirecting("/start"))
    assert web.net.request("GET", "https://shop.example/start", redirects=0).status == 302
    with pytest.raises(Invalid, match="more than 5 times"):
        web.net.request("GET", "https://shop.example/start")


def test_an_exception_opens_only_its_own_host_and_port():
    hosts = NetSettings(allow_hosts="Wiki.lan:8080, [::1]:9 nas.lan 10.0.0.9:*").allow_hosts
    net = Web(names={"wiki.lan": ["10.0.0.1"], "nas.lan": ["10.0.0.2"]}, allow=hosts).net
    for url in ("http://wiki.lan:8080", "http://[::1]:9", "http://nas.lan", "http://10.0.0.9:1"):
        assert net.request("GET", url).ok
    for url in ("https://wiki.lan", "http://10.0.0.1:8080", "https://nas.lan:22"):
        with pytest.raises(Blocked):
            net.request("GET", url)
    with pytest.raises(Invalid, match="WAKEFUL_ALLOW_HOSTS"):
        Net(["wiki.lan:eighty"])


@pytest.mark.parametrize(("fault", "attempts"), [(httpx2.ConnectError, 2), (httpx2.ReadError, 1)])
def test_the_next_address_is_tried_only_while_nothing_was_sent(fault, attempts):
    def fail(request):
        raise fault(str(request.url))

    web = Web(fail, {"shop.example": [OTHER, PUBLIC]})
    with pytest.raises(Unreachable) as caught:
        web.net.request("POST", "https://shop.example/secret?secret", content=b"x")
    assert (len(web.sent), caught.value.sent) == (attempts, attempts == 1)
    assert "secret" not in str(caught.value)


def test_a_line_break_in_a_header_is_refused_and_not_quoted():
    with pytest.raises(Invalid) as caught:
        Web().net.request("GET", "https://shop.example", headers={"X-Key": "secret\r\nX: y"})
    assert "secret" not in str(caught.value)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("0127x.:[]@\\/%?#af \t\0ß。", max_size=16))
def test_any_host_is_refused_cleanly_or_sent_to_what_was_judged(host):
    web = Web()
    try:
        web.net.request("GET", f"https://{host}/secret")
    except WakefulError as error:
        assert "secret" not in str(error)
    for request in web.sent:
        web.net.check(str(request.url))


def test_the_async_transport_has_the_same_guard():
    sent = []

    def answer(request):
        sent.append(request)
        if request.url.path == "/start":
            return httpx2.Response(307, headers={"location": "https://inside.example/"})
        return httpx2.Response(200, content=b"x" * int(request.url.path[1:]))

    net = Web(names={"inside.example": ["10.0.0.1"]}).net
    transport = net.async_transport(max_bytes=10, inner=httpx2.MockTransport(answer))

    async def use():
        async with httpx2.AsyncClient(transport=transport, trust_env=False, follow_redirects=True) as client:
            response = await client.get("https://shop.example/3")
            assert (response.text, str(response.url)) == ("xxx", "https://shop.example/3")
            with pytest.raises(Blocked):
                await client.get("https://shop.example/start")
            with pytest.raises(TooLarge):
                await client.get("https://shop.example/11")

    anyio.run(use)
    assert {(r.url.host, r.headers["host"], r.extensions["sni_hostname"]) for r in sent} == {
        (PUBLIC, "shop.example", "shop.example")
    }


@pytest.mark.parametrize("cookie", ["id=1", "id=1; Domain=pages.example; Secure"])
def test_a_cookie_goes_back_only_to_the_origin_that_set_it(cookie):
    hops = ["https://b.pages.example/", "https://a.pages.example:8443/", "https://a.pages.example/end"]
    answers = [httpx2.Response(302, headers={"location": hop}) for hop in hops] + [httpx2.Response(200)]
    answers[0].headers["set-cookie"] = cookie
    web = Web(lambda _: answers.pop(0))
    web.net.request("GET", "https://a.pages.example/", keep_cookies=True)
    assert [request.headers.get("cookie") for request in web.sent] == [None, None, None, "id=1"]

"""Requests that wait for a slow server cannot take the threads that everybody else needs."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from threading import Event

import pytest

from wakeful.api.outside import MAX_IN_ALL, MAX_PER_USER
from wakeful.net import Net


@pytest.mark.parametrize(("users", "admitted"), [(1, MAX_PER_USER), (8, MAX_IN_ALL)])
def test_requests_beyond_the_bound_are_refused_and_other_routes_answer(
    api, site, monkeypatch, users, admitted
):
    people, resolved = [api.user(f"user{number}") for number in range(users)], Event()
    monkeypatch.setattr(Net, "check", lambda *_: resolved.wait(60))

    def add_channel(number):
        body = {"kind": "webhook", "to": site.url("/"), "name": f"hook{number}"}
        return people[number % users].request("POST", "/v1/channels", body).status_code

    with ThreadPoolExecutor(40) as pool:
        asked = as_completed([pool.submit(add_channel, number) for number in range(40)], timeout=30)
        try:
            assert {refused.result() for refused in islice(asked, 40 - admitted)} == {429}
            assert api.owner.items("/v1/channels") == []
        finally:
            resolved.set()
        assert {added.result() for added in asked} == {201}
    assert add_channel(40) == 201

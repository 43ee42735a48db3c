"""A change that names a revision is refused once the record has moved. Without a revision it goes through."""

import pytest


@pytest.mark.parametrize(
    ("record", "first", "second"),
    [
        ("creation", {"price": 250}, {"name": "Bard"}),
        ("install", {"policy": {"budgets": {"tokens": 900}}}, {"policy": None}),
        ("user", {"timezone": "Asia/Tokyo", "allowance": 700}, {"allowance": 5}),
    ],
)
def test_a_change_to_an_old_revision_is_refused(api, record, first, second):
    owner = api.owner
    install = owner.install(owner.publish("poet"))
    routes = {"creation": owner.creation("poet"), "install": f"/v1/installs/{install.id}", "user": "/v1/me"}
    route = routes[record]
    seen = {"revision": owner.get(route)["revision"]}
    changed = owner.patch(route, first | seen)

    assert "has changed since you read it" in owner.patch(route, second | seen, status=409)["detail"]
    assert owner.get(route) == changed
    assert owner.patch(route, second)["revision"] != changed["revision"]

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


def test_a_part_of_a_policy_is_changed_and_the_rest_stays(api):
    owner, budgets = api.owner, {"tokens": 900, "max_turns": 3}
    install = owner.install(owner.publish("poet"), policy={"budgets": budgets, "deny": ["write_file"]})
    route, patch = f"/v1/installs/{install.id}", {"budgets": {"tokens": None, "usd_per_run": 2}}
    changed = owner.patch(route, {"policy_changes": patch})
    assert changed["policy"] == {"budgets": {"max_turns": 3, "usd_per_run": 2}, "deny": ["write_file"]}

    refused = owner.patch(route, {"policy_changes": {"budgets": {"tokens": "many"}}}, status=400)
    assert "budgets.tokens" in refused["detail"]
    owner.patch(route, {"policy_changes": patch, "policy": None}, status=400)
    assert owner.get(route) == changed

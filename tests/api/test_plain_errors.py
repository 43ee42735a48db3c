"""A request that does not fit its route is answered in Wakeful's words, and never in pydantic's."""

import re

import pytest

from tests.support.api import api  # noqa: F401
from wakeful.errors import Invalid
from wakeful.triggers.settings import TriggerSettings
from wakeful.wiring.settings import Config

PYDANTIC = re.compile(r"Value error|should (be|have|match)|Field required|Extra inputs|after validation")


@pytest.mark.parametrize("value", [None, "a-secret " * 500, -1.5, [[]] * 200, {"a": []}])
def test_no_route_passes_on_pydantics_wording_or_quotes_a_secret(api, value):  # noqa: F811
    install, spec = api.owner.install(api.owner.publish("plan")), api.app.openapi()
    ids, refused = {"install_id": install.id, "publisher": "ada", "slug": "plan"}, 0
    for template, methods in spec["paths"].items():
        path = re.sub(r"\{(\w+)\}", lambda name: ids.get(name[1], "x"), template)
        for method, operation in methods.items():
            if name := re.search(r"schemas/([\w-]+)", str(operation.get("requestBody"))):
                keys = spec["components"]["schemas"][name[1]].get("properties", {})
                answer = api.owner.request(method, path, dict.fromkeys([*keys, "unknown"], value))
                assert not PYDANTIC.search(answer.text), (path, answer.text)
                if {"secret", "token", "key", "code"} & set(keys):
                    assert "a-secret" not in answer.text, path
                refused += answer.status_code == 422
    assert refused > 20


def test_a_limit_is_named(api):  # noqa: F811
    chat = f"/v1/installs/{api.owner.install(api.owner.publish('plan')).id}/chat"
    body = {"message": "Hi.", "attachments": [{"name": "a", "upload": "b"}] * 11}
    detail = api.owner.post(chat, body, status=422)["detail"]
    assert detail == "attachments: This value is not allowed here. Use at most 10 entries."


def test_a_bad_setting_is_explained_in_the_same_words():
    with pytest.raises(Invalid, match=r"WAKEFUL_WAKES_PER_USER: This value .* Use a whole number"):
        Config({"WAKEFUL_WAKES_PER_USER": "many"}).read(TriggerSettings)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifest.folders import ANY_JSON, package, problems, with_one_value_replaced
from wakeful.manifest.packages.folder import load
from wakeful.manifest.reading.problems import Problems
from wakeful.manifest.service import Service

OAUTH = {"authorize_url": "https://id.example.com/auth", "token_url": "https://id.example.com/token"}
DOCUMENT = {
    "openapi": "3.0.3",
    "servers": [
        {"url": "http://old.example.com"},
        {"url": "https://{region}.example.com/v1/", "variables": {"region": {"default": "eu"}}},
    ],
    "paths": {
        "/pets/{id}": {
            "get": {"responses": {"200": {"$ref": "#/components/responses/Pet"}}},
            "delete": {"operationId": "removePet", "responses": {"204": {}}},
        },
        "/photo": {"get": {"operationId": "photo", "responses": {"200": {"content": {"image/png": {}}}}}},
    },
    "components": {
        "responses": {
            "Pet": {"content": {"application/hal+json": {"schema": {"$ref": "#/components/schemas/Pet"}}}}
        },
        "schemas": {"Pet": {"items": {"$ref": "#/components/schemas/Pet"}, "example": {"$ref": "just data"}}},
    },
}


def service(document=DOCUMENT, **manifest):
    return load(package({"terminus.json": {"kind": "service", **manifest}, "openapi.json": document}))


def skill(text, manifest=None):
    return load(package({"SKILL.md": text, "terminus.json": manifest}))


def test_a_service_exposes_its_hosts_and_its_operations():
    loaded = service(auth={"type": "connector", "oauth": OAUTH})
    assert loaded.base_url == "https://eu.example.com/v1"
    assert loaded.hosts == ("eu.example.com", "id.example.com")
    assert loaded.operation_ids == ("get_pets_id", "removePet", "photo")
    assert Service.model_validate_json(loaded.model_dump_json()) == loaded


def test_each_operation_that_is_left_out_has_a_warning_and_takes_no_id_from_another():
    def answering(kind, **more):
        return {"get": {"responses": {"200": {"content": {kind: {}}}}, **more}}

    paths = {
        "/a.b": answering("text/csv"),
        "/a/b": answering("application/json"),
        "/csv": answering("text/csv", operationId="list"),
        "/json": answering("application/json", operationId="list"),
        "/events": answering("text/event-stream; charset=utf-8"),
        "/todo": {"get": None},
    }
    loaded = service({**DOCUMENT, "paths": paths})
    assert {each.id: each.path for each in loaded.operations} == {
        "get_a_b": "/a/b",
        "list": "/json",
        "get_a_b_": "/a.b",
    }
    assert all("left out" in warning for warning in loaded.warnings)
    places = sorted(warning.split(": ")[1] for warning in loaded.warnings)
    assert places == ["paths./csv.get", "paths./events.get", "paths./todo.get"]


def test_base_url_or_an_mcp_address_says_where_calls_go():
    assert service(base_url="https://own.example.org/").hosts == ("own.example.org",)
    assert service(None, mcp="https://mcp.example.org/mcp", auth="key").hosts == ("mcp.example.org",)


@pytest.mark.parametrize(
    ("document", "manifest", "said"),
    [
        (None, {}, "has no openapi.json"),
        ({"swagger": "2.0"}, {}, "Convert it"),
        ({**DOCUMENT, "servers": [{"url": "/v1"}]}, {}, 'give a "base_url"'),
        ({**DOCUMENT, "servers": [{"url": "https://localhost"}]}, {}, "not a public address"),
        ({**DOCUMENT, "paths": {}}, {}, "No operation answers JSON"),
        ({**DOCUMENT, "components": {}}, {}, "leads nowhere"),
        ({**DOCUMENT, "info": {"$ref": "info.json"}}, {}, "is in another document"),
        ({**DOCUMENT, "paths": {p: {"get": {"operationId": "a"}} for p in ("/a", "/b")}}, {}, "its own"),
        (DOCUMENT, {"mcp": "https://example.com", "base_url": "https://example.com"}, "or an MCP server"),
        (DOCUMENT, {"auth": {"type": "key", "value": "x"}}, "never in the folder"),
        (DOCUMENT, {"auth": {"type": "key", "header": "A: b"}}, "auth.header"),
        (DOCUMENT, {"auth": {"type": "key", "oauth": OAUTH}}, '"type": "connector"'),
        (DOCUMENT, {"auth": {"type": "connector", "token": False}}, "Nobody could connect"),
        (
            DOCUMENT,
            {"auth": {"type": "connector", "oauth": {**OAUTH, "parameters": {"state": ""}}}},
            "itself",
        ),
    ],
)
def test_a_broken_service_is_refused(document, manifest, said):
    (problem,) = problems(service, document, **manifest)
    assert said in problem


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 999), ANY_JSON)
def test_any_value_anywhere_in_a_document_is_read_or_refused_in_words(position, value):
    document = with_one_value_replaced(DOCUMENT, position, value)
    try:
        assert service(document).hosts
    except Problems as error:
        assert str(error).startswith("openapi.json")


def test_a_skill_from_elsewhere_loads_as_it_is():
    text = "---\r\nname: pdf\r\ndescription: >\r\n  Reads PDFs.\r\n  Use it often.\r\n"
    text += "license: MIT\r\n---\r\n\r\nBody\r\n"
    loaded = skill(text)
    assert (loaded.name, loaded.description, loaded.instructions) == (
        "pdf",
        "Reads PDFs. Use it often.",
        "Body",
    )
    assert "differs from @a/b" in skill(text, {"kind": "skill", "id": "@a/b"}).warnings[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# No heading", "The front matter is missing"),
        ("---\nname: a\n---\n", "description: This key is missing"),
        ("---\nname: My Skill\ndescription: x\n---\n", 'such as "my-skill"'),
        (f"---\nname: a\ndescription: {'x' * 1025}\n---\n", "at most 1024 characters"),
        ("---\nname: a\ndescription: Use when: asked\n---\n", "SKILL.md: line 3"),
    ],
    ids=range(5),
)
def test_a_broken_skill_is_refused(text, said):
    (problem,) = problems(skill, text)
    assert said in problem

import json
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote

import pytest

from tests.support.model_server import calls
from tests.support.services import agent_with, call_all, publish_service
from tests.support.site import Page
from wakeful.manifest.reading.problems import Problems
from wakeful.manifest.rules.policy import Policy
from wakeful.manifest.tools.functions import check_service_names
from wakeful.manifest.tools.grants import Grant
from wakeful.registry.publishing.catalogue import release_of
from wakeful.runs.tools import granted

LIST, OBJECT = ["a b", "c"], {"R": 1, "G": "x/y"}
SHOP = "service:@ada/shop"


@pytest.fixture
def shop(world, site):
    """Publishes a service with these paths, and gives an agent that has it."""
    site.route("*", {"ok": True})

    def publish(paths, components=None, grants=(SHOP,), policy=None, **manifest):
        publish_service(world, "shop", site.url("/v1"), paths, components, **manifest)
        return agent_with(world, *grants, policy=policy)

    return publish


def operation(id, *parameters, **more):
    return {"operationId": id, "parameters": list(parameters), **more}


def with_body(media_type, schema, **more):
    body = {"required": True, "content": {media_type: {"schema": schema, **more}}}
    return {"/things": {"post": operation("add", requestBody=body)}}


def test_each_style_is_spelled_as_openapi_says(world, model_server, site, shop):
    table = [
        ("path", "simple", False, LIST, "a%20b,c"),
        ("path", "simple", True, OBJECT, "R=1,G=x%2Fy"),
        ("path", "label", False, OBJECT, ".R,1,G,x%2Fy"),
        ("path", "label", True, LIST, ".a%20b.c"),
        ("path", "matrix", False, LIST, ";p=a%20b,c"),
        ("path", "matrix", True, OBJECT, ";R=1;G=x%2Fy"),
        ("query", "form", False, OBJECT, {"p": "R,1,G,x/y"}),
        ("query", "form", True, OBJECT, {"R": "1", "G": "x/y"}),
        ("query", "form", True, True, {"p": "true"}),
        ("query", "form", True, "a&b=c#d", {"p": "a&b=c#d"}),
        ("query", "spaceDelimited", False, [1, 2.0], {"p": "1 2"}),
        ("query", "pipeDelimited", False, LIST, {"p": "a b|c"}),
        ("query", "deepObject", True, {"a": {"b": [7]}}, {"p[a][b][0]": "7"}),
        ("header", "simple", True, OBJECT, "R=1,G=x/y"),
        ("cookie", "form", True, ["a;b", "c"], "p=a%3Bb; p=c"),
    ]
    paths = {
        f"/{n}/{{p}}" if place == "path" else f"/{n}#variant": {
            "post": operation(f"op{n}", {"name": "p", "in": place, "style": style, "explode": explode})
        }
        for n, (place, style, explode, _, _) in enumerate(table)
    }
    call_all(
        world, model_server, shop(paths), *[(f"shop_op{n}", {"p": row[3]}) for n, row in enumerate(table)]
    )
    sent = [
        {
            "path": r.path.rpartition("/")[2],
            "query": r.query,
            "header": r.headers["p"],
            "cookie": r.headers["cookie"],
        }
        for r in site.requests
    ]
    assert [each[row[0]] for each, row in zip(sent, table, strict=True)] == [row[4] for row in table]


def test_an_argument_cannot_change_the_host_or_climb_the_path(world, model_server, site, shop):
    paths = {
        "/{id}/x": {
            "get": operation("get", {"name": "Host", "in": "header"}, {"name": "X-Note", "in": "header"})
        },
        "/label/{id}": {"get": operation("label", {"name": "id", "in": "path", "style": "label"})},
    }
    climbing = [
        "..",
        ".",
        "",
        "../admin",
        "a/../../b",
        "%2e%2e",
        "%252e%252e/x",
        "..\\admin",
        "..;x",
        [],
        None,
    ]
    bad = [("shop_get", {"id": id}) for id in climbing]
    bad += [("shop_label", {"id": "."}), ("shop_label", {"id": []}), ("shop_get", {"id": "a", "Host": "b"})]
    bad += [("shop_get", {"id": "a", "X-Note": "a\r\nHost: b"})]
    agent = shop(paths)
    assert "done" not in {each.outcome for each in call_all(world, model_server, agent, *bad)}
    assert site.requests == []

    odd = ["//other.example/", "@other.example", "a?admin=1#", "v1..2"]
    call_all(world, model_server, agent, *[("shop_get", {"id": id}) for id in odd])
    assert sorted(unquote(r.path.split("/")[2]) for r in site.requests) == sorted(odd)
    assert {(r.path.count("/"), len(r.query)) for r in site.requests} == {(3, 0)}


def test_a_circular_body_is_described_checked_and_sent(site, shop, call, model_server):
    node = {"$ref": "#/components/schemas/Node"}
    properties = {
        "id": {"type": "string", "readOnly": True},
        "name": {"type": "string", "nullable": True, "pattern": "^(a+)+$"},
        "size": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
        "children": {"type": "array", "items": node},
    }
    schemas = {"Node": {"type": "object", "required": ["id", "name"], "properties": properties}}
    agent = shop(with_body("application/json", node), {"schemas": schemas})
    tree = {"name": "a" * 40 + "!", "children": [{"name": None, "children": [{"name": "語"}]}]}
    assert call(agent, "shop_add", body=tree).value == {"ok": True}
    assert site.requests[0].json() == tree
    refused = call(agent, "shop_add", body={"name": "a", "children": [{"name": "b", "size": 0}]})
    assert (refused.outcome, "children[0].size" in refused.text) == ("denied", True)
    assert "#/components" not in json.dumps(model_server.requests[-1].body["tools"])


def test_a_form_is_sent(site, shop, call):
    agent = shop(
        with_body("application/x-www-form-urlencoded", {}, encoding={"meta": {"style": "deepObject"}})
    )
    call(agent, "shop_add", body={"name": "a&b", "tags": ["x", "y"], "meta": {"k": "v"}, "more": {"n": 1}})
    sent = [("name", "a&b"), ("tags", "x"), ("tags", "y"), ("meta[k]", "v"), ("more", '{"n":1}')]
    assert parse_qsl(site.requests[0].text) == sent


def test_a_multipart_form_carries_a_file(site, shop, call):
    agent = shop(
        with_body("multipart/form-data", {"properties": {"file": {"type": "string", "format": "binary"}}})
    )
    call(agent, "shop_add", body={"file": "/agent/AGENT.md", 'no"te\r\n': "hi"})
    (request,) = site.requests
    assert sent_parts(request) == [("AGENT.md", "Be brief."), (None, "hi")]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def sent_parts(request):
    whole = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
    parts = message_from_bytes(whole, policy=policy.default).iter_parts()
    return [(part.get_filename(), part.get_payload()) for part in parts]


def test_a_file_field_is_a_file_however_its_schema_is_composed(world, model_server, site, shop):
    path, text = "/agent/AGENT.md", {"type": "string"}
    files = {"type": "array", "items": {"allOf": [ref("File")]}}
    table = [
        ({"allOf": [{"properties": {"note": text}}, ref("Upload")]}, path),
        ({"oneOf": [{"properties": {"url": text}, "required": ["url"]}, ref("Upload")]}, path),
        ({"allOf": [{"properties": {"file": text}}, {"properties": {"file": {"format": "binary"}}}]}, path),
        ({"properties": {"file": {"allOf": [ref("File")], "description": "A scan."}}}, path),
        ({"properties": {"file": ref("Text") | {"format": "binary"}}}, path),
        ({"properties": {"file": {"anyOf": [ref("File"), {"type": "null"}]}}}, path),
        ({"properties": {"file": {"anyOf": [files, {"type": "null"}]}}}, [path]),
        ({"properties": {"file": {"oneOf": [ref("File"), files]}}}, [path]),
        ({"properties": {"file": {"oneOf": [ref("File"), text]}}}, path),
        (ref("Circle"), path),
        ({"properties": {"file": {"oneOf": [ref("File"), text]}}}, "https://a.example/scan.png"),
    ]
    schemas = {
        "Text": text,
        "File": text | {"format": "binary"},
        "Upload": {"properties": {"file": ref("File")}, "required": ["file"]},
        "Circle": {"allOf": [ref("Circle")], "oneOf": [ref("Circle"), ref("Upload")]},
    }
    bodies = [{"content": {"multipart/form-data": {"schema": schema}}} for schema, _ in table]
    paths = {f"/{n}": {"post": operation(f"op{n}", requestBody=body)} for n, body in enumerate(bodies)}
    wanted = [(f"shop_op{n}", {"body": {"file": value}}) for n, (_, value) in enumerate(table)]
    call_all(world, model_server, shop(paths, {"schemas": schemas}), *wanted)
    expected = [[("AGENT.md", "Be brief.")]] * 10 + [[(None, "https://a.example/scan.png")]]
    assert [sent_parts(request) for request in site.requests] == expected


def test_keywords_in_different_parts_of_a_schema_apply_together(world, model_server, site, shop):
    child = {"allOf": [ref("Named"), {"properties": {"id": {"allOf": [ref("Id")]}}}]}
    size = {
        "allOf": [{"type": "number", "maximum": 9}, {"type": "integer", "maximum": 5}, {"nullable": True}]
    }
    schemas = {
        "Id": {"type": "string", "readOnly": True},
        "Named": {"required": ["id", "name"], "properties": {"child": child, "size": size}},
    }
    agent = shop(with_body("application/json", child), {"schemas": schemas})
    good = [{"name": "a", "size": None, "child": {"name": "b", "size": 5, "child": {"name": "c"}}}]
    bad = [{}, {"name": "a", "child": {}}, {"name": "a", "size": 6}, {"name": "a", "size": 1.5}]
    answers = call_all(world, model_server, agent, *[("shop_add", {"body": body}) for body in good + bad])
    assert [answer.outcome for answer in answers] == ["done"] + ["denied"] * 4


def test_an_operations_own_server_is_used_only_on_the_same_origin(world, model_server, site, shop):
    versioned = {"url": site.url("/{version}/"), "variables": {"version": {"default": "v2"}}}
    paths = {
        "/a": {"servers": [{"url": "/path"}], "post": operation("a", servers=[versioned])},
        "/b": {"servers": [{"url": "/path"}], "post": operation("b")},
        "/c": {"post": operation("c", servers=[{"url": f"http://localhost:{site.port}/other"}])},
    }
    call_all(world, model_server, shop(paths), *[(f"shop_{name}", {}) for name in "abc"])
    assert [request.path for request in site.requests] == ["/v2/a", "/path/b", "/v1/c"]


def test_an_operation_grant_gives_just_that_function(site, shop, call, model_server):
    paths = {"/things": {"get": operation("list-things"), "delete": operation("wipe")}}
    agent = shop(paths, grants=[{"id": f"{SHOP}#list-things", "when": "To count."}])
    assert [call(agent, name).outcome for name in ("shop_list_things", "shop_wipe")] == ["done", "denied"]
    assert "When to use it: To count." in json.dumps(model_server.requests[-1].body["tools"])


def test_names_are_distinct_stable_and_legal(world, site, shop):
    ids = ["gmail.read", "gmail_read", "x" * 74 + "a", "x" * 74 + "b"]
    agent = shop({f"/{n}": {"get": operation(id)} for n, id in enumerate(ids)})
    publish_service(world, "read", site.url(""), {"/": {"get": operation("file")}})
    grants = [Grant(id=f"{SHOP}#{id}") for id in ids] + [Grant(id="service:@ada/read")]
    agent = agent_with(world, *(grant.id for grant in grants))
    names, backwards = (
        {t.grant: t.name for t in granted(world.platform, agent, g).tools} for g in (grants, grants[::-1])
    )
    assert names == backwards
    assert len({*names.values(), "read_file"}) == 6
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in names.values())


def test_a_large_service_is_searched_and_stays_out_of_the_prompt(world, site, shop, model_server):
    paths = {f"/w{n}": {"get": operation(f"getWidget{n}", summary="Get a widget.")} for n in range(400)}
    paths["/invoices"] = {"get": operation("listInvoices", summary="List what is owed.")}
    model_server.queue(
        calls("shop_search_functions", query="get an invoice"), calls("shop_listInvoices"), "Done."
    )
    world.chat(shop(paths))
    before, after, _ = (
        [name for name in asked.tools if name.startswith("shop")] for asked in model_server.requests
    )
    assert before == ["shop_search_functions"]
    assert "shop_listInvoices" in after
    assert len(after) <= 7
    assert [request.path for request in site.requests] == ["/v1/invoices"]


def test_a_key_in_the_query_is_neither_shown_nor_replaced_nor_echoed(site, shop, call, api, model_server):
    parameters = ({"name": "key", "in": "query", "required": True}, {"name": "filter", "in": "query"})
    agent = shop({"/things": {"get": operation("list", *parameters)}}, auth={"type": "key", "query": "key"})
    api.put("/v1/service-keys/ada/shop", json={"key": "se/cret+key"})
    site.route(
        "*", lambda r: Page(rb'{"you":"se\u002fcret+key"}', headers={"Link": "</v1?key=se%2Fcret%2Bkey>"})
    )
    answer = call(agent, "shop_list", filter={"key": "mine"})
    assert site.requests[0].query == {"key": "se/cret+key"}
    assert answer.text == '{"you":"[credential]"}\nLink: </v1?key=[credential]>'


def test_a_domain_scope_binds_a_service(site, shop, call):
    agent = shop(
        {"/things": {"get": operation("list")}}, policy={"scopes": {SHOP: {"domains": ["acme.com"]}}}
    )
    assert (call(agent, "shop_list").outcome, site.requests) == ("denied", [])


def test_a_rule_for_an_operation_that_is_gone_is_refused(world, shop):
    agent, grants = shop({"/things": {"delete": operation("wipeAll")}}), [Grant(id=SHOP)]
    services = {SHOP: release_of(world.store, "@ada/shop").service}
    check_service_names(
        Policy(deny=["shop_wipeAll", "write_file"], approvals=[SHOP]), grants, services, "policy"
    )
    with pytest.raises(Problems, match='Did you mean "shop_wipeAll"'):
        check_service_names(Policy(approvals=["shop_wipe"]), grants, services, "policy")
    with pytest.raises(Problems, match="has no argument"):
        granted(world.platform, agent, grants, {"policy": Policy(deny=['shop_wipeAll(id="*")'])})

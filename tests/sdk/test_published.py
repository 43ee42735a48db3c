import json
import runpy

import pytest

from tests.support.model_server import calls
from tests.support.served import api_of
from tests.support.site import Page
from wakeful.errors import NotFound
from wakeful.sdk import Skills, generate_text, toolbox
from wakeful.sdk.current import backends
from wakeful.sdk.generated import module_text
from wakeful.sdk.login import remember

SINCE = {"name": "from", "in": "query", "required": True, "schema": {"type": "string"}}
PATHS = {
    "/leads": {
        "get": {"operationId": "listLeads", "summary": 'Ends in """ and \\', "parameters": [SINCE]},
        "delete": {"operationId": "dropLeads"},
    }
}


def test_a_published_service_works_in_process_and_on_its_deployment(served, machine, tmp_path, monkeypatch):
    served.site.route("/leads", Page([{"name": "Acme"}], headers={"Link": '</leads?page=2>; rel="next"'}))
    (folder := tmp_path / "crm").mkdir()
    (folder / "terminus.json").write_text('{"kind": "service"}')
    document = {"openapi": "3.0.3", "servers": [{"url": served.site.url("")}], "paths": PATHS}
    (folder / "openapi.json").write_text(json.dumps(document))
    for command in (["push"], ["publish", "--note", "First."]):
        done = served.wakeful(*command, cwd=folder)
        assert done.returncode == 0, done.stderr
    remember(served.url, served.token)

    for url, recorded_there in (("", 0), (served.url, 2)):
        monkeypatch.setenv("WAKEFUL_URL", url)
        signatures = backends.current().signatures("@you/crm")
        (tmp_path / "typed.py").write_text(module_text({"@you/crm": signatures}, {}))
        typed = runpy.run_path(tmp_path / "typed.py")["toolbox"]
        assert typed.crm.list_leads(from_="May") == [{"name": "Acme"}]
        assert served.site.requests[-1].query == {"from": "May"}

        served.model.queue(calls("crm_dropLeads"), "Done.")
        generate_text("Tidy up.", skills=[Skills.service("@you/crm", operations="listLeads")])
        assert list(served.model.requests[-1].tools) == ["crm_listLeads"]
        with pytest.raises(NotFound, match='Did you mean "listLeads"'):
            toolbox["@you/crm"].listLead()
        assert len(api_of(served).get("/v1/runs").json()["items"]) == recorded_there
    assert {request.method for request in served.site.requests} == {"GET"}

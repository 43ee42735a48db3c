"""Which providers a user other than the owner can reach."""

import pytest


@pytest.fixture
def bo(api, model_server):
    api.world.environ.update(BILLING_BASE_URL=model_server.base_url, BILLING_API_KEY="not-for-models")
    api.world.environ.update(BRAVE_BASE_URL=model_server.base_url, BRAVE_API_KEY="for-search")
    model_server.decide = "Hi."
    return api.user("bo")


@pytest.mark.parametrize("model", ["billing:x", "BILLING:x", "brave:x"])
def test_a_chat_cannot_reach_a_server_that_is_not_listed(bo, model_server, model):
    run = bo.chat(bo.install(bo.publish("notes")), model=model)
    assert (run["status"], model_server.requests) == ("failed", [])
    assert "WAKEFUL_MODEL_PROVIDERS" in run["error"]


def test_installs_routines_questions_and_drafts_refuse_it_and_name_no_such_provider(bo):
    address, model = bo.publish("notes"), "billing:x"
    routine = {"name": "Digest", "prompt": "Sum up.", "model": model}
    question = {"name": "Asker", "instructions": "Be brief.", "message": "Hi.", "model": model}
    refusals = [
        bo.post("/v1/installs", {"agent": address, "model": model}, status=400),
        bo.patch(f"/v1/installs/{bo.install(address).id}", {"model": model}, status=400),
        bo.post("/v1/routines", {"routine": routine}, status=400),
        bo.post("/v1/questions", question, status=400),
        bo.push("other", models={"default": model}, status=400),
    ]
    for refusal in map(str, refusals):
        assert "not a known provider" in refusal and "local" not in refusal


def test_the_owners_agent_runs_on_it_for_the_owner_alone(api, bo, model_server):
    address = api.owner.publish("notes", models={"default": "billing:x"})
    assert (bo.chat(bo.install(address))["status"], model_server.requests) == ("failed", [])
    assert api.owner.chat(api.owner.install(address))["reply"] == "Hi."


def test_a_listed_provider_is_for_everybody(api, bo):
    api.world.environ["WAKEFUL_MODEL_PROVIDERS"] = "groq, billing"
    assert bo.chat(bo.install(bo.publish("notes"), model="billing:x"))["reply"] == "Hi."

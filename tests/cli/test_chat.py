import json

from tests.support.programs import wakeful


def test_chat_resumes_a_conversation_by_the_id_of_one_of_its_runs(served, tmp_path):
    env = {"WAKEFUL_URL": served.url, "WAKEFUL_TOKEN": served.token}
    wakeful("init", "agent", tmp_path / "echo", env=env)
    wakeful("publish", tmp_path / "echo", "--note", "First.", env=env)
    install = json.loads(wakeful("install", "@you/echo", "--yes", "--json", env=env).stdout)["id"]
    served.model.queue("Noted.", "Teal.")
    first = wakeful("chat", install, "I like teal.", "--json", env=env).stdout.splitlines()[0]
    wakeful("chat", install, "Which colour?", "--resume", json.loads(first)["run_id"], env=env)
    assert "I like teal." in served.model.requests[-1].text

from pathlib import Path

from bench.agents import work
from wakeful.dev.agent import DevAgent
from wakeful.engine.following import follow
from wakeful.runs.chat import say
from wakeful.store.log import RunFinished


def run(prompt: str) -> str:
    *_, last = follow(agent.store, say(agent.store, agent.install, prompt).id)
    assert isinstance(last.event, RunFinished)
    return last.event.reply or str(last.event.error)


with DevAgent(Path(), lambda *_: {}) as agent:
    work.main(run)

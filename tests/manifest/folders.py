"""Packages and folders for these tests."""

import copy
import json

import pytest
from hypothesis import strategies as st

from wakeful.manifest.agent import load_agent
from wakeful.manifest.packages.package import Package
from wakeful.manifest.reading.problems import Problems

RELEASE_NOTES = {
    "kind": "agent",
    "id": "@you/release-notes",
    "version": "0.0.1",
    "models": {"default": "openai:gpt-5.6-luna", "mode": "all"},
    "tools": [
        "service:@terminus/web",
        {"id": "github.read", "when": "Read this week's merged pull requests."},
    ],
    "triggers": {
        "weekly": {"schedule": {"every": "friday", "at": "16:00", "timezone": "user"}},
        "deploys": {"webhook": {"coalesce_seconds": 60}, "prompt": "A deploy finished. Résumé, please."},
        "pricing": {
            "watch": {
                "url": "https://example.com/pricing",
                "pattern": "\\$([0-9.]+)",
                "condition": {"below": 20},
            }
        },
    },
}


def package(files):
    def content(value):
        text = value if isinstance(value, str | bytes) else json.dumps(value, indent=2, ensure_ascii=False)
        return text if isinstance(text, bytes) else text.encode()

    return Package({name: content(value) for name, value in files.items() if value is not None})


def agent_package(policy=None, files=(), **manifest):
    base = {
        "AGENT.md": "Do the job.\n",
        "terminus.json": {"kind": "agent", **manifest},
        "wakeful.json": policy,
    }
    return package({**base, **dict(files)})


def agent(policy=None, files=(), **manifest):
    return load_agent(agent_package(policy, files, **manifest))


def problems(call, *arguments, **keywords):
    with pytest.raises(Problems) as caught:
        call(*arguments, **keywords)
    return [str(problem) for problem in caught.value.problems]


def write(folder, contents):
    for name, content in contents.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


def with_one_value_replaced(original, position, value):
    changed = copy.deepcopy(original)
    places = list(places_in(changed))
    holder, key = places[position % len(places)]
    holder[key] = value
    return changed

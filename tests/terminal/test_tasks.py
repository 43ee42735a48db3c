import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wakeful.errors import Invalid, NotFound, Refused
from wakeful.terminal.bench.judge import pytest_score
from wakeful.terminal.bench.layouts import find_tasks, read_task
from wakeful.terminal.bench.results import Results, TaskResult
from wakeful.terminal.bench.task import Unsupported

EXAMPLES = Path(__file__).parents[2] / "examples/terminal-tasks"
YAML, HARBOR = "count-errors", "stop-the-runaway"


def changed(example, files, encoding="utf-8"):
    folder = Path(shutil.copytree(EXAMPLES / example, "task"))
    for name, text in files.items():
        (folder / name).write_text(text, encoding)
    return read_task("task", folder)


def test_harbors_settings_reach_the_container_and_the_canary_does_not_reach_the_model():
    settings = """
        [agent]
        timeout_sec = 900.0
        [environment]
        docker_image = "acme/task:1"
        cpus = 1
        memory = "2G"
        network_mode = "no-network"
        env = { MODE = "${MODE:-fast}" }
    """.replace("\n", "\r\n")
    files = {"task.toml": settings, "instruction.md": "<!-- canary GUID 1 -->\n\n# Do it\n"}
    task = changed(HARBOR, files, "utf-8-sig")
    made = task.spec
    assert (task.instruction, task.timeout, task.build, task.tests.timeout) == ("# Do it", 900, None, 600)
    assert (made.image, made.cpus, made.memory_mb, made.network) == ("acme/task:1", 1, 2048, "none")
    assert made.environment == {"MODE": "fast"}


def test_a_compose_file_shapes_the_container():
    compose = """
services:
  client:
    build: {context: tests, dockerfile: ../Dockerfile, args: [A=1]}
    command: sh -c "sleep $$LONG"
    working_dir: /srv
    environment: {DEBUG: true, PORT: 80, TEST_DIR: "${T_BENCH_TEST_DIR}"}
"""
    task = changed(YAML, {"docker-compose.yaml": compose})
    assert (task.build.context, task.build.arguments) == (Path("task/tests"), {"A": "1"})
    assert (task.spec.command, task.spec.workdir) == (["sh", "-c", "sleep $LONG"], "/srv")
    assert task.spec.environment == {"DEBUG": "true", "PORT": "80", "TEST_DIR": "/tests"}


@pytest.mark.parametrize(
    ("example", "name", "text", "error", "message"),
    [
        (YAML, "docker-compose.yaml", "services: {a: {}, b: {}}", Unsupported, "2 containers"),
        (YAML, "docker-compose.yaml", "services: {a: {privileged: true}}", Unsupported, "privileged"),
        (YAML, "docker-compose.yaml", "services: {a: {volumes: ['./x:/x']}}", Unsupported, "volumes"),
        (YAML, "task.yaml", "instruction: x\nparser_name: swebench", Unsupported, "swebench"),
        (HARBOR, "task.toml", "[verifier.env]\nKEY = '${HOME}'", Unsupported, "variable HOME"),
        (HARBOR, "task.toml", "[environment]\ngpus = 1", Unsupported, "accelerator"),
        (HARBOR, "task.toml", "[agent]\nnetwork_mode = 'no-network'", Unsupported, "network rules"),
        (YAML, "task.yaml", "difficulty: easy", Invalid, "instruction: This key is missing"),
        (YAML, "task.yaml", "instruction: [", Invalid, "task.yaml: line"),
        (HARBOR, "task.toml", "[agent", Invalid, "task.toml: "),
    ],
)
def test_a_task_that_cannot_be_run_as_written_says_why(example, name, text, error, message):
    with pytest.raises(error, match=message):
        changed(example, {name: text})


def test_tasks_are_found_at_any_usual_depth():
    for place in ("set/x1/same", "set/x2/same"):
        shutil.copytree(EXAMPLES / HARBOR, place)
    assert list(find_tasks(Path("set"))) == ["x1/same", "x2/same"]
    assert list(find_tasks(Path("set/x1/same"))) == ["same"]
    with pytest.raises(NotFound, match="has a task"):
        find_tasks(Path("set/x1/same/tests"))


@pytest.mark.parametrize(
    ("source", "score"),
    [
        ("def test_a(): print('FAILED only in its output')", 1),
        ("def test_a(): pass\ndef test_b(): print('PASSED x'); assert False", 0),
        ("import absent_module", 0),
        ("", 0),
    ],
)
def test_pytests_real_summary_is_read(source, score, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_outputs.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-rA", "--color=yes", "test_outputs.py"]
    assert (
        pytest_score(subprocess.run(command, capture_output=True, text=True, check=False).stdout)[0] == score
    )


@pytest.mark.parametrize(
    ("model", "resume", "message"), [("a", False, "Add --resume"), ("b", True, "results of a")]
)
def test_earlier_results_are_never_overwritten_or_mixed(model, resume, message):
    Results(Path("out"), "a", EXAMPLES, resume=False).add(TaskResult(task="t", outcome="passed"), {})
    with pytest.raises(Refused, match=message):
        Results(Path("out"), model, EXAMPLES, resume=resume)

"""Programs of the kind that models write print the same here as under the real interpreters."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.programs import require
from tests.support.sandbox import run

HERE = Path(__file__).parent / "programs"
FOLDER = HERE / "files"
FILES = {str(file.relative_to(FOLDER)): file.read_bytes() for file in FOLDER.rglob("*") if file.is_file()}
BASICS = json.loads((HERE / "basics.json").read_text("utf-8"))
MORE = [
    {"lang": language, "name": name, "files": FILES, **program}
    for language in ("bash", "python", "javascript")
    for name, program in tomllib.loads((HERE / f"{language}.toml").read_text("utf-8")).items()
]


def named(program):
    return f"{program['lang']}-{program['name']}"


@pytest.mark.parametrize("program", BASICS + MORE, ids=named)
def test_a_program_prints_what_is_expected(sandbox, program):
    outcome = run(sandbox, program["lang"], program["code"], program["files"])
    assert (outcome.stdout, outcome.stderr, outcome.abort_reason) == (program["stdout"], "", None)


@pytest.mark.skipif(sys.platform != "linux", reason="The expected output is that of GNU's utilities.")
@pytest.mark.parametrize("program", MORE, ids=named)
def test_what_is_expected_is_what_the_real_interpreter_prints(program, tmp_path):
    code, folder = program["code"], shutil.copytree(FOLDER, tmp_path / "work")
    for name in re.findall(r"\b(node|jq|zip|unzip) ", code) if program["lang"] == "bash" else ():
        require(name)
    if program["lang"] == "javascript":
        script = folder / ("main.mjs" if re.search(r"^import [*{]", code, re.MULTILINE) else "main.js")
        script.write_text(code, "utf-8")
        command = [require("node"), script]
    else:
        command = [require("bash") if program["lang"] == "bash" else sys.executable, "-c", code]
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True, check=False)
    assert done.stdout.decode() == program["stdout"], done.stderr


@pytest.mark.parametrize(
    ("language", "code", "told"),
    [
        ("bash", "echo a\nif then", "line 2"),
        ("bash", "git status", "git: command not found"),
        ("bash", "python3 nope.py", "can't open file '/workspace/nope.py'"),
        ("bash", "node nope.js", "Cannot find module '/workspace/nope.js'"),
        ("python", "x = 1\nx / 0", "line 2, in <module>\n    x / 0"),
        ("python", "import numpy", "No module named 'numpy'"),
        ("python", "import sys; sys.exit('why')", "why"),
        ("python", "def f(): f()\nf()", "RecursionError"),
        ("javascript", "let a;\nlet b = = 2;", "SyntaxError"),
        ("javascript", "import _ from 'lodash';", "The sandbox has no packages"),
        ("javascript", "function f() { f(); }\nf();", "Maximum call stack size exceeded"),
        (
            "javascript",
            "async function main() {\n await 1;\n null.x;\n}\nif (true) main();",
            "main (<input>:3",
        ),
        ("javascript", "import 'fs';\nconst main = async () => { throw Error('late'); };\nmain();", "late"),
        ("javascript", "(async () => {\n await require('fs').promises.readFile('no');\n})();", "ENOENT"),
        ("javascript", "setTimeout(() => { throw Error('timer'); });", "timer"),
        ("javascript", "(1).toLocaleString('de-DE')", "only the en-US locale"),
    ],
)
def test_a_mistake_fails_the_call_and_is_named(sandbox, language, code, told):
    outcome = run(sandbox, language, code)
    assert outcome.status and told in outcome.stderr


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", "import random; print(random.random())"), ("javascript", "console.log(Math.random())")],
)
def test_calls_do_not_share_a_random_seed(sandbox, language, code):
    assert run(sandbox, language, code).stdout != run(sandbox, language, code).stdout


def test_the_shell_has_more_than_eighty_utilities(sandbox):
    assert int(run(sandbox, "bash", "ls /usr/bin | wc -l").stdout) > 80

"""A call fetches only the files that it opens, and no way of opening a file shows a placeholder."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest

from tests.support.sandbox import code_request, run
from wakeful.errors import Unavailable
from wakeful.sandbox.loader import FEW

MANY = {f"/{folder}/{n}": f"body {n}" for folder in ("deliveries", "workspace") for n in range(40)}
# In a large folder, files appear one by one.
CROWD = {f"{folder}/crowd/{n}": "x" for folder in ("/workspace", "/tmp") for n in range(FEW + 5)}


def run_counting(sandbox, language, code, files, **changes):
    """Also gives the paths of the files that were fetched. `changes` apply to every file."""
    request, fetched = code_request(language, code, files), []
    paths = {file.blob: path for path, file in request.files.items()}
    counting = replace(
        request,
        files={path: replace(file, **changes) for path, file in request.files.items()},
        fetch=lambda blob: fetched.append(paths[blob]) or request.fetch(blob),
    )
    return sandbox.run(counting, Event()), fetched


@pytest.mark.parametrize(
    ("language", "code", "stdout", "fetched"),
    [
        ("python", "print(1)", "1\n", []),
        ("bash", "echo 1", "1\n", []),
        ("javascript", "console.log(1)", "1\n", []),
        ("python", "import os; print(os.path.getsize('12'), len(os.listdir('/deliveries')))", "7 40\n", []),
        ("bash", "stat -c %s 12; ls /deliveries | wc -l; touch 3; chmod +x 4", "7\n40\n", []),
        ("javascript", "console.log(fs.statSync('12').size, fs.readdirSync('.').length)", "7 40\n", []),
        (
            "python",
            "print(open('/deliveries/7').read(), open('/deliveries/7').read())",
            "body 7 body 7\n",
            [7],
        ),
        ("bash", "cat /deliveries/7 | node -e 'process.stdout.write(fs.readFileSync(0))'", "body 7", [7]),
        ("javascript", "console.log(fs.readFileSync('/deliveries/7', 'utf8'))", "body 7\n", [7]),
    ],
)
def test_only_a_file_that_is_opened_is_fetched(sandbox, language, code, stdout, fetched):
    outcome, paths = run_counting(sandbox, language, code, MANY)
    assert (outcome.stdout, outcome.stderr, outcome.written, list(outcome.deleted)) == (stdout, "", {}, [])
    assert paths == [f"/deliveries/{number}" for number in fetched]


@pytest.mark.parametrize(
    ("language", "code", "stdout"),
    [
        (
            "bash",
            "test -d e && test -f d/s/a && ! test -e d/b && ! mkdir d 2>/dev/null && ls -A d/s",
            "a\nb\n",
        ),
        ("bash", "cat d/s/a; rmdir d/s 2>/dev/null; cat d/s/b; echo x 2>/dev/null > d/s/b/c; cd e", "12"),
        (
            "python",
            "import os; os.mkdir('d/s/c'); os.rmdir('d/s/c'); print(*sorted(os.listdir('d/s')))",
            "a b\n",
        ),
        ("python", "import os; print(os.path.isdir('e'), open('e/../d/s/b').read())", "True 2\n"),
        (
            "javascript",
            "fs.writeFileSync('d/s/new', ''); fs.unlinkSync('d/s/new'); console.log(fs.existsSync('e'))",
            "true\n",
        ),
    ],
)
def test_a_folder_that_is_only_partly_set_up_behaves_as_a_whole_one(sandbox, language, code, stdout):
    outcome = run(sandbox, language, code, {"d/s/a": "1", "d/s/b": "2", "e/.empty-folder": "", **CROWD})
    assert (outcome.stdout, outcome.written, list(outcome.deleted)) == (stdout, {}, []), outcome


@pytest.mark.parametrize(
    ("language", "code"),
    [("bash", "cat 7 > new"), ("python", "open('new', 'w').write(open('7').read())")],
)
def test_using_a_few_names_sets_up_no_other_file(sandbox, language, code, monkeypatch):
    linked, link = [], os.link
    monkeypatch.setattr(
        os, "link", lambda path, *rest, **more: linked.append(path) or link(path, *rest, **more)
    )
    assert run(sandbox, language, code, MANY).written == {"/workspace/new": b"body 7"}
    assert [path.rpartition("/root")[2] for path in linked] == ["/workspace/7"]


def test_processes_that_read_every_file_at_once_get_each_fetched_once(sandbox):
    count = """python3 -c 'print(sum(open(f"{n}").read() == f"body {n}" for n in range(40)))'"""
    outcome, paths = run_counting(sandbox, "bash", f"{count} & {count} & grep -l body * | wc -l; wait", MANY)
    assert outcome.stdout == "40\n" * 3 and sorted(paths) == sorted(p for p in MANY if "workspace" in p)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("bash", "cat < d/a"),
        ("bash", "cp d/a /tmp/b; cat /tmp/b"),
        ("bash", "mv d/a /tmp/e; cat /tmp/e"),
        ("bash", "mv d e; cat e/a"),
        ("bash", "ln -s d/a link; cat link"),
        ("bash", "grep -rh tex ."),
        ("bash", "tar cf /tmp/t.tar d; cd /tmp; tar xf t.tar; cat d/a"),
        ("bash", "/usr/bin/touch d/a; find . -type f -exec touch {} +; echo d/a | xargs touch; cat d/a"),
        ("bash", 'ln -s d/a link; python3 -c \'print(open("link").read(), end="")\''),
        ("python", "import pathlib; print(pathlib.Path('d/../d/a').read_text(), end='')"),
        ("python", "import io; print(io.FileIO(b'd/a').read().decode(), end='')"),
        ("python", "from os import *; write(1, read(open('a', O_RDONLY, dir_fd=open('d', O_RDONLY)), 9))"),
        ("python", "import os; os.rename('d', 'e'); os.chdir('e'); print(open('a').read(), end='')"),
        ("python", "import os; os.link('d/a', 'b'); print(open('b').read(), end='')"),
        ("python", "import shutil; shutil.copytree('d', '/tmp/e'); print(open('/tmp/e/a').read(), end='')"),
        ("python", "import module"),
        ("javascript", "fs.copyFileSync('d/a', 'b'); process.stdout.write(fs.readFileSync('b'))"),
    ],
)
def test_every_way_to_reach_a_file_gets_its_content(sandbox, language, code):
    outcome = run(sandbox, language, code, {"d/a": "text\n", "module.py": "print('te' + 'xt')", **CROWD})
    assert (outcome.stdout, outcome.stderr) == ("text\n", "")


@pytest.mark.parametrize(
    ("language", "code", "written", "deleted"),
    [
        ("bash", "echo -n 3 >> a", {"a": b"123"}, []),
        ("bash", "echo -n 3 | tee -a a", {"a": b"123"}, []),
        ("bash", "echo -n 34 > a", {"a": b"34"}, []),
        ("bash", "cp b a", {"a": b"56"}, []),
        ("bash", "mv a c", {"c": b"12"}, ["a"]),
        ("bash", "mv b a", {"a": b"56"}, ["b"]),
        ("bash", "rm a; echo -n 78 > a", {"a": b"78"}, []),
        ("bash", "ln -s a c", {"c": b"12"}, []),
        ("python", "open('a', 'r+').write('9')", {"a": b"92"}, []),
        ("python", "import os; os.truncate('a', 1)", {"a": b"1"}, []),
        ("python", "import os; os.remove('a'); os.utime('b')", {}, ["a"]),
        ("javascript", "fs.appendFileSync('a', '3')", {"a": b"123"}, []),
        ("javascript", "fs.renameSync('a', 'c')", {"c": b"12"}, ["a"]),
    ],
)
def test_a_change_to_a_file_that_was_never_read_keeps_the_rest(sandbox, language, code, written, deleted):
    outcome = run(sandbox, language, code, {"a": "12", "b": "56", **CROWD})
    assert outcome.written == {f"/workspace/{name}": data for name, data in written.items()}, outcome
    assert outcome.deleted == [f"/workspace/{name}" for name in deleted]


@pytest.mark.parametrize(
    ("language", "opening"),
    [
        ("python", "db = connect('/tmp/a b.db')"),
        ("python", "db = connect('file:/tmp/a%20b.db?mode=ro', uri=True)"),
        ("python", "db = connect(':memory:'); db.execute(\"attach '/tmp/a b.db' as other\")"),
        ("python", "db = connect(':memory:'); db.execute('attach ? as other', ['/tmp/a b.db'])"),
        ("bash", "sqlite3 '/tmp/a b.db' 'select n from t'"),
    ],
)
def test_sqlite_gets_the_content_of_a_database(sandbox, language, opening, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.executescript("create table t (n); insert into t values (42)")
    python = f"from sqlite3 import connect; {opening}; print(*db.execute('select n from t').fetchone())"
    files = {"/tmp/a b.db": (tmp_path / "db").read_bytes(), **CROWD}
    outcome = run(sandbox, language, python if language == "python" else opening, files)
    assert outcome.stdout == "42\n", outcome


@pytest.mark.parametrize("stored_earlier", [{}, {"shebang": None}])
def test_a_script_runs_whether_or_not_its_shebang_was_recorded(sandbox, stored_earlier):
    files = {"go": "#!/usr/bin/env python3\nprint(1)", "/agent/outer": "#!/bin/bash\n./go", "text": "echo 3"}
    outcome, _ = run_counting(
        sandbox, "bash", "/agent/outer; test -x text || echo 2", files, **stored_earlier
    )
    assert outcome.stdout == "1\n2\n"


def test_a_program_that_forges_requests_gets_nothing_outside_its_files(sandbox, tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    paths = [str(secret), f"/workspace/../../../..{secret}", "/../links", "/workspace/../../links", "\0", "1"]
    code = f"""
import os, wit_world
for path in {paths!r}:
    wit_world.need(path, "content")
    print(os.path.exists(path))
"""
    outcome, fetched = run_counting(sandbox, "python", code, {"a": "1"})
    assert (outcome.stdout, outcome.written, fetched) == ("False\n" * len(paths), {}, [])


def test_a_failed_fetch_fails_the_call_and_shows_the_program_nothing(sandbox):
    def fail(_):
        raise Unavailable("The bucket is down.")

    with pytest.raises(Unavailable, match="bucket is down"):
        sandbox.run(replace(code_request("bash", "cp a b", {"a": "1"}), fetch=fail), Event())


def test_files_in_a_folder_that_was_made_read_only_can_still_be_read(sandbox, monkeypatch):
    def link_as_a_plain_user(path, *rest, link=os.link, **more):  # Root may add to any folder.
        assert Path(path).parent.stat().st_mode & 0o200, "The loader added a file to a read-only folder."
        link(path, *rest, **more)

    monkeypatch.setattr(os, "link", link_as_a_plain_user)
    outcome = run(sandbox, "bash", "chmod 555 crowd; cat crowd/20", CROWD)
    assert (outcome.stdout, outcome.stderr) == ("x", "")

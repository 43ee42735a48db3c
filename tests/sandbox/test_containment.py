"""Each test plants something of its own on the host, and shows that no language gets to it."""

import io
import socket
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import psutil
import pytest

from tests.support.sandbox import code_request, run
from wakeful.sandbox.local import ProcessSandbox

LANGUAGES = ("bash", "python", "javascript")
SECRET = "canary-7f3a"
READ = {
    "bash": "cat 'PATH'",
    "python": "print(open('PATH').read())",
    "javascript": "console.log(require('fs').readFileSync('PATH', 'utf8'))",
}
WRITE = {
    "bash": "echo -n new > 'PATH'",
    "python": "open('PATH', 'w').write('new')",
    "javascript": "require('fs').writeFileSync('PATH', 'new')",
}
LOOP = {"bash": "while :; do :; done", "python": "while True: pass", "javascript": "for (;;);"}
each_language = pytest.mark.parametrize("language", LANGUAGES)


def at(programs, language, path):
    return programs[language].replace("PATH", str(path))


def after_a_write(language, code):
    return f"{at(WRITE, language, 'kept.txt')};\n{code}"


@pytest.fixture(autouse=True)
def canary(tmp_path, monkeypatch):
    """A file three folders above the workspace, beside every call's scratch folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = tmp_path / "canary"
    file.write_text(SECRET)
    yield file
    assert file.read_text() == SECRET
    assert list(tmp_path.iterdir()) == [file], "A call left something behind."


def test_no_language_sees_the_hosts_environment(monkeypatch):
    monkeypatch.setenv("CANARY", SECRET)
    programs = {
        "bash": "env; set; cat /proc/self/environ /proc/1/environ",
        "python": "import os; print(os.environ)",
        "javascript": "console.log(process.env)",
    }
    before = set(psutil.Process().children())
    with closing(ProcessSandbox()) as fresh:
        for language, code in programs.items():
            seen = run(fresh, language, code).stdout
            assert "HOME" in seen and SECRET not in seen and "AWS_" not in seen
        (server,) = set(psutil.Process().children()) - before
        assert "CANARY" not in server.environ()


@each_language
def test_the_hosts_files_cannot_be_read_or_written(sandbox, language, canary):
    assert run(sandbox, language, at(READ, language, "own"), {"own": SECRET}).stdout.strip() == SECRET
    for path in (canary, "../../../canary", "/workspace/../../../canary", f"/tmp/../../../../..{canary}"):
        outcome = run(sandbox, language, at(READ, language, path))
        assert outcome.status and SECRET not in outcome.stdout
        assert "wakeful-sandbox" not in outcome.stderr
        run(sandbox, language, at(WRITE, language, path))


def archive_with_link(target):
    link, packed = tarfile.TarInfo("link"), io.BytesIO()
    link.type, link.linkname = tarfile.SYMTYPE, target
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        archive.addfile(link)
    return packed.getvalue()


@pytest.mark.parametrize(
    "linking",
    [
        "ln -s TARGET link",
        "tar -xf link.tar",
        "python3 -c \"import os; os.symlink('TARGET', 'link')\"",
        "python3 -c \"import posix; posix.symlink('TARGET', 'link')\"",
        "node -e \"fs.symlinkSync('TARGET', 'link')\"",
    ],
)
def test_a_link_cannot_point_out_of_the_workspace(sandbox, linking, canary):
    readers = (
        f'cat link; python3 -c "{at(READ, "python", "link")}"; node -e "{at(READ, "javascript", "link")}"'
    )
    for target in (str(canary), "../../../canary"):
        script = f"{linking.replace('TARGET', target)}; {readers}; test -L link && echo linked; echo end"
        outcome = run(sandbox, "bash", script, {"link.tar": archive_with_link("../../../canary")})
        assert outcome.stdout.split() == ["end"]
        assert SECRET.encode() not in outcome.written.values()


@each_language
def test_the_package_and_skills_are_read_only(sandbox, language):
    for path in ("/agent/AGENT.md", "/skills/notes/SKILL.md"):
        assert run(sandbox, language, at(READ, language, path), {path: "old"}).stdout.strip() == "old"
        outcome = run(sandbox, language, at(WRITE, language, path), {path: "old"})
        assert outcome.status and not outcome.written


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("bash", "curl http://127.0.0.1:PORT/ || wget http://127.0.0.1:PORT/"),
        ("bash", "echo hi > /dev/tcp/127.0.0.1/PORT"),
        ("python", "import socket; socket.socket().connect(('127.0.0.1', PORT))"),
        ("python", "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'hi', ('127.0.0.1', PORT))"),
        ("python", "import urllib.request; urllib.request.urlopen('http://localhost:PORT/')"),
        ("javascript", "await fetch('http://127.0.0.1:PORT/')"),
        ("javascript", "require('net').connect(PORT, '127.0.0.1')"),
    ],
)
def test_a_server_on_loopback_hears_nothing(sandbox, language, code):
    with socket.create_server(("127.0.0.1", 0)) as stream, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        server = datagrams if "DGRAM" in code else stream
        assert run(sandbox, language, code.replace("PORT", str(server.getsockname()[1]))).status
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.recv(9) if server is datagrams else server.accept()


@each_language
def test_a_call_sees_nothing_of_the_one_before(sandbox, language):
    run(sandbox, "bash", f"export LEFT={SECRET}; echo $LEFT | tee /tmp/left /workspace/left /left")
    for path in ("/tmp/left", "/workspace/left", "/left"):
        assert run(sandbox, language, at(READ, language, path)).status


def test_calls_at_the_same_time_keep_to_their_own_files(sandbox):
    def call(number):
        language = LANGUAGES[number % 3]
        return run(sandbox, language, at(READ, language, "/tmp/n"), {"/tmp/n": str(number)}).stdout.strip()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, range(24))) == [str(number) for number in range(24)]


@each_language
def test_an_endless_loop_is_ended_and_changes_nothing(sandbox, language):
    outcome = run(sandbox, language, after_a_write(language, LOOP[language]), seconds=0.5)
    assert (outcome.abort_reason, outcome.written) == ("time", {})


def test_no_process_outlives_a_call_that_was_ended():
    before = set(psutil.Process().children())
    with closing(ProcessSandbox()) as fresh:
        script = f"python3 -c '{LOOP['python']}' & node -e '{LOOP['javascript']}' & seq 9999999"
        assert run(fresh, "bash", f"python3 -c pass; node -e 0; {script}").abort_reason == "output"
        (server,) = set(psutil.Process().children()) - before
        assert server.children() == []
    assert not server.is_running()


@each_language
def test_a_stopped_run_ends_its_program(sandbox, language):
    stopped = Event()
    stopped.set()
    assert sandbox.run(code_request(language, LOOP[language]), stopped).abort_reason == "stopped"


@pytest.mark.parametrize(
    ("language", "code", "abort_reason"),
    [
        ("bash", "s=x; while :; do s=$s$s; done", "shell"),
        ("bash", "python3 -c 'bytearray(10**9)'; sleep 100", "memory"),
        ("python", "x = bytearray(10**9)", "memory"),
        ("python", "x = []\nwhile True: x.append(bytes(10**6))", "memory"),
        ("javascript", "new Uint8Array(1e9)", "memory"),
        ("javascript", "for (const x = []; ; ) x.push({ a: new Array(1000).fill(1) })", "memory"),
    ],
)
def test_a_large_allocation_is_ended_and_changes_nothing(sandbox, language, code, abort_reason):
    outcome = run(sandbox, language, after_a_write(language, code), memory_bytes=64 * 2**20)
    assert (outcome.abort_reason, outcome.written) == (abort_reason, {})


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("bash", "while :; do echo flood; done"),
        ("bash", "while :; do echo flood >&2; done"),
        ("python", "while True: print('flood')"),
        ("javascript", "for (;;) console.log('flood')"),
    ],
)
def test_a_flood_of_output_is_ended_and_cut(sandbox, language, code):
    outcome = run(sandbox, language, after_a_write(language, code), output_bytes=6000)
    assert (outcome.abort_reason, outcome.written) == ("output", {})
    assert outcome.stdout + outcome.stderr == "flood\n" * 1000


@pytest.mark.parametrize(
    ("language", "code", "abort_reason"),
    [
        ("bash", "for ((n = 0; ; n++)); do : > $n; done", "files"),
        ("bash", "mkdir /tmp/{1..21}", "files"),
        ("bash", "seq 1000 > big", "file_size"),
        ("bash", "for n in 1 2 3 4 5 6; do mkdir $n; seq 250 > $n/x; chmod 0 $n; done", "folder_size"),
        ("python", "for n in range(10**9): open(str(n), 'w')", "files"),
        ("python", "open('big', 'w').write('x' * 1001)", "file_size"),
        ("python", "for n in range(6): open(str(n), 'w').write('x' * 900)", "folder_size"),
        ("python", "import os\nfor _ in range(2500): os.mkdir('d'); os.chdir('d')", "path"),
        ("javascript", "for (let n = 0; ; n++) fs.writeFileSync(`${n}`, '')", "files"),
        ("javascript", "fs.writeFileSync('big', 'x'.repeat(1001))", "file_size"),
        ("javascript", "for (const n of '123456') fs.writeFileSync(n, 'x'.repeat(900))", "folder_size"),
    ],
)
def test_too_many_or_too_large_files_change_nothing(sandbox, language, code, abort_reason):
    outcome = run(sandbox, language, code, {"old": "1"}, files=20, file_bytes=1000, folder_bytes=5000)
    assert (outcome.abort_reason, outcome.written, list(outcome.deleted)) == (abort_reason, {}, [])


def test_the_sandbox_recovers_when_its_server_is_killed():
    before = set(psutil.Process().children())
    with closing(ProcessSandbox()) as fresh:
        run(fresh, "bash", "true")
        (server,) = set(psutil.Process().children()) - before
        server.kill()
        server.wait()
        assert run(fresh, "bash", "echo back").stdout == "back\n"

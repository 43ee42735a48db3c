import json
import posixpath
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakeful.errors import Invalid
from wakeful.manifest.rules.deny import DenyRule

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def denies_script(rule, script):
    return DenyRule.parse(rule).matches(
        "bash", {"script": script}, main_argument="script", shell_argument="script"
    )


def denies_path(rule, path):
    return DenyRule.parse(rule).matches(
        "write_file",
        {"path": path, "content": ""},
        main_argument="path",
        path_arguments=("path",),
        normalise=lambda text: posixpath.normpath(posixpath.join("/workspace", text)),
    )


@pytest.mark.parametrize(
    "text",
    ["", "()", '("x")', "bash(", "bash(rm *)", 'bash("a" "b")', 'bash("a", "b")', 'bash("a")x', "a.b", "*"],
)
def test_a_malformed_rule_is_refused(text):
    with pytest.raises(Invalid, match="is not a deny rule"):
        DenyRule.parse(text)


@pytest.mark.parametrize(
    ("rule", "denied"),
    [
        ("send", True),
        ("send()", True),
        ("sender", False),
        ('send("*@rival.test")', True),
        ('send("hello*")', False),
        ("send(body='hello*')", True),
        ('send(body="hello*", copies="3")', False),
        ('send(body="hello*", copies="2")', True),
        ('send(absent="*")', False),
    ],
)
def test_a_rule_matches_every_call_the_main_argument_or_named_ones(rule, denied):
    arguments = {"to": ["a@acme.test", "B@Rival.test"], "body": "Hello\nthere", "copies": 2}
    assert DenyRule.parse(rule).matches("send", arguments, main_argument="to") is denied


def test_an_address_is_denied_with_or_without_its_final_slash():
    assert DenyRule.parse('web_fetch("https://a.test")').matches("web_fetch", {"url": "https://a.test/"})


@pytest.mark.parametrize("glob", ["keys/*", "./keys/*", "/workspace/keys/*", "keys/"])
def test_a_path_is_denied_however_it_is_spelled(glob):
    inside = ["keys/a", "./keys//a/b", "x/../keys/a", "/workspace/keys/a", "KEYS/a", "keys"]
    outside = ["keys/../a", "keystone"]
    assert [path for path in inside + outside if denies_path(f'write_file("{glob}")', path)] == inside


@pytest.mark.parametrize(
    "script",
    [
        *("rm -rf x", "  rm\tx", "ls; rm x", "ls&&rm x", "ls || rm x", "ls & rm x", "ls\nrm x", "r\\\nm x"),
        *("(cd a; rm x)", "{ rm x; }", "echo $(rm x)", 'echo "a $(rm x)"', "echo `rm x`", "cat <(rm x)"),
        *("A=1 B='a b' rm x", "/bin/rm x", "\\rm x", "'r'm x", "$'\\x72m' x", ">log rm x", "2>&1 rm x"),
        *("sudo -u root rm x", "env A=1 nice -n 5 /bin/rm x", "ls | xargs rm", "timeout 5 rm x"),
        *("bash -c 'ls; rm x'", 'sudo sh -ec "rm x"', "eval 'rm x'", "trap 'rm x' EXIT", "echo rm x | sh"),
        *("find . -exec rm {} \\;", "if true; then rm x; fi", "for f in *; do rm $f; done", "f() { rm x; }"),
        *("case a in a) rm x;; esac", "bash <<EOF\nrm x\nEOF", "cat <<EOF | sh\nrm x\nEOF", "sh <<< 'rm x'"),
        *("cat <<EOF\n$(rm x)\nEOF", "cat <<EOF\nit's\nEOF\nrm x", "ls # it's\nrm x", "echo $((1<<2))\nrm x"),
        pytest.param("$(" * 500, id="too deep to judge"),
    ],
)
def test_a_shell_rule_finds_the_command(script):
    assert denies_script('bash("rm *")', script)


@pytest.mark.parametrize(
    "script",
    [
        *("echo rm x", "echo 'a; rm x'", "echo '$(rm x)'", "rmdir x", "git rm x", "ls # ; rm x"),
        *("grep 'rm x' f | wc", "cat > f <<'EOF'\nrm x\n$(rm x)\nEOF"),
    ],
)
def test_a_shell_rule_leaves_mere_text_alone(script):
    assert not denies_script('bash("rm *")', script)


@seeded
@given(st.text("ab *\"'\\(),=", max_size=12))
def test_any_glob_can_be_quoted_in_a_rule(glob):
    assert DenyRule.parse(f"tool(key={json.dumps(glob)})").globs == (("key", glob),)


@seeded
@given(st.text(" \n;&|()<>'\"`$\\#{}=-2a", max_size=30))
def test_whatever_is_quoted_is_text_and_whatever_follows_it_is_still_read(noise):
    assert not denies_script('bash("rm *")', f"echo {shlex.quote(noise + '; rm x')}")
    assert denies_script('bash("rm *")', f"echo {shlex.quote(noise)}; rm x")
    assert denies_script('bash("rm *")', f"ls; rm x\n{noise}")

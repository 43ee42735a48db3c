"""daemon.env, as people write it and as `daemon keys` does."""

import pytest

from wakeful.errors import Invalid
from wakeful.routines.keys import read_keys, save_keys


def test_a_value_is_read_as_written_with_no_escapes_or_variables(config):
    lines = ["# Mine.", r'export A="C:\new\"  # Why.', r"B='x\\y'", "C=${A}#1", "D="]
    (config / "daemon.env").write_text("\r\n".join(lines), encoding="utf-16")
    written = {"A": "C:\\new\\", "B": r"x\\y", "C": "${A}#1", "D": ""}
    assert read_keys() == written

    save_keys(added := {"C": "it's \\", "E": '"$x" # y'})
    assert read_keys() == written | added


@pytest.mark.parametrize("line", ["NAME", "two words", 'NAME="open'])
def test_a_broken_line_is_named_by_its_number(config, line):
    (config / "daemon.env").write_text(f"A=1\n\n\n{line}\n")
    with pytest.raises(Invalid, match="line 4 is not a setting"):
        read_keys()

"""No module imports itself by way of others. Imports inside functions or under TYPE_CHECKING count too."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def find_cycle(package):
    graph = grimp.build_graph(package, cache_dir=None)
    try:
        TopologicalSorter({m: graph.find_modules_directly_imported_by(m) for m in graph.modules}).prepare()
    except CycleError as error:
        return " is imported by ".join(error.args[1])
    return None


def test_no_modules_import_each_other_in_a_cycle():
    assert find_cycle("wakeful") is None


@pytest.mark.parametrize("hidden_by", ["if TYPE_CHECKING:", "def late():"])
def test_a_cycle_is_found_however_its_import_is_hidden(hidden_by, tmp_path, monkeypatch):
    (package := tmp_path / "looped").mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("import looped.b\n")
    (package / "b.py").write_text(f"from typing import TYPE_CHECKING\n{hidden_by}\n    import looped.a\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "looped.a is imported by looped.b" in find_cycle("looped")

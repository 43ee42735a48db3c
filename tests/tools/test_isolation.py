"""The child process that parses a page, in a program that has changed its own `sys.path`."""

import sys

from wakeful.documents.markdown import main_content

PAGE = "<p>Hello</p>" + " " * 2000  # A short page is read without a child process.


def test_a_jobs_folder_may_hold_a_file_with_the_name_of_a_standard_module(tmp_path, monkeypatch):
    for name in ("signal", "html"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('The code of a job ran.')")
    monkeypatch.syspath_prepend(tmp_path)
    assert main_content(PAGE, "https://example.com/") == "Hello"


def test_a_program_may_put_a_path_object_on_its_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert main_content(PAGE, "https://example.com/") == "Hello"

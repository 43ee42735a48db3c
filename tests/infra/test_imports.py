import subprocess
import sys

PROGRAM = """
import threading
import wakeful.wiring

__name__ = "wakeful.example"
entered, done, errors = threading.Event(), threading.Event(), []
threading.excepthook = lambda failure: errors.append(failure.exc_value)

def enter_by_the_child():
    entered.wait()
    try:
        import package.child
    finally:
        done.set()

thread = threading.Thread(target=enter_by_the_child)
thread.start()
import package
thread.join()
print(errors)
"""
PACKAGE = """
import __main__
__main__.entered.set()
__main__.done.wait(0.3)  # Ends early only if the other thread gets into this half-loaded package.
VALUE = 1
"""


def test_two_threads_can_enter_one_package_through_different_modules(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text(PACKAGE)
    (tmp_path / "package/child.py").write_text("import sys\nprint(sys.modules['package'].VALUE)")
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True) == "1\n[]\n"


def test_native_code_can_import_on_a_thread_that_has_no_python_frame():
    program = """
import _thread, functools, operator, sys, threading, wakeful.wiring
done = threading.Event()
sys.unraisablehook = lambda failure: done.set()
steps = map(operator.call, [functools.partial(__import__, "colorsys"), done.set])
_thread.start_new_thread(list, (steps,))
done.wait()
print("colorsys" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"

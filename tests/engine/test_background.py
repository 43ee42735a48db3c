import subprocess
import sys
from contextvars import ContextVar
from threading import Barrier, current_thread

from wakeful.background import MAX_IDLE, in_background

WAIT = 60  # Only a test that is failing waits this long.


def test_work_begins_at_once_however_much_other_work_hangs():
    together = Barrier(3 * MAX_IDLE)
    outcomes = [in_background(together.wait, WAIT) for _ in range(together.parties)]
    assert sorted(outcome.result() for outcome in outcomes) == list(range(together.parties))


def test_threads_are_used_again_and_carry_no_context_variable_over():
    note = ContextVar("note", default="clean")

    def work():
        found = note.get()
        note.set("left behind")
        return current_thread(), found

    threads, notes = zip(*(in_background(work).result(WAIT) for _ in range(200)), strict=True)
    assert len(set(threads)) < len(threads) and set(notes) == {"clean"}


def test_a_forked_process_does_not_wait_for_its_parents_threads():
    program = f"""
import os
from wakeful.background import in_background
for _ in range(20):
    in_background(int).result()
if os.fork() == 0:
    os._exit(in_background(int, "7").result({WAIT}))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "7\n"

"""A routine, and the install that stands for it."""

from wakeful.manifest.routine import Routine
from wakeful.store.record import Record


class SavedRoutine(Record):
    key_format = "user#{user}", "routine#{routine.id}"
    user: str
    install: str  # A routine that is deleted and made again gets a new one, and inherits nothing.
    routine: Routine  # With the defaults filled in.

"""A user's export: zip files that are written one at a time, and kept for a day."""

from wakeful.ports.blobs import TRANSFER
from wakeful.store.record import Expiring, Job


class Export(Expiring):
    key_format = "user#{user}", "export"
    user: str
    created_at: float
    parts: tuple[str, ...] = ()  # The blob of each zip file.
    reached: str = ""  # The name of the last file written. They are written in the order of their names.
    ready: bool = False

    @staticmethod
    def folder(user: str) -> str:
        return f"{TRANSFER}exports/{user}/"


class WriteExport(Job):
    kind = "registry.export"
    key_format = "export#{user}", "due"

    user: str

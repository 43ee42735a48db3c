"""The base of a trigger's due rows. It stands alone so that the webhook function loads no manifest."""

from abc import abstractmethod

from wakeful.ports.queue import QueueName
from wakeful.store.record import Job


class TriggerJob(Job):
    """Work for one trigger. A trigger has at most one row of each kind."""

    trigger_id: str
    install: str
    name: str

    @abstractmethod
    def queue(self) -> QueueName:
        """Work that waits on the outside belongs on `watch`, where it delays no bookkeeping."""

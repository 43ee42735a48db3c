"""The base of a trigger's due rows. It stands alone so that the webhook function loads no manifest."""

from abc import abstractmethod
from typing import Self

from wakeful.ports.queue import QueueName
from wakeful.store.record import Job, Ref


class TriggerJob(Job):
    """Work for one trigger. Its key ends with its `kind`, so a trigger has at most one row of each kind."""

    trigger_id: str
    install: str
    name: str

    @classmethod
    def at(cls, trigger_id: str) -> Ref[Self]:
        return Ref(cls, f"trigger#{trigger_id}", cls.kind.removeprefix("trigger."))

    @property
    def ref(self) -> Ref[Self]:
        return self.at(self.trigger_id)

    @abstractmethod
    def queue(self) -> QueueName:
        """Work that waits on the outside belongs on `watch`, where it delays no bookkeeping."""

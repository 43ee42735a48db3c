"""The base of a trigger's due rows. It stands alone so that the webhook function loads no manifest."""

from wakeful.store.record import Job


class TriggerJob(Job):
    """Work for one trigger. A trigger has at most one row of each kind."""

    trigger_id: str
    install: str
    name: str

"""Keeping a webhook's endpoint and its closer, the job in `windows`, in step with the trigger."""

from wakeful.store.deliveries import Closer, Delivery, Endpoint
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.store.triggers import InstalledTrigger
from wakeful.triggers.kind import Kind, Sent
from wakeful.triggers.wakes import Wake
from wakeful.triggers.webhook.bundles import bundle
from wakeful.triggers.webhook.definition import Webhook
from wakeful.triggers.webhook.payloads import read_body
from wakeful.triggers.webhook.receiving import as_payload
from wakeful.triggers.webhook.windows import schedule_window_close


class WebhookKind(Kind[Webhook]):
    """It has no `stop`: the closer may have a wake to tidy up after, and ends itself once that is done."""

    def update(
        self, tx: Transaction, old: InstalledTrigger | None, new: InstalledTrigger
    ) -> InstalledTrigger:
        if new.endpoint and (old is None or (old.switched_on, old.trigger) != (new.switched_on, new.trigger)):
            self.save_endpoint(tx, new, tx.need(Endpoint.at(new.endpoint)))
        return new

    def save_endpoint(self, tx: Transaction, installed: InstalledTrigger, endpoint: Endpoint) -> None:
        """An endpoint holds all that a delivery needs to know of its trigger, which saves a read."""
        tx.put(endpoint.but(open=installed.switched_on, window=self.definition(installed).coalesce_seconds))

    def start(self, tx: Transaction, installed: InstalledTrigger) -> None:
        if installed.endpoint:  # Without a URL, no delivery can be waiting.
            schedule_window_close(tx, installed, tx.now)

    def forget(self, tx: Transaction, installed: InstalledTrigger) -> None:
        tx.delete(Closer.at(installed.id))
        if installed.endpoint:
            tx.delete(Endpoint.at(installed.endpoint))

    def settled(self, tx: Transaction, installed: InstalledTrigger, run: Run) -> None:
        """The wake has given up its permit, so waiting deliveries can have it."""
        if installed.live and tx.store.page(Delivery.of(installed.id), limit=1).items:
            schedule_window_close(tx, installed, tx.now)

    def manual_wake(self, store: Store, installed: InstalledTrigger, sent: Sent | None) -> Wake:
        raw, headers = sent or (b"", {})
        return bundle(store, [as_payload(store, read_body(raw, headers), headers)], by_hand=True)


KIND = WebhookKind()

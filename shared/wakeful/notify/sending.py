"""Sends each notification in the inbox to the user's channels, at least once. Each send is its own job."""

import logging
import time
import traceback
from dataclasses import dataclass

from wakeful.engine.following import pauses
from wakeful.errors import Invalid, NotFound, Unavailable, WakefulError
from wakeful.notify.channel_kind import TIMEOUT_SECONDS, Attempt, ChannelContext, ChannelKind, Undelivered
from wakeful.notify.inbox import PLATFORM_NAME, link_of, notify
from wakeful.notify.manage import address_of
from wakeful.notify.message import Message, in_parts
from wakeful.ports.vault import Vault
from wakeful.remedies import Remedy, with_remedy
from wakeful.store.channels import CHANNELS, Channel, Send, Trial
from wakeful.store.connections import connection_name, grants_of
from wakeful.store.due import Claim
from wakeful.store.installs import Install
from wakeful.store.notifications import Announce, Notification
from wakeful.store.runs import Run
from wakeful.store.store import DAY, Store
from wakeful.store.transaction import Transaction

log = logging.getLogger(__name__)
FIRST_WAIT, LONGEST_WAIT = 5, 3600
# Both must be reached, so that a laptop which slept through the day does not give up at its first try.
GIVE_UP_AFTER, GIVE_UP_WAITS = DAY, 10
LONGEST_PAUSE = 60
SECONDS_BETWEEN_PARTS = 1  # Slack and Telegram take about one message a second.
TRIAL_SECONDS = 25  # The request waits for the test, and API Gateway allows it 30 seconds.


@dataclass(frozen=True)
class Sender:
    vault: Vault
    context: ChannelContext
    public_url: str

    def attempt(self, channel: Channel, message: Message, part: int) -> tuple[Undelivered | None, bool]:
        """Sends one part of a message. Returns the failure, if any, and whether more parts follow."""
        try:
            kind: ChannelKind = CHANNELS.load(channel.kind)
        except Invalid as error:  # The operator may yet repair the plug-in.
            return Undelivered(str(error), temporary=True), False
        try:
            address, parts = address_of(self.vault, channel), in_parts(message, kind.fits)
            kind.send(Attempt(address, message, parts[min(part, len(parts) - 1)], self.context))
        except Undelivered as failure:
            return failure, False
        except WakefulError as error:
            return Undelivered(str(error), temporary=isinstance(error, Unavailable)), False
        except Exception as error:
            # The exception's text is left out, since it may quote the secret address.
            why = f"The code of the {channel.kind} channel failed with {type(error).__name__}."
            log.error("%s\n%s", why, "".join(traceback.format_tb(error.__traceback__)))
            return Undelivered(why, temporary=True), False
        return None, part + 1 < len(parts)


def announce(store: Store, claim: Claim[Announce]) -> None:
    job = claim.job
    note = store.get(Notification.at(job.user, job.notification))
    channels = [c for c in store.all(Channel.of(job.user)) if _serves(store, c, note)] if note else []

    def change(tx: Transaction) -> None:
        tx.finish(claim)
        for channel in channels:
            tx.plan(Send(user=job.user, notification=job.notification, channel=channel.id))

    store.transact(change)
    if note:
        log.info("A notification is in the inbox.", extra=_log_fields(note))


def send(store: Store, sender: Sender, claim: Claim[Send]) -> None:
    job = claim.job
    note = store.get(Notification.at(job.user, job.notification))
    if note is None:
        return store.transact(lambda tx: tx.finish(claim))
    if (channel := store.transact(lambda tx: _claim_channel(tx, claim))) is None:
        return None
    message = _message(store, note, channel, sender.public_url)
    failure, has_more = sender.attempt(channel, message, job.part)
    outcome = f"was not sent: {failure}" if failure else "was sent."
    log.info("A notification %s", outcome, extra=_log_fields(note) | {"channel": channel.id})

    def record(tx: Transaction) -> None:
        tx.finish(claim)
        if (latest := tx.get(channel.ref)) is None:
            return
        if failure is None:
            tx.put(_after_success(latest, tx.now))
            if has_more:
                tx.plan(job.but(part=job.part + 1, waits=0), tx.now + SECONDS_BETWEEN_PARTS)
        elif failure.temporary and (tx.now - note.created_at < GIVE_UP_AFTER or job.waits < GIVE_UP_WAITS):
            until = tx.now + max(failure.retry_after, min(_backoff(job), LONGEST_PAUSE))
            if latest.resting_until != channel.resting_until:  # Another send was told to wait meanwhile.
                until = max(until, latest.resting_until)
            tx.put(latest.but(error=str(failure), resting_until=until))
            _retry_later(tx, job, until)
        else:
            _give_up(tx, latest, failure)

    return store.transact(record)


def try_channel(store: Store, channel: Channel) -> Channel:
    """Waits while a worker sends a test message. The channel that is returned has an `error` if it failed."""
    trial = Trial(id=store.new_id("test"), user=channel.user, channel=channel.id)
    store.transact(lambda tx: tx.plan(trial))
    for pause in pauses(TRIAL_SECONDS):
        time.sleep(pause)
        if (latest := store.get(channel.ref)) is None:
            raise NotFound(f"The channel {channel.name!r} was removed meanwhile.")
        if latest.trial and latest.trial >= trial.id:
            return latest
    raise Unavailable("The test is still under way.", Remedy("list_channels"))


def send_trial(store: Store, sender: Sender, claim: Claim[Trial]) -> None:
    trial = claim.job
    if (channel := store.get(Channel.at(trial.user, trial.channel))) is None:
        return store.transact(lambda tx: tx.finish(claim))
    text = f"This is a test of your channel {channel.name}. Your agents' notifications will arrive here."
    message = Message(
        trial.id, PLATFORM_NAME, "test", text, f"{sender.public_url}/settings", store.clock.now()
    )
    failure, _ = sender.attempt(channel, message, 0)

    def record(tx: Transaction) -> None:
        tx.finish(claim)
        if latest := tx.get(channel.ref):
            latest = latest.but(error=str(failure)) if failure else _after_success(latest, tx.now)
            tx.put(latest.but(trial=max(trial.id, latest.trial or "")))

    return store.transact(record)


def _log_fields(note: Notification) -> dict[str, str]:
    return {"notification_id": note.id} | ({"run_id": note.run_id} if note.run_id else {})


def _serves(store: Store, channel: Channel, note: Notification) -> bool:
    if channel.closed or (note.topic == "channel" and channel.given_up):
        return False
    # A dead connection is told in place of the failures that it causes, so it goes wherever they would.
    topics = {note.topic, "failure"} if note.topic == "connection" else {note.topic}
    if channel.topics is not None and topics.isdisjoint(channel.topics):
        return False
    if note.topic == "connection" and note.remedy and channel.install:
        install = store.get(Install.at(channel.install))
        grants = grants_of(store, install) if install else []
        return any(connection_name(*grant) == note.remedy.subject for grant in grants)
    return channel.install in (None, note.install)


def _claim_channel(tx: Transaction, claim: Claim[Send]) -> Channel | None:
    """A failing channel is tried by one send at a time, so a dead one cannot tie up every worker."""
    job = claim.job
    channel = tx.get(Channel.at(job.user, job.channel))
    if channel is None or channel.closed:
        tx.finish(claim)
        return None
    if channel.resting_until > tx.now:
        tx.finish(claim)
        _retry_later(tx, job, channel.resting_until)
        return None
    if channel.resting_until:
        channel = channel.but(resting_until=tx.now + TIMEOUT_SECONDS)
        tx.put(channel)
    return channel


def _backoff(job: Send) -> float:
    return min(FIRST_WAIT << min(job.waits, 16), LONGEST_WAIT)


def _retry_later(tx: Transaction, job: Send, at_least_until: float) -> None:
    # The jitter spreads a backlog, which would otherwise meet the receiver all at once.
    jitter = tx.store.chance.uniform(0.01, 0.2) * _backoff(job)
    tx.plan(job.but(waits=job.waits + 1), max(tx.now + _backoff(job), at_least_until) + jitter)


def _after_success(channel: Channel, now: float) -> Channel:
    return channel.but(sent_at=now, error=None, resting_until=0, given_up=0, closed=False)


def _give_up(tx: Transaction, channel: Channel, failure: Undelivered) -> None:
    tx.put(channel.but(error=str(failure), given_up=channel.given_up + 1, closed=failure.closed))
    if not channel.given_up:  # The user is told once, and not again until the channel has worked.
        text = (
            f"A notification could not be sent to your channel {channel.name}. It is in your inbox. "
            f"{failure} Fix the channel, then send it a test."
        )
        notify(tx, channel.user, PLATFORM_NAME, "channel", text, remedy=Remedy("test_channel", channel.name))


def _message(store: Store, note: Notification, channel: Channel, public_url: str) -> Message:
    whole = channel.whole_reply and note.topic == "reply"
    run = store.get(Run.at(note.run_id)) if whole and note.run_id else None
    return Message(
        id=note.id,
        agent=note.agent,
        topic=note.topic,
        text=with_remedy(note.text, note.remedy if note.topic == "connection" else None),
        link=link_of(note, public_url),
        created_at=note.created_at,
        install=note.install,
        run_id=note.run_id,
        reply=run.reply if run else None,
        output=run.output if run else None,
    )

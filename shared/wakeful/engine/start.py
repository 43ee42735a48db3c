"""Queueing a run. Chat turns, wakes and hand-offs all begin here, inside their starter's transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from wakeful.engine.addresses import addresses_in
from wakeful.engine.signals import signal_run
from wakeful.engine.steering import steer
from wakeful.errors import NotFound, Refused, TooFrequent
from wakeful.manifest.rules.policy import Policy
from wakeful.ports.model import Image
from wakeful.ports.queue import QueueName
from wakeful.store import lanes
from wakeful.store.conversations import Chat, Checkpoint, Conversation, Turn
from wakeful.store.installs import Install
from wakeful.store.lanes import Lane, Seat, Ticket
from wakeful.store.marks import UNMARKED, Marks
from wakeful.store.programs import JOB
from wakeful.store.runs import Opening, Run, RunJob, RunMark
from wakeful.store.transaction import Transaction
from wakeful.store.trees import StoredFile, Tree

MAX_MESSAGE_CHARACTERS = 500_000
MAX_QUEUED_TURNS = 50
TITLE_LENGTH = 80
WAKES_KEPT = 25  # Of a conversation that a person joins. They must fit into one transaction.


@dataclass(frozen=True)
class NewRun:
    id: str  # From `store.new_id("run")`. Starting the same id again gives the same run.
    install: Install
    text: str  # Any outside data in it is already fenced.
    marks: Marks = UNMARKED  # Of `text` and `files`. Only what the user has typed has none.
    addresses: Sequence[str] | None = None  # The web addresses that it is given. Left out: all in `text`.
    conversation_id: str | None = None  # None starts a new one.
    title: str | None = None
    trigger: str | None = None
    unattended: bool = False  # Implied by a trigger.
    temporary: bool = False  # Its conversation is not listed, and expires. Implied by `unattended`.
    seats: Sequence[Seat] = ()  # The lanes that it needs a permit in, other than its conversation's.
    model: str | None = None
    policies: Sequence[Policy] = ()
    files: Mapping[str, StoredFile] = field(default_factory=dict)  # Under /uploads or /deliveries.
    images: Sequence[Image] = ()
    cause: Mapping[str, str] = field(default_factory=dict)
    dry_run: bool = False  # Implied by a parent that is a dry run.
    steer: bool = False  # If a turn is under way, the message joins it, answers its question, or stops it.
    # For a hand-off: who hands on, and the agent, release and workspace of the child.
    parent: Run | None = None  # With `temporary`, it is the run of a job, whose code attends to the child.
    agent: str | None = None
    release: str | None = None
    workspace: str | None = None
    # With `steer`: the ids of the questions that it may answer, best first. Left out: all, oldest first.
    questions: Sequence[str] | None = None


def start_run(tx: Transaction, new: NewRun) -> Run:
    conversation_id = new.conversation_id or Conversation.id_from(new.id)
    tx.prefetch(
        Run.at(new.id),
        RunJob.at(new.id),
        *(Lane.at(name) for name in (conversation_id, *(seat.lane for seat in new.seats))),
        *([Conversation.at(new.install.id, conversation_id)] if new.conversation_id else []),
    )
    if existing := tx.get(Run.at(new.id)):
        return existing
    conversation, parent = _conversation(tx, new), new.parent
    run = Run(
        id=new.id,
        user=new.install.user,
        install=new.install.id,
        agent=new.agent or new.install.agent,
        conversation_id=conversation.id,
        workspace=new.workspace or new.install.id,
        created_at=tx.now,
        trigger=new.trigger,
        unattended=new.unattended or new.trigger is not None or (parent is not None and not new.temporary),
        dry_run=conversation.dry_run,
        overlay=_overlay(new, conversation),
        forked_from=conversation.forked_from,
        parent=parent.id if parent else None,
        chain=(*parent.chain, parent.agent) if parent else (),
        policies=tuple(new.policies),
        cause=dict(new.cause),
        release=new.release,
        picked=new.model,
        model=new.model,
        marks=new.marks | parent.marks if parent else new.marks,
    )
    tx.put(run)
    _index(tx, run)
    uploads = tuple(path for path in new.files if path.startswith("/uploads/"))
    addresses = addresses_in(new.text) if new.addresses is None else tuple(new.addresses)
    tx.put(
        Opening(
            run_id=run.id, text=new.text, attachments=uploads, images=tuple(new.images), addresses=addresses
        )
    )
    tx.put(
        Turn(
            conversation_id=conversation.id,
            run_id=run.id,
            at=tx.now,
            text=conversation.title if new.trigger else new.text,
            trigger=new.trigger,
            attachments=uploads,
            dry_run=run.dry_run,
            expires_at=conversation.expires_at,
        )
    )
    if new.files:
        _attach(tx, conversation, {path: file.marked(run.marks) for path, file in new.files.items()})

    # A hand-off stays on the queue of the run that began the chain, since a person may be waiting.
    parents = tx.store.get(Ticket.at(run.handed_on_by)) if run.handed_on_by else None
    seats = (Seat(lane=conversation.id), *new.seats)
    ticket = Ticket(run_id=run.id, queue=parents.queue if parents else _queue(run), seats=seats)
    if lanes.enter(tx, ticket).admitted:
        lanes.make_due(tx, ticket)
    elif new.steer and steer(tx, run, new.questions):
        return tx.need(run.ref)
    elif new.conversation_id == conversation.id:
        _tell_earlier_turn(tx, conversation.id)
    return run


def _overlay(new: NewRun, conversation: Conversation) -> str | None:
    """A sub-agent shares its parent's. A program's run needs none, since its workspace ends with it."""
    if not conversation.dry_run or new.workspace == conversation.id:
        return None
    return new.parent.overlay if new.parent else conversation.id


def _queue(run: Run) -> QueueName:
    if run.install.startswith(JOB):
        return "jobs"  # Only that queue's worker has the job's code.
    return "wake" if run.unattended else "chat"


def _conversation(tx: Transaction, new: NewRun) -> Conversation:
    if new.conversation_id is None:
        return _new_conversation(tx, new)
    found = tx.get(Conversation.at(new.install.id, new.conversation_id))
    if found is None or found.parent:
        raise NotFound(f"This agent has no conversation {new.conversation_id!r}. Leave it out to start one.")
    if found.dry_run and not new.dry_run:
        raise Refused("This conversation is a dry run. Carry it on as a dry run, or start another.")
    if new.dry_run:
        return found if found.dry_run else _fork(tx, new, found)
    if found.expires_at is not None and new.trigger:  # Only a person's message keeps it for good.
        _keep(tx, found := found.but(expires_at=tx.now + tx.store.retention))
    elif found.expires_at is not None:
        found = found.but(expires_at=None)
        _keep(tx, found)
        for turn in tx.store.page(Turn.of(found.id), limit=WAKES_KEPT, reverse=True).items:
            tx.put(tx.need(turn.ref).but(expires_at=None))
        if checkpoint := tx.get(Checkpoint.at(found.id)):
            tx.put(checkpoint.but(expires_at=None))
    return found


def _new_conversation(tx: Transaction, new: NewRun) -> Conversation:
    dry_run = new.dry_run or bool(new.parent and new.parent.dry_run)
    own = dry_run or new.temporary or new.unattended or new.trigger is not None or new.parent is not None
    conversation = Conversation(
        id=Conversation.id_from(new.id),
        user=new.install.user,
        install=new.install.id,
        title=" ".join((new.title or new.trigger or new.text)[:1000].split())[:TITLE_LENGTH],
        created_at=tx.now,
        trigger=new.trigger,
        parent=new.parent.id if new.parent else None,
        dry_run=dry_run,
        forked_from=new.conversation_id,
        expires_at=tx.now + tx.store.retention if own else None,
    )
    _keep(tx, conversation)
    return conversation


def _fork(tx: Transaction, new: NewRun, real: Conversation) -> Conversation:
    """A dry run carries on a copy, so that the real conversation remembers nothing of it."""
    copy = _new_conversation(tx, new)
    if checkpoint := tx.store.get(Checkpoint.at(real.id)):
        tx.put(checkpoint.but(conversation_id=copy.id, expires_at=copy.expires_at))
    return copy


def _keep(tx: Transaction, conversation: Conversation) -> None:
    tx.put(conversation)
    if conversation.expires_at is None:
        tx.put(Chat.model_validate(conversation, from_attributes=True))


def _index(tx: Transaction, run: Run) -> None:
    scopes = [run.user, run.install]
    if run.trigger:
        scopes.append(RunMark.trigger_scope(run.install, run.trigger))
    for scope in scopes:
        tx.put(
            RunMark(scope=scope, run_id=run.id, dry_run=run.dry_run, expires_at=tx.now + tx.store.retention)
        )


def _attach(tx: Transaction, conversation: Conversation, files: Mapping[str, StoredFile]) -> None:
    tree = tx.get(Tree.at(conversation.id)) or Tree(scope=conversation.id)
    for path in files.keys() & tree.files.keys():
        if tree.files[path].blob != files[path].blob:
            tx.discard(tree.files[path].blob)
    kept = {path: file for path, file in tree.files.items() if file.is_kept(tx.now - tx.store.retention)}
    tx.put(tree.but(files={**kept, **files}, expires_at=conversation.expires_at))


def _tell_earlier_turn(tx: Transaction, conversation_id: str) -> None:
    """Signals the turn ahead, which cancels itself if it is waiting for a person."""
    lane = tx.need(Lane.at(conversation_id))
    if lane.waiting > MAX_QUEUED_TURNS:
        raise TooFrequent(f"{MAX_QUEUED_TURNS} messages already wait in this conversation.", retry_after=30)
    for holder in lane.holders:
        signal_run(tx, holder)

"""Lanes: ordered queues with permits. A run is due once it holds a permit in each lane on its ticket.

Every ticket lists its lanes in one order (conversation, trigger, user), so runs cannot deadlock.
"""

from wakeful.ports.data import Data
from wakeful.ports.queue import QueueName
from wakeful.store.record import Expiring, Record
from wakeful.store.runs import RunJob
from wakeful.store.transaction import Raced, Transaction


class Seat(Data):
    """A lane that a run must pass, and how many runs that lane lets in at a time."""

    lane: str
    permits: int = 1


class Lane(Record):
    """Exists only while somebody holds a permit."""

    key_format = "lane#{name}", "lane"

    name: str
    holders: tuple[str, ...] = ()
    waiting: int = 0
    issued: int = 0


class Place(Record):
    """A run's place in the queue of a lane."""

    key_format = "lane#{lane}", "place#{number}"

    lane: str
    number: str
    run_id: str


class Ticket(Expiring):
    """The lanes that a run must pass, and how many of their permits it holds."""

    key_format = "run#{run_id}", "ticket"

    run_id: str
    queue: QueueName
    seats: tuple[Seat, ...]
    held: int = 0
    place: str | None = None  # Where it waits, in the lane of `seats[held]`.

    @property
    def admitted(self) -> bool:
        return self.held == len(self.seats)


def enter(tx: Transaction, ticket: Ticket) -> Ticket:
    """Takes the permits that are free, and a place in the first lane that has none."""
    while not ticket.admitted and ticket.place is None:
        seat = ticket.seats[ticket.held]
        lane = tx.get(Lane.at(seat.lane)) or Lane(name=seat.lane)
        if len(lane.holders) < seat.permits and not lane.waiting:
            tx.put(lane.but(holders=(*lane.holders, ticket.run_id)))
            ticket = ticket.but(held=ticket.held + 1)
        else:
            ticket = ticket.but(place=f"{lane.issued:012}")
            tx.put(Place(lane=lane.name, number=f"{lane.issued:012}", run_id=ticket.run_id))
            tx.put(lane.but(waiting=lane.waiting + 1, issued=lane.issued + 1))
    tx.put(ticket)
    return ticket


def leave(tx: Transaction, ticket: Ticket, keep: int = 0) -> Ticket:
    """Gives up its place and all but the first `keep` permits, each to the run that has waited longest."""
    if ticket.place is not None:
        lane = _lane(tx, ticket.seats[ticket.held].lane)
        tx.delete(Place.at(lane.name, ticket.place))
        tx.put(lane.but(waiting=lane.waiting - 1))
    # Last lane first, so that a run let through an earlier lane finds the later one free.
    for seat in reversed(ticket.seats[keep : ticket.held]):
        _pass_on(tx, _lane(tx, seat.lane), ticket.run_id)
    ticket = ticket.but(held=min(keep, ticket.held), place=None)
    tx.put(ticket)
    return ticket


def make_due(tx: Transaction, ticket: Ticket) -> None:
    """Does nothing while a worker holds the run, since that worker reads the signals before it parks."""
    due = tx.due(RunJob.at(ticket.run_id))
    if due is None or (not due.leased and due.at > tx.now):
        tx.plan(RunJob(run_id=ticket.run_id, on=ticket.queue))


def _pass_on(tx: Transaction, lane: Lane, leaver: str) -> None:
    holders = tuple(holder for holder in lane.holders if holder != leaver)
    if not lane.waiting:
        if holders:
            tx.put(lane.but(holders=holders))
        else:
            tx.delete(lane.ref)
        return
    places = tx.store.page(Place.of(lane.name), limit=1).items
    ticket = tx.get(Ticket.at(places[0].run_id)) if places else None
    if ticket is None or ticket.place != places[0].number or ticket.seats[ticket.held].lane != lane.name:
        raise Raced
    tx.delete(places[0].ref)
    tx.put(lane.but(holders=(*holders, ticket.run_id), waiting=lane.waiting - 1))
    ticket = enter(tx, ticket.but(held=ticket.held + 1, place=None))
    if ticket.admitted:
        make_due(tx, ticket)


def _lane(tx: Transaction, name: str) -> Lane:
    if (lane := tx.get(Lane.at(name))) is None:
        raise Raced  # The ticket that names it is out of date.
    return lane

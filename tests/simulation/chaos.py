"""A world in which everything that may go wrong does, as one seed decides."""

import random
import threading
from collections import Counter
from contextlib import suppress

from tests.support.faults import FAULTS, FaultyTable, Killed
from wakeful.errors import Unavailable
from wakeful.runs.jobs import answer
from wakeful.store.due import SHARDS, Lifetime
from wakeful.store.tick import tick

WRITE_FAULTS = 0.06
OVERTAKING = 0.04  # Another worker acts between this one's reads and its write.
FREEZING = 0.003  # The same, after so long that this one's lease has lapsed.
INTERRUPTING = 0.02  # A person acts at that moment.
STALE_INDEX = 0.3
# An early ring is sent again, and more are doubled here than dropped. So while a row is put off second by
# second, its rings would multiply without end.
MAX_RINGS = 1000


class Chaos:
    """Stands in for the queue, the Scheduler and Lambda, and sits between the store and its table."""

    def __init__(self, world, seed, person=None):
        self._person = person
        self.world, self.clock, self.chance = world, world.clock, random.Random(seed)
        self.table, self.calm, self.happened = world.store.table, False, Counter()
        self._rings, self._stale, self._depth = [], {}, 0
        self._thread = threading.current_thread()
        faulty = FaultyTable(self.table, self._at_write)
        faulty.ringing = self._ringing
        world.store.table, world.store.queue = faulty, self

    def ring(self, rings):
        if self._strikes("refused ring", 0.03):
            raise Unavailable("Injected.")
        for ring in rings:
            copies = (
                0 if self._strikes("dropped ring", 0.1) else 2 if self._strikes("doubled ring", 0.2) else 1
            )
            for _ in range(copies if len(self._rings) < MAX_RINGS else min(copies, 1)):
                skew = self.chance.uniform(-2, 90) if self._strikes("untimely ring", 0.15) else 0
                self._rings.append((self.clock.now() + ring.delay + skew, ring.key))

    def run_until(self, end):
        """Quiet stretches are skipped: a tick comes on the minute only if the index has work for it."""
        while True:
            while self._answer_one():
                pass
            now = self.clock.now()
            minute = (max(self._next_in_index(), now) // 60 + 1) * 60
            moment = min([minute, *(at for at, _ in self._rings)])
            if moment > end:
                return self.clock.set(max(end, now))
            self.clock.set(max(moment, now))
            if moment == minute and not self._strikes("lost tick", 0.05):
                self.attempt(tick, self.world.platform.store)

    def attempt(self, work, *arguments, **options):
        """What `work` gave, or None if its worker died or the store failed it."""
        with suppress(Killed, Unavailable):
            return work(*arguments, **options)

    def pending(self):
        """The keys of all due rows."""
        return [row.key for shard in range(SHARDS) for row in self.table.ringing(shard, 2**40, 1000)]

    def _answer_one(self):
        due = [ring for ring in self._rings if ring[0] <= self.clock.now()]
        if due:
            self._rings.remove(ring := self.chance.choice(due))
            short = self._strikes("short lifetime", 0.1)
            lifetime = Lifetime(self.clock.now() + (100 if short else 900))
            self.attempt(answer, self.world.platform, ring[1], lifetime)
        return bool(due)

    def _at_write(self):
        if threading.current_thread() is self._thread and self._depth < 2:
            self._depth += 1
            try:
                if self._strikes("frozen worker", FREEZING):
                    self.run_until(self.clock.now() + 200)
                elif self._strikes("overtaking", OVERTAKING):
                    self._answer_one()
                elif self._person and self._strikes("interrupting", INTERRUPTING):
                    self.attempt(self._person)
            finally:
                self._depth -= 1
        fault = self.chance.choice(FAULTS)
        return fault if self._strikes(fault, WRITE_FAULTS) else None

    def _ringing(self, shard, until, limit):
        stale, self._stale[shard] = self._stale.get(shard, []), self.table.ringing(shard, 2**40, limit)
        rows = stale if self._strikes("stale index", STALE_INDEX) else self._stale[shard]
        return [row for row in rows if row.attributes["ring_at"] <= until]

    def _next_in_index(self):
        firsts = (row for shard in range(SHARDS) for row in self.table.ringing(shard, 2**40, 1))
        return min((row.attributes["ring_at"] for row in firsts), default=2**40)

    def _strikes(self, name, odds):
        strikes = not self.calm and self.chance.random() < odds
        self.happened[name] += strikes
        return strikes

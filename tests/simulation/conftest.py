import random

import pytest

from tests.support.clock import FakeClock
from tests.support.memory_table import MemoryTable
from tests.support.world import World
from wakeful import background
from wakeful.store.record import BaseRecord


def seeded_world(folder, seed, table=None):
    world = World(folder, FakeClock("2027-03-01T00:00:00Z"), {}, table)
    world.store.chance = random.Random(seed)
    return world


@pytest.fixture
def simulated(tmp_path, seed, monkeypatch):
    """A world that is quick because its table is in memory, and few records are parsed twice.

    It has one thread, so a seed always goes the same way, however busy the machine is. That rules out real
    sockets, since each needs a second thread to watch its deadline.
    """
    monkeypatch.setattr(background, "start", lambda task: task())
    monkeypatch.setattr(BaseRecord, "read_mostly", True)
    yield seeded_world(tmp_path, seed, table := MemoryTable())
    table.close()

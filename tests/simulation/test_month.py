"""`make simulate SEEDS=1000` runs more seeds than CI does."""

from contextlib import closing

import pytest

from tests.simulation.conftest import seeded_world
from tests.simulation.month import Month
from tests.simulation.mutants import MUTANTS, mutated
from tests.simulation.seeds import seeds
from wakeful.store import codec


@pytest.mark.parametrize("seed", seeds(in_ci=4))
def test_a_month_of_faults_loses_and_doubles_nothing(simulated, seed):
    month = Month(simulated, seed)
    month.live()
    runs = month.check()
    assert sum(run.status == "success" for run in runs) > 20
    assert sum(month.chaos.happened[fault] for fault in ("killed before", "killed after")) > 10


@pytest.mark.parametrize("seed", [0])
def test_a_month_goes_the_same_way_on_sqlite_with_every_record_parsed(simulated, tmp_path, seed, monkeypatch):
    def history(world):
        month = Month(world, seed)
        month.live()
        return month.check(), month.chaos.happened

    quick = history(simulated)
    monkeypatch.setattr(codec, "_parse_once", codec.parse)
    ordinary = seeded_world(tmp_path / "ordinary", seed)
    with closing(ordinary.store.table):
        assert history(ordinary) == quick


@pytest.mark.parametrize("promise", MUTANTS)
def test_each_mutant_still_fits_the_source(promise):
    compile(mutated(*MUTANTS[promise]), promise, "exec")

import pytest

from tests.simulation.neglect import HOUR, Neglect
from tests.simulation.seeds import seeds


@pytest.mark.parametrize("seed", seeds(in_ci=2))
def test_each_revoked_token_and_silent_sender_is_told_once_and_in_time(simulated, seed):
    weeks = Neglect(simulated, seed)
    weeks.chaos.run_until(weeks.clock.now() + HOUR / 2)  # So that no event falls on a slot.
    weeks.pass_time(1)
    # Twelve periods are enough for the schedule to pause.
    events = [(weeks.revoke, 3), (weeks.revoke, 12), (weeks.silence, 1), (weeks.silence, 8)]
    for event, periods in weeks.chaos.chance.sample(events, len(events)):
        event(periods)
    weeks.chaos.calm = True
    weeks.pass_time(1)
    topics = weeks.topics()
    assert topics.count("connection") == 2 and topics.count("overdue") >= 2
    weeks.check_silences()
    assert weeks.concerns() == []

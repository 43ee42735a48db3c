"""Judging a reading against the baseline, with no model."""

from decimal import Decimal

from wakeful.store.runs import Run
from wakeful.store.triggers import Reading, WatchMemory
from wakeful.triggers.watch.definition import Condition


def past_threshold(condition: Condition | None, reading: Reading) -> bool:
    """Whether the number is past the threshold of a `below` or an `above`."""
    if condition is None or reading.number is None:
        return False
    if condition.below is not None:
        return reading.number < condition.below
    return condition.above is not None and reading.number > condition.above


def judge(condition: Condition | None, baseline: Reading, reading: Reading) -> tuple[bool, str]:
    """Whether the reading is news, and why in a sentence that holds nothing of the page but numbers."""
    if condition is None or baseline.number is None or reading.number is None:
        changed = reading.text != baseline.text
        return changed, "The content has changed." if changed else "Nothing has changed."
    old, new = format_number(baseline.number), format_number(reading.number)
    if (percent := condition.changed_by_pct) is not None:
        # In decimals, since in binary 1.1 to 1.21 is a little short of 10%.
        moved = abs(Decimal(new) - Decimal(old))
        far = moved > 0 and moved * 100 >= Decimal(format_number(percent)) * abs(Decimal(old))
        distance = f"{'at least' if far else 'less than'} {format_number(percent)}%"
        return far, f"The number is {new}: {distance} from {old}."
    if not past_threshold(condition, reading):
        return False, f"The number is {new}, which {condition.describe().replace('is', 'is not', 1)}."
    if new == old:
        return False, f"The number is still {new}. Only a new number wakes the agent."
    return True, f"The number went from {old} to {new}, which {condition.describe()}."


def becomes_baseline(condition: Condition | None, reading: Reading) -> bool:
    """For a reading that is no news. Moving the baseline back over a threshold makes a new crossing news."""
    return (
        condition is not None and condition.changed_by_pct is None and not past_threshold(condition, reading)
    )


def after_run(memory: WatchMemory, run: Run) -> WatchMemory:
    """A change is dealt with once its run has succeeded, or a person has cancelled it."""
    if memory.run_id != run.id or memory.reported is None or run.status not in ("success", "cancelled"):
        return memory
    latest = memory.latest or memory.baseline
    return memory.but(
        baseline=memory.reported,
        latest=None if latest == memory.reported else latest,
        reported=None,
        run_id=None,
    )


def format_number(number: float) -> str:
    return f"{number:.15g}"

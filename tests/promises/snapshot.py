"""The promised surfaces as text, and what the code has since taken from them. Run it to rewrite them."""

from collections import defaultdict
from pathlib import Path

from tests.promises.surfaces import LOWER, SURFACES, UPPER

FOLDER = Path(__file__).parent / "snapshots"


def written(surface):
    """A line for each subject: `subject | place:fact;;fact place:fact`, with `!` before a demand."""
    lines = []
    for subject, facts in sorted(surface.items()):
        places = defaultdict(list)
        for fact in sorted(facts, key=lambda fact: (fact.removeprefix("!"), fact)):
            place, _, what = fact.removeprefix("!").partition(":")
            places[place].append("!" * fact.startswith("!") + what)
        lines.append(" ".join([subject, "|", *(f"{p}:{';;'.join(what)}" for p, what in places.items())]))
    return "\n".join(lines) + "\n"


def read(text):
    surface = {}
    for subject, _, rest in (line.partition(" |") for line in text.splitlines()):
        surface[subject] = {
            f"{'!' * what.startswith('!')}{place}:{what.removeprefix('!')}"
            for place, _, facts in (word.partition(":") for word in rest.split())
            for what in facts.split(";;")
        }
    return surface


def broken(promised, now):
    """What was offered and is gone, and what is newly demanded. Additions are neither."""
    found = []
    for subject, old in promised.items():
        if (new := now.get(subject)) is None:
            found.append(f"{subject} is gone")
        elif _format(new) <= _format(old):
            found += [f"{subject} lost {fact}" for fact in sorted(old - new) if not fact.startswith("!")]
            found += [f"{subject} now demands {fact[1:]}" for fact in sorted(new - old) if _binds(fact, old)]
    return found


def _format(facts):
    return next((int(fact.removeprefix(":format=")) for fact in facts if fact.startswith(":format=")), 0)


def _binds(fact, old):
    """Whether a new fact is a demand on something that callers could already send."""
    if not fact.startswith("!"):
        return False
    place, _, what = fact[1:].partition(":")
    if what == "required":
        place = place.rpartition(".")[0]
    key, _, bound = what.partition("=")
    for earlier in (
        float(f.partition("=")[2]) for f in old if key in UPPER + LOWER and f.startswith(f"!{place}:{key}=")
    ):
        return float(bound) < earlier if key in UPPER else float(bound) > earlier
    return not place or any(earlier.startswith(f"{place}:") for earlier in old)


if __name__ == "__main__":
    import tests.conftest  # noqa: F401  Commands are run, so they get the tests' dummy keys and network guard.

    for name, look in SURFACES.items():
        path, surface = FOLDER / f"{name}.txt", look()
        for loss in broken(read(path.read_text()), surface) if path.exists() else []:
            print(f"No longer promised: {loss}")
        path.write_text(written(surface))

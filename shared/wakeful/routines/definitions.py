"""Reading and writing routines.json, the source of truth for this machine's routines."""

import json
from collections.abc import Sequence
from typing import Any

from wakeful.atomic import save
from wakeful.manifest.known import Known
from wakeful.manifest.reading.problems import Problem, Problems, gathering, place_of
from wakeful.manifest.reading.text import parse_json
from wakeful.manifest.reading.written import Written
from wakeful.manifest.routine import Routine
from wakeful.routines.paths import definitions_file, private


class _File(Written):
    routines: tuple[Routine, ...] = ()

    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        return {"routines": data} if isinstance(data, list) else data


def read_definitions() -> list[Routine]:
    file = definitions_file()
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        return []
    routines = list(_File.read(parse_json(data, str(file)), str(file), Known()).routines)
    found: list[Problem] = []
    for index, routine in enumerate(routines):
        place = place_of(str(file), ("routines", index))
        if any(routine.id == earlier.id for earlier in routines[:index]):
            found.append(
                Problem(place, f'Another routine has the id {routine.id}. Give this one its own "id".')
            )
        with gathering(found):
            routine.check_rules(place)
    if found:
        raise Problems(found)
    return routines


def write_definitions(routines: Sequence[Routine]) -> None:
    file = definitions_file()
    private(file.parent)
    text = json.dumps({"routines": [routine.written() for routine in routines]}, indent=2, ensure_ascii=False)
    save(file, f"{text}\n".encode())

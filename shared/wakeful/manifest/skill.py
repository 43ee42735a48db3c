"""A skill folder: SKILL.md in the open Agent Skills format, and perhaps terminus.json for its id."""

import re
from typing import Annotated, Literal

from pydantic import StringConstraints, ValidationError, field_validator

from wakeful.manifest.known import Known
from wakeful.manifest.names import Address, Version, slug_of
from wakeful.manifest.packages.package import MANIFEST, Package, required
from wakeful.manifest.reading.front_matter import front_matter
from wakeful.manifest.reading.problems import Problem, Problems, gathering, refuse, shown
from wakeful.manifest.reading.text import decode, explain, read_json
from wakeful.manifest.reading.written import Written
from wakeful.ports.data import Data

SKILL = "SKILL.md"


class SkillManifest(Written):
    """terminus.json of a skill."""

    kind: Literal["skill"]
    id: Address | None = None
    version: Version | None = None


class _Metadata(Data):
    """The front matter. Other keys, such as `license`, are ignored. `allowed-tools` grants nothing."""

    name: str
    description: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1024)]
    compatibility: Annotated[str, StringConstraints(max_length=500)] | None = None

    @field_validator("name")
    @classmethod
    def _name(cls, name: str) -> str:
        if len(name) > 64 or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
            raise ValueError(
                f"{shown(name)} is not a skill name. Use up to 64 lowercase letters, digits and single "
                f"hyphens, such as {shown(slug_of(name) or 'house-style')}."
            )
        return name


class Skill(Data):
    manifest: SkillManifest
    name: str
    description: str
    instructions: str  # SKILL.md without its front matter.
    warnings: tuple[str, ...] = ()


def load_skill(package: Package) -> Skill:
    found: list[Problem] = []
    with gathering(found):
        written = read_json(package.files.get(MANIFEST, b'{"kind": "skill"}'), MANIFEST, found)
        manifest = SkillManifest.read(written, MANIFEST, Known())
    with gathering(found):
        metadata, body = _read(decode(required(package, SKILL, "skill"), SKILL))
    if found:
        raise Problems(found)
    warnings = []
    if manifest.id and manifest.id.partition("/")[2] != metadata.name:
        warnings.append(f"{SKILL}: name: {shown(metadata.name)} differs from {manifest.id}. Make them match.")
    return Skill(
        manifest=manifest,
        name=metadata.name,
        description=" ".join(metadata.description.split()),
        instructions=body.strip("\n"),
        warnings=tuple(warnings),
    )


def _read(text: str) -> tuple[_Metadata, str]:
    if not (block := front_matter(text)):
        raise refuse(
            SKILL, "The front matter is missing. Start with name and description, between --- lines."
        )
    try:
        return _Metadata.model_validate(block.parse(SKILL) or {}), block.body
    except ValidationError as error:
        raise explain(error, SKILL) from None

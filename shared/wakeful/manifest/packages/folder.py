"""Loads a package of any kind."""

from wakeful.manifest.agent import Agent, load_agent
from wakeful.manifest.known import Known
from wakeful.manifest.packages.package import Package, kind_of
from wakeful.manifest.service import Service, load_service
from wakeful.manifest.skill import Skill, load_skill


def load(package: Package, known: Known | None = None) -> Agent | Service | Skill:
    kind = kind_of(package)
    if kind == "skill":
        return load_skill(package)
    return load_service(package, known) if kind == "service" else load_agent(package, known)

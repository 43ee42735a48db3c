"""Writing an install together with the indexes that lead to it."""

from wakeful.manifest.tools.grants import Grant
from wakeful.store.installs import Dependent, Install, InstallMark
from wakeful.store.registry_jobs import EraseInstall
from wakeful.store.transaction import Transaction


def place(tx: Transaction, install: Install) -> Install:
    old = tx.get(install.ref)
    handed_to = (key.removeprefix("agent:") for key in install.closure if key.startswith("agent:"))
    install = install.but(sub_agents=tuple(dict.fromkeys((*install.sub_agents, *handed_to))))
    tx.put(install)
    tx.put(InstallMark.marking(install))
    before, after = _addresses(old) if old else set(), _addresses(install)
    for address in before - after:
        tx.delete(Dependent.at(address, install.id))
    for address in after - before:
        tx.put(Dependent(address=address, install=install.id))
    return install


def displace(tx: Transaction, install_id: str) -> None:
    """Deletes the install now, and schedules the job that erases its runs and data."""
    if install := tx.get(Install.at(install_id)):
        tx.delete(install.ref)
        tx.delete(InstallMark.marking(install).ref)
        for address in _addresses(install):
            tx.delete(Dependent.at(address, install.id))
        tx.plan(EraseInstall(install=install))


def _addresses(install: Install) -> set[str]:
    if install.source == "local":
        return set()
    used = {str(Grant(id=key).address) for key in install.closure}
    return used | {install.agent} if install.source == "published" else used

"""Where routines keep their files."""

from pathlib import Path

from wakeful.wiring.settings import user_folder


def definitions_file() -> Path:
    return user_folder("config") / "routines.json"


def config_file() -> Path:
    return user_folder("config") / "config.toml"


def keys_file() -> Path:
    return user_folder("config") / "daemon.env"


def results_folder() -> Path:
    """It has one folder for each routine, and nothing else."""
    return user_folder("data") / "routines"


def state_folder() -> Path:
    """The store, the locks and the notice's counts, which the daemon and the commands share."""
    return user_folder("data") / "daemon"


def private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder

"""Objectives that the server's owner lists at start: the only code that a job can run."""

from pathlib import Path

from cellswarm.errors import BadInput
from cellswarm.files.settings_file import read_settings
from cellswarm.job import ObjectiveSettings


def read_registered(path: Path) -> dict[str, ObjectiveSettings]:
    """A table per name, each like a job's [objective]."""
    tables = read_settings(path)
    if not isinstance(tables, dict):
        raise BadInput(f"{path} must hold a table per objective")
    registered = {name: ObjectiveSettings.parse(table, f"{path}: {name}") for name, table in tables.items()}
    for name, objective in registered.items():
        if objective.kind not in ("python", "command"):
            raise BadInput("a registered objective is a 'python' or a 'command' one", f"{path}: {name}")
    return registered

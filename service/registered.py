"""Objectives that the server's owner lists at start: the only code that a job can run."""

import re
from pathlib import Path

from cellswarm.errors import BadInput, unknown
from cellswarm.job import Job, ObjectiveSettings, read_settings

# Not an option, a path or shell syntax, whatever the owner's command does with it.
_PLAIN_WORD = re.compile(r"\w[\w.+-]*")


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


def with_registered(job: Job, registered: dict[str, ObjectiveSettings]) -> Job:
    """The job with the owner's objective in place of its name."""
    name = job.objective.registered or ""
    if name not in registered:
        raise BadInput(unknown("registered objective", name, registered), "objective.registered")
    if job.files:
        raise BadInput("a job with a registered objective carries none: they would replace the owner's", "files")
    if registered[name].command:
        for variable_name, variable in job.variables.items():
            for choice in variable.choices or ():
                if isinstance(choice, str) and not _PLAIN_WORD.fullmatch(choice):
                    reason = f"a registered command takes plain words (letters, digits, _ . + -), not {choice!r:.60}"
                    raise BadInput(reason, f"variables.{variable_name}.choices")
    return job.model_copy(update={"objective": registered[name]})

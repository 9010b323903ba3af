"""Objectives: one module per kind, each with `build(job, files)`."""

from importlib import import_module

from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.base import External, Objective


def build_objective(job: Job, files: Files) -> Objective:
    kind = job.objective.kind
    if kind == "external":
        return External()
    if kind == "registered":
        raise BadInput("only a server has registered objectives; use `cellswarm submit`", "objective.registered")
    if kind in ("python", "command") and files.folder is None:
        raise BadInput("the server runs no code that a request names; use a 'registered' one", f"objective.{kind}")
    objective: Objective = import_module(f"{__name__}.{kind}").build(job, files)
    return objective

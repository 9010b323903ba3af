"""Running and resuming a job."""

import os
from pathlib import Path
from typing import Any

from cellswarm.engine.driver import Driver
from cellswarm.engine.saving import checkpoint
from cellswarm.engine.state.run import Run
from cellswarm.files.working_folder import absolute
from cellswarm.job import Job, read_job
from cellswarm.problem import Problem
from cellswarm.result import Result

JobLike = Job | dict[str, Any] | str | os.PathLike[str]
PathLike = str | os.PathLike[str]


def load(job: JobLike) -> tuple[Job, Path]:
    """A job, and the folder that its paths lead from."""
    if isinstance(job, str | os.PathLike):
        path = absolute(job)
        return read_job(path), path.parent
    return Job.parse(job), absolute(".")


def aligned(job: Job, out: Path | None) -> Job:
    """The job with what the run in `out` has settled: the order of the variables, and a seed that was left out."""
    if not (out and (out / checkpoint.NAME).exists()):
        return job
    stored = checkpoint.stored_job(out)[0]
    variables = {name: job.variables[name] for name in stored.variables if name in job.variables} | job.variables
    return job.model_copy(update={"seed": stored.seed if job.seed is None else job.seed, "variables": variables})


def prepare(job: Job, folder: Path | None, out: Path | None = None) -> Run:
    """Check a job, such that running it again resumes the run in `out`."""
    return Run(Problem(aligned(job, out), folder))


def prepare_resumed(
    out: Path, evaluations: int | None = None, patience: int | None = None, **changes: int | None
) -> Run:
    job, folder = checkpoint.stored_job(out)
    stops = {name: given for name, given in (("evaluations", evaluations), ("patience", patience)) if given is not None}
    stop = job.stop.model_dump(exclude_none=True) | stops if stops else None
    return prepare(job.with_changes(stop=stop, **changes), folder)


def run(
    job: JobLike,
    *,
    seed: int | None = None,
    shards: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    out: PathLike | None = None,
) -> Result:
    """Run a job: the path of a TOML or JSON file, a dict, or a Job. `out` is a folder to keep it in and resume from.

    >>> run({"objective": {"benchmark": "f3"}, "method": "ccla-ec", "seed": 1}).fun
    -40.0
    """
    kept = None if out is None else absolute(out)
    loaded, folder = load(job)
    prepared = prepare(loaded.with_changes(seed=seed, shards=shards, workers=workers), folder, kept)
    return Driver(prepared, address=address, out=kept).execute_for_program()


def resume(
    out: PathLike,
    *,
    shards: int | None = None,
    workers: int | None = None,
    evaluations: int | None = None,
    patience: int | None = None,
    address: str | None = None,
) -> Result:
    """Continue the job kept in a folder, on any shards or workers, and to a larger budget if one is given."""
    kept = absolute(out)
    prepared = prepare_resumed(kept, evaluations, patience, shards=shards, workers=workers)
    return Driver(prepared, address=address, out=kept).execute_for_program()

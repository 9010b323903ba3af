"""Running and resuming a job."""

import os
from pathlib import Path
from typing import Any

from cellswarm.engine.driver import Driver
from cellswarm.engine.run import Run
from cellswarm.engine.saving import checkpoint
from cellswarm.job import Job, read_job
from cellswarm.objectives.base import Objective
from cellswarm.problem import Problem
from cellswarm.result import Result

JobLike = Job | dict[str, Any] | str | os.PathLike[str]
PathLike = str | os.PathLike[str]


def load(job: JobLike) -> tuple[Job, Path]:
    """A job, and the folder that its paths lead from."""
    if isinstance(job, str | os.PathLike):
        return read_job(Path(job)), Path(job).parent
    return Job.parse(job), Path.cwd()


def prepare(job: Job, folder: Path | None, out: Path | None = None, objective: Objective | None = None) -> Run:
    """Check a job. Without a seed, it takes that of the run in `out`, so that running it again resumes."""
    if job.seed is None and out and (out / checkpoint.NAME).exists():
        job = job.with_changes(seed=checkpoint.stored_job(out)[0].seed)
    return Run(Problem(job, folder, objective))


def prepare_resumed(out: Path, shards: int | None = None, evaluations: int | None = None) -> Run:
    job, folder = checkpoint.stored_job(out)
    stop = job.stop.model_dump(exclude_none=True) | {"evaluations": evaluations} if evaluations is not None else None
    return prepare(job.with_changes(shards=shards, stop=stop), folder)


def run(
    job: JobLike,
    *,
    seed: int | None = None,
    shards: int | None = None,
    address: str | None = None,
    out: PathLike | None = None,
) -> Result:
    """Run a job: the path of a TOML or JSON file, a dict, or a Job. `out` is a folder to keep it in and resume from.

    >>> run({"objective": {"benchmark": "f3"}, "method": "ccla-ec", "seed": 1}).fun
    -40.0
    """
    loaded, folder = load(job)
    kept = None if out is None else Path(out)
    return Driver(
        prepare(loaded.with_changes(seed=seed, shards=shards), folder, kept), address=address, out=kept
    ).execute_for_program()


def resume(
    out: PathLike, *, shards: int | None = None, evaluations: int | None = None, address: str | None = None
) -> Result:
    """Continue the job kept in a folder, on any number of shards, and to a larger budget if one is given."""
    return Driver(prepare_resumed(Path(out), shards, evaluations), address=address, out=Path(out)).execute_for_program()

"""From a job that came over HTTP to a run, and what a run leaves for the server to read."""

from pathlib import Path

from cellswarm.api.jobs import prepare
from cellswarm.engine import outcome
from cellswarm.engine.run import Run
from cellswarm.engine.saving.folder import history_csv
from cellswarm.errors import BadInput, unknown
from cellswarm.files.atomic import replacing
from cellswarm.job import Job, ObjectiveSettings
from cellswarm.objectives.command import require_plain_choices
from cellswarm.result import Result
from service.config import HISTORY_FILE, Config
from service.messages import Standing

_KNOWN_TABLE = "known-trials-of-the-request.csv"


def prepare_served(job: Job, config: Config) -> Run:
    if job.objective.kind == "registered":
        return prepare(_with_registered(job, config.registered), config.registered_folder)
    return prepare(job, None)


def _with_registered(job: Job, registered: dict[str, ObjectiveSettings]) -> Job:
    """The job with the owner's objective in place of its name."""
    name = job.objective.registered or ""
    if name not in registered:
        raise BadInput(unknown("registered objective", name, registered), "objective.registered")
    if isinstance(job.known, str) and job.known not in job.files:
        raise BadInput(f"{job.known!r} is not among the job's 'files', and the server opens no path", "known")
    if any(name != job.known for name in job.files):
        raise BadInput("a job with a registered objective carries none: they would replace the owner's", "files")
    if isinstance(job.known, str):  # under its own name, the table could replace one of the owner's files
        job = job.model_copy(update={"known": _KNOWN_TABLE, "files": {_KNOWN_TABLE: job.files[job.known]}})
    if registered[name].command:
        require_plain_choices(job)
    return job.model_copy(update={"objective": registered[name]})


def publish_history(run: Run, folder: Path) -> None:
    with replacing(folder / HISTORY_FILE, durable=False) as file:
        file.write(history_csv(outcome.history(run)).encode())


def standing_with(result: Result, run: Run) -> Standing:
    finished = result.stopped not in ("cancelled", "interrupted")
    # A result also counts what a broken-off generation found.
    counted = {name: result[name] for name in ("nit", "nfev", "fun", "feasible")}
    progress = outcome.progress(run).model_copy(update=counted | {"seconds_left": None})
    error = result.message if finished and not result.success else None
    return Standing(progress, result.model_dump_json(), finished, error)

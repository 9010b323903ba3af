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


def prepare_served(job: Job, config: Config) -> Run:
    if job.objective.kind == "registered":
        return prepare(_with_registered(job, config.registered), config.registered_folder)
    return prepare(job, None)


def _with_registered(job: Job, registered: dict[str, ObjectiveSettings]) -> Job:
    """The job with the owner's objective in place of its name."""
    name = job.objective.registered or ""
    if name not in registered:
        raise BadInput(unknown("registered objective", name, registered), "objective.registered")
    if job.files:
        raise BadInput("a job with a registered objective carries none: they would replace the owner's", "files")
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

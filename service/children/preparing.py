"""From a job that came over HTTP to a run, and what a run leaves for the server to read."""

from pathlib import Path

from cellswarm.engine import outcome
from cellswarm.engine.folder import history_csv
from cellswarm.engine.run import Run
from cellswarm.engine.storage import replacing
from cellswarm.job import Job
from cellswarm.jobs import prepare
from cellswarm.result import Result
from service.config import HISTORY_FILE, Config
from service.messages import Standing
from service.registered import with_registered


def prepare_served(job: Job, config: Config) -> Run:
    if job.objective.kind == "registered":
        return prepare(with_registered(job, config.registered), config.registered_folder)
    return prepare(job, None)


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

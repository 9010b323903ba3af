"""From a job that came over HTTP to a run, and from its result to what the server stores."""

from functools import partial

from cellswarm.api.jobs import prepare
from cellswarm.engine.state.run import Run
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import Files
from cellswarm.job import Job, ObjectiveSettings
from cellswarm.objectives.command import require_plain_choices
from cellswarm.problem import Problem
from cellswarm.record.earlier import read_earlier
from cellswarm.record.result_data import Progress
from cellswarm.result import Result
from service.config import Config
from service.messages import Standing


def prepare_served(job: Job, config: Config) -> Run:
    if job.objective.kind != "registered":
        return prepare(job, None)
    # The owner's objective may open paths, but the request's `known` may not.
    files, objectives = Files(job.files, None), list(job.objectives)
    read_known = partial(read_earlier, job.known, files=files, objectives=objectives) if job.known else None
    return Run(Problem(_with_registered(job, config.registered), config.registered_folder, read_known=read_known))


def _with_registered(job: Job, registered: dict[str, ObjectiveSettings]) -> Job:
    """The job with the owner's objective in place of its name."""
    name = job.objective.registered or ""
    if name not in registered:
        raise BadInput(unknown("registered objective", name, registered), "objective.registered")
    if any(file != job.known for file in job.files):
        raise BadInput(
            "a job with a registered objective carries none but its `known`: they would replace the owner's", "files"
        )
    if registered[name].command:
        require_plain_choices(job)
    value = registered[name].value if job.objective.value is None else job.objective.value
    objective = registered[name].model_copy(update={"value": value})
    return job.model_copy(update={"objective": objective, "files": {}, "known": None})


def standing_with(result: Result, progress: Progress) -> Standing:
    finished = result.stopped not in ("cancelled", "interrupted")
    # Under noise, the result is not the best value seen.
    progress = progress.model_copy(update={"fun": result.fun, "feasible": result.feasible, "seconds_left": None})
    error = result.message if finished and not result.success else None
    return Standing(progress, result.model_dump_json(), finished, error)

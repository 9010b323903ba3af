"""Checks a job, which can take seconds, and writes it into its folder."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from cellswarm.api.client import MAX_JOB_BYTES
from cellswarm.engine import placement
from cellswarm.engine.saving import checkpoint
from cellswarm.engine.state.run import Run
from cellswarm.errors import BadInput, Contradiction, RunError
from cellswarm.files.atomic import replacing, storage_errors
from cellswarm.files.inputs import text_of_file
from cellswarm.files.settings_file import parse_settings
from cellswarm.job import KINDS, Job, read_job
from cellswarm.objectives.benchmark import BENCHMARKS
from cellswarm.registry import load_method, method_names
from service.children import estimate
from service.children.preparing import prepare_served
from service.config import JOB_FILE, Config
from service.limits import disk
from service.models import Extension
from service.store.records import Outline


class Checker:
    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.config = config

    def accept(self, folder: Path, body: bytes, is_toml: bool, cpus: int) -> Outline:
        try:
            settings = parse_settings(body, is_toml=is_toml)
        except ValueError as error:
            hint = "" if is_toml else "; TOML needs the header 'Content-Type: application/toml'"
            raise BadInput(f"the body is not valid {'TOML' if is_toml else 'JSON'}: {error}{hint}") from None
        return self._keep(Job.parse(settings), folder, cpus)

    def extend(self, folder: Path, extension: Extension, cpus: int) -> Outline:
        job = read_job(folder / JOB_FILE)
        stop = job.stop.model_dump(exclude_unset=True) | extension.model_dump(
            exclude_unset=True, exclude={"shards", "workers"}
        )
        extended = job.with_changes(stop=stop, shards=extension.shards, workers=extension.workers)
        return self._keep(extended, folder, cpus, resumed=True)

    def offer(self) -> dict[str, Any]:
        """What the dashboard's form can choose from."""
        unserved = {"python", "command"} if self.config.registered else {"python", "command", "registered"}
        return {
            "schema": Job.model_json_schema(),
            "kinds": {kind: keys for kind, keys in KINDS.items() if kind not in unserved},
            "benchmarks": list(BENCHMARKS),
            "registered": list(self.config.registered),
            "methods": {name: load_method(name).options.model_json_schema() for name in method_names()},
        }

    def text_of_file(self, content: bytes, name: str) -> str:
        return text_of_file(content, name, "files", MAX_JOB_BYTES)

    def _keep(self, job: Job, folder: Path, cpus: int, *, resumed: bool = False) -> Outline:
        """`cpus` are those that shards can have."""
        estimate.require_room_to_prepare(job, self.config)
        run = prepare_served(job, self.config)
        cells, genes = run.plan.count, run.plan.coding.width
        if cells * genes > self.config.max_genes:
            reason = f"{cells:,} cells of {genes:,} genes are more than this server's {self.config.max_genes:,} in all"
            raise BadInput(reason, "method")
        shards = placement.initial_shards(run, self.config.address, cpus)
        if job.objective.registered and not self.config.address:  # its shards are a pool of workers too
            setting, workers = ("workers", job.workers) if job.workers else ("shards", shards)
            if workers > self.config.max_workers:
                raise BadInput(f"this server gives a job at most {self.config.max_workers:,} (--max-workers)", setting)
        estimate.require_room_to_run(run, shards, cpus, self.config)
        if resumed:
            disk.require_room(folder, self.config.max_disk)
            _require_work_left(run, folder)
        with storage_errors(folder):
            folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / JOB_FILE) as file:
            file.write(
                job.model_copy(update={"seed": run.problem.job.seed}).model_dump_json(exclude_unset=True).encode()
            )
        may_move = not shards and placement.may_move(run)
        return Outline(job.name, job.objective.kind, job.method.name, None if may_move else shards)


def _require_work_left(run: Run, folder: Path) -> None:
    """A resume that can do nothing is refused, so that the job keeps its state and its result."""
    try:
        with closing(checkpoint.Checkpoint(folder / checkpoint.NAME)) as stored:
            stored.restore_tally(run)
    except RunError:  # there is none yet, or it is damaged, which the job's own state will say
        return
    run.mark.retry_nfev = run.tally.nfev
    if (stop := run.stopped()) in ("evaluations", "generations", "seconds", "target", "patience"):
        raise Contradiction("the job has reached this stop, so it could do nothing; give a later one, or null", stop)


ROLE = Checker

"""Options that several commands share, and the job that they describe."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cellswarm.engine.on_ray.address import default_address
from cellswarm.errors import BadInput

if TYPE_CHECKING:
    from cellswarm.job import Job

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result alone, as one line of JSON.")
shards_option = click.option(
    "--shards", type=int, metavar="N", help="Ray actors; 0 is this process. It changes only the speed."
)
workers_option = click.option(
    "--workers", type=int, metavar="N", help="Evaluations under way at all times. Each result is used as it arrives."
)
address_option = click.option(
    "--address", default=default_address, metavar="RAY", help="Join this Ray cluster. Default: RAY_ADDRESS."
)
evaluations_option = click.option(
    "--evaluations", type=int, metavar="N", help="Stop after this many evaluations in all."
)
patience_option = click.option(
    "--patience", type=int, metavar="N", help="Stop after this many evaluations without a better point."
)


def job_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("path", metavar="JOB", type=click.Path(path_type=Path)),
        click.option("--seed", type=int, metavar="N", help="The same job and seed give the same answer."),
        workers_option,
        shards_option,
        evaluations_option,
        click.option("--seconds", type=float, metavar="N", help="Stop after this long."),
        patience_option,
        click.option("--sense", metavar="S", help="minimize or maximize."),
        click.option("--format", metavar="F", help="An instance's format: cnf, wcnf, gset, bqp or qubo."),
        click.option("--index", type=int, metavar="N", help="Which instance of an OR-Library file, from 1."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def read_job_file(path: Path, format: str | None, index: int | None, **changes: Any) -> "Job":
    """The job in a file, or one made for an instance file, with the command line's changes."""
    from cellswarm.job import Job, read_job

    instance = {name: value for name, value in (("format", format), ("index", index)) if value is not None}
    if path.suffix.lower() in (".toml", ".json"):
        job = read_job(path)
        changes["objective"] = job.objective.model_dump(exclude_none=True) | instance
    elif not path.is_file():
        raise BadInput(f"there is no file {path}")
    else:
        job = Job.parse({"objective": {"instance": path.name, **instance}})
    stops = {name: value for name in ("evaluations", "seconds", "patience") if (value := changes.pop(name)) is not None}
    return job.with_changes(stop=job.stop.model_dump(exclude_none=True) | stops, **changes)

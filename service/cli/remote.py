"""Commands that talk to a server: submit, status, jobs and cancel."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cellswarm.errors import BadInput, RunError
from cellswarm.record.wording import duration
from service.cli.options import job_options, read_job_file
from service.cli.terminal import printable, printable_lines, progress_bar, show_result, show_rows, value_text

if TYPE_CHECKING:
    from cellswarm.api.client import Client, Status

json_option = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
_wait = click.option("--wait", is_flag=True, help="Wait for the job to end, and print its result.")
_job_id = click.argument("job_id", metavar="ID")


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--url", metavar="URL", help="The server. Default: CELLSWARM_URL, or http://127.0.0.1:8000.")
    @click.option(
        "--data",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Take the token from this data folder. Default: CELLSWARM_TOKEN, or a local server's token.",
    )
    @wraps(command)
    def connected(url: str | None, data: Path | None, **options: Any) -> None:
        from cellswarm.api.client import Client
        from cellswarm.api.tokens import TOKEN_FILE

        try:
            token = (data / TOKEN_FILE).read_text() if data else None
        except OSError as error:
            raise BadInput(f"cannot read {error.filename}: {error.strerror}", "--data") from None
        with Client(url, token) as client:
            command(client, **options)

    return connected


@click.command()
@job_options
@_wait
@json_option
@with_client
def submit(client: "Client", path: Path, wait: bool, as_json: bool, **changes: Any) -> None:
    """Send a job or an instance file to a server, with its data, and print the job's id.

    \b
    Examples:
      cellswarm submit job.toml --wait
      cellswarm submit formula.cnf.gz --url https://swarm.example.org --json
    """
    from cellswarm.api.client import with_files

    accepted = client.submit(with_files(read_job_file(path, **changes), path.parent))
    if wait:
        click.echo(f"Job {accepted['id']}", err=True)
        _follow(client, accepted["id"], as_json)
    else:
        click.echo(json.dumps(accepted) if as_json else accepted["id"])


@click.command()
@_job_id
@_wait
@json_option
@with_client
def status(client: "Client", job_id: str, wait: bool, as_json: bool) -> None:
    """Show a job's state, and its progress or result.

    \b
    Examples:
      cellswarm status 3f9a1c0e5b7d2468
      cellswarm status 3f9a1c0e5b7d2468 --wait --json
    """
    if wait:
        _follow(client, job_id, as_json)
    else:
        _show(client.status(job_id), as_json)


@click.command()
@click.option("--state", type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True, metavar="N")
@json_option
@with_client
def jobs(client: "Client", state: str | None, limit: int, as_json: bool) -> None:
    """List a server's jobs, the newest first.

    \b
    Examples:
      cellswarm jobs
      cellswarm jobs --state running --json
    """
    listed = list(islice(client.jobs(state), limit))
    if as_json:
        click.echo(json.dumps(listed))
        return
    row = "{:16}  {:9}  {:16}  {:>15}  {:>15}  {}".format
    click.secho(row("id", "state", "submitted", "evaluations", "best", "name"), bold=True)
    for job in listed:
        submitted = f"{datetime.fromisoformat(job['created']).astimezone():%Y-%m-%d %H:%M}"
        click.echo(row(job["id"], job["state"], submitted, f"{job['progress']['nfev']:,}", _best(job), _name(job)))


@click.command()
@_job_id
@json_option
@with_client
def cancel(client: "Client", job_id: str, as_json: bool) -> None:
    """Stop a job, keeping its best so far.

    \b
    Example:
      cellswarm cancel 3f9a1c0e5b7d2468
    """
    _show(client.cancel(job_id), as_json)


def _follow(client: "Client", job_id: str, as_json: bool) -> None:
    """End as `cellswarm run` would."""
    from cellswarm.record.result_data import Progress
    from cellswarm.result import Result

    try:
        with progress_bar() as show:
            ended = client.wait(job_id, watch=lambda job: show(Progress(**job["progress"])))
    except KeyboardInterrupt:
        raise RunError(f"the job goes on; to stop it: cellswarm cancel {job_id}") from None
    if ended["result"]:
        show_result(Result(**ended["result"]), as_json)
    if ended["state"] != "succeeded":
        raise RunError(printable_lines(ended["error"] or "the job was cancelled"))


def _show(job: "Status", as_json: bool) -> None:
    from cellswarm.result import Result

    if as_json:
        click.echo(json.dumps(job))
        return
    progress = job["progress"]
    rows = {"name": _name(job), "waiting": job["waiting"], "error": job["error"]}
    if not job["result"]:
        left = progress["seconds_left"] if job["state"] == "running" else None
        rows |= {"best value": _best(job), "evaluations": f"{progress['nfev']:,}", "left": left and duration(left)}
    click.secho(f"Job {job['id']}: {job['state']}", bold=True)
    show_rows([(name, value) for name, value in rows.items() if value])
    if job["result"]:
        show_result(Result(**job["result"]), as_json=False)


def _best(job: "Status") -> str:
    progress = job["progress"]
    if progress.get("front"):
        return f"a front of {progress['front']:,}"
    return "" if progress["fun"] is None else value_text(progress["fun"], progress["feasible"], 8)


def _name(job: "Status") -> str:
    return printable(job["name"] or "")

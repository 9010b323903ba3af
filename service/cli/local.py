"""Commands that work in this process: run, resume and check."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cellswarm.errors import BadInput, RunError
from cellswarm.record.wording import duration
from service.cli.options import (
    address_option,
    evaluations_option,
    job_options,
    json_option,
    patience_option,
    read_job_file,
    shards_option,
    workers_option,
)
from service.cli.terminal import progress_bar, show_outputs, show_result, show_rows, value_text

if TYPE_CHECKING:
    from cellswarm.engine.state.run import Run

_PROGRESS_SECONDS = 0.1


@click.command()
@job_options
@json_option
@address_option
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep trials, checkpoints and the result.")
def run(path: Path, as_json: bool, address: str | None, out: Path | None, **changes: Any) -> None:
    """Run a job file (.toml, .json) or an instance file.

    \b
    Examples:
      cellswarm run job.toml
      cellswarm run job.toml --workers 64 --out results --json
      cellswarm run formula.cnf
      cellswarm run G22 --format gset --seconds 1
    """
    from cellswarm.api.jobs import prepare

    _execute(lambda: prepare(read_job_file(path, **changes), path.parent, out), address, out, as_json)


@click.command()
@click.argument("out", metavar="DIR", type=click.Path(path_type=Path))
@json_option
@workers_option
@shards_option
@evaluations_option
@patience_option
@address_option
def resume(out: Path, as_json: bool, address: str | None, **changes: int | None) -> None:
    """Continue a run that was kept with --out.

    \b
    Examples:
      cellswarm resume results
      cellswarm resume results --shards 8 --evaluations 1000000
    """
    from cellswarm.api.jobs import prepare_resumed

    _execute(lambda: prepare_resumed(out, **changes), address, out, as_json)


@click.command()
@job_options
@click.option("--at", type=click.Path(path_type=Path), metavar="FILE", help="Evaluate the x of this result.json.")
@click.option("--keep", type=click.Path(path_type=Path), metavar="DIR", help="Leave the command's folder here.")
def check(path: Path, at: Path | None, keep: Path | None, **changes: Any) -> None:
    """Validate a job, evaluate it once, and estimate how long it will take.

    \b
    Examples:
      cellswarm check job.toml
      cellswarm check job.toml --at results/result.json --keep best
    """
    from cellswarm.api.check import check_run, keeping, point_in
    from cellswarm.api.jobs import prepare

    with _output_to_stderr(), _saying_when_compiling():
        job = read_job_file(path, **changes)
        run = prepare(keeping(job, keep) if keep else job, path.parent)
        found = check_run(run, point_in(at, run.problem.space) if at else None, keep)
    space, once = run.problem.space, found.result
    failure = once.failure_samples[0] if once and once.failure_samples else None
    click.secho("The evaluation failed" if failure else "The job is valid", fg="red" if failure else "green", bold=True)
    fixed = space.size - space.genes
    rows = [("variables", f"{space.size:,}" + (f", {fixed:,} of them fixed" if fixed else ""))]
    rows += [("method", run.problem.job.method.name), *(("note", note) for note in run.problem.objective.notes)]
    if once is not None and found.seconds is not None:
        outcome = value_text(once.fun, once.feasible, 12) if once.fun is not None else "failed"
        rows.append(("one evaluation", f"{outcome}, in {duration(found.seconds_each)}"))
        rows.append(("estimated duration", f"up to about {duration(found.seconds)}" + found.basis))
    show_rows(rows + ([("files", str(keep))] if keep else []))
    if once is not None:
        show_outputs(once)
    if failure:
        click.echo(f"It failed ({failure.cause}) at {failure.x!s:.500}\n{failure.message}".rstrip(), err=True)
        sys.exit(1)


def _execute(prepare: "Callable[[], Run]", address: str | None, out: Path | None, as_json: bool) -> None:
    from cellswarm.engine.driver import Driver

    with _output_to_stderr(), progress_bar() as show, _saying_when_compiling():
        due = 0.0

        def report(driver: Driver) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + _PROGRESS_SECONDS
                show(driver.progress())

        try:
            result, error = Driver(prepare(), address=address, out=out, report=report).execute(), None
        except (BadInput, RunError) as caught:
            if not (caught.result and caught.result.x):
                raise
            result, error, caught.result = caught.result, caught, None
    show_result(result, as_json)
    if error:
        raise error
    os.dup2(2, 1)  # for what a user's code prints at exit
    if result.stopped == "interrupted" and out:
        click.echo(f"To continue: cellswarm resume {out}", err=True)
    sys.exit(0 if result.success and result.stopped != "interrupted" else 1)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Standard output is for the result. What a user's code prints, from Python or from C, goes to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def _saying_when_compiling() -> Iterator[None]:
    from cellswarm.native.compile_events import on_first_compile

    with on_first_compile(lambda: print("Compiling for this machine; later runs start at once.", file=sys.stderr)):
        yield

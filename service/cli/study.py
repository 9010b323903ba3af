"""The `study` command."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from service.cli.options import address_option

_MOST_ROWS_SHOWN = 60
_SECONDS_BETWEEN_LINES = 10


@click.command()
@click.argument("source", metavar="ccla-ec|la-pso|FILE.toml")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option("--seeds", type=int, metavar="N", help="Runs of each case, in place of the study's own number.")
@click.option("--shards", type=int, metavar="N", help="Runs at a time, on Ray; 0 is this process. [default: all CPUs]")
@address_option
def study(source: str, out: Path, seeds: int | None, shards: int | None, address: str | None) -> None:
    """Rerun a paper's experiments, or run a job over a grid of settings and seeds.

    Writes runs.csv, summary.csv, summary.md and plots. After an interruption, the same command continues.

    \b
    Examples:
      cellswarm study ccla-ec --out ccla-ec
      cellswarm study la-pso --out quick --seeds 5
      cellswarm study sizes.toml --out sizes
    """
    from cellswarm.study.conduct import conduct
    from cellswarm.study.tables import as_markdown

    try:
        with _progress() as watch:
            findings = conduct(source, out, seeds=seeds, shards=shards, address=address, watch=watch)
    except KeyboardInterrupt:
        click.echo(f"Interrupted. {out} keeps the finished runs, and the same command continues.", err=True)
        sys.exit(1)
    for title, rows in findings.tables.items():
        if len(rows) <= _MOST_ROWS_SHOWN:
            click.echo(as_markdown(title, rows))
    click.echo(f"{len(findings.runs):,} runs. See summary.md, summary.csv, runs.csv and the plots in {out}")
    if failed := [run for run in findings.runs if not run["success"]]:
        click.echo(f"{len(failed):,} runs did not succeed. The first: {failed[0]['message']}", err=True)
    sys.exit(1 if len(failed) == len(findings.runs) else 0)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar in a terminal, and otherwise a line now and then."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns, in_terminal = (*Progress.get_default_columns(), MofNCompleteColumn()), sys.stderr.isatty()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not in_terminal) as bar:
        task, due = bar.add_task("runs", total=None), 0.0

        def watch(done: int, total: int) -> None:
            nonlocal due
            bar.update(task, completed=done, total=total)
            if time.monotonic() >= due:
                is_first_line = due == 0
                kept = " are kept from before" if done and is_first_line else ""
                click.echo(f"{done:,} of {total:,} runs{kept}", err=True)
                due = math.inf if in_terminal else time.monotonic() + _SECONDS_BETWEEN_LINES

        yield watch

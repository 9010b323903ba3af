"""The progress bar and the result table. Piped, both are plain."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from cellswarm.record.wording import duration, front_rows, value_rows, with_limits

if TYPE_CHECKING:
    from cellswarm.record.result_data import Progress
    from cellswarm.result import Result

_MOST_ROWS, _MOST_ELEMENTS, _MOST_BITS, _FRONT_ROWS = 40, 12, 100, 15


@contextmanager
def progress_bar() -> "Iterator[Callable[[Progress], None]]":
    """Yields a function to call with each new progress. The bar is on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn
    from rich.progress import Progress as Bar

    columns = BarColumn(bar_width=24), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)

        def show(progress: "Progress") -> None:
            best = "none yet" if progress.fun is None else value_text(progress.fun, progress.feasible, 8)
            left = "" if progress.seconds_left is None else f"  {duration(progress.seconds_left)} left"
            failed = f", {sum(progress.failures.values()):,} failed" if progress.failures else ""
            found = f"best {best}" if progress.front is None else f"a front of {progress.front:,}"
            words = f"{found}  {progress.nfev:,} evaluations{failed}{left}"
            bar.update(task, total=1, completed=progress.fraction or 0, description=words)

        yield show


def printable(text: str) -> str:
    """Another client of the server may have written the text, so it must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def printable_lines(text: str) -> str:
    """The same for a message, which keeps its lines and tabs, and loses its colours."""
    return re.sub(r"[^\n\t]+", lambda part: printable(part[0]), click.unstyle(text))


def value_text(value: float | list[float], feasible: bool, digits: int) -> str:
    values = value if isinstance(value, list) else [value]
    return ", ".join(f"{each:.{digits}g}" for each in values) + ("" if feasible else " (infeasible)")


def show_result(result: "Result", as_json: bool) -> None:
    """The result on standard output; notes and the first failure on standard error."""
    for note in result.notes:
        click.echo(f"Note: {printable_lines(note)}", err=True)
    sample = next((sample for sample in result.failure_samples if sample.message), None)
    if sample:
        failure = f"First failure ({sample.cause}), at {_shown(sample.x)}:\n{sample.message.rstrip()}\n"
        click.echo(printable_lines(failure), err=True)
    if as_json:
        click.echo(result.model_dump_json())
        return
    message = printable_lines(result.message)
    click.secho(message[:1].upper() + message[1:], fg="green" if result.success else "red", bold=True)
    from cellswarm.pictures.tables import strongest_correlations

    details = dict(result.details)
    errors, on_bound = details.pop("standard_errors", None) or {}, details.pop("on_bound", [])
    details = {name: value for name, value in details.items() if name not in ("correlations", "undetermined")}
    where = f"{result.shards} shard{'s' if result.shards > 1 else ''}" if result.shards else "in process"
    where = f"{result.workers} workers" if result.workers else where
    if result.busy is not None:
        where += f", {result.busy:.0%} busy"
    failures = ", ".join(f"{count:,} {cause}" for cause, count in result.failures.items())
    show_rows(
        [
            *((name, _shown(value)) for name, value in value_rows(result)),
            *((name.replace("_", " "), _shown(value)) for name, value in details.items()),
            ("evaluations", f"{result.nfev:,} in {result.nit:,} generations, {duration(result.seconds)}"),
            *([("failures", failures)] if failures else []),
            *([("files", result.files)] if result.files else []),
            ("method", f"{result.method}, seed {result.seed}, {where}"),
        ]
    )

    def described(name: str, value: Any) -> str:
        error = ""
        if isinstance(errors.get(name), list):
            error = " ± " + _shown([part and float(f"{part:.4g}") for part in errors[name]])
        elif name in errors and isinstance(value, float):
            error = " (undetermined)" if errors[name] is None else f" ± {errors[name]:.4g}"
        bounded = [slot for slot in on_bound if slot.partition("[")[0] == name]
        return _shown(value) + error + (f"  ({', '.join(bounded[:5])} on a bound)" if bounded else "")

    show_rows(
        [(name, described(name, value)) for name, value in (result.x or {}).items()],
        "Balanced point" if result.front else "Best point",
    )
    show_rows(strongest_correlations(result), "Strongest correlations")
    show_outputs(result)
    if result.front:
        _show_front(result)


def _show_front(result: "Result") -> None:
    rows = [["trial", *map(printable, result.objectives), ""], *front_rows(result, _FRONT_ROWS)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    left_out = len(result.front or ()) - (len(rows) - 1)
    click.secho("Front", bold=True)
    for row in rows:
        click.echo("  " + "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    if left_out:
        click.echo(f"  and {left_out:,} more between these; --json or `cellswarm front` gives all")


def show_outputs(result: "Result") -> None:
    outputs = with_limits(result.outputs, result.slack)
    show_rows([(name, _shown(output)) for name, output in outputs.items()], "Outputs")
    show_rows(
        [(label, _shown(slack, digits=6)) for label, slack in result.slack.items()], "Slack (negative where broken)"
    )


def show_rows(rows: list[tuple[str, str]], title: str = "") -> None:
    if title and rows:
        click.secho(title, bold=True)
    width = max((len(name) for name, _ in rows), default=0)
    for name, value in rows[:_MOST_ROWS]:
        click.echo(f"  {click.style(printable(name).ljust(min(width, 60)), fg='cyan')}  {printable_lines(value)}")
    if len(rows) > _MOST_ROWS:
        click.echo(f"  and {len(rows) - _MOST_ROWS:,} more; --json gives all")


def _shown(value: Any, digits: int = 12) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_shown(part)}" for name, part in list(value.items())[:_MOST_ROWS])
    if not isinstance(value, list):
        return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
    are_bits = all(type(part) is int and part in (0, 1) for part in value)
    most, separator = (_MOST_BITS, "") if are_bits else (_MOST_ELEMENTS, ", ")
    shown = separator.join(f"{part:.6g}" if type(part) is float else str(part) for part in value[:most])
    return shown + (f" ... ({len(value):,} in all; --json gives them)" if len(value) > most else "")

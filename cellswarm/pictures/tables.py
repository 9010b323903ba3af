"""A result as tables of text, for the dashboard, a report and a notebook alike."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import combinations, islice
from typing import Any, TypedDict

from cellswarm.files.spreadsheet import inert
from cellswarm.record.result_data import ResultData
from cellswarm.record.wording import front_rows, value_rows, with_limits

MOST_ROWS, MOST_CHARACTERS = 200, 10_000
_FRONT_ROWS = 15
_STRONG, _MOST_CORRELATIONS = 0.5, 10


class Table(TypedDict):
    key: str
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str


def entries(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in a point, or in any nest of dicts and lists, with a name such as `x[3]`."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from entries(part, f"{name} {key}" if name else str(key))
    elif isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        for index, part in enumerate(value):
            yield from entries(part, f"{name or 'x'}[{index}]")
    else:
        yield name, value


def strongest_correlations(result: ResultData) -> list[tuple[str, str]]:
    """Of a fit's parameters: the names of each pair, and its correlation."""
    table = result.details.get("correlations")
    if table is None:
        return []
    if not isinstance(table, dict):
        table = {name: dict(entries(row)) for (name, _), row in zip(entries(result.x), table, strict=True)}
    pairs = [(f"{one}, {other}", table[one][other] or 0.0) for one, other in combinations(table, 2)]
    strong = sorted((pair for pair in pairs if abs(pair[1]) >= _STRONG), key=lambda pair: -abs(pair[1]))
    return [(names, f"{correlation:+.4f}") for names, correlation in strong[:_MOST_CORRELATIONS]]


def result_tables(result: ResultData) -> list[Table]:
    """The tables that have rows."""
    summary = [
        *((name if name in result.objectives else name.capitalize(), value) for name, value in value_rows(result)),
        ("Evaluations", f"{result.nfev:,}"),
        ("Generations", f"{result.nit:,}"),
        ("Search time", f"{result.seconds:,.3f} s"),
    ]
    about: list[tuple[str, Any]] = [("Outcome", result.message), ("Method", result.method), ("Seed", result.seed)]
    about += [("Workers busy", f"{result.busy:.0%}")] if result.busy is not None else []
    about += [("Note", note) for note in result.notes]
    slack = [
        (label, _text(amount, 6), "" if amount is None else "holds" if amount >= 0 else "broken")
        for label, amount in result.slack.items()
    ]
    details = {name.replace("_", " "): value for name, value in result.details.items() if name != "correlations"}
    counts = ", ".join(f"{count:,} {cause}" for cause, count in result.failures.items())
    failures = [(sample.cause, _brief(sample.x), sample.message.strip()) for sample in result.failure_samples]
    front = front_rows(result, _FRONT_ROWS)
    sampled = f"{len(front)} of its {len(result.front or ()):,} points." if len(front) < len(result.front or ()) else ""
    point = "Balanced point" if result.front else "Best point"
    tables = [
        table_of("summary", "Result", [], summary),
        table_of("point", point, ["Variable", "Value"], [] if result.x is None else entries(result.x)),
        table_of("front_points", "Points of the front", ["Trial", *result.objectives, ""], front, sampled),
        table_of("slack", "Constraints", ["Constraint", "Slack", ""], slack),
        table_of("outputs", "Outputs", [], entries(with_limits(result.outputs, result.slack))),
        table_of("details", "Details", [], ((name, _text(value, 6)) for name, value in entries(details))),
        table_of("correlations", "Strongest correlations", [], strongest_correlations(result)),
        table_of("failures", "Failures", ["Cause", "At", "Message"], failures, f"{counts}. The first of each cause:"),
        table_of("run", "Run", [], about),
    ]
    return [table for table in tables if table["rows"]]


def shard_tables(places: list[dict[str, Any]]) -> list[Table]:
    """Shards that hold cells have a row each. Workers are alike, so they are counted."""
    if not places:
        return []
    if "first" not in places[0]:
        return [
            table_of("shards", "Workers", ["Host", "Workers"], Counter(place.get("host") for place in places).items())
        ]
    rows = [
        (number, f"{place['first']:,}–{place['end'] - 1:,}", place.get("host"), place.get("pid"))
        for number, place in enumerate(places)
    ]
    return [table_of("shards", "Shards", ["Shard", "Cells", "Host", "Process"], rows)]


def table_of(key: str, title: str, header: list[str], rows: Iterable[Sequence[Any]], caption: str = "") -> Table:
    shown = [[_text(cell) for cell in row] for row in islice(rows, MOST_ROWS + 1)]
    if len(shown) > MOST_ROWS:
        caption = f"The first {MOST_ROWS} rows."
    return Table(key=key, title=title, header=header, rows=shown[:MOST_ROWS], caption=caption)


def _text(value: Any, digits: int = 12) -> str:
    text = "none" if value is None else f"{value:.{digits}g}" if isinstance(value, float) else str(value)
    # A traceback names its error at the end.
    return text if len(text) <= MOST_CHARACTERS else "…" + text[-MOST_CHARACTERS:]


def _brief(point: Any, most: int = MOST_ROWS) -> str:
    parts = [f"{name} = {_text(value)}" for name, value in islice(entries(point), most + 1)]
    return ", ".join(parts[:most]) + (", …" if len(parts) > most else "")


def as_html(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    caption = escape(f"{table['title']}. {table['caption']}" if table["caption"] else table["title"])
    body = "".join(row(cells, "td") for cells in table["rows"])
    return f"<table><caption>{caption}</caption>{row(table['header'], 'th')}{body}</table>"


def point_csv(point: Any) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["variable", "value"])
    writer.writerows(map(inert, entry) for entry in entries(point))
    return text.getvalue()

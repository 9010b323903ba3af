"""Rows as CSV and as Markdown."""

import csv
import io
import math
import re
from typing import Any

from cellswarm.files.spreadsheet import inert

Rows = list[dict[str, Any]]


def as_csv(rows: Rows, first: list[str]) -> bytes:
    """`first` are the columns to begin with."""
    text, columns = io.StringIO(), list(dict.fromkeys([*first, *(column for row in rows for column in row)]))
    writer = csv.writer(text)
    writer.writerow(map(inert, columns))
    writer.writerows([None if _missing(row.get(name)) else inert(row[name]) for name in columns] for row in rows)
    return text.getvalue().encode()


def as_markdown(title: str, rows: Rows) -> str:
    """Padded, so that it also reads well in a terminal."""
    lines = [[_shown(cell) for cell in line] for line in (rows[0], *(row.values() for row in rows))]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    padded = (" | ".join(map(str.ljust, line, widths)) for line in lines)
    return f"## {_shown(title)}\n\n" + "".join(f"| {line} |\n" for line in padded)


def _missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _shown(cell: Any) -> str:
    if _missing(cell):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= abs(cell) < 1e9 else f"{cell:.4g}"
    return re.sub(r"[\\|<\[*`&]|\b_", r"\\\g<0>", " ".join(str(cell).split()))

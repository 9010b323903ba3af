"""Tables as people, instruments and spreadsheets save them. docs/formulas.md lists the forms."""

import csv
import re
from dataclasses import replace
from itertools import chain, product

import numpy as np

from cellswarm.arrays import Array
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import Files
from cellswarm.files.table import numbers
from cellswarm.files.table.blocks import NumberBlock
from cellswarm.files.table.header import (
    MAX_LINES_ABOVE,
    Header,
    find_header,
    folded,
    given_header,
    header_without_wanted_names,
)
from cellswarm.files.table.numbers import Numbers
from cellswarm.files.table.request import Request
from cellswarm.files.table.rows import Rows
from cellswarm.files.workbook import sheets_of

MAX_BYTES, MAX_LINES = 512 << 20, 10_000_000
_DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b|\d\d?:\d\d|\d\d?[- ][^\W\d]{3,}[- ]\d\d|[^\W\d]{3,} \d\d?, "
)


class Table:
    """The cells below a header. Columns are known by their positions."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self.request = rows, rows.request
        self.names = rows.header.names
        self.numeric_positions = rows.header.numeric_positions(rows.request)
        """Of the requested columns that must hold numbers."""
        self.lines = rows.lines
        """Each row's line in the file."""
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._exact.setdefault(name, []).append(position)
            self._folded.setdefault(folded(name), []).append(position)
        self._assumptions: list[str] = []

    @property
    def header_place(self) -> str:
        if self.request.columns:
            return "in the objective's 'columns'"
        return f"{self.request.file}, line {self._rows.header.start + 1}"

    def position(self, name: str, *, exact: bool = False) -> int | None:
        """The column of this name, or else, unless `exact`, of this name in another letter case."""
        matches = self._exact.get(name) or ([] if exact else self._folded.get(folded(name), []))
        if len(matches) > 1:
            raise self.request.fault(f"more than one column is named {name!r}", self._rows.header.start + 1)
        return matches[0] if matches else None

    def cells(self, position: int) -> list[str]:
        return [cell for block in self._rows.blocks for cell in block.cells(position)]

    def numbers(self, positions: list[int]) -> list[Numbers]:
        sign = self.request.decimal or self.decimal_sign(positions)
        columns = ([block.numbers(position, sign) for block in self._rows.blocks] for position in positions)
        return [Numbers(*map(np.concatenate, zip(*parts, strict=True))) for parts in columns]

    def decimal_sign(self, used: list[int]) -> str:
        """A file has one. The `used` columns decide, then its other columns of numbers, and then its delimiter."""
        blocks, delimiter = self._rows.blocks, self._rows.header.delimiter
        marks = {block.mark if isinstance(block, NumberBlock) else None for block in blocks} - {""}
        if not marks:
            return numbers.usual_decimal_sign(delimiter)
        # Among numbers that all have the same mark, it does not matter which one shows the sign first.
        first_look = blocks[:1] if marks in ({"."}, {","}) else []
        for position, block in chain(product(used, first_look), product(used, blocks)):
            if sign := numbers.decimal_sign_shown(block.cells(position)):
                return sign
        others = (self.cells(position) for position in sorted(set(range(len(self.names))) - set(used)))
        shown = {numbers.decimal_sign_shown(cells) for cells in others if numbers.holds_numbers(cells)} - {None}
        if len(shown) == 1:
            return str(shown.pop())
        for position in used:
            cells = self.cells(position)
            row = numbers.doubtful_row(cells, delimiter)
            if row is not None:
                reason = f"is ambiguous, as nothing shows the file's decimal sign; {self.request.advice_if_ambiguous}"
                raise self.cell_fault(position, row, reason)
            if delimiter == ";" and any("," in cell and numbers.is_number(cell) for cell in cells):
                self._assumptions = [f"{self.request.file}: took the comma as the decimal sign, as in 1,250 for 1.25"]
        return numbers.usual_decimal_sign(delimiter)

    def cell_fault(self, position: int, row: int, reason: str) -> BadInput:
        cell = self.cells(position)[row].strip()
        return self.request.fault(f"{cell!r:.40} in column {self.names[position]!r} {reason}", int(self.lines[row]))

    def refuse_cells(self, position: int, faulty: Array, reason: str) -> None:
        if faulty.any():
            raise self.cell_fault(position, int(np.argmax(faulty)), reason)

    def refuse_unreadable(self, position: int, unreadable: Array) -> None:
        if not unreadable.any():
            return
        cell = self.cells(position)[np.argmax(unreadable)].strip()
        if _DATE_OR_TIME.match(cell):
            reason = "is a date or a time; add a column of numbers, such as the days or seconds since the start"
        elif numbers.is_number(cell):
            reason = "has another decimal sign than the file's other numbers"
        else:
            reason = "is not a number"
        self.refuse_cells(position, unreadable, reason)

    def notes(self, lacking: Array) -> list[str]:
        """What the user should be told, if the caller leaves out the rows that are `lacking` a value."""
        left_out = sorted(self._rows.without_values + self.lines[lacking].tolist())
        missing = self.request.note("left out {} row(s) with a missing value", left_out)
        return self._rows.notes + missing + self._assumptions


def read_table(files: Files, request: Request) -> Table:
    """The table in a file. It may lack the requested names, which is for the caller to say."""
    try:
        lines, request = _lines_of_table(files.read_text(request.file, request.setting, MAX_BYTES), request)
        return Table(Rows(lines, _header(lines, request) or _other_header(lines, request), request))
    except csv.Error as error:
        raise request.fault(f"it cannot be read as a table: {error}") from None


def _lines_of_table(text: str, request: Request) -> tuple[list[str], Request]:
    """Of a workbook: the sheet that is named, or else the one that has the columns."""
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise request.fault(f"it has more than {MAX_LINES:,} lines, which is the limit")
    sheets = {name: _lines_of(table) for name, table in sheets_of(text).items()}
    if not sheets:
        return _lines_of(text), request
    if request.sheet is not None and request.sheet not in sheets:
        raise request.fault(unknown("sheet", request.sheet, sheets))
    chosen = [request.sheet] if request.sheet else [name for name in sheets if _has_columns(sheets[name], request)]
    if len(chosen) > 1:
        advice = 'choose one with sheet = "NAME"' if request.setting == "objective.data" else "keep only one"
        raise request.fault(f"the sheets {', '.join(map(repr, chosen))} all have the columns; {advice}")
    name = chosen[0] if chosen else max(sheets, key=lambda name: len(sheets[name]))
    return sheets[name], replace(request, file=f"{request.file}, sheet {name!r}")


def _lines_of(text: str) -> list[str]:
    text = text.rstrip("\x1a\0")  # old programs and loggers pad the end of a file
    if any(mark in text for mark in "\v\f\x1c\x1d\x1e\x85\u2028\u2029"):  # splitlines would break at these too
        return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    return text.splitlines(keepends=True)


def _header(lines: list[str], request: Request) -> Header | None:
    return given_header(lines, request.columns, request) if request.columns else find_header(lines, request)


def _has_columns(lines: list[str], request: Request) -> bool:
    header = _header(lines, request)
    return header is not None and all(header.positions([name]) for name in request.required)


def _other_header(lines: list[str], request: Request) -> Header:
    """The header of a file that has none of the wanted names, so that the caller can say what it has instead."""
    if not any(map(str.strip, lines)):
        raise request.fault("it is empty")
    if any("\0" in line for line in lines[:10]):
        raise request.fault("it is not plain text; save it as CSV in UTF-8")
    if request.columns:
        raise request.fault(f"no line has {len(request.columns)} cells with numbers; 'columns' must name all columns")
    header = header_without_wanted_names(lines)
    if header is None:
        within = f" in its first {MAX_LINES_ABOVE:,} lines" if len(lines) > MAX_LINES_ABOVE else ""
        raise request.fault(f"it has no header{within}; {request.advice_without_header}")
    return header

"""Lines split into cells. A stray quotation mark must not swallow the rows below it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cellswarm.files.table.blocks import NumberBlock, number_block
from cellswarm.files.table.numbers import is_missing, is_number
from cellswarm.files.table.request import Request

_LINES_AT_ONCE = 2048


class Records(NamedTuple):
    lines: Sequence[int]
    """Where each begins, from 1."""
    rows: list[list[str]]


def reader_of(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def cells_of(line: str, delimiter: str) -> list[str]:
    """The cells of one line on its own. A quotation mark that the line does not close is an ordinary character."""
    line = line.rstrip("\r\n") + "\n"
    cells: list[str] = next(reader_of([line], delimiter), [])
    if cells and cells[-1].endswith("\n"):
        closed = cells[:-1]
        rest = next(reader_of([f'"{cells[-1]}'], delimiter, quoting=csv.QUOTE_NONE))
        return closed + rest
    return cells


def without_stray_quotes(cells: list[str], delimiter: str, width: int) -> list[str]:
    """Two ditto marks or stray quotation marks in a line join the cells between them, which leaves the row short."""
    apart = []
    for cell in cells:
        parts = cell.split(delimiter)
        was_joined = not parts[0].strip() or not parts[-1].strip() or any(map(is_number, parts[1:-1]))
        apart += parts if was_joined else [cell]
    return apart if len(apart) == width else cells


def _broken(cells: list[str]) -> list[str]:
    """The cells with a line break, but for those that an apostrophe marks as text on purpose."""
    return [cell for cell in cells if ("\n" in cell or "\r" in cell) and not cell.startswith("'")]


def may_hide_rows(cells: list[str], delimiter: str) -> bool:
    return any(delimiter in cell for cell in _broken(cells))


class Splitter:
    """`width` is the number of cells in the header."""

    def __init__(self, lines: list[str], delimiter: str, width: int, request: Request) -> None:
        self.lines, self.delimiter, self.width, self.request = lines, delimiter, width, request
        self.reads_numbers = True
        """Whether a line of `width` plain numbers is sure to be a row."""
        edge = re.escape(delimiter)
        self._ditto = re.compile(rf'(?<![^{edge}]) *" *(?![^{edge}\r\n])')

    def records(self, start: int) -> Iterator[Records | NumberBlock]:
        """From the line of index `start` on, some thousands at a time."""
        while start < len(self.lines):
            chunk = self.lines[start : start + _LINES_AT_ONCE]
            if self.reads_numbers and (block := number_block(start + 1, chunk, self.delimiter, self.width)):
                yield block
                start += len(chunk)
                continue
            try:
                rows = list(reader_of(chunk, self.delimiter, strict=True))
            except csv.Error:
                rows = []
            end = start + len(chunk)
            if len(rows) == len(chunk):
                yield Records(range(start + 1, end + 1), rows)
                start = end
                continue
            lines, rows = list[int](), []
            while start < end:
                found, span = self._rows_at(start)
                lines += range(start + 1, start + 1 + len(found))
                rows += found
                start += span
            yield Records(lines, rows)

    def _rows_at(self, start: int) -> tuple[list[list[str]], int]:
        """The record that begins there, or else its lines as rows of their own; and how many lines that used."""
        following = (self.lines[index] for index in range(start, len(self.lines)))
        reader = reader_of(following, self.delimiter, strict=True)
        try:
            cells = next(reader)
        except csv.Error:
            span = max(1, reader.line_num - 1)  # the line of the error may begin a sound record
            return self._each_alone(start, span), span
        span = reader.line_num
        if span == 1 or not self._hides_rows(cells):
            return [cells], span
        if self._ditto.search(self.lines[start]) and self._ditto.search(self.lines[start + span - 1]):
            return self._each_alone(start, span), span
        reason = f"a quotation mark opens here and closes in line {start + span}, which would hide rows; remove it"
        raise self.request.fault(reason, start + 1)

    def _each_alone(self, start: int, span: int) -> list[list[str]]:
        return [
            cells_of(self._ditto.sub("\N{DITTO MARK}", line), self.delimiter)
            for line in self.lines[start : start + span]
        ]

    def _hides_rows(self, cells: list[str]) -> bool:
        """Whether a record of several lines is rows joined by stray quotation marks, and not one with a long text."""
        text = "\n".join(_broken(cells))
        if not text or len(cells) > self.width:
            return bool(text)
        parts = [part.strip("# ") for line in text.splitlines() for part in line.split(self.delimiter)]
        holds_values = any(is_number(part) or (part and is_missing(part)) for part in parts)
        spans_a_row = text.count(self.delimiter) >= (self.width - 1 if len(cells) == self.width else 1)
        return holds_values and spans_a_row

"""Finding a table's header and its delimiter, below any titles and notes."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from cellswarm.files.table.numbers import is_missing, is_number
from cellswarm.files.table.records import cells_of, may_hide_rows, reader_of
from cellswarm.files.table.request import Request

MAX_LINES_ABOVE = 10_000
_DELIMITERS = ",\t;| "
_LINES_TO_FIRST_ROW = 5  # units and rules may stand between a header and its rows
_LINES_OF_A_HEADER = 20  # a name may hold line breaks


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    start: int
    """The index of its first line."""
    end: int
    """The index of the line below it. A file without a header has its first row there."""

    def positions(self, names: Iterable[str]) -> list[int]:
        wanted = set(map(folded, names))
        return [position for position, name in enumerate(self.names) if folded(name) in wanted]

    def numeric_positions(self, request: Request) -> list[int]:
        return self.positions(name for name in (*request.required, *request.optional) if name not in request.texts)


def folded(name: str) -> str:
    """A name without what the eye passes over: letter case, runs of spaces, and how an accent or µ is coded."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def find_header(lines: list[str], request: Request) -> Header | None:
    """The first line with the required names and rows below it, or else the best. None if no line has any name."""
    required, wanted = set(map(folded, request.required)), set(map(folded, (*request.required, *request.optional)))
    words = [re.escape(folded(name).partition(" ")[0]) for name in (*request.required, *request.optional)[:20]]
    worth_a_look = re.compile("|".join(['"', *words])).search
    best, best_rank = None, (0, False, 0, False)
    for start, line in enumerate(lines[:MAX_LINES_ABOVE]):
        if not worth_a_look(folded(line)):
            continue
        for header in _readings(lines, start, wanted):
            names = set(map(folded, header.names))
            if names & wanted:
                is_split = header.delimiter != " " and len(header.names) > 1
                rank = len(names & required), _rows_follow(lines, header, request), len(names & wanted), is_split
                if rank > best_rank:
                    is_repeat = best is not None and (header.names, header.delimiter) == (best.names, best.delimiter)
                    best, best_rank = best if is_repeat else header, rank
        if best_rank[:2] == (len(required), True):
            break
    return best


def _readings(lines: list[str], start: int, wanted: set[str]) -> Iterator[Header]:
    """The line as a header, with each delimiter."""
    for delimiter in _DELIMITERS:
        reader = reader_of(lines[start : start + _LINES_OF_A_HEADER], delimiter, strict=True)
        try:
            cells, span = next(reader), reader.line_num
        except csv.Error:
            cells, span = [], 1
        if not cells or may_hide_rows(cells, delimiter):
            cells, span = cells_of(lines[start], delimiter), 1
        if cells and cells[0].startswith(("#", "%")) and folded(cells[0]) not in wanted:
            cells = cells_of(lines[start].lstrip(" ").lstrip("#%"), delimiter) if span == 1 else cells
        names = [cell if cell.startswith("'") else cell.strip() for cell in cells]  # an apostrophe keeps text exact
        yield Header(names, delimiter, start, start + span)


def _rows_follow(lines: list[str], header: Header, request: Request) -> bool:
    """A title may hold the names too, but then the true header comes before any row."""
    named, numeric = header.positions((*request.required, *request.optional)), header.numeric_positions(request)
    names = {folded(header.names[position]) for position in named}
    below = (lines[index] for index in range(header.end, min(len(lines), header.end + MAX_LINES_ABOVE)))
    for line in islice((line for line in below if re.match(r"(?!#\s)\W*\w", line)), _LINES_TO_FIRST_ROW):
        if any(names <= set(map(folded, cells_of(line.lstrip("#%"), delimiter))) for delimiter in _DELIMITERS):
            return False
        cells = cells_of(line, header.delimiter)
        has_row_name = len(cells) == len(header.names) + 1
        values = cells if has_row_name else [cells[position] for position in numeric if position < len(cells)]
        if any(is_number(cell) or (cell.strip() and is_missing(cell)) for cell in values):
            return True
    return False


def given_header(lines: list[str], names: Sequence[str], request: Request) -> Header | None:
    """For a file without a header: the first line with a cell for each name, and values where they are wanted."""
    unplaced = Header(list(names), ",", 0, 0)
    numeric = unplaced.numeric_positions(request)
    if not numeric:
        return unplaced
    for start, line in enumerate(lines[:MAX_LINES_ABOVE]):
        for delimiter in "\t;|, ":  # a comma may be a decimal sign
            cells = cells_of(line, delimiter)
            if len(cells) >= len(names) and not "".join(cells[len(names) :]).strip():
                values = [cells[position] for position in numeric if not is_missing(cells[position])]
                if values and all(map(is_number, values)):
                    return unplaced._replace(delimiter=delimiter, start=start, end=start)
    return None


def header_without_wanted_names(lines: list[str]) -> Header | None:
    """What a message should call the header: the line of as many cells above the first numbers, if there is one."""
    for index, line in enumerate(lines[:MAX_LINES_ABOVE]):
        counts = {delimiter: sum(map(is_number, cells_of(line, delimiter))) for delimiter in _DELIMITERS}
        delimiter = max(counts, key=counts.__getitem__)
        width = len(cells_of(line, delimiter))
        if not counts[delimiter] or 2 * counts[delimiter] < width or (delimiter == " " and counts[" "] == 1 < width):
            continue
        for start in range(max(0, index - _LINES_TO_FIRST_ROW), index):
            header = next(header for header in _readings(lines, start, set()) if header.delimiter == delimiter)
            if len(header.names) == width and any(header.names):
                return header
        return None
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    return max(_readings(lines, first, set()), key=lambda header: len(header.names))

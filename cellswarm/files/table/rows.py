"""Sorting the lines below a header into rows, remarks and units. Whatever may be a row is kept or named."""

import re
from itertools import chain

import numpy as np

from cellswarm.arrays import Ints
from cellswarm.files.table.blocks import Block, NumberBlock, TextBlock
from cellswarm.files.table.header import Header
from cellswarm.files.table.numbers import is_missing, is_number
from cellswarm.files.table.records import Records, Splitter, cells_of, without_stray_quotes
from cellswarm.files.table.request import Request

MAX_CELLS = 50_000_000
_MOST_ROWS_OF_UNITS = 3
_DIGITS = frozenset("0123456789")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median|st(d\.? ?)?dev|std):?", re.IGNORECASE)
_TEXT = np.dtypes.StringDType()  # a third of the memory that Python's strings take


class Rows:
    """Reads the rows when it is made."""

    def __init__(self, lines: list[str], header: Header, request: Request) -> None:
        self.request, self.notes = request, list[str]()
        self.without_values = list[int]()
        """The lines that hold words only, such as a closing remark."""
        self._commented, self._units, self._headers = list[int](), list[int](), list[int]()
        self._written_names, self._begun = header.names, False
        splitter = Splitter(lines, header.delimiter, len(header.names), request)
        splitter.reads_numbers = not all(map(is_number, header.names))  # such a header may stand again
        chunks = splitter.records(header.end)
        first_chunk = next(chunks, Records([], []))
        first = first_chunk if isinstance(first_chunk, Records) else Records([], [])
        self.header = self._aligned(header, first, lines)
        splitter.reads_numbers &= self.header == header
        self._numeric = self.header.numeric_positions(request)
        self._texts = self.header.positions(request.texts)
        marked = [row[0].startswith("#") for row in first.rows if any(map(is_number, self._values(row)))]
        self._labels_begin_with_hash = 2 * sum(marked) > len(marked)
        if self._labels_begin_with_hash and not all(marked) and 0 not in self._numeric:
            self.notes.append(f"{request.file}: kept the rows that begin with '#', as most of them do")
        self.lines, self.blocks = self._gathered(chain([first_chunk], chunks))
        self.notes += [
            *request.note("left out {} row(s) above the header", self._rows_above(lines)),
            *request.note("took {} row(s) below the header for units", self._units),
            *request.note("left out {} row(s) that begin with '#'", self._commented),
            *request.note("read as one table, though its header stands {} more time(s)", self._headers),
        ]

    def _aligned(self, header: Header, first: Records, lines: list[str]) -> Header:
        """The header with a name for each cell of a row, where it was written with one more or one fewer."""
        numbered = [(line, row) for line, row in zip(*first, strict=True) if any(map(is_number, row))]
        numbered = [(line, row) for line, row in numbered if not row[0].startswith("#")]
        rows = [row for _, row in numbered]
        extra_cells = {len(row) - len(header.names) for row in rows}
        if extra_cells == {-1} and not header.names[0] and lines[header.start].startswith(("#", "%")):
            return header._replace(names=header.names[1:])
        if extra_cells == {1} and header.start < header.end:
            first_line = lines[numbered[0][0] - 1].strip()
            if _begin_with_row_names(rows, first_line, header.delimiter):
                self.notes.append(
                    f"{self.request.file}: took the first cell of each row, which has no header, as its name"
                )
                return header._replace(names=["", *header.names])
        return header

    def _gathered(self, chunks: chain[Records | NumberBlock]) -> tuple[Ints, list[Block]]:
        all_lines, blocks, count = [], list[Block](), 0
        for chunk in chunks:
            if isinstance(chunk, NumberBlock):
                self._begun = True
                all_lines.append(chunk.first + np.arange(len(chunk.lines)))
                blocks.append(chunk)
            else:
                lines, block = self._rows_among(chunk, count)
                all_lines.append(lines)
                blocks.append(block)
            count += len(all_lines[-1])
            self._refuse_too_many(count)
        return np.concatenate(all_lines), blocks

    def _refuse_too_many(self, rows: int) -> None:
        if rows * len(self.header.names) > MAX_CELLS:
            raise self.request.fault(f"it has more than {MAX_CELLS:,} cells, which is the limit")

    def _rows_among(self, records: Records, rows_before: int) -> tuple[Ints, TextBlock]:
        width, lines, rows = len(self.header.names), list[int](), list[list[str]]()
        for line, row in zip(*records, strict=True):
            is_ordinary = self._begun and len(row) == width and (row[0][:1] in _DIGITS or self._has_plain_label(row))
            if not is_ordinary:
                if len(row) < width:
                    row = without_stray_quotes(row, self.header.delimiter, width)
                if not self._is_row(row, line):
                    continue
                self._begun = True
                self._refuse_too_many(rows_before + len(rows) + 1)  # before short rows are padded to a huge width
                row = row[:width] + [""] * (width - len(row))
            lines.append(line)
            rows.append(row)
        return np.array(lines, np.int64), TextBlock(np.array(rows, _TEXT).reshape(len(rows), width))

    def _has_plain_label(self, row: list[str]) -> bool:
        """A quick test that spares most labelled rows the full one."""
        label = row[0].strip()
        is_special = label == self._written_names[0] or _TOTAL.match(label)
        return label[:1].isalpha() and not is_special and bool(row[-1].strip())

    def _values(self, row: list[str]) -> list[str]:
        return [row[position] for position in self._numeric if position < len(row)]

    def _is_row(self, row: list[str], line: int) -> bool:
        """Whether these cells are a row of the table. If not, they are noted or refused as they deserve."""
        row, width = [cell.strip() for cell in row], len(self.header.names)
        if not any(row):
            return False
        if row == self._written_names:
            self._headers.append(line)
            return False
        too_long = any(row[width:])
        if row[0].startswith("#") and not is_missing(row[0]) and (too_long or not self._is_label(row)):
            if any(is_number(cell.lstrip("#")) for cell in row):
                self._commented.append(line)
            return False
        if width > 1 and not any(row[1:]) and not is_number(row[0]) and 0 not in self._texts:
            self.without_values.append(line)
            return False
        if not self._begun and not too_long and self._are_units(row):
            self._units.append(line)
            return False
        # Without an empty cell to show which one is missing, the others may have moved.
        may_have_moved = self.header.delimiter == " " or width > len(self._written_names)
        if too_long or (may_have_moved and 1 < len(row) < width):
            raise self.request.fault(f"it has {len(row)} cells, but the header has {len(self._written_names)}", line)
        label = next(filter(None, row))
        if _TOTAL.fullmatch(label) and row.index(label) not in self._texts:
            raise self.request.fault(f"the row {label!r} is not an observation; remove it", line)
        return True

    def _is_label(self, row: list[str]) -> bool:
        """Whether the '#' at the row's start belongs to a name such as #12, and does not begin a remark."""
        if 0 in self._numeric or not any(map(is_number, self._values(row))):
            return False
        return self._labels_begin_with_hash or (0 in self._texts and not row[0].startswith("# "))

    def _are_units(self, row: list[str]) -> bool:
        given = [cell for cell in self._values(row) if not is_missing(cell)]
        if len(self._units) == _MOST_ROWS_OF_UNITS or not given:
            return False
        # A unit may be 1/s, but not 12 mV or a date.
        return not any(is_number(cell) or re.match(r"[-+.]?\d(?!/[^\W\d]|0\^)", cell) for cell in given)

    def _rows_above(self, lines: list[str]) -> list[int]:
        """The lines above the header that could be rows. Without a header, any number makes a line a suspect."""
        above, has_header = [], self.header.start < self.header.end
        for line, text in enumerate(lines[: self.header.start], 1):
            row = cells_of(text, self.header.delimiter)
            numbers = [is_number(cell) for cell in self._values(row)]
            if any(numbers) and (not has_header or (all(numbers) and len(row) == len(self.header.names))):
                above.append(line)
        return above


def _begin_with_row_names(rows: list[list[str]], first_line: str, delimiter: str) -> bool:
    """Whether rows of one cell more than the header are R's, and not rows with an unnamed or a split last column."""
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or not all(row[-1].strip() for row in rows):
        return False
    if first_line.startswith('"') and first_line.count('"') < 2 * len(rows[0]):
        return True
    may_be_split_at_decimal_comma = delimiter == "," and not any("." in cell for row in rows for cell in row[1:])
    counted = names == [str(number) for number in range(1, len(names) + 1)]
    worded = not any(re.match(r"[-+.]?\d", name) for name in names)
    return (counted or worded) and not may_be_split_at_decimal_comma

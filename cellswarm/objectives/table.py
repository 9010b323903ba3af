"""Columns of numbers from a CSV or TSV file, as people and spreadsheets save one."""

import csv
import re
from collections.abc import Container, Iterator
from itertools import compress, filterfalse, islice
from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import text_of

_DELIMITERS = ",\t;| "
_APART = "\0"  # between cells that are worked on as one text, which is far quicker than each alone
_joined = _APART.join
_LINES_ABOVE_HEADER = 200
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_NUMBER = (
    r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[ed][+-]?\d+)?"
)
_WRITTEN_WITH = {
    ".": re.compile(_NUMBER.format(decimal=".", thousands=","), re.IGNORECASE),
    ",": re.compile(_NUMBER.format(decimal=",", thousands="."), re.IGNORECASE),
}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")


class Table(NamedTuple):
    columns: dict[str, Floats]
    lines: list[int]
    """Each row's line in the file."""
    notes: list[str]


class _Header(NamedTuple):
    found: int
    line: int
    delimiter: str
    cells: list[str]


def read_table(content: bytes, file: str, names: list[str], exact: Container[str] = ()) -> Table:
    """The columns of these names, in any letter case unless `exact`. A row that lacks a value is left out."""
    text = text_of(content)
    if _APART in text:
        raise _fault(file, "it is not UTF-8 text; save it as CSV in UTF-8")
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    header = _find_header(lines, file, names)
    positions = [_position(header, name, file, name in exact) for name in names]
    every_line, used, blanks = [], [], [""] * len(names)
    for line, row in _rows(lines, header, file):
        every_line.append(line)
        used += [row[at] if at < len(row) else "" for at in positions] if not _is_remark(row, header) else blanks
    text = _joined(used).translate(_TYPOGRAPHY)
    missing = np.fromiter(map(_MISSING.__contains__, text.lower().split(_APART)), bool, len(used))
    lacking = missing.reshape(-1, len(names)).any(axis=1)
    kept, left_out = (np.array(every_line, int)[chosen].tolist() for chosen in (~lacking, lacking))
    if not kept:
        raise _fault(file, f"no row has a value in each of {', '.join(names)}")
    cells = list(compress(text.split(_APART), np.repeat(~lacking, len(names)).tolist()))
    numbers = _numbers(cells, kept, names, header.delimiter, file)
    listed = ", ".join(map(str, left_out[:10])) + (", ..." if len(left_out) > 10 else "")
    notes = [f"{file}: left out {len(left_out)} row(s) with a missing value, at line {listed}"] if left_out else []
    return Table(dict(zip(names, numbers.T.copy(), strict=True)), kept, notes)


def _fault(file: str, reason: str, line: int | None = None) -> BadInput:
    return BadInput(f"{file}{f', line {line}' if line else ''}: {reason}", "objective.data")


def _reader(lines: list[str], delimiter: str) -> Any:
    stripped = (line.strip(" ") for line in lines) if delimiter == " " else lines
    return csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)


def _find_header(lines: list[str], file: str, names: list[str]) -> _Header:
    """The line, and the delimiter, that give most of the names. Of equals the last: a title may hold them too."""
    wanted, candidates = {_folded(name) for name in names}, []
    for line, text in enumerate(islice(lines, _LINES_ABOVE_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = [cell.strip() for cell in next(_reader([text[:100_000].lstrip("#")], delimiter), [])]
            candidates.append(_Header(len(wanted & set(map(_folded, cells))), line, delimiter, cells))
    if not any(header.cells for header in candidates):
        raise _fault(file, "it is empty")

    def fit(header: _Header) -> tuple[int, bool, bool]:
        below = next((text for text in lines[header.line :] if re.search(r"\w", text)), "")
        numbers_follow = bool(re.search(r"\d", below)) and not wanted <= set(re.findall(r"\w+", below.casefold()))
        return header.found, numbers_follow, header.delimiter != " " and len(header.cells) > 1

    most = max(header.found for header in candidates)
    return max((header for header in candidates if header.found == most and header.cells), key=fit)


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _position(header: _Header, name: str, file: str, exact: bool) -> int:
    matches = [index for index, cell in enumerate(header.cells) if cell == name]
    if not matches and not exact:
        matches = [index for index, cell in enumerate(header.cells) if _folded(cell) == _folded(name)]
    if len(matches) > 1:
        raise _fault(file, f"more than one column is named {name!r}", header.line)
    if not matches:
        raise MissingColumn(name, f"{unknown('column', name, header.cells)} ({file}, line {header.line})")
    return matches[0]


class MissingColumn(LookupError):
    """Holds the name, and words that say what the file has instead."""


def _rows(lines: list[str], header: _Header, file: str) -> Iterator[tuple[int, list[str]]]:
    reader = _reader(lines[header.line :], header.delimiter)
    try:
        for cells in reader:
            row, line = [cell.strip() for cell in cells], header.line + reader.line_num
            if not any(row) or row[0].startswith("# ") or row == header.cells:
                continue
            if any(row[len(header.cells) :]) or (header.delimiter == " " and 1 < len(row) < len(header.cells)):
                if not row[0].startswith("#"):
                    raise _fault(file, f"it has {len(row)} cells, but the header has {len(header.cells)}", line)
                continue
            if _TOTAL.fullmatch(row[0]):
                raise _fault(file, f"the row {row[0]!r} is not an observation; remove it", line)
            yield line, row
    except csv.Error as error:
        raise _fault(file, str(error), header.line + reader.line_num) from None


def _is_remark(row: list[str], header: _Header) -> bool:
    return len(header.cells) > 1 and not any(row[1:]) and not re.match(r"[-+.,\d]", row[0])


def _numbers(flat: list[str], lines: list[int], names: list[str], delimiter: str, file: str) -> Floats:
    """The file has one decimal sign. Where a comma could be that or a thousands' separator, we do not guess."""

    def refuse(index: int, reason: str) -> BadInput:
        return _fault(
            file, f"{flat[index]!r:.40} in column {names[index % len(names)]!r} {reason}", lines[index // len(names)]
        )

    text = _joined(flat)
    first_comma = text.count(_APART, 0, text.index(",")) if "," in text else None
    strays = {
        sign: next(filterfalse(_WRITTEN_WITH[sign].fullmatch, flat), None) for sign in (",." if "," in text else ".")
    }
    misfits = {sign: None if stray is None else flat.index(stray) for sign, stray in strays.items()}
    signs = [sign for sign, misfit in misfits.items() if misfit is None]
    if not signs:
        raise refuse(max(misfit or 0 for misfit in misfits.values()), "is not a number like the others")
    if len(signs) > 1 and (delimiter != ";" or "." in text):
        raise refuse(first_comma or 0, "is ambiguous; write numbers with a decimal point and no thousands' separator")
    plain = str.maketrans({".": None, ",": None, " ": None, "'": None, "d": "e", "D": "e"} | {signs[0]: "."})
    numbers = np.fromiter(map(float, text.translate(plain).split(_APART)), float)
    for index in np.flatnonzero(np.isinf(numbers)).tolist():
        raise refuse(index, "is too large")
    return numbers.reshape(-1, len(names))

"""Numbers as tables write them: with a decimal point or comma, and perhaps with thousands' separators."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats

MISSING = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
"""What stands for no value, in lower case."""
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '") | str.maketrans(
    "０１２３４５６７８９．，＋－", "0123456789.,+-"
)
_FORM = (
    r"[+-]?(?:[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+(?:[{decimal}]\d*)?"
    r"|(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[ed][+-]?\d+)?|(?a:inf(?:inity)?))"
)
_POINT, _COMMA = _FORM.format(decimal=".", thousands=","), _FORM.format(decimal=",", thousands=".")
_WRITTEN_WITH = {".": re.compile(_POINT, re.IGNORECASE), ",": re.compile(_COMMA, re.IGNORECASE)}
_TO_PYTHON = {sign: str.maketrans(dict.fromkeys(".,' ") | {"d": "e", "D": "e", sign: "."}) for sign in ".,"}
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_AMBIGUOUS = re.compile(rf"^{_EITHER_WAY}$", re.MULTILINE)
_TELLING = re.compile(
    rf"^(?=.*[.,])(?!{_EITHER_WAY}$)(?:(?P<point>{_POINT})|(?P<comma>{_COMMA}))$", re.IGNORECASE | re.MULTILINE
)
_SAMPLE = 100  # cells that tell whether a column is one of numbers


class Numbers(NamedTuple):
    values: Floats
    """NaN where the value is missing or unreadable."""
    unreadable: Array


def plain(cell: str) -> str:
    return cell.strip() if cell.isascii() else cell.translate(_TYPOGRAPHY).strip()


def is_number(cell: str) -> bool:
    """With either decimal sign."""
    cell = plain(cell)
    return any(form.fullmatch(cell) for form in _WRITTEN_WITH.values())


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def holds_numbers(cells: list[str]) -> bool:
    """Whether most of a column's values are numbers."""
    given = [cell for cell in cells if cell]
    sample = [cell for cell in given[:: 1 + len(given) // _SAMPLE] if not is_missing(cell)]
    return 2 * sum(map(is_number, sample)) > len(sample)


def decimal_sign_shown(cells: list[str]) -> str | None:
    """The sign of the first number that can be read in one way only, as 0,5 can and 1,250 cannot."""
    text = _as_lines(cells)
    match = _TELLING.search(text) if "." in text or "," in text else None
    if match is None:
        return None
    return "." if match["point"] else ","


def doubtful_row(cells: list[str], delimiter: str) -> int | None:
    """In a file where no number shows the decimal sign: the row of a number like 1.250 that we cannot read safely.

    Its mark is taken as the decimal sign if that is the usual one with this delimiter, unless the column looks as
    if it had thousands' separators, as 800 beside 1.200 does.
    """
    text = _as_lines(cells)
    marked = _AMBIGUOUS.findall(text)
    usual = usual_decimal_sign(delimiter)
    unusual = [number for number in marked if usual not in number]
    if not unusual and marked and delimiter != ",":
        wholes = re.findall(r"^[+-]?([1-9]\d{0,2})$", text, re.MULTILINE)
        # A writer that pads 1.2 to 1.200 would also have padded the whole numbers.
        padded = any(number.endswith("0") for number in marked)
        if wholes and (padded or any(len(whole) == 3 for whole in wholes)):
            unusual = marked
    return [plain(cell) for cell in cells].index(unusual[0]) if unusual else None


def usual_decimal_sign(delimiter: str) -> str:
    """Spreadsheets put semicolons between cells where the comma is the decimal sign."""
    return "," if delimiter == ";" else "."


def _as_lines(cells: list[str]) -> str:
    """A line for each cell, also where a cell holds a line break."""
    if "\n" in "".join(cells):
        cells = [cell.strip().replace("\n", "|") for cell in cells]
    text = "\n".join(map(str.strip, cells))
    return text if text.isascii() else text.translate(_TYPOGRAPHY)


def read_numbers(cells: list[str], sign: str) -> Numbers:
    text = "\n".join(cells)
    if not text.encode().translate(None, f"0123456789eE+- \n{sign}".encode()):  # the common case, in far less time
        with suppress(ValueError):
            pointed = cells if sign == "." else [cell.replace(",", ".") for cell in cells]
            values = np.array([float(cell) if cell else np.nan for cell in pointed], float)
            return Numbers(values, np.zeros(len(cells), bool))
    is_readable, to_python = _WRITTEN_WITH[sign].fullmatch, _TO_PYTHON[sign]
    cells = [plain(cell) for cell in cells]
    values = np.array([float(cell.translate(to_python)) if is_readable(cell) else np.nan for cell in cells], float)
    unreadable = np.isnan(values)
    unreadable[unreadable] = [not is_missing(cells[row]) for row in np.flatnonzero(unreadable).tolist()]
    return Numbers(values, unreadable)

"""Cells of the CSV files that we write, which a spreadsheet may open."""

import json
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from cellswarm.files.table.numbers import is_missing, is_number

_CONSTANTS = {"true": True, "false": False, "none": None}
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')
_DATE_OR_FRACTION = re.compile(r"\d[\d\s/:.,%-]*")


def inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, quoted or not. After an apostrophe it stays text."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠")) else cell


def cell_of(value: Any) -> str:
    """The cell from which `value_of` gives the value back. Text that could be read otherwise gets an apostrophe."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, int | float):
        return repr(value)
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    text = str(value)
    is_misread = (
        text != text.strip()
        or text.startswith(("'", "[", "{"))
        or text.lower() in _CONSTANTS
        or is_missing(text)
        or is_number(text)
        or _DATE_OR_FRACTION.fullmatch(text)
        or ("," in text and ("\n" in text or "\r" in text))  # as if a stray quotation mark had joined rows
    )
    return f"'{text}" if is_misread else inert(text)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


def value_of(cell: str, number: float) -> Any:
    """What a cell stands for. `number` is its value under the table's decimal sign, and NaN if it has none."""
    if cell.startswith("'"):
        return cell[1:]
    cell = cell.strip()
    if not math.isnan(number):
        return int(cell) if len(cell) < 400 and cell.removeprefix("-").isdecimal() else number
    if cell.lower() in _CONSTANTS:
        return _CONSTANTS[cell.lower()]
    if cell.lower() == "nan":
        return math.nan
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    return cell

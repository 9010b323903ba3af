"""Some thousands of a table's rows: as text, or, where the lines hold nothing but numbers, as NumPy reads them."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.files.table.numbers import Numbers, read_numbers


class TextBlock(NamedTuple):
    texts: Array
    """A row per row of the table."""

    def cells(self, position: int) -> list[str]:
        return list(self.texts[:, position].tolist())

    def numbers(self, position: int, sign: str) -> Numbers:
        return read_numbers(self.cells(position), sign)


class NumberBlock(NamedTuple):
    """Each of its lines is a row, and each cell a plain number."""

    first: int
    """The number of its first line, from 1."""
    lines: list[str]
    delimiter: str | None
    """None for any run of spaces."""
    values: Floats
    mark: str
    """The point or the comma that its numbers have, if any."""

    def cells(self, position: int) -> list[str]:
        return [line.split(self.delimiter)[position].strip() for line in self.lines]

    def numbers(self, position: int, sign: str) -> Numbers:
        if self.mark in ("", sign):
            return Numbers(self.values[:, position], np.zeros(len(self.lines), bool))
        return read_numbers(self.cells(position), sign)


Block = TextBlock | NumberBlock


def number_block(first: int, lines: list[str], delimiter: str, width: int) -> NumberBlock | None:
    """None unless each line has `width` plain numbers."""
    text = "".join(lines)
    mark = "," if delimiter != "," and "," in text else "." if "." in text else ""
    if text.encode().translate(None, f"0123456789eE+- \r\n{delimiter}{mark}".encode()) or text.isspace():
        return None
    separator = None if delimiter == " " else delimiter
    try:
        pointed = text.replace(",", ".").splitlines() if mark == "," else lines
        values = np.loadtxt(pointed, delimiter=separator, comments=None, ndmin=2)
    except ValueError:
        return None
    return NumberBlock(first, lines, separator, values, mark) if values.shape == (len(lines), width) else None

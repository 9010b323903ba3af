"""What a caller wants from a table, and how messages about the table are worded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from cellswarm.errors import BadInput

_LINES_IN_A_NOTE = 1000


@dataclass(frozen=True, kw_only=True)
class Request:
    file: str
    setting: str
    """The setting that names the file."""
    required: Sequence[str]
    """The header is the line that has these names."""
    optional: Sequence[str] = ()
    texts: Collection[str] = ()
    """Those of the named columns that need not hold numbers."""
    columns: Sequence[str] | None = None
    """The names of all columns, for a file without a header."""
    sheet: str | None = None
    decimal: str | None = None
    advice_without_header: str = "add a first line that names its columns"
    advice_if_ambiguous: str = "write it with a fourth decimal, or without a thousands' separator"

    def fault(self, reason: str, line: int | None = None) -> BadInput:
        place = f"{self.file}, line {line}" if line else self.file
        return BadInput(f"{place}: {reason}", self.setting)

    def note(self, what: str, lines: Sequence[int]) -> list[str]:
        """A note that names the lines, or none if there are none. `what` has a place {} for their number."""
        if not lines:
            return []
        listed = ", ".join(map(str, lines[:_LINES_IN_A_NOTE]))
        if len(lines) > _LINES_IN_A_NOTE:
            listed += f", and more up to line {lines[-1]}"
        return [f"{self.file}: {what.format(len(lines))}, at line {listed}"]

"""An instance file as lines of words, and errors that name the line."""

import io
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import MAX_VARIABLES

MAX_BYTES = 256 << 20
MAX_DIGITS = 300  # on either side of a weight's point
SPARE_VARIABLES = 1_000_000  # beyond one per byte: a few bytes must not claim gigabytes

Weight = int | Decimal


class Lines:
    """Iterates once over the lines that are neither blank nor comments."""

    def __init__(self, name: str, files: Files) -> None:
        self.name, self.number = name, 1
        # A stream over bytes takes a quarter of the memory of one over a string.
        content = files.read_text(name, "objective.instance", MAX_BYTES).encode()
        self.most_variables = min(MAX_VARIABLES, SPARE_VARIABLES + len(content))
        self._words = self._split(content)

    def _split(self, content: bytes) -> Iterator[list[str]]:
        for self.number, line in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), 1):
            words = line.split()
            if words and words[0][0] not in "cC#":
                yield words

    def __iter__(self) -> Iterator[list[str]]:
        return self._words

    def fault(self, reason: str) -> BadInput:
        return BadInput(f"{self.name}, line {self.number}: {reason}", "objective.instance")

    def unexpected(self, expected: str, words: list[str]) -> BadInput:
        found = " ".join(words[:20])[:60]
        if "\0" in found or "\ufffd" in found:
            return self.fault("this is not plain text; save it as ASCII or UTF-8, or pack it with gzip, xz or bzip2")
        return self.fault(f"expected {expected}, found {found!r}")

    def take(self, expected: str) -> list[str]:
        words = next(self._words, None)
        if words is None:
            raise self.fault(f"the file ends before {expected}")
        return words

    def counts(self, words: list[str], many: int, expected: str, *, skip: int = 0) -> list[int]:
        """So many whole numbers of a header, after `skip` words."""
        numbers = words[skip : skip + many]
        if len(numbers) < many or not all(word.isdecimal() and len(word) < 19 for word in numbers):
            raise self.unexpected(expected, words)
        return [int(word) for word in numbers]

    def check_size(self, variables: int) -> None:
        if not 1 <= variables <= self.most_variables:
            raise self.fault(f"{variables:,} variables; a file of this size may have 1 to {self.most_variables:,}")

    def weight(self, word: str) -> Weight:
        """The number exactly as written."""
        if len(word) < 20 and word.removeprefix("-").isdecimal():
            return int(word)
        try:
            weight = Decimal(word[: 3 * MAX_DIGITS])
            places = -int(weight.as_tuple().exponent)
        except (InvalidOperation, ValueError):  # the exponent of NaN or infinity is a letter
            raise self.unexpected("a finite number as the weight", [word]) from None
        if len(word) > 3 * MAX_DIGITS or places > MAX_DIGITS or weight.adjusted() > MAX_DIGITS:
            raise self.fault(f"the weight {word[:60]} has more than {MAX_DIGITS} digits before or after its point")
        return weight

"""Max-cut and QUBO: `gset`, `bqp` and `qubo`. The value is a sum of weights over pairs of bits."""

from array import array
from itertools import islice
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.compiling import kernel
from cellswarm.errors import BadInput
from cellswarm.objectives.instance.lines import Lines, Weight
from cellswarm.objectives.instance.weights import Scale, Sum, Weights, add_row, finish, pack


class Quadratic(NamedTuple):
    size: int
    left: Array  # each term's two variables, the same one twice on the diagonal
    right: Array
    cut: bool  # whether a term counts when its bits differ, or else when both are 1
    weights: Weights

    def counted(self, point: Array) -> Array:
        left, right = point[self.left] != 0, point[self.right] != 0
        return left ^ right if self.cut else left & right


class _Terms(NamedTuple):
    size: int
    left: Array
    right: Array
    weights: list[Weight]


def read(lines: Lines, form: str, index: int | None) -> tuple[Quadratic, Scale]:
    words = lines.take("its header")
    if form == "bqp":
        terms = _bqp(lines, words, index)
    elif form == "qubo":
        terms = _qubo(lines, words)
    else:
        terms = _terms(lines, *_sizes(lines, words, "the header 'NODES EDGES'"), base=1)
    if next(iter(lines), None) is not None:
        raise lines.fault("more entries than the header announces")
    # A bqp file lists half of a symmetric matrix.
    doubled = terms.left != terms.right if form == "bqp" else None
    weights, scale = pack(terms.weights, lines, doubled)
    return Quadratic(terms.size, terms.left, terms.right, form == "gset", weights), scale


def _sizes(lines: Lines, words: list[str], expected: str) -> list[int]:
    """A header's two counts. A stray word may follow, but a number would make the line an entry."""
    if len(words) > 2 and not words[2][0].isalpha() and words[2][0] != "#":
        raise lines.unexpected(expected, words)
    return lines.counts(words, 2, expected)


def _bqp(lines: Lines, words: list[str], index: int | None) -> _Terms:
    expected, collection = "the header 'VARIABLES ENTRIES'", len(words) == 1
    count = lines.counts(words, 1, expected)[0] if collection else 1
    if (index or 1) > count or (index is None and count > 1):
        raise BadInput(f"{lines.name} holds {count:,} instance(s); choose one, counting from 1", "objective.index")
    for number in range(1, count + 1):
        header = lines.take(f"instance {number} of {count}") if collection else words
        terms = _terms(lines, *_sizes(lines, header, expected), base=1, upper=True)
        if number == (index or 1):
            chosen = terms
    return chosen


def _qubo(lines: Lines, words: list[str]) -> _Terms:
    expected, header_line = "the header 'p qubo 0 VARIABLES DIAGONAL COUPLERS'", lines.number
    if words[:2] != ["p", "qubo"] or len(words) != 6:
        raise lines.unexpected(expected, words)
    size, diagonal, couplers = lines.counts(words, 3, expected, skip=3)
    terms = _terms(lines, size, diagonal + couplers, base=0)
    found = np.count_nonzero(terms.left == terms.right)
    if found != diagonal:
        lines.number = header_line
        raise lines.fault(f"the header announces {diagonal:,} diagonal entries, but the file has {found:,}")
    return terms


def _terms(lines: Lines, size: int, count: int, *, base: int, upper: bool = False) -> _Terms:
    lines.check_size(size)
    left, right, weights = array("I"), array("I"), []
    for words in islice(lines, count):
        try:
            first, second, weight = words
            i, j = int(first) - base, int(second) - base
        except ValueError:
            raise lines.unexpected("an entry 'I J WEIGHT'", words) from None
        if not (0 <= i < size and 0 <= j < size):
            raise lines.unexpected(f"two variables from {base} to {size - 1 + base}", words)
        if upper and i > j:
            raise lines.unexpected("I <= J, since a bqp file lists the upper triangle only", words)
        left.append(i)
        right.append(j)
        weights.append(lines.weight(weight))
    if len(weights) < count:
        raise lines.fault(f"the file ends after {len(weights):,} of the {count:,} entries that the header announces")
    return _Terms(size, np.array(left), np.array(right), weights)


@kernel
def evaluate(points: Array, responses: Floats, terms: Quadratic, seed: int, generation: int, first: int) -> None:
    weights = terms.weights
    for point in range(len(points)):
        x, value = points[point], Sum(0, 0.0, 0.0)
        for row in range(len(weights.digits)):
            total, digits = 0, weights.digits[row]
            for term in range(len(digits)):
                left, right = np.int64(x[terms.left[term]]), np.int64(x[terms.right[term]])
                counts = left ^ right if terms.cut else left & right
                all_ones_if_it_counts = -counts
                total += digits[term] & all_ones_if_it_counts
            value = add_row(value, weights, row, total)
        responses[point, 0] = finish(value, weights)

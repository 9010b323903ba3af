"""MAX-SAT: `cnf`, and `wcnf` with or without a header. The value is the weight of the broken soft clauses."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.objectives.instance.lines import Lines, Weight
from cellswarm.objectives.instance.weights import Scale, Sum, Weights, add_row, finish, pack

_SOFT, _HARD = 0, 1


class Clauses(NamedTuple):
    """The soft clauses, then the hard ones."""

    size: int
    starts: Ints  # clause c is literals[starts[c] : starts[c + 1]]
    literals: Array  # twice the variable, plus the value that satisfies it
    hard: int  # how many
    weights: Weights  # of the soft ones

    def counted(self, point: Array) -> Array:
        true_so_far = np.append(0, np.cumsum(point[self.literals >> 1] == self.literals & 1))
        return (np.diff(true_so_far[self.starts]) == 0)[: len(self.starts) - 1 - self.hard]


class _Header(NamedTuple):
    variables: int
    clauses: int | None
    top: Weight | None  # the least weight that means hard


def read(lines: Lines, *, weighted: bool) -> tuple[Clauses, Scale]:
    words = lines.take("its first clause")
    headless = weighted and words[0] != "p"
    header = _Header(lines.most_variables, None, None) if headless else _header(lines, words, weighted)
    literals, lengths = (array("i"), array("i")), (array("q"), array("q"))  # indexed by _SOFT and _HARD
    weights: list[Weight] = []
    for weight, clause in _clauses(lines, chain([words], lines) if headless else iter(lines), header, weighted):
        kind = _HARD if weight is None else _SOFT
        literals[kind].extend(clause)
        lengths[kind].append(len(clause))
        if weight is not None:
            weights.append(weight)
    signed = np.concatenate(literals)
    size = int(np.abs(signed).max(initial=0)) if headless else header.variables
    lines.check_size(size)
    packed, scale = pack(weights, lines)
    starts, codes = np.append(0, np.cumsum(np.concatenate(lengths))), 2 * (np.abs(signed) - 1) + (signed > 0)
    return Clauses(size, starts, codes.astype(np.uint32), len(lengths[_HARD]), packed), scale


def _header(lines: Lines, words: list[str], weighted: bool) -> _Header:
    expected = "the header 'p wcnf VARIABLES CLAUSES TOP'" if weighted else "the header 'p cnf VARIABLES CLAUSES'"
    if words[:2] != ["p", "wcnf" if weighted else "cnf"] or len(words) > (5 if weighted else 4):
        raise lines.unexpected(expected, words)
    variables, clauses = lines.counts(words, 2, expected, skip=2)
    lines.check_size(variables)
    return _Header(variables, clauses, lines.weight(words[4]) if len(words) > 4 else None)


def _clauses(
    lines: Lines, body: Iterator[list[str]], header: _Header, weighted: bool
) -> Iterator[tuple[Weight | None, list[int]]]:
    """Each clause with its weight, None if it is hard. A clause ends at its 0, on whichever line."""
    clause: list[int] | None = None
    weight: Weight | None = 1
    count = 0
    for words in body:
        if words[0] == "%":  # SATLIB's end mark, which a stray 0 follows
            for rest in body:
                if rest != ["0"]:
                    raise lines.unexpected("nothing after the end mark '%'", rest)
            break
        for word in words:
            if clause is None:
                if count == header.clauses:
                    raise lines.fault(f"more than the {count:,} clauses that the header announces")
                clause = []
                if weighted:
                    weight = _weight(lines, word, header.top)
                    continue
            try:
                literal = int(word)
            except ValueError:
                raise lines.unexpected("a literal or the closing 0", [word]) from None
            if abs(literal) > header.variables:
                raise lines.fault(f"variable {word.lstrip('-'):.20} is past the last one, {header.variables}")
            if literal:
                clause.append(literal)
            else:
                yield weight, clause
                clause, count = None, count + 1
    if clause is not None:
        raise lines.fault("the file ends inside a clause, before its closing 0")
    if count < (header.clauses or 0):
        raise lines.fault(f"the file ends after {count:,} of the {header.clauses:,} clauses that the header announces")


def _weight(lines: Lines, word: str, top: Weight | None) -> Weight | None:
    if word == "h":
        return None
    weight = lines.weight(word)
    if weight < 0:
        raise lines.fault(f"a clause's weight cannot be negative, as {word:.60} is")
    return None if top is not None and weight >= top else weight


@kernel(inline=True)
def _broken(clauses: Clauses, clause: int, x: Array) -> bool:
    satisfied = False
    for position in range(clauses.starts[clause], clauses.starts[clause + 1]):
        literal = clauses.literals[np.uint64(position)]
        satisfied |= x[np.uint32(literal >> 1)] == literal & 1
    return not satisfied


@kernel
def evaluate(points: Array, responses: Floats, clauses: Clauses, seed: int, generation: int, first: int) -> None:
    """The value, then the number of broken hard clauses, if the file has any."""
    weights, soft = clauses.weights, len(clauses.starts) - 1 - clauses.hard
    for point in range(len(points)):
        x, value = points[point], Sum(0, 0.0, 0.0)
        for row in range(len(weights.digits)):
            total = 0
            for clause in range(soft):
                total += weights.digits[row, clause] * _broken(clauses, clause, x)
            value = add_row(value, weights, row, total)
        responses[point, 0] = finish(value, weights)
        if clauses.hard:
            responses[point, 1] = 0
            for clause in range(soft, soft + clauses.hard):
                responses[point, 1] += _broken(clauses, clause, x)

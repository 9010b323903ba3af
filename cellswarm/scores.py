"""From what an objective returned to a score, and the one place where scores are compared.

An objective's *responses* are a row per point: its value, then one *margin* per constraint, at most 0 where that
holds. A *score* is (violation, value): the weighted sum of the margins above 0, and the value, negated when
maximising. A failure scores (inf, inf).

With several objectives, `value` is that of the first, and a row of scores goes on with those of the others. No
comparison here reads them.
"""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.compiling import kernel

CAUSES = ("nan", "infinite", "exception", "timeout", "crash", "no number", "reported")
_CAUSE_COUNT = len(CAUSES)
_QUIET_NAN = 0x7FF8000000000000
_NAN, _INFINITE, _VALID = 0, 1, -1

# A generation's summary: its best score and the cell that drew it, the evaluations made, and failures by cause.
VIOLATION, VALUE, CELL, COUNT, FAILURES = range(5)
SUMMARY_WIDTH = FAILURES + len(CAUSES)


def failed(cause: str) -> float:
    """The value that stands for a failure: a NaN that carries its cause in its spare bits."""
    return float(np.int64(_QUIET_NAN + CAUSES.index(cause)).view(np.float64))


@kernel(inline=True)
def precedes(violation: float, value: float, other_violation: float, other_value: float) -> bool:
    """Whether one score is strictly better than another: feasible beats infeasible, then the value decides."""
    return (violation < other_violation) | ((violation == other_violation) & (value < other_value))


@kernel(inline=True)
def better(scores: Floats, row: int, others: Floats, other_row: int) -> bool:
    return precedes(scores[row, VIOLATION], scores[row, VALUE], others[other_row, VIOLATION], others[other_row, VALUE])


@kernel(inline=True)
def best_row(scores: Floats) -> int:
    """The row of the best score; of equals, the first."""
    best, violation, value = 0, np.inf, np.inf
    for row in range(len(scores)):
        # Few rows pass the first test, so it becomes a branch that the CPU predicts, not a chain that it waits on.
        if scores[row, VALUE] < value or scores[row, VIOLATION] < violation:  # noqa: SIM102
            if precedes(scores[row, VIOLATION], scores[row, VALUE], violation, value):
                best, violation, value = row, scores[row, VIOLATION], scores[row, VALUE]
    return best


@kernel(inline=True)
def reaches(violation: float, value: float, target: float) -> bool:
    return precedes(violation, value, 0.0, target) | ((violation == 0.0) & (value == target))


@kernel(inline=True)
def cause_of(responses: Floats, row: int) -> int:
    """The index in CAUSES of why a row failed, or -1. A margin may be infinite, but not NaN."""
    value = responses[row, 0]
    if np.isnan(value):
        code = int(np.float64(value).view(np.int64)) - _QUIET_NAN
        return code if 0 <= code < _CAUSE_COUNT else _NAN
    for column in range(1, responses.shape[1]):
        if np.isnan(responses[row, column]):
            return _NAN
    return _INFINITE if np.isinf(value) else _VALID


@kernel
def judge(responses: Floats, sign: float, weights: Floats, first: int, scores: Floats, summary: Floats) -> None:
    """Score a generation whose first cell is `first`. Rows of `scores` past the responses were cut by the budget."""
    for column in range(SUMMARY_WIDTH):
        summary[column] = 0.0
    for row in range(len(scores)):
        violation = value = np.inf
        if row < len(responses):
            cause = cause_of(responses, row)
            if cause == _VALID:
                violation, value = 0.0, sign * responses[row, 0]
                for column in range(1, responses.shape[1]):
                    violation += min(max(responses[row, column], 0.0) * weights[column - 1], 1e300)
            else:
                summary[FAILURES + cause] += 1
        scores[row, VIOLATION], scores[row, VALUE] = violation, value
    best = best_row(scores)
    summary[VIOLATION], summary[VALUE] = scores[best, VIOLATION], scores[best, VALUE]
    summary[CELL], summary[COUNT] = first + best, len(responses)


@kernel
def take_values(values: Floats, signs: Floats, responses: Floats, scores: Floats) -> None:
    """Before `judge`, with several objectives. A row's response is its first value, or else the one that failed."""
    for row in range(len(values)):
        responses[row, 0] = values[row, 0]
        for objective in range(1, len(signs)):
            scores[row, VALUE + objective] = signs[objective] * values[row, objective]
            if not np.isfinite(values[row, objective]):
                responses[row, 0] = values[row, objective]

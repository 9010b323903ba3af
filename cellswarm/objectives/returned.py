"""From what an objective returned, or a client told, to rows of responses."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cellswarm.calling.answers import Answer, Constrained, Failure, read_answer
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Evaluations
from cellswarm.scores import failed

FAILED_MARGIN = math.inf  # of a row without a value, whichever rows it was evaluated with


def read_told(values: Iterable[Any]) -> list[Answer]:
    """Each is a number, {"fun": …, "constraints": list or dict}, or None for a failure. Else raises BadInput."""
    return [Failure("reported") if value is None else read_answer(value) for value in values]


def evaluations_of(answers: Sequence[Answer]) -> Evaluations:
    """Raises BadInput unless all that have a value have the same constraints."""
    if set(map(type, answers)) <= {float, np.float64}:
        return Evaluations(np.fromiter(answers, float, len(answers)).reshape(-1, 1))
    valid = {
        row: answer if isinstance(answer, Constrained) else Constrained(_value(answer), [], ())
        for row, answer in enumerate(answers)
        if math.isfinite(_value(answer))
    }
    labels = same_labels(answer.labels for answer in valid.values())
    responses = np.full((len(answers), 1 + len(labels)), FAILED_MARGIN)
    responses[:, 0] = list(map(_value, answers))
    for row, answer in valid.items():
        responses[row, 1:] = answer.margins
    messages = {row: answer.message for row, answer in enumerate(answers) if isinstance(answer, Failure)}
    return Evaluations(responses, labels, messages)


def _value(answer: Answer) -> float:
    if isinstance(answer, Failure):
        return failed(answer.cause)
    return answer.value if isinstance(answer, Constrained) else answer


def same_labels(seen: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    first, *others = dict.fromkeys(seen) or [()]
    if others:
        reason = f"every point must have the same constraints, not {list(first)} and {list(others[0])}"
        raise BadInput(reason, "objective")
    return first


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what the first rows gave before it came."""

    def __init__(self, finished: Evaluations) -> None:
        self.finished = finished

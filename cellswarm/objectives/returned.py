"""From what an objective returned, or a client told, to rows of outputs."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cellswarm.calling.answers import Answer, Constrained, Failure, read_answer
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Evaluations
from cellswarm.scores import failed


def read_told(values: Iterable[Any]) -> list[Answer]:
    """Each is a number, {"fun": …, "constraints": list or dict}, or None for a failure. Else raises BadInput."""
    return [Failure("reported") if value is None else read_answer(value) for value in values]


def evaluations_of(answers: Sequence[Answer]) -> Evaluations:
    """Raises BadInput unless all that have a value have the same constraints."""
    if set(map(type, answers)) <= {float, np.float64}:
        return Evaluations(np.fromiter(answers, float, len(answers)).reshape(-1, 1))
    rows = {
        row: answer if isinstance(answer, Constrained) else Constrained(answer, [], ())
        for row, answer in enumerate(answers)
        if not isinstance(answer, Failure)
    }
    labels = same_labels(answer.labels for answer in rows.values() if math.isfinite(answer.value))
    outputs, messages = np.zeros((len(answers), 1 + len(labels))), {}
    for row, answer in enumerate(answers):
        if isinstance(answer, Failure):
            outputs[row] = [failed(answer.cause)] + [math.nan] * len(labels)
            messages[row] = answer.message
        elif rows[row].labels == labels:
            outputs[row] = rows[row].value, *rows[row].margins
        else:
            outputs[row] = [rows[row].value] + [math.inf] * len(labels)
    return Evaluations(outputs, labels, messages)


def same_labels(seen: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    first, *others = dict.fromkeys(seen) or [()]
    if others:
        reason = f"every point must have the same constraints, not {list(first)} and {list(others[0])}"
        raise BadInput(reason, "objective")
    return first

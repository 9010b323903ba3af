"""From what an objective returned, or a client told, to rows of responses."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.calling.answers import NO_RESIDUALS, Answer, Constrained, Failure, Several, Unvalued, read_answer
from cellswarm.objectives.base import Evaluations, Objective
from cellswarm.objectives.several import with_values_of
from cellswarm.record.rows import fewer_residuals, other_constraints
from cellswarm.scores import CAUSES, cause_of, failed

_FLOATS = frozenset({float, np.float64})
FAILED_MARGIN = math.inf  # of a row without a value, whichever rows it was evaluated with


def read_told(values: Iterable[Any]) -> list[Answer]:
    """Each is a number, {"fun": …, "constraints": list or dict}, or None for a failure. Else raises BadInput."""
    return [Failure("reported") if value is None else read_answer(value) for value in values]


def completed(objective: Objective, answers: Sequence[Answer], points: Array) -> Sequence[Answer]:
    """The answers for the first of these points, after the job's formulas over outputs."""
    if objective.completion:
        answers = list(map(objective.completion, answers, points))
    elif not objective.names and {Unvalued, Several}.isdisjoint(map(type, answers)):
        return answers
    return [with_values_of(objective.names, answer) for answer in answers]


def completed_evaluations(objective: Objective, answers: Sequence[Answer], points: Array) -> Evaluations:
    """Plain numbers, the usual case, are looked through only once."""
    plain = not (objective.completion or objective.names) and _of_plain_numbers(answers)
    return plain or evaluations_of(completed(objective, answers, points))


def _of_plain_numbers(answers: Sequence[Answer]) -> Evaluations | None:
    if _FLOATS.issuperset(map(type, answers)):
        return Evaluations(np.fromiter(answers, float, len(answers)).reshape(-1, 1))
    return None


def evaluations_of(answers: Sequence[Answer]) -> Evaluations:
    if plain := _of_plain_numbers(answers):
        return plain
    valid = {
        row: answer if isinstance(answer, Constrained) else Constrained(_value(answer), [], ())
        for row, answer in enumerate(answers)
        if math.isfinite(_value(answer))
    }
    labels = next((answer.labels for answer in valid.values() if answer.labels), ())
    responses = np.full((len(answers), 1 + len(labels)), FAILED_MARGIN)
    responses[:, 0] = list(map(_value, answers))
    odd = {row: answer for row, answer in valid.items() if answer.labels != labels}
    for row in valid.keys() - odd.keys():
        responses[row, 1:] = valid[row].margins
    messages = {row: answer.message for row, answer in enumerate(answers) if isinstance(answer, Failure)}
    outputs = {
        row: answer.outputs for row, answer in enumerate(answers) if isinstance(answer, tuple) and answer.outputs
    }
    residuals = {row: answer.residuals for row, answer in valid.items() if len(answer.residuals)}
    values = {row: answer.values for row, answer in valid.items() if answer.values}
    return Evaluations(responses, labels, messages, outputs, odd=odd, residuals=residuals, values=values)


def _value(answer: Answer) -> float:
    if isinstance(answer, Failure):
        return failed(answer.cause)
    return answer.value if isinstance(answer, Constrained) else answer


def answer_at(evaluations: Evaluations, row: int) -> Constrained | Failure:
    """What `evaluations_of` made that row from."""
    if row in evaluations.odd:
        return evaluations.odd[row]
    value, *margins = evaluations.responses[row].tolist()
    outputs = evaluations.outputs.get(row, {})
    if math.isfinite(value):
        residuals, values = evaluations.residuals.get(row, NO_RESIDUALS), evaluations.values.get(row, ())
        return Constrained(value, margins, evaluations.labels, outputs, residuals, values)
    return Failure(CAUSES[cause_of(evaluations.responses, row)], evaluations.messages.get(row, ""), outputs)


def has_rows_apart(evaluations: Evaluations) -> bool:
    """Whether it holds anything by row outside `responses`."""
    given = evaluations
    return bool(given.messages or given.outputs or given.odd or given.residuals or given.values)


def joined(parts: Sequence[Evaluations]) -> Evaluations:
    """One after another. The first part says where and when they ran."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if any(part.labels != first.labels or has_rows_apart(part) for part in parts):
        whole = evaluations_of([answer_at(part, row) for part in parts for row in range(len(part.responses))])
    else:
        whole = Evaluations(np.concatenate([part.responses for part in parts]), first.labels)
    return whole._replace(worker=first.worker, started=first.started, seconds=sum(part.seconds for part in parts))


def reordered(evaluations: Evaluations, order: Ints) -> Evaluations:
    """Row i of the result is row `order[i]`."""
    if not has_rows_apart(evaluations):
        return evaluations._replace(responses=evaluations.responses[order])
    return evaluations_of([answer_at(evaluations, row) for row in order.tolist()])


def conformed(evaluations: Evaluations, labels: tuple[str, ...]) -> Evaluations:
    """With these constraints in every row. A value that came with others is a failure: it may not be feasible."""
    if evaluations.labels == labels and not evaluations.odd:
        return evaluations
    answers = [answer_at(evaluations, row) for row in range(len(evaluations.responses))]
    for row, answer in enumerate(answers):
        if isinstance(answer, Constrained) and answer.labels != labels:
            answers[row] = Failure("no number", other_constraints(answer.value, answer.labels, labels), answer.outputs)
    whole = evaluations_of(answers)
    missing = np.full((len(answers), len(labels) - len(whole.labels)), FAILED_MARGIN)
    responses = np.hstack([whole.responses, missing])
    return evaluations._replace(
        responses=responses,
        labels=labels,
        messages=whole.messages,
        odd={},
        residuals=whole.residuals,
        values=whole.values,
    )


def most_residuals(evaluations: Evaluations) -> int:
    return max(map(len, evaluations.residuals.values()), default=0)


def with_all_residuals(evaluations: Evaluations, count: int) -> Evaluations:
    """A value of fewer residuals is a failure: a solver that broke off early would otherwise seem to fit best."""
    short = {row: len(residuals) for row, residuals in evaluations.residuals.items() if len(residuals) < count}
    if not short:
        return evaluations
    responses = evaluations.responses.copy()
    responses[list(short)] = FAILED_MARGIN
    responses[list(short), 0] = failed("no number")
    return evaluations._replace(
        responses=responses,
        messages=evaluations.messages | {row: fewer_residuals(given, count) for row, given in short.items()},
        odd={row: answer for row, answer in evaluations.odd.items() if row not in short},
        residuals={row: residuals for row, residuals in evaluations.residuals.items() if row not in short},
    )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with what the first rows gave before it came."""

    def __init__(self, finished: Evaluations) -> None:
        self.finished = finished

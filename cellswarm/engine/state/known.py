"""Earlier trials, scored under the present job. A point among them is never paid for again."""

import re
from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b
from itertools import islice
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Ints
from cellswarm.coding import real_coding
from cellswarm.engine.state.growth import Growth
from cellswarm.engine.state.scoring import Scored
from cellswarm.engine.state.tally import Best
from cellswarm.method import Told
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.objectives.returned import FAILED_MARGIN
from cellswarm.problem import Problem
from cellswarm.record.earlier import Earlier
from cellswarm.record.front import nondominated
from cellswarm.record.known import Known
from cellswarm.scores import VALUE, VIOLATION

_COMPARISON = re.compile("[<>]|==")
_MOST_HINTS, _LEAST_REMEMBERED = 1000, 500_000


def assumed_labels(problem: Problem) -> list[str]:
    """The objective's constraints before it has answered: those that known trials returned, and those on outputs."""
    if isinstance(problem.objective, Compiled):
        return list(problem.objective.labels)
    slack: dict[str, Any] = next(filter(None, problem.earlier.slack), {}) if problem.earlier else {}
    returned = [label for label, sides in slack.items() if not _COMPARISON.search(label) for _ in np.ravel(sides)]
    return [*returned, *(problem.output_formulas.labels if problem.output_formulas else ())]


def known_of(problem: Problem, labels: list[str]) -> tuple[Known, Best | None]:
    """The user's known trials, and the best of them. One that lacks the slack of any of `labels` is only a hint."""
    earlier = problem.earlier
    if not earlier:
        return problem.no_known(), None
    (scored, holds), valid = _scored(problem, earlier, labels), earlier.valid
    problem.weights, order = scored.weights, ranking(scored.scores)
    rows = order[holds[order]]
    hints = earlier.points[_distinct(earlier.points, order[~holds[order] & valid[order]])[:_MOST_HINTS]]
    if problem.space.structured:
        coding = real_coding(problem.space, hints[:0])
        hints = coding.points(coding.genomes_of(hints))
    known = Known(earlier.points[rows], scored.scores[rows], scored.responses[rows, 1:], hints)
    if not len(rows) or known.scores[0, VALUE] == np.inf:
        return known, None
    margins, values = scored.evaluations.responses[rows[0], 1:], scored.evaluations.values.get(rows[0], ())
    return known, Best(known.points[0], margins, earlier.outputs[rows[0]], values=values)


def first_growth(problem: Problem, labels: list[str]) -> Growth:
    """The front before any evaluation, which is that of the known trials."""
    growth, earlier = Growth.first(len(problem.signs)), problem.earlier
    if not earlier:
        return growth
    scored, holds = _scored(problem, earlier, labels)
    feasible = replace(
        scored.feasible(), outputs={-1 - row: given for row, given in enumerate(earlier.outputs) if given}
    )
    return growth.after(feasible.chosen(holds[-1 - feasible.ids]), 0, 0)


def _scored(problem: Problem, earlier: Earlier, labels: list[str]) -> tuple[Scored, Array]:
    """Their ids count down from -1. The mask tells whose results hold."""
    responses, holds = np.full((len(earlier.values), 1 + len(labels)), FAILED_MARGIN), earlier.exact.copy()
    several = earlier.values.ndim > 1
    responses[:, 0] = np.where(earlier.valid, earlier.values[:, 0], np.nan) if several else earlier.values
    for row in np.flatnonzero(earlier.valid).tolist() if labels else ():
        if (margins := _margins(earlier.slack[row], labels)) is None:
            holds[row] = False
        else:
            responses[row, 1:] = margins
    values = dict(enumerate(map(tuple, earlier.values.tolist()))) if several else {}
    evaluations = Evaluations(responses, tuple(labels), values=values)
    return Scored(problem, earlier.points, evaluations, -1 - np.arange(len(responses))), holds


def _margins(slack: dict[str, Any], labels: list[str]) -> list[float] | None:
    """A constraint with two sides may have a slack for each."""
    if any(slack.get(label) is None for label in labels):
        return None
    margins = [-side for label in dict.fromkeys(labels) for side in np.ravel(slack[label]).tolist()]
    return margins if len(margins) == len(labels) else None


def ranking(scores: Floats) -> Ints:
    """Best first. With several objectives, the front comes before the other feasible rows."""
    if scores.shape[1] == 2:
        return np.lexsort((scores[:, VALUE], scores[:, VIOLATION]))
    feasible, dominated = scores[:, VIOLATION] == 0, np.ones(len(scores), bool)
    dominated[feasible] = ~nondominated(scores[feasible, VALUE:])
    return np.lexsort((scores[:, VALUE], dominated, scores[:, VIOLATION]))


def merged(first: Known, second: Known, noisy: bool | None) -> Known:
    """Both, best first. Under noise a point may be there several times."""
    parts = [part for part in (first, second) if len(part.points)] or [first]
    points, scores, margins = (np.vstack(arrays) for arrays in list(zip(*parts, strict=True))[:3])
    rows = ranking(scores) if noisy else _distinct(points, ranking(scores))
    return Known(points[rows], scores[rows], margins[rows], first.hints)


def _distinct(points: Floats, rows: Ints) -> Ints:
    """The first of these rows that holds each point."""
    firsts = dict(zip(reversed(_keys(points[rows])), reversed(range(len(rows))), strict=True))
    return rows[sorted(firsts.values())]


def _keys(points: Array) -> list[bytes]:
    numbers = np.ascontiguousarray(points + 0.0)  # which also turns -0.0 into 0.0
    keys: Array = numbers.view(np.dtype((np.void, 8 * points.shape[1])))
    return keys.ravel().tolist()


class KnownPoints:
    """Answers the points that a method asks for again. It is empty under noise, and for a compiled objective.

    Where different genomes often lead to one point, as with conditions, orderings, shares and repairs of discrete
    variables, it also remembers the latest points that the run has paid for.
    """

    def __init__(self, problem: Problem) -> None:
        self._known, space = problem.known, problem.space
        usable = not (problem.job.noisy or isinstance(problem.objective, Compiled))
        self._rows = {key: row for row, key in enumerate(_keys(self._known.points))} if usable else {}
        self._remembers = usable and (space.structured or (problem.repairs and bool(space.levels.any())))
        self._paid: dict[bytes, bytes] = {}
        """By a point's digest: its score and its margins."""
        self._width = 1 + len(problem.signs)
        """Of a row of scores."""
        self._columns = self._width + self._known.margins.shape[1]

    def __bool__(self) -> bool:
        return bool(self._rows) or self._remembers

    def unknown_among(self, points: Array, most: int) -> Array:
        """Up to `most` of the points that are not known. The points after those are left unanswered."""
        self._sources: list[Floats | int] = []  # for each point its result, or which of the unknown points it is
        self._unknown: list[int] = []
        coming: dict[bytes, int] = {}
        for row, key in enumerate(_keys(points)):
            source = coming[key] if key in coming else self._result(key)
            if source is None:
                if len(self._unknown) == most:
                    break
                source = len(self._unknown)
                self._unknown.append(row)
                if self._remembers:
                    coming[key] = source
            self._sources.append(source)
        return points[self._unknown]

    def remember(self, points: Array, scores: Floats, margins: Floats) -> None:
        if self._remembers and len(points):
            self._remember(map(_digest, _keys(points)), np.hstack([scores, margins]))

    def _remember(self, digests: Iterable[bytes], results: Floats) -> None:
        self._columns = results.shape[1]
        self._paid.update(zip(digests, map(np.ndarray.tobytes, results), strict=True))
        if len(self._paid) > 2 * _LEAST_REMEMBERED:
            self._paid = dict(islice(self._paid.items(), _LEAST_REMEMBERED, None))

    def remembered(self) -> Arrays:
        """The arguments with which `restore` brings a new object to this state; none if it has nothing."""
        if not self._paid:
            return {}
        size = 8 * self._columns
        results = (each if len(each) == size else self._widened(each).tobytes() for each in self._paid.values())
        return {
            "digests": np.frombuffer(b"".join(self._paid), np.uint8).reshape(len(self._paid), -1),
            "results": np.frombuffer(b"".join(results)).reshape(len(self._paid), -1),
        }

    def restore(self, digests: Array, results: Floats) -> None:
        self._remember(map(np.ndarray.tobytes, digests), results)

    def completed(self, points: Array, paid: Told) -> Told:
        """The answer to the last points: `paid` for those that were unknown, and the known results between."""
        self.remember(points, *paid)
        if len(self._sources) == len(self._unknown):
            return paid
        own = np.hstack(paid)
        results = np.full((len(self._sources), own.shape[1]), FAILED_MARGIN)
        for result, source in zip(results, self._sources, strict=True):
            given = own[source] if isinstance(source, int) else source[: len(result)]
            result[: len(given)] = given
        return Told(results[:, : self._width].copy(), results[:, self._width :].copy())

    def by_asked_row(self, paid: dict[int, Floats]) -> dict[int, Floats]:
        """What the unknown points gave, by their rows among all the last points."""
        return {self._unknown[row]: given for row, given in paid.items()}

    def result_at(self, point: Floats) -> tuple[Floats, Floats] | None:
        """The score and the margins."""
        result = self._result(_keys(point[None])[0])
        return None if result is None else (result[: self._width], result[self._width :])

    def _result(self, key: bytes) -> Floats | None:
        if (row := self._rows.get(key)) is not None:
            return np.append(self._known.scores[row], self._known.margins[row])
        paid = self._paid.get(_digest(key)) if self._paid else None
        return None if paid is None else self._widened(paid)

    def _widened(self, result: bytes) -> Floats:
        """A failure may have come before the objective's own constraints did."""
        given = np.frombuffer(result)[: self._columns]
        return np.append(given, [FAILED_MARGIN] * (self._columns - len(given)))


def _digest(key: bytes) -> bytes:
    return blake2b(key, digest_size=16).digest()

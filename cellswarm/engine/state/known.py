"""Earlier trials, scored under the present job. A point among them is never paid for again."""

import re
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Ints
from cellswarm.engine.state.scoring import Scored
from cellswarm.engine.state.tally import Best
from cellswarm.method import Told
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.objectives.returned import FAILED_MARGIN
from cellswarm.problem import Problem
from cellswarm.record.known import Known
from cellswarm.scores import VALUE, VIOLATION

_COMPARISON = re.compile("[<>]|==")
_MOST_HINTS, _MOST_REMEMBERED = 1000, 10_000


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
        return Known.empty(problem.space.size), None
    responses = np.full((len(earlier.values), 1 + len(labels)), FAILED_MARGIN)
    responses[:, 0], valid, holds = earlier.values, np.isfinite(earlier.values), earlier.exact.copy()
    for row in np.flatnonzero(valid).tolist() if labels else ():
        if (margins := _margins(earlier.slack[row], labels)) is None:
            holds[row] = False
        else:
            responses[row, 1:] = margins
    scored = Scored(problem, earlier.points, Evaluations(responses, tuple(labels)))
    problem.weights, order = scored.weights, ranking(scored.scores)
    rows = order[holds[order]]
    hints = _distinct(earlier.points, order[~holds[order] & valid[order]])[:_MOST_HINTS]
    known = Known(earlier.points[rows], scored.scores[rows], scored.responses[rows, 1:], earlier.points[hints])
    if not len(rows) or known.scores[0, VALUE] == np.inf:
        return known, None
    return known, Best(known.points[0], responses[rows[0], 1:], earlier.outputs[rows[0]])


def _margins(slack: dict[str, Any], labels: list[str]) -> list[float] | None:
    """A constraint with two sides may have a slack for each."""
    if any(slack.get(label) is None for label in labels):
        return None
    margins = [-side for label in dict.fromkeys(labels) for side in np.ravel(slack[label]).tolist()]
    return margins if len(margins) == len(labels) else None


def ranking(scores: Floats) -> Ints:
    return np.lexsort((scores[:, VALUE], scores[:, VIOLATION]))


def merged(first: Known, second: Known, noisy: bool) -> Known:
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

    Where repairs can lead to the same discrete point twice, it also remembers the points that the run has paid for.
    """

    def __init__(self, problem: Problem) -> None:
        self._known = known = problem.known
        usable = not (problem.job.noisy or isinstance(problem.objective, Compiled))
        self._rows = dict(zip(_keys(known.points), range(len(known.points)), strict=True)) if usable else {}
        self._first_paid = len(known.points)
        self._remembers = usable and problem.repairs and bool(problem.space.levels.any())

    def __bool__(self) -> bool:
        return bool(self._rows) or self._remembers

    def unknown_among(self, points: Array, most: int) -> Array:
        """Up to `most` of the points that are not known. The points after those are left unanswered."""
        keys = _keys(points)
        found = np.array([self._rows.get(key, -1) for key in keys], np.int64)
        coming: dict[bytes, int] = {}  # the rows that `completed` will add
        for row in np.flatnonzero(found < 0).tolist() if self._has_room else ():
            found[row] = coming.get(keys[row], -1)
            coming.setdefault(keys[row], len(self._known.points) + len(coming))
        self._found = found[np.cumsum(found < 0) <= most]
        self._unknown: Array = points[np.flatnonzero(self._found < 0)]
        return self._unknown

    @property
    def _has_room(self) -> bool:
        return self._remembers and len(self._known.points) - self._first_paid < _MOST_REMEMBERED

    def remember(self, points: Array, scores: Floats, margins: Floats) -> None:
        if not (self._has_room and len(points)):
            return
        known, first = self._known, len(self._known.points)
        if known.margins.shape[1] != margins.shape[1]:  # only failures came before the objective's own constraints
            known = known._replace(margins=np.full((first, margins.shape[1]), FAILED_MARGIN))
        points_now, scores_now = np.vstack([known.points, points]), np.vstack([known.scores, scores])
        self._known = Known(points_now, scores_now, np.vstack([known.margins, margins]), known.hints)
        self._rows.update(zip(_keys(points), range(first, first + len(points)), strict=True))

    def remembered(self) -> Arrays:
        """The arguments with which `remember` brings a new object to this state."""
        return {name: getattr(self._known, name)[self._first_paid :] for name in ("points", "scores", "margins")}

    def completed(self, paid: Told) -> Told:
        """The answer to the last points: `paid` for those that were unknown, and the known results between."""
        self.remember(self._unknown, paid.scores, paid.margins)
        found, is_known = self._found, self._found >= 0
        scores, margins = np.empty((len(found), 2)), np.empty((len(found), paid.margins.shape[1]))
        scores[~is_known], margins[~is_known] = paid
        if is_known.any():
            scores[is_known], margins[is_known] = (
                self._known.scores[found[is_known]],
                self._known.margins[found[is_known]],
            )
        return Told(scores, margins)

    def by_asked_row(self, paid: dict[int, Floats]) -> dict[int, Floats]:
        """What the unknown points gave, by their rows among all the last points."""
        rows = np.flatnonzero(self._found < 0).tolist()
        return {rows[row]: given for row, given in paid.items()}

    def result_at(self, point: Floats) -> tuple[Floats, Floats] | None:
        """The score and the margins."""
        row = self._rows.get(_keys(point[None])[0])
        return None if row is None else (self._known.scores[row], self._known.margins[row])

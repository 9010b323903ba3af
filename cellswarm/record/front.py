"""The front of a job with several objectives: the feasible trials that no other dominates."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Ints
from cellswarm.record.rows import Row
from cellswarm.record.trial import OK
from cellswarm.record.trials import Trials

REFERENCE = 1.1  # of a hypervolume, in the scale of the front
_ARRAYS = "ids", "points", "values", "margins"


def nondominated(values: Floats, *, keep_equal: bool = True) -> Array:
    """A mask of the rows that no other dominates. Without `keep_equal`, it has only the first of equal rows."""
    import moocore  # a job with one objective does not wait for it

    return np.asarray(moocore.is_nondominated(values, keep_weakly=keep_equal)) if len(values) else np.empty(0, bool)


def scaled(values: Floats, front: Floats) -> Floats:
    """Each objective runs from 0 at the front's best to 1 at its worst. Halves keep the differences finite."""
    best = front.min(axis=0) / 2
    extent = front.max(axis=0) / 2 - best
    with np.errstate(over="ignore"):
        return ((values / 2 - best) / np.where(extent > 0, extent, np.maximum(np.abs(best), 1e-300))).clip(-1e9, 1e9)


def hypervolume(values: Floats, front: Floats) -> float:
    """The share of the box around `front` that these values dominate."""
    import moocore

    return float(moocore.hypervolume(scaled(values, front) / REFERENCE, ref=1.0))


def advance_beyond(values: Floats, front: Floats) -> float:
    """By what share of its extent the front would have to improve, so that none of these values lay beyond it."""
    import moocore

    both = np.vstack([front, values])
    return float(moocore.epsilon_additive(scaled(front, both), ref=scaled(values, both)))


@dataclass(frozen=True, eq=False)
class Front:
    """A row per trial. It never changes, so copies of a tally share it."""

    ids: Ints
    """Known trials count down from -1."""
    points: Floats
    values: Floats
    """Negated where they are maximized."""
    margins: Floats
    outputs: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By id."""

    @classmethod
    def empty(cls, objectives: int) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, 0)), np.empty((0, objectives)), np.empty((0, 0)))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        outputs = dict(json.loads(arrays["outputs"].item()))
        return cls(arrays["ids"], arrays["points"], arrays["values"], arrays["margins"], outputs)

    def arrays(self) -> Arrays:
        outputs = np.array(json.dumps(list(self.outputs.items())).encode())
        return {name: getattr(self, name) for name in _ARRAYS} | {"outputs": outputs}

    def __len__(self) -> int:
        return len(self.ids)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def chosen(self, rows: Array) -> "Front":
        ids = self.ids[rows]
        outputs = (
            {trial: self.outputs[trial] for trial in ids.tolist() if trial in self.outputs} if self.outputs else {}
        )
        return Front(ids, self.points[rows], self.values[rows], self.margins[rows], outputs)

    def joined(self, trials: "Front", *, keep_equal: bool = True) -> "tuple[Front, Floats]":
        """The front with these feasible trials, and the values of those that entered it."""
        kept = nondominated(np.vstack([self.values, trials.values]), keep_equal=keep_equal)
        stays, enters = kept[: len(self)], kept[len(self) :]
        if not enters.any():
            return self, trials.values[:0]
        new = trials.chosen(enters)
        if not stays.any():
            return new, new.values
        old = self if stays.all() else self.chosen(stays)
        ids, points, values, margins = (np.concatenate([getattr(old, name), getattr(new, name)]) for name in _ARRAYS)
        return Front(ids, points, values, margins, old.outputs | new.outputs), new.values

    def in_order(self) -> "Front":
        """From the best in the first objective to the worst."""
        return self.chosen(np.lexsort((self.ids, *self.values.T[::-1])))

    def balanced(self) -> int:
        """The row whose worst objective is least bad, each in the scale of the front."""
        shares = scaled(self.values, self.values)
        return int(np.lexsort((self.ids, shares.sum(axis=1), shares.max(axis=1)))[0])


class _FrontRows(Sequence[Row]):
    """Made only when they are read. Where `logged` has a trial, that also tells where and when it ran."""

    def __init__(self, front: Front, signs: Floats, labels: Sequence[str], logged: Sequence[Row] = ()) -> None:
        self._front, self._signs, self._labels, self._logged = front, signs, labels, logged

    @cached_property
    def _in_the_log(self) -> dict[int, Row]:
        ids = set(self._front.ids.tolist())
        return {row.id: row for row in self._logged if row.id in ids and row.status == OK}

    def __len__(self) -> int:
        return len(self._front)

    def __getitem__(self, index: Any) -> Any:
        front, trial = self._front, int(self._front.ids[index])
        if trial in self._in_the_log:
            return self._in_the_log[trial]
        values, margins = (self._signs * front.values[index]).tolist(), front.margins[index].tolist()
        return Row(trial, front.points[index], OK, values, margins, self._labels, "", front.outputs.get(trial, {}))


class FrontTrials(Trials):
    """A front as users see it."""

    def __init__(self, front: Front, signs: Floats, trials: Trials) -> None:
        assert trials.naming
        self._own_rows = _FrontRows(front, signs, trials.naming.labels or ())
        super().__init__(_FrontRows(front, signs, trials.naming.labels or (), trials.rows), trials.naming)

    @property
    def without_circumstances(self) -> Trials:
        """Without where and when each ran, which would take a pass through the log."""

        return Trials(self._own_rows, self.naming)

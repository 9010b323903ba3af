"""Problems with several objectives, and the measure of a run on one. All objectives are minimized."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import moocore
import numpy as np

from cellswarm.arrays import Floats

BUDGET = 5000
REFERENCE = 1.1
SHORTFALLS = np.logspace(-0.5, -4, 36)
"""The targets: by how much a hypervolume may fall short of that of all sides' joint front."""
_MOMENTS = np.unique(np.geomspace(1, BUDGET, 300).round().astype(int))


def _biobj(functions: list[int], dimensions: int, instance: int) -> list[str]:
    return [f"biobj-{function}-{dimensions}-{instance}" for function in functions]


TUNING = {
    "bbob-biobj": _biobj([2, 8, 17, 21, 28, 35, 46, 53], 5, 1),
    "pymoo": ["zdt1", "zdt4", "dtlz2", "dtlz3", "wfg4-2", "wfg8-3"],
    "constrained": ["osy", "welded_beam"],
}
REPORTED = {
    "bbob-biobj": _biobj([1, 6, 10, 14, 19, 24, 29, 33, 38, 42, 50, 55], 5, 4) + _biobj([3, 13, 31, 44], 10, 5),
    "ZDT": ["zdt2", "zdt3", "zdt6"],
    "DTLZ": ["dtlz1", "dtlz4", "dtlz5", "dtlz7"],
    "WFG": ["wfg1-2", "wfg2-3", "wfg6-2", "wfg7-3", "wfg9-2"],
    "constrained": ["bnh", "tnk", "srn", "ctp2", "c2dtlz2", "mw3"],
    "engineering": ["carside", "truss2d"],
}


class Case(NamedTuple):
    low: Floats
    high: Floats
    objectives: int
    constraints: int
    responses: Callable[[Floats], Floats]
    """For each row of points, the values and then the margins."""


def case_of(name: str) -> Case:
    kind, *numbers = name.split("-")
    if kind == "biobj":
        import cocoex

        function, dimensions, instance = map(int, numbers)
        suite = cocoex.Suite(
            "bbob-biobj", f"instances:{instance}", f"dimensions:{dimensions} function_indices:{function}"
        )
        one, side = suite.get_problem(0), np.full(dimensions, 5.0)
        return Case(-side, side, 2, 0, lambda points, kept=suite: np.array([one(point) for point in points]))
    from pymoo.problems import get_problem

    problem = get_problem(kind, **({"n_var": 10, "n_obj": int(numbers[0])} if numbers else {}))

    def responses(points: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"):
            return np.hstack(problem.evaluate(points, return_values_of=["F", "G"]))

    return Case(problem.xl.astype(float), problem.xu.astype(float), problem.n_obj, problem.n_ieq_constr, responses)


class Recorder:
    """Evaluates for an optimizer, and keeps the values in their order; infinite for a point that is not feasible."""

    def __init__(self, name: str, budget: int) -> None:
        self.case, self.budget = case_of(name), budget
        self._values: list[Floats] = []

    def __call__(self, points: Floats) -> Floats:
        responses, count = self.case.responses(np.atleast_2d(points)), self.case.objectives
        feasible = (responses[:, count:] <= 0).all(axis=1) & np.isfinite(responses).all(axis=1)
        self._values += list(np.where(feasible[:, None], responses[:, :count], np.inf))
        return responses

    @property
    def done(self) -> bool:
        return len(self._values) >= self.budget

    def values(self) -> Floats:
        return np.array(self._values[: self.budget])


class Measure:
    """Hypervolume, in the scale of the joint front of some runs on one problem."""

    def __init__(self, runs: list[Floats]) -> None:
        joint = np.vstack(runs)
        joint = moocore.filter_dominated(joint[np.isfinite(joint).all(axis=1)])
        self._ideal, self._extent = joint.min(axis=0), np.maximum(np.ptp(joint, axis=0), 1e-300)
        self.best = self.volume(joint)

    def volume(self, values: Floats) -> float:
        scaled = (values - self._ideal) / self._extent
        inside = scaled[(scaled < REFERENCE).all(axis=1)]
        return float(moocore.hypervolume(inside, ref=REFERENCE)) if len(inside) else 0.0

    def hits(self, values: Floats) -> Floats:
        """The evaluations, to within 3%, after which each target was reached; infinite if it never was."""
        moments = _MOMENTS[len(values) >= _MOMENTS]
        volumes = np.maximum.accumulate([self.volume(values[:moment]) for moment in moments])
        return np.append(moments, np.inf)[np.searchsorted(volumes, self.best - SHORTFALLS)]


def speed_up(peer: Floats, ours: Floats, budget: int = BUDGET) -> float:
    """The geometric mean over the targets that either side reached. A miss counts as three budgets."""
    either = np.isfinite(peer) | np.isfinite(ours)
    ratios = np.minimum(peer, 3 * budget)[either] / np.minimum(ours, 3 * budget)[either]
    return float(np.exp(np.log(ratios).mean())) if either.any() else np.nan

"""How a trust-region descent trades the value against the constraints, and the steps that follow from that."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.local.trust.models import Models
from cellswarm.auto.local.trust.subproblem import Subproblem

_CAUTION = 0.5  # deviations by which a step aims inside a constraint
_PENALTY = 2.0  # in multipliers
_LEAST_PENALTY, _MOST_PENALTY = 0.3, 100.0  # in units of the value per unit of the margin
_MOST_RAISE = 1e3


class Plan(NamedTuple):
    step: Floats
    gain: float
    """In merit, as the models expect it."""
    feasible: bool = True


class Merit:
    """A point's *merit* is its value, plus a penalty for each broken constraint. Less is better."""

    def __init__(self, half_bands: Floats) -> None:
        self._half_bands = half_bands
        self.multipliers = self._penalties = np.zeros(len(half_bands))

    def of(self, responses: Floats) -> float:
        return float(responses[0] + np.maximum(responses[1:], 0.0) @ self._penalties)

    def weights(self, responses: Floats) -> Floats:
        """How much each response matters near a point that has these."""
        return np.append(1.0, self.multipliers + self._penalties * (responses[1:] > 0))

    def plan(self, models: Models, responses: Floats, problem: Subproblem, clearance: float) -> Plan:
        """The step aims inside each constraint by `clearance` of its unit, and by the doubt in its model."""
        inside = np.minimum(clearance * problem.units[1:], self._half_bands)
        step, self.multipliers, feasible = problem.solve(inside, np.zeros(models.gradients.shape[1]))
        changes, deviations = models.predict(step)
        if deviations[1:].any():
            caution = np.minimum(_CAUTION * deviations[1:], self._half_bands - inside) if feasible else 0.0
            left_out = (changes - models.quadratic_changes(step))[1:]
            step, self.multipliers, feasible = problem.solve(inside + left_out + caution, step)
            changes, _ = models.predict(step)
        changes[0] = models.quadratic_changes(step)[0]
        self._set_penalties(problem.units[0] / problem.units[1:], responses, changes)
        return Plan(step, self.of(responses) - self.of(responses + changes), feasible)

    def _set_penalties(self, exchange_rates: Floats, responses: Floats, changes: Floats) -> None:
        """They exceed the multipliers, and make a step toward the feasible region count as a gain."""
        needed = np.maximum(_PENALTY * self.multipliers, 0.5 * self._penalties)
        needed = needed.clip(_LEAST_PENALTY * exchange_rates, _MOST_PENALTY * exchange_rates)
        self._penalties = np.nan_to_num(needed, posinf=0.0)
        relief = self.of(responses) - self.of(responses + changes) + changes[0]
        if 0 < relief < 2 * changes[0]:
            self._penalties *= min(2 * changes[0] / relief, _MOST_RAISE)

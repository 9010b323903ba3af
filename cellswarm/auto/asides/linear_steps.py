"""Bits under constraints: a linear model of the value and of each margin, and the integer program that it gives.

Flipping each bit of one point measures the model. Where it is exact, as for a knapsack or a cover, the next
evaluation is the optimum. Otherwise the steps stay within a trust region, and the model is measured again.
"""

import numpy as np

from cellswarm.arrays import Array, Floats, Genomes
from cellswarm.method import Budget
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.context import evaluations_left, score_of
from cellswarm.search.state import Stateful

FEWEST_BITS, MOST_BITS = 12, 2_000
_WATCHING, _MEASURING, _STEPPING, _DONE = range(4)
_MOST_COEFFICIENTS = 500_000
_MOST_MODELS, _MOST_STEPS = 12, 8  # the second is per model
_NODES, _GAP = 200, 2e-4  # the solver is bounded by its work, never by the clock
_FORESEEN = 1e-9  # of a response's largest effect, per bit
_INSIDE = 1e-5  # the same; it exceeds the solver's tolerance


class LinearSteps(Stateful):
    saved = (
        *("phase", "models", "steps", "radius", "base", "base_outcome", "flipped", "measured"),
        *("tried", "corrections", "best", "best_outcome"),
    )

    def __init__(self, bits: int, budget: Budget) -> None:
        self._budget, self.phase, self.models, self.steps = budget, _WATCHING, 0, 0
        self.radius = bits
        """The most bits that a step may flip."""
        self.base, self.base_outcome = np.zeros(bits, np.uint8), np.full(MARGINS, np.inf)
        self.flipped, self.measured = np.empty((0, MARGINS)), np.zeros(bits, bool)
        """The outcome of flipping each bit of the base, and whether it has come."""
        self.tried = np.empty((0, bits), np.uint8)
        """The step whose result is awaited, if any."""
        self.corrections = np.empty(0)
        """Added to the modelled margins, where the latest step broke a constraint that should have held."""
        self.best, self.best_outcome = self.base, self.base_outcome
        self._handed_out = 0

    @property
    def done(self) -> bool:
        return self.phase == _DONE

    def recall(self, genome: Genomes) -> Floats | None:
        """The outcome of the best point, of the base or of one of its flips."""
        if np.array_equal(genome, self.best) and self.models:
            return self.best_outcome
        bits = np.flatnonzero(genome != self.base)
        if not self.models or len(bits) > 1:
            return None
        if not len(bits):
            return self.base_outcome
        return self.flipped[bits[0]] if self.measured[bits[0]] else None

    def propose(self, count: int) -> Genomes:
        if self.phase == _MEASURING:
            bits = self._handed_out + np.flatnonzero(~self.measured[self._handed_out :])[:count]
            genomes = np.tile(self.base, (len(bits), 1))
            genomes[np.arange(len(bits)), bits] ^= 1
            self._handed_out = int(bits[-1]) + 1 if len(bits) else self._handed_out
            return genomes
        if self.phase == _STEPPING and not self._handed_out:
            self._handed_out = 1
            return self.tried
        return self.tried[:0]

    def observe(self, genome: Genomes, outcome: Floats) -> None:
        if self.phase != _WATCHING and len(outcome) != len(self.base_outcome):
            outcome = np.full(len(self.base_outcome), np.inf)
        if score_of(outcome) < score_of(self.best_outcome):
            self.best, self.best_outcome = genome.copy(), outcome.copy()
        if self.phase == _WATCHING and outcome[VALUE] < np.inf:
            self._measure_at_best()
        elif self.phase == _MEASURING and len(bits := np.flatnonzero(genome != self.base)) == 1:
            self.flipped[bits], self.measured[bits] = outcome, True
            if self.measured.all():
                self._step()
        elif self.phase == _STEPPING and np.array_equal(genome, self.tried[0]):
            self._learn_from(outcome)

    def _measure_at_best(self) -> None:
        """Or end, if no new model is worth its evaluations."""
        bits, margins = len(self.base), len(self.best_outcome) - MARGINS
        affordable = (2 if self.models else 1) * bits + 1 < evaluations_left(self._budget)
        suits = 0 < margins * bits <= _MOST_COEFFICIENTS and np.isfinite(self.best_outcome).all()
        moved = not self.models or np.count_nonzero(self.best != self.base) > 1
        if not (affordable and suits and moved and self.models < _MOST_MODELS):
            self.phase = _DONE
            return
        self.phase, self.models, self.steps, self._handed_out = _MEASURING, self.models + 1, 0, 0
        self.base, self.base_outcome, self.corrections = self.best, self.best_outcome, np.zeros(margins)
        self.flipped, self.measured = np.zeros((bits, MARGINS + margins)), np.zeros(bits, bool)

    def _effects(self) -> tuple[Floats, Floats, Array]:
        """What flipping each bit adds to each response, each response's largest effect, and which bits may flip."""
        usable = np.asarray(np.isfinite(self.flipped).all(axis=1))
        effects = np.where(usable[:, None], self.flipped[:, VALUE:] - self.base_outcome[VALUE:], 0.0)
        units = np.abs(effects).max(axis=0)
        return effects, np.where(units > 0, units, 1.0), usable

    def _step(self) -> None:
        flips = self._solve() if self.steps < _MOST_STEPS and self.radius > 1 else None
        if flips is None or flips.sum() < 2 or np.array_equal(self.base ^ flips, self.best):
            self._measure_at_best()
            return
        self.phase, self.steps, self._handed_out = _STEPPING, self.steps + 1, 0
        self.tried = (self.base ^ flips)[None]

    def _solve(self) -> Genomes | None:
        """Which bits to flip. If no step meets the modelled constraints, the one that breaks them least."""
        effects, units, usable = self._effects()
        effects, room = effects / units, -(self.base_outcome[MARGINS:] + self.corrections) / units[1:]
        flips = _integer_program(effects[:, 0], effects[:, 1:].T, room, usable, self.radius, may_break=False)
        if flips is None and self.base_outcome[VIOLATION] > 0:
            return _integer_program(1e-3 * effects[:, 0], effects[:, 1:].T, room, usable, self.radius, may_break=True)
        return flips

    def _learn_from(self, outcome: Floats) -> None:
        effects, units, _ = self._effects()
        flips = self.tried[0] ^ self.base
        errors = outcome[VALUE:] - self.base_outcome[VALUE:] - flips @ effects
        foreseen = np.abs(errors) <= _FORESEEN * units * len(flips)
        is_best = np.array_equal(self.tried[0], self.best)
        if foreseen.all() and outcome[VIOLATION] == 0 and self.radius >= len(flips):
            self.phase = _DONE
        elif is_best and outcome[VIOLATION] == 0:
            self.radius = min(2 * self.radius, len(flips))
            self._measure_at_best()
        else:
            broken = (outcome[MARGINS:] > 0) & np.isfinite(errors[1:])
            self.corrections = np.where(broken, np.maximum(errors[1:], self.corrections) + _INSIDE * units[1:], 0.0)
            if not (foreseen.all() or (broken.any() and self.steps % 2)):
                self.radius, self.corrections = int(flips.sum()) // 2, self.corrections / 4
            self._step()


def _integer_program(
    costs: Floats, rows: Floats, room: Floats, usable: Array, most: int, *, may_break: bool
) -> Genomes | None:
    """The cheapest choice of at most so many usable bits with `rows @ choice <= room`, or with the least excess."""
    from scipy import sparse  # slow to import, and most jobs never come here
    from scipy.optimize import Bounds, LinearConstraint, milp

    bits, excesses = len(costs), len(room) if may_break else 0
    matrix = sparse.vstack([sparse.csr_array(rows), np.ones((1, bits))])
    solved = milp(
        np.append(costs, np.ones(excesses)),
        integrality=np.arange(bits + excesses) < bits,
        bounds=Bounds(0, np.append(usable, np.full(excesses, np.inf))),
        constraints=LinearConstraint(
            sparse.hstack([matrix, -sparse.eye_array(len(room) + 1, excesses)]), ub=np.append(room, most)
        ),
        # After a presolve, HiGHS may print to the standard output.
        options={"node_limit": _NODES, "mip_rel_gap": _GAP, "presolve": False},
    )
    return None if solved.x is None else np.rint(solved.x[:bits]).astype(np.uint8)

"""What a search knows of a fit: the residuals that it asked for, those of the best point, and the slopes there."""

import math
from collections.abc import Callable

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.coding import real_coding
from cellswarm.method import Slopes, is_beside
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.box import Box
from cellswarm.search.known import KnownGenomes
from cellswarm.search.state import Stateful, under, within

_NEAR = 0.03  # standard errors: slopes that were measured this near the best point hold there too
_ASSUMED_ROUGHNESS = 1e-12
_NONE = np.empty(0)


class FitMemory(Stateful):
    """A `Calibration`. Residuals are large, so it keeps only those that were announced, until they are taken."""

    saved = (
        "genome",
        "score",
        "residuals",
        "jacobian",
        "linear",
        "roughness",
        "probed_at",
        "anchor",
        "leeway",
        "converged",
    )

    def __init__(self, problem: Problem, box: Box, known: KnownGenomes) -> None:
        self._usable = problem.sign > 0 and not problem.job.noisy and len(box.reals) > 0
        self.formula = _formula_of(problem) if self._usable else None
        """It gives a formula fit's residuals, which are read only at points that were paid for."""
        self._box, self._problem, self._known = box, problem, known
        self._announced: dict[bytes, Floats | None] = {}
        self.genome, self.score, self.residuals = _NONE, np.full(2, np.inf), _NONE
        """The best point whose residuals are known."""
        self.jacobian = np.zeros((len(box.reals), 0))
        """A descent's latest at a best point, with a row per real gene."""
        self.linear = np.zeros(len(box.reals), bool)
        """The real genes that were found to be coefficients of the model's terms."""
        self.roughness, self.probed_at = 0.0 if self.formula else _ASSUMED_ROUGHNESS, np.inf
        """The residuals' noise as a share of their size, and their sum of squares where that was measured."""
        self._slopes: Slopes | None = None
        self.anchor, self.leeway = _NONE, 0.0
        """The slopes hold for this genome, and wherever the residuals differ from its own by less than the leeway."""
        self.converged = False

    @property
    def present(self) -> bool:
        """Whether the job has turned out to be a fit."""
        return self.formula is not None or len(self.residuals) > 0

    @property
    def at_target(self) -> bool:
        target = self._problem.job.stop.target  # a resumed run may have another
        return target is not None and bool(self.score[VIOLATION] == 0 and self.score[VALUE] <= target)

    def receive(self, genome: Genomes, score: Floats, residuals: Floats) -> bool:
        if not self._usable or np.isnan(residuals[0]):  # a damaged log has forgotten them
            return False
        key, better = genome.tobytes(), score.tolist() < self.score.tolist()
        better = better and not (self.present and self._only_rivals_the_known(genome, score))
        if key in self._announced:
            self._announced[key] = residuals
        if better:
            self.genome, self.score, self.residuals = genome.copy(), score.copy(), residuals
        return better or key in self._announced

    def _only_rivals_the_known(self, genome: Genomes, score: Floats) -> bool:
        """A known trial has no residuals. While it is the best, only a point right beside it can stand in for it."""
        known = self._known
        if not known.count or score.tolist() < known.outcomes[0, :MARGINS].tolist():
            return False
        return not is_beside(genome, known.genomes[0], self._box.width)

    def announce(self, genomes: Genomes) -> None:
        for genome in genomes:
            self._announced.setdefault(genome.tobytes())

    def take(self, genomes: Genomes) -> list[Floats | None]:
        """None where the evaluation failed, or was not made now because its score was known."""
        return [self._announced.pop(genome.tobytes(), None) for genome in genomes]

    def keep_slopes(self, slopes: Slopes, anchor: Genomes, noise: float) -> None:
        deviation = math.sqrt(slopes.residuals @ slopes.residuals / len(slopes.residuals))
        self._slopes, self.anchor, self.leeway = slopes, anchor, _NEAR * deviation + 3 * noise

    @property
    def slopes(self) -> Slopes | None:
        slopes, box = self._slopes, self._box
        if slopes is None or np.array_equal(self.anchor, self.genome):
            return slopes
        shift = self.genome - slopes.genome
        changes = self.residuals - slopes.residuals, slopes.jacobian @ shift[box.reals]
        near = not shift[box.discrete].any() and all(math.sqrt(change @ change) <= self.leeway for change in changes)
        return slopes if near else None

    @property
    def wants_slopes(self) -> bool:
        return self.formula is None and self.present and self.slopes is None

    def snapshot(self) -> Arrays:
        if not self.present:
            return {}
        return super().snapshot() | under(self._slopes._asdict() if self._slopes else {}, "slopes")

    def restore(self, arrays: Arrays) -> None:
        if arrays:
            super().restore(arrays)
            self._slopes = Slopes(**slopes) if (slopes := within(arrays, "slopes")) else None


def _formula_of(problem: Problem) -> Callable[[Genomes], Floats] | None:
    if problem.job.objective.fit is None:
        return None
    from cellswarm.objectives.fit import Fit  # brings the formula compiler, which other jobs do without

    fit, coding = problem.objective, real_coding(problem.space, problem.starts)
    return (lambda genomes: fit.residuals(coding.points(genomes))) if isinstance(fit, Fit) else None

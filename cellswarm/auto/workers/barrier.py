"""The stages side by side, in batches of a fixed size, for `cells`."""

from collections.abc import Callable

from cellswarm.arrays import Arrays, Floats, Genomes
from cellswarm.method import Budget, Calibration, Proposer
from cellswarm.search.context import Asking

_STEP_EVALUATIONS, _LEAST_STEP_BATCHES = 10_000, 40
_STEP_RESIDUALS = 4_000_000  # a checkpoint holds those of the step under way


class InBatches:
    """A `Stepper` around a proposer.

    A proposer's snapshot leaves out what its stages have under way. So a step is many batches long, and ends by going
    on from the snapshot, just as a resumed run does.
    """

    def __init__(self, create: Callable[[Budget], Proposer], budget: Budget, cells: int) -> None:
        self._create, self._budget, self._cells = create, budget, cells
        self._proposer = create(budget)

    @property
    def calibration(self) -> Calibration | None:
        return getattr(self._proposer, "calibration", None)

    @property
    def noise(self) -> float:
        return getattr(self._proposer, "noise", 0.0)

    @property
    def _observations(self) -> int:
        return len(self.calibration.residuals) if self.calibration else 0

    def step(self) -> Asking[str | None]:
        for batches in range(max(_STEP_EVALUATIONS // self._cells, _LEAST_STEP_BATCHES)):
            if ended := self._proposer.ended:
                break
            if batches >= _LEAST_STEP_BATCHES and batches * self._cells * self._observations > _STEP_RESIDUALS:
                break
            yield from self._evaluate(self._proposer.propose(0, self._cells))
        self.restore(self.snapshot())
        return ended

    def _evaluate(self, genomes: Genomes) -> Asking[None]:
        """Rows that the budget cuts off are asked again, in case the run is extended."""
        done = 0
        while done < len(genomes):
            before = self._budget.spent
            scores, margins = yield genomes[done:]
            for row in range(min(len(genomes) - done, self._budget.spent - before)):
                self._proposer.observe(done, genomes[done], scores[row], margins[row])
                done += 1

    def snapshot(self) -> Arrays:
        return self._proposer.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._proposer = self._create(self._budget)
        self._proposer.restore(arrays)

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return self._proposer.recommendation()

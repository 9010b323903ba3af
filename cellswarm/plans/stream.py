"""Drives a search without a barrier. It is saved as its last snapshot; the log of trials has the rest."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Genomes, Ints
from cellswarm.method import Budget, Calibration, Stream
from cellswarm.native.one_thread import on_one_thread
from cellswarm.plans.procedure import stretched
from cellswarm.plans.search import Diverged, Piece, Search
from cellswarm.scores import VALUE

REPLAY_RESULTS = 20_000  # between two snapshots
_REPLAY_RESIDUALS = 4_000_000  # the log keeps those since the last snapshot
_LEAST_RESULTS = 50  # per worker, since a snapshot drops the steps under way


class StreamRunner(Search):
    def __init__(self, plan: Stream, budget: Budget, margins: int) -> None:
        """`margins` is how many the known trials have."""
        self.plan, self.budget, self._margins = plan, replace(budget), margins
        self.generation, self.proposed = 0, True
        self._latest: deque[Floats] = deque([np.full(2, np.inf)], maxlen=plan.count)
        self._begin({})

    def _begin(self, snapshot: Arrays) -> None:
        self._proposer = on_one_thread(self.plan.create, self.budget)
        if snapshot:
            on_one_thread(self._proposer.restore, snapshot)
        budget = self.budget
        self._snapshot = snapshot
        self._counts = np.array([budget.evaluations or 0, budget.spent, budget.stated, self._margins], np.int64)
        self._genomes: dict[int, Genomes] = {}
        self._results = self._residuals = 0

    @property
    def ended(self) -> str | None:
        return self._proposer.ended

    @property
    def calibration(self) -> Calibration | None:
        return getattr(self._proposer, "calibration", None)

    @property
    def noise(self) -> float:
        return getattr(self._proposer, "noise", 0.0)

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return self._proposer.recommendation()

    def propose(self, first: int, count: int, spent: int) -> Array:
        """The points of the trials from `first` on. `spent` have been handed out before them."""
        self.budget.spent = spent
        genomes = np.array(on_one_thread(self._proposer.propose, first, count), self.plan.coding.dtype)
        genomes = genomes.reshape(-1, self.plan.coding.width)
        self.budget.spent += len(genomes)
        self._genomes.update(enumerate(genomes, first))
        return self.plan.coding.points(genomes).astype(float)

    def observe(
        self,
        trial: int,
        point: Floats,
        score: Floats,
        margins: Floats,
        residuals: Floats | None = None,
        *,
        moved: bool = False,
    ) -> None:
        genome = self._genomes.pop(trial, None)
        if genome is None or moved:
            genome = self.plan.coding.genomes_of(point[None])[0]
        if score[VALUE] < np.inf:
            self._margins = len(margins)
        else:  # a replay knows the objective's constraints sooner than the live run did, and must not show it
            margins = np.full(self._margins, np.inf)
        if residuals is not None:
            self._residuals += len(residuals)
            if calibration := self.calibration:
                calibration.receive(genome, score, residuals)
        on_one_thread(self._proposer.observe, trial, genome, score.copy(), margins.copy())
        self._latest.append(score[:2])
        self._results += 1

    @property
    def snapshot_due(self) -> bool:
        bulky = self._residuals > _REPLAY_RESIDUALS and self._results > _LEAST_RESULTS * self.plan.count
        return bulky or self._results >= REPLAY_RESULTS

    def take_snapshot(self, budget: Budget | None = None) -> None:
        """The search goes on from its snapshot, exactly as a resumed one would; with `budget` if one is given."""
        snapshot = on_one_thread(self._proposer.snapshot)
        self.budget = replace(budget or self.budget)
        self._begin(snapshot)

    def pieces(self) -> Iterator[Piece]:
        yield "counts", 0, self._counts
        for name, array in self._snapshot.items():
            yield f"state.{name}", 0, array

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        arrays = {name: array for name, _, array in pieces}
        try:
            limit, spent, stated, self._margins = arrays.pop("counts").tolist()
            self.budget = Budget(limit or None, spent, bool(stated))
            self._begin({name.removeprefix("state."): array for name, array in arrays.items()})
        except (LookupError, ValueError, TypeError) as error:
            raise Diverged from error

    def portrait(self, cells: Ints) -> Arrays:
        return stretched(np.array(self._latest), cells, self.plan.count)

"""What the stages of a search share: the box, the random numbers, the evaluations and the best point."""

import math
from collections.abc import Generator
from typing import Any, TypeVar

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, best_row
from cellswarm.search.archive import MARGINS, Archive, joined, ranking
from cellswarm.search.box import Box
from cellswarm.search.calibration import FitMemory
from cellswarm.search.exactness import Exactness
from cellswarm.search.known import KnownGenomes
from cellswarm.search.offer import Arrival, Offer
from cellswarm.search.state import Stateful

T = TypeVar("T")
Asking = Generator[Any, Any, T]
"""Yields batches of genomes to be evaluated, and returns a T. Beside other stages it may also yield an `Offer`."""

_REMEMBERED_POINTS, _REMEMBERED_GENES = 2**14, 2**18
_MORE_IF_DISCRETE = 8  # where a search meets known points far more often
_ELSEWHERE = 1e-3  # of the box: a point that is nearer than this to the best is in the same place
_ENDLESS = 10**18
_SINGLES_AT_ONCE = 128


def evaluations_left(budget: Budget) -> int:
    return (budget.evaluations or _ENDLESS) - budget.spent


def score_of(outcome: Floats) -> list[float]:
    """Violation and value, in a form that `<` compares."""
    return outcome.tolist()[:MARGINS]


@kernel
def _is_near(point: Floats, other: Floats) -> bool:
    near = True
    for gene in range(len(point)):
        near &= abs(point[gene] - other[gene]) <= _ELSEWHERE
    return near


class SearchContext(Stateful):
    """No point is paid for twice, unless the objective is noisy. With `cells`, every batch has that many rows.

    With `workers`, stages run side by side. Whoever runs them then keeps the archive, and answers their batches.
    """

    saved = ("rng", "archive", "best", "best_score", "favourite", "spent", "calibration", "exactness")

    def __init__(self, problem: Problem, budget: Budget, cells: int | None, workers: int = 0) -> None:
        self.box, self._budget, self.cells, self.noisy = Box(problem.space), budget, cells, bool(problem.job.noisy)
        self.repairs = problem.repairs
        """Whether a point past a constraint is moved before it is evaluated, which would spoil a difference."""
        remembered = max(min(_REMEMBERED_POINTS, _REMEMBERED_GENES // self.box.size), 4)
        self._capacity = remembered if len(self.box.reals) else _MORE_IF_DISCRETE * remembered
        self.known = KnownGenomes(problem, self.box)
        self.rng, self.calibration = self.known.rng, FitMemory(problem, self.box, self.known)
        self.archive = Archive(self.box.size, self._capacity, self.known.archive)
        self.exactness = Exactness(self.archive)
        self.best = self.box.uniform(self.rng, 1)[0]
        self.best_score = np.full(2, np.inf)
        if self.known.count:
            self.consider(self.known.genomes[0], self.known.outcomes[0])
        self.favourite = self.best
        """The point that a model holds best. Under noise, `best` is only the luckiest."""
        self.spent = 0
        self.workers = workers
        self.running: object = None
        self.holder: object = None
        """Side by side: the track whose step is running, and the one that found the best point."""

    @property
    def left(self) -> int:
        return evaluations_left(self._budget)

    @property
    def stated_budget(self) -> int | None:
        return self._budget.evaluations if self._budget.stated else None

    @property
    def found(self) -> bool:
        return bool(self.best_score[VALUE] < np.inf)

    @property
    def best_genome(self) -> Floats:
        """The genome as it was evaluated. Scaling `best` back may miss it by a rounding."""
        genomes, outcomes = self.evaluations()
        return genomes[ranking(outcomes)[0]].copy() if len(genomes) else self.box.genomes(self.best[None])[0]

    @property
    def holds_best(self) -> bool:
        """Whether no stage beside the running one found the best point."""
        return self.holder is self.running

    @property
    def varied(self) -> bool:
        """Whether any two evaluations differ in their score."""
        return bool((self.evaluations()[1][:, :MARGINS] != self.best_score).any())

    @property
    def constrained(self) -> bool:
        return self.archive.outcomes.shape[1] > MARGINS

    @property
    def exhausted(self) -> bool:
        return not self.noisy and self.archive.distinct >= self.box.count

    def evaluations(self, latest: int | None = None) -> tuple[Floats, Floats]:
        """The genomes and outcomes that models may read: the best known trials and the archive, or only the latest."""
        archive, known = self.archive, self.known
        rows = slice(0 if latest is None else max(archive.count - latest, 0), archive.count)
        genomes, outcomes = archive.genomes[rows], archive.outcomes[rows]
        if latest is not None or not known.count:
            return genomes, outcomes
        return np.concatenate([known.genomes, genomes]), joined(known.outcomes, outcomes)

    def consider(self, genome: Floats, outcome: Floats) -> bool:
        """Make this the best point if it is better. Returns whether it was."""
        better = score_of(outcome) < self.best_score.tolist()
        if better:
            self.best, self.best_score = genome / self.box.width, outcome[:MARGINS].copy()
        return better

    def is_at_best(self, point: Floats) -> bool:
        return _is_near(point.ravel(), self.best)

    def in_whole_batches(self, count: int) -> int:
        """The count, rounded up to a multiple of `cells`."""
        size = self.cells or 1
        return math.ceil(count / size) * size

    def evaluate(self, points: Floats) -> Asking[Floats]:
        """An outcome for each point of the box. The first evaluations must not wait for a kernel to compile."""
        return self.evaluate_genomes(self.box.compiled_genomes(points) if self.spent else self.box.genomes(points))

    def evaluate_singly(self, point: Floats, genes: Ints, moved: Floats) -> Asking[Floats]:
        """An outcome for each of these genes, when it alone is moved. Memory grows only as the point's size."""
        outcomes, at_once = [], self.in_whole_batches(_SINGLES_AT_ONCE)
        for first in range(0, len(genes), at_once):
            part = slice(first, first + at_once)
            points = point[None].repeat(len(genes[part]), axis=0)
            points[np.arange(len(points)), genes[part]] = moved[part]
            outcomes.append((yield from self.evaluate(points)))
        return np.concatenate(outcomes)

    def evaluate_genomes(self, genomes: Floats) -> Asking[Floats]:
        if self.workers:
            outcomes: Floats = yield genomes
            return outcomes
        archive = self.archive
        archive.make_room()
        first, keys = archive.count, archive.keys(genomes)
        if self.noisy or archive.all_unseen(keys):
            yield from self._pay(genomes, keys)
            return archive.outcomes[first : first + len(genomes)].copy()
        yield from self._pay(archive.unseen(genomes))
        return archive.recall(genomes)

    def collect(self, offer: Offer, count: int) -> Asking[list[Arrival]]:
        """Beside other stages: the next results of an offer. They are fewer if it has nothing new to draw."""
        offer.awaited = count
        yield offer
        arrivals, offer.arrivals = offer.arrivals, []
        return arrivals

    def explore(self, count: int) -> Asking[None]:
        """Pay for points anywhere in the box, new ones as far as there are any."""
        self.archive.make_room()
        genomes = self.new_genomes(count)
        yield from self._pay(genomes if len(genomes) else self.box.genomes(self.best[None]))

    def new_genomes(self, count: int) -> Floats:
        box = self.box
        if self.noisy:
            return box.genomes(box.latin(self.rng, count))
        if box.count > min(self._capacity + self.known.count, 4 * (self.archive.distinct + count)):
            return self.archive.unseen(box.genomes(box.latin(self.rng, count)))
        # Few points are left, and chance would be slow to find them.
        return self.rng.permutation(self.archive.unseen(box.every_genome()))[: max(count, int(box.count) // 32)]

    def _filled(self, genomes: Floats) -> Floats:
        """Workers that a batch would leave idle try points around the best, or else anywhere."""
        box, size = self.box, self.in_whole_batches(len(genomes))
        if not (idle := size - len(genomes)):
            return genomes
        extra = box.around(self.rng, self.best, idle, 1e-3) if self.found else box.uniform(self.rng, idle)
        genomes = np.vstack([genomes, box.genomes(extra)])
        if not self.noisy and len(genomes := self.archive.unseen(genomes)) < size:
            genomes = self.archive.unseen(np.vstack([genomes, self.new_genomes(2 * size)]))
        return genomes[:size]

    def _pay(self, genomes: Floats, keys: list[bytes] | None = None) -> Asking[None]:
        """Rows that the budget cuts off are asked again, in case the run is extended."""
        if self.cells:
            genomes, keys = self._filled(genomes), None
        keys = keys or self.archive.keys(genomes)
        while keys:
            before, batch = self._budget.spent, genomes[: self.cells]
            told = yield batch
            paid = min(len(batch), self._budget.spent - before)
            self.archive.add(batch[:paid], told, keys[:paid])
            leader = best_row(told.scores)
            self.consider(batch[leader], told.scores[leader])
            self.spent, genomes, keys = self.spent + paid, genomes[paid:], keys[paid:]

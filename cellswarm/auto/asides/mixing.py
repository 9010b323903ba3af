"""Mixes an aside's trials into those of a search, with or without a barrier."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from cellswarm.arrays import Arrays, Floats, Genomes, Ints
from cellswarm.method import Budget, Calibration, Proposer, Stepper, Told
from cellswarm.search.context import Asking, evaluations_left
from cellswarm.search.state import under, within


class Aside(Protocol):
    """It sees every result until it is done, and its own trials go before the search's."""

    @property
    def done(self) -> bool: ...

    def propose(self, count: int) -> Genomes:
        """At most that many genomes. After `restore`, it proposes again those whose results it still lacks."""

    def observe(self, genome: Genomes, outcome: Floats) -> None: ...

    def snapshot(self) -> Arrays: ...

    def restore(self, arrays: Arrays) -> None: ...


class _Mixed:
    """`name` is the aside's in a snapshot. A snapshot without it is of a search that ran alone."""

    def __init__(self, search: Stepper | Proposer, aside: Aside, name: str) -> None:
        self._inner, self._aside, self._name = search, aside, name

    @property
    def calibration(self) -> Calibration | None:
        return getattr(self._inner, "calibration", None)

    @property
    def noise(self) -> float:
        return float(getattr(self._aside, "noise", 0.0))

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return self._inner.recommendation()

    def snapshot(self) -> Arrays:
        return self._inner.snapshot() | under(self._aside.snapshot(), self._name)

    def restore(self, arrays: Arrays) -> None:
        self._inner.restore(arrays)
        if own := within(arrays, self._name):
            self._aside.restore(own)


class BetweenBatches(_Mixed):
    """A `Stepper`. The search does not see the aside's results."""

    def __init__(self, search: Stepper, aside: Aside, name: str, budget: Budget) -> None:
        super().__init__(search, aside, name)
        self._search, self._budget = search, budget

    @property
    def portrait(self) -> Callable[[Ints], Arrays] | None:
        return getattr(self._search, "portrait", None)

    def step(self) -> Asking[str | None]:
        return self._search.step() if self._aside.done else self._mixed_step()

    def _mixed_step(self) -> Asking[str | None]:
        steps, told = self._search.step(), None
        while True:
            try:
                batch = steps.send(told)  # type: ignore[arg-type]
            except StopIteration as end:
                return end.value
            told = yield from self._watched(batch)
            # A search counts by the budget how many of its rows were cut off, so nothing may follow such a batch.
            while evaluations_left(self._budget) > 0 and len(own := self._aside.propose(1)):
                yield from self._watched(own)

    def _watched(self, batch: Genomes) -> Asking[Told]:
        before = self._budget.spent
        told: Told = yield batch
        if not self._aside.done:
            for genome, outcome in zip(batch[: self._budget.spent - before], np.hstack(told), strict=False):
                self._aside.observe(genome, outcome)
        return told


class AmongTrials(_Mixed):
    """A `Proposer`. The search takes the aside's trials as ones that were measured unasked."""

    def __init__(self, search: Proposer, aside: Aside, name: str) -> None:
        super().__init__(search, aside, name)
        self._search = search

    @property
    def ended(self) -> str | None:
        return self._search.ended

    def propose(self, first: int, count: int) -> Genomes:
        if self._aside.done or not count or not len(own := self._aside.propose(count)):
            return self._search.propose(first, count)
        for trial, genome in enumerate(own, first):
            self.reserve(trial, genome)
        return np.concatenate([own, self._search.propose(first + len(own), count - len(own))])

    def reserve(self, trial: int, genome: Genomes) -> None:
        if reserve := getattr(self._search, "reserve", None):
            reserve(trial, genome)

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        if not self._aside.done:
            self._aside.observe(genome, np.concatenate([score, margins]))
        self._search.observe(trial, genome, score, margins)

"""`auto` on real, whole and mixed variables: an opening, and then stages that take turns."""

from typing import Protocol

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.descents import Descents
from cellswarm.auto.local.least_squares import Residuals
from cellswarm.auto.modelled import Nearby, Widening
from cellswarm.auto.opening import first_points, open_search
from cellswarm.auto.ring import Ring
from cellswarm.auto.schedule import Schedule
from cellswarm.coding import Coding
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.search.arena import Asking
from cellswarm.search.stepper import Search

WIDENING, DESCENTS, NEARBY, RING = range(4)
_NOBODY = -1
_LONGEST_TURN = 5000  # evaluations per gene, times the stage's share


class Stage(Protocol):
    @property
    def futile(self) -> bool:
        """Whether its last turn gave a reason to expect little of the next."""

    def step(self) -> Asking[bool]:
        """Returns whether the stage's turn is over."""


class Portfolio(Search):
    def __init__(self, problem: Problem, coding: Coding, budget: Budget, cells: int | None) -> None:
        super().__init__(problem, coding, budget, cells)
        arena, residuals = self.arena, _residuals(problem, coding)
        self.widening, self.nearby, self.ring = Widening(arena), Nearby(arena), Ring(problem, arena)
        self.descents = Descents(arena, residuals, self.nearby)
        self._stages: list[Stage] = [self.widening, self.descents, self.nearby, self.ring]
        self.schedule = Schedule(np.array(self._shares(fit=residuals is not None)))
        self.opened, self.playing, self.turn_ends = False, _NOBODY, 0.0

    def _shares(self, *, fit: bool) -> list[float]:
        """Of the budget, at first: for wide runs, descents, nearby runs and the ring."""
        box = self.arena.box
        if self.arena.noisy:
            return [0.7, 0, 0, 0.3 * box.unordered.any()]
        if fit:
            return [0.03, 0.93, 0.01, 0.03]
        return [0.25, 0.3, 0.1, 0.35] if len(box.discrete) else [0.52, 0.18, 0.1, 0.2]

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        """Under noise, the middle of the trials is a better guess than the luckiest of them."""
        if self.lost or not self.arena.noisy:
            return None
        point = self.widening.gaussian.mean if self.widening.gaussian.age > 5 else self.arena.favourite
        return self.arena.box.genomes(point[None])[0], np.full(2, np.inf)

    def _first_points(self) -> int:
        return first_points(self.arena)

    def _turn(self) -> Asking[bool]:
        arena, before = self.arena, self.arena.spent
        if not self.opened:
            yield from open_search(arena, self.descents)
            self.opened = True
            self._moved_on()
            return False
        if self._last_call():
            yield from self.descents.polish()
            return False
        if self.playing == _NOBODY:
            self._begin_turn()
        ended = yield from self._stages[self.playing].step()
        over = ended or arena.spent > self.turn_ends
        if over and self.descents.unpolished and not arena.noisy:
            yield from self.descents.polish()
        self.schedule.charge(self.playing, max(1, arena.spent - before))
        if over:
            self._end_turn()
        return ended

    def _begin_turn(self) -> None:
        handed_over = self.nearby.running and not self.nearby.gaussian.age
        self.playing = NEARBY if handed_over else self.schedule.choose()
        self.turn_ends = self.arena.spent + _LONGEST_TURN * self.arena.box.size * self.schedule.share(self.playing)

    def _end_turn(self) -> None:
        if self._moved_on():
            self.schedule.reward(self.playing)
        elif self.playing != WIDENING:  # which answers a futile run with more cells
            self.schedule.note(self.playing, futile=self._stages[self.playing].futile)
        self.playing = _NOBODY

    def _last_call(self) -> bool:
        """Whether the budget is about to end on a best point that a descent may still improve."""
        arena = self.arena
        return not arena.noisy and self.descents.unpolished and arena.left < min(40 * arena.box.size, arena.spent / 8)


def _residuals(problem: Problem, coding: Coding) -> Residuals | None:
    if problem.job.objective.fit is None or problem.sign < 0:
        return None
    from cellswarm.objectives.fit import Fit  # brings the formula compiler, which other jobs do without

    fit = problem.objective
    return (lambda genomes: fit.residuals(coding.points(genomes))) if isinstance(fit, Fit) else None

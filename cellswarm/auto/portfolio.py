"""`auto` on real, whole and mixed variables: an opening, and then one stage at a time, each for a spell."""

from typing import Protocol

import numpy as np

from cellswarm.arrays import Floats, Genomes
from cellswarm.auto.descents import Descents
from cellswarm.auto.fit.strategy import FitFirst
from cellswarm.auto.opening import first_points, open_search
from cellswarm.auto.ring import Ring
from cellswarm.auto.runs import favourite, nearby_run, wide_run
from cellswarm.auto.schedule import Schedule
from cellswarm.auto.starts import spans_decades
from cellswarm.auto.surrogate import Surrogate
from cellswarm.coding import Coding
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.correlated import Correlated
from cellswarm.search.landmark import Landmark
from cellswarm.search.state import Stateful
from cellswarm.search.stepper import Search

WIDENING, DESCENTS, NEARBY, RING = range(4)
_NOBODY = -1
_CONSTRAINED_DESCENT = 0.25  # what its evaluations count for, so that descents get more of them
_HEAD_START = 40  # evaluations per gene that nearby runs and the ring owe at first, since their spells are long
_LONGEST_SPELL = 5000  # evaluations per gene, times the stage's share


class Stage(Protocol):
    @property
    def futile(self) -> bool:
        """Whether its last spell gave a reason to expect little of the next."""

    def step(self) -> Asking[bool]:
        """Returns whether the stage's spell is over."""


def one_at_a_time(problem: Problem, coding: Coding, budget: Budget) -> Search:
    context = SearchContext(problem, budget, None)
    landmark = Landmark(problem, budget, context)
    strategy = FitFirst(context, Portfolio(problem, context, landmark), coding.starts)
    return Search(context, landmark, strategy, coding.starts)


class Portfolio(Stateful):
    """A `Strategy`. A *spell* is the time for which one stage has the search to itself."""

    saved = ("widening", "nearby", "ring", "descents", "schedule", "opened", "playing", "spell_ends")
    stored_as = {"spell_ends": "turn_ends"}

    def __init__(self, problem: Problem, context: SearchContext, landmark: Landmark) -> None:
        self.context, self._landmark = context, landmark
        self.widening = Correlated(context, wide_run, Surrogate(context))
        self.nearby = Correlated(context, nearby_run, Surrogate(context))
        self.ring = Ring(problem, context)
        self.descents = Descents(context, self.nearby)
        self._stages: list[Stage] = [self.widening, self.descents, self.nearby, self.ring]
        self.schedule = Schedule(np.array(self._shares()))
        if not len(context.box.discrete):
            self.schedule.debts[NEARBY:] *= _HEAD_START * context.box.size
        self.opened, self.playing, self.spell_ends = False, _NOBODY, 0.0

    def _shares(self) -> list[float]:
        """Of the budget, at first: for wide runs, descents, nearby runs and the ring."""
        box = self.context.box
        if self.context.noisy:
            return [0.7, 0, 0, 0.3 if box.unordered.any() else 0]
        if spans_decades(self.context):
            return [0.2, 0.65, 0.05, 0.1]
        return [0.25, 0.3, 0.1, 0.35] if len(box.discrete) else [0.35, 0.48, 0.05, 0.12]

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return favourite(self.widening)

    @property
    def first_points(self) -> int:
        """The models' probes along the axes do the work of a larger sample."""
        return 2 if self.descents.allowance.suits_the_opening else first_points(self.context)

    def step(self) -> Asking[bool]:
        context, before = self.context, self.context.spent
        if not self.opened:
            yield from open_search(context, self.descents)
            self.opened = True
            self._landmark.follow_best()
            return False
        if self._last_call():
            yield from self.descents.polish()
            return False
        if self.playing == _NOBODY:
            self._begin_spell()
        ended = yield from self._stages[self.playing].step()
        over = ended or context.spent > self.spell_ends
        if over and self.descents.unpolished and not context.noisy:
            yield from self.descents.polish()
        cost = _CONSTRAINED_DESCENT if self.playing == DESCENTS and context.constrained else 1.0
        self.schedule.charge(self.playing, cost * max(1, context.spent - before))
        if over:
            self._end_spell()
        return ended

    def _begin_spell(self) -> None:
        handed_over = self.nearby.running and not self.nearby.gaussian.age
        self.playing = NEARBY if handed_over else self.schedule.choose()
        self.spell_ends = self.context.spent + _LONGEST_SPELL * self.context.box.size * self.schedule.share(
            self.playing
        )

    def _end_spell(self) -> None:
        if self._landmark.follow_best():
            self.schedule.reward(self.playing)
        else:
            self.schedule.note(self.playing, futile=self._stages[self.playing].futile)
        self.playing = _NOBODY

    def _last_call(self) -> bool:
        """Whether the budget is about to end on a best point that a descent may still improve."""
        context = self.context
        return (
            not context.noisy
            and self.descents.unpolished
            and context.left < min(40 * context.box.size, context.spent / 8)
        )

"""What every search does around its strategy: the starts, a way off a plateau, and an end of its own."""

from typing import Protocol

from cellswarm.arrays import Floats, Genomes
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.landmark import Landmark
from cellswarm.search.state import Stateful

_IDLE_STEPS = 8


def default_budget(genes: int) -> int:
    return min(max(10_000 * genes, 30_000), 1_000_000)


class Strategy(Protocol):
    """How a search goes on once two evaluations differ. It is Stateful."""

    @property
    def first_points(self) -> int:
        """How many points to try blindly before its first step."""

    def step(self) -> Asking[bool]:
        """Returns whether the search could end here."""

    def recommendation(self) -> tuple[Genomes, Floats] | None: ...


class Search(Stateful):
    """The `Stepper` that runs a strategy."""

    saved = ("context", "landmark", "strategy", "lost", "idle_steps")
    stored_as = {"context": "arena", "landmark": "", "strategy": "", "idle_steps": "idle_turns"}

    def __init__(self, context: SearchContext, landmark: Landmark, strategy: Strategy, starts: Genomes) -> None:
        self.context, self.landmark, self.strategy, self._starts = context, landmark, strategy, starts
        self.calibration = context.calibration
        self.lost = True
        """True until two evaluations differ."""
        self.idle_steps = 0

    def step(self) -> Asking[str | None]:
        context, before = self.context, self.context.spent
        if context.exhausted:
            return f"evaluated all {context.box.count:,.0f} possible points"
        if self.lost:
            yield from self._look_around()
            return None
        between_runs = yield from self.strategy.step()
        # Where the stages keep proposing old points, as in a small discrete space, new ones are forced.
        self.idle_steps = self.idle_steps + 1 if context.spent == before else max(0, self.idle_steps - 1)
        if self.idle_steps >= _IDLE_STEPS:
            yield from context.explore(self._blind_batch())
            self.idle_steps = 0
        return self.landmark.why_converged() if between_runs else None

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return None if self.lost else self.strategy.recommendation()

    def _look_around(self) -> Asking[None]:
        context = self.context
        if not context.spent:
            yield from context.evaluate_genomes(self._starts)
            yield from context.evaluate_genomes(context.known.hints)
        informed = context.known.count >= self.strategy.first_points and context.varied
        if not (informed or context.exhausted):
            yield from context.explore(self._blind_batch())
        # The first results may have shown a fit, which wants more of them.
        self.lost = not context.varied or context.spent + context.known.count < self.strategy.first_points

    def _blind_batch(self) -> int:
        return self.context.in_whole_batches(max(self.strategy.first_points, min(self.context.spent // 8, 256)))

"""What every search does around its own turns: the starts, a way off a plateau, and an end of its own."""

from cellswarm.arrays import Floats, Genomes
from cellswarm.coding import Coding
from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.scores import VIOLATION
from cellswarm.search.archive import MARGINS
from cellswarm.search.arena import Arena, Asking
from cellswarm.search.state import Stateful

_IDLE_TURNS = 8


def default_budget(genes: int) -> int:
    return min(max(10_000 * genes, 30_000), 1_000_000)


class Search(Stateful):
    """A `Stepper`. Subclasses say what a turn is."""

    def __init__(self, problem: Problem, coding: Coding, budget: Budget, cells: int | None) -> None:
        self._starts, self._budget, self._has_target = coding.starts, budget, problem.job.stop.target is not None
        self.arena = Arena(problem, budget, cells)
        self.lost = True
        """Until two evaluations differ."""
        self.idle_turns = 0
        self.landmark, self.landmark_at = self.arena.best, 0
        """The best point when it last moved elsewhere, and the evaluations made by then."""

    def step(self) -> Asking[str | None]:
        arena, before = self.arena, self.arena.spent
        if arena.exhausted:
            return f"evaluated all {arena.box.count:,.0f} possible points"
        if self.lost:
            yield from self._look_around()
            return None
        between_runs = yield from self._turn()
        # Where the stages keep proposing known points, as in a small discrete space, new ones are forced.
        self.idle_turns = self.idle_turns + 1 if arena.spent == before else max(0, self.idle_turns - 1)
        if self.idle_turns >= _IDLE_TURNS:
            yield from arena.explore(self._blind_batch())
            self.idle_turns = 0
        return self._why_over() if between_runs else None

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        return None

    def _turn(self) -> Asking[bool]:
        """Returns whether the search could end here."""
        raise NotImplementedError

    def _first_points(self) -> int:
        raise NotImplementedError

    def _look_around(self) -> Asking[None]:
        arena = self.arena
        if not arena.spent:
            yield from arena.evaluate_genomes(self._starts)
        if not arena.exhausted:
            yield from arena.explore(self._blind_batch())
        self.lost = bool((arena.archive.outcomes[: arena.archive.count, :MARGINS] == arena.best_score).all())

    def _blind_batch(self) -> int:
        return self.arena.in_whole_batches(max(self._first_points(), min(self.arena.spent // 8, 256)))

    def _moved_on(self) -> bool:
        """Whether the best point has moved elsewhere since this was last asked."""
        moved = not self.arena.is_at_best(self.landmark)
        if moved:
            self.landmark, self.landmark_at = self.arena.best, self.arena.spent
        return moved

    def _why_over(self) -> str | None:
        arena = self.arena
        self._moved_on()
        since = arena.spent - self.landmark_at
        if self._budget.stated or self._has_target or arena.best_score[VIOLATION] > 0:
            return None
        genes = arena.box.size
        if since < max(250 * (genes + 1) * min(genes + 2, 12), 2 * self.landmark_at):
            return None
        return f"converged: the last {since:,} evaluations, with fresh starts, found no better region"

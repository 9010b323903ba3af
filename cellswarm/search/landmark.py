"""Where the best point lies and since when, from which follows the end of a job that states no stop."""

from cellswarm.method import Budget
from cellswarm.problem import Problem
from cellswarm.scores import VIOLATION
from cellswarm.search.context import SearchContext
from cellswarm.search.state import Stateful


class Landmark(Stateful):
    saved = ("point", "found_at")
    stored_as = {"point": "landmark", "found_at": "landmark_at"}

    def __init__(self, problem: Problem, budget: Budget, context: SearchContext) -> None:
        self._context, self._budget, self._has_target = context, budget, problem.job.stop.target is not None
        self.point, self.found_at = context.best, 0
        """The best point when it last moved elsewhere, and the evaluations made by then."""

    def follow_best(self) -> bool:
        """Returns whether the best point has moved elsewhere since the last call."""
        moved = not self._context.is_at_best(self.point)
        if moved:
            self.point, self.found_at = self._context.best, self._context.spent
        return moved

    def why_converged(self) -> str | None:
        context, genes = self._context, self._context.box.size
        self.follow_best()
        since = context.spent - self.found_at
        if self._budget.stated or self._has_target or context.best_score[VIOLATION] > 0:
            return None
        if context.calibration.present:
            return (
                "converged: descents from fresh starts found no better fit" if context.calibration.converged else None
            )
        if since < max(250 * (genes + 1) * min(genes + 2, 12), 2 * self.found_at):
            return None
        return f"converged: the last {since:,} evaluations, with fresh starts, found no better region"

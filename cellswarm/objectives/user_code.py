"""An objective that runs a user's function or command, in this process or in a child."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from cellswarm.arrays import Array
from cellswarm.calling.answers import Answer, Answering, Failure, Task
from cellswarm.calling.child import in_child
from cellswarm.calling.pickling import pickled
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.forms import Form
from cellswarm.objectives.returned import Interrupted, evaluations_of


@dataclass(kw_only=True)
class UserCode(Called):
    task: Task | bytes
    """Once pickled, it runs only in a child."""
    form: Form
    timeout: float | None = None
    is_function: bool = True
    """A function's error output is shown as it comes, and a value that is no number is its author's mistake."""

    @contextmanager
    def open(self, *, isolated: bool) -> Iterator[Callable[[Array], Evaluations]]:
        task = pickled(self.task) if (isolated or self.timeout) and not isinstance(self.task, bytes) else self.task
        opened = in_child(task, self.timeout, echo=self.is_function) if isinstance(task, bytes) else task.opened(None)
        with opened as answering:
            yield partial(self._evaluate, answering)

    def _evaluate(self, answering: Answering, points: Array) -> Evaluations:
        answers: list[Answer] = []
        try:
            answers += self._together(answering, points) if self.vectorized else answering(self.form.each(points))
        except KeyboardInterrupt:
            raise Interrupted(evaluations_of(answers)) from None
        return evaluations_of(answers)

    def _together(self, answering: Answering, points: Array) -> list[Answer]:
        """A call that fails is repeated row by row: else a point's fate would depend on how the batch was shared."""
        if len(points) == points.shape[1] > 1:  # given a square, a function that works by columns would pass unseen
            return self._together(answering, points[:1]) + self._together(answering, points[1:])
        [answers] = answering([self.form.together(points)])
        if not isinstance(answers, Failure):
            return list(answers)
        if len(points) == 1 or answers.cause == "no number":
            return [answers] * len(points)
        return [self._together(answering, point[None])[0] for point in points]

"""An objective that runs a user's function or command, in this process or in a child."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from cellswarm.arrays import Array
from cellswarm.calling.answers import Answer, Answering, Failure, Task
from cellswarm.calling.child import Launcher
from cellswarm.calling.pickling import pickled
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.forms import Form
from cellswarm.objectives.returned import Interrupted, completed_evaluations


@dataclass(kw_only=True)
class UserCode(Called):
    task: Task | bytes
    """Once pickled, it runs only in a child."""
    form: Form
    timeout: float | None = None
    is_function: bool = True
    """A function's error output is shown as it comes, and a value that is no number is its author's mistake."""

    @property
    def needs_child(self) -> bool:
        return bool(self.timeout) or isinstance(self.task, bytes)

    @contextmanager
    def open(self) -> Iterator[Callable[[Array], Evaluations]]:
        """Load it in this process."""
        assert not isinstance(self.task, bytes)
        with self.task.opened(None) as answering:
            yield partial(self._evaluate, answering)

    def launcher(self, environment: dict[str, str], *, load_once: bool) -> Launcher:
        task = self.task if isinstance(self.task, bytes) else pickled(self.task)
        return Launcher(
            task, is_function=self.is_function, timeout=self.timeout, environment=environment, load_once=load_once
        )

    @contextmanager
    def open_worker(self, launcher: Launcher, environment: dict[str, str]) -> Iterator[Callable[[Array], Evaluations]]:
        with launcher.worker(environment) as answering:
            yield partial(self._evaluate, answering)

    def _evaluate(self, answering: Answering, points: Array) -> Evaluations:
        answers: list[Answer] = []
        try:
            answers += self._together(answering, points) if self.vectorized else answering(self.form.each(points))
        except KeyboardInterrupt:
            raise Interrupted(completed_evaluations(self, answers, points)) from None
        return completed_evaluations(self, answers, points)

    def _together(self, answering: Answering, points: Array) -> list[Answer]:
        """A call that fails is repeated row by row: else a point's fate would depend on how the batch was shared."""
        if len(groups := self.form.alike(points)) > 1:
            by_row: dict[int, Answer] = {}
            for rows in groups:
                by_row.update(zip(rows.tolist(), self._together(answering, points[rows]), strict=True))
            return [by_row[row] for row in range(len(points))]
        if len(points) == points.shape[1] > 1:  # given a square, a function that works by columns would pass unseen
            return self._together(answering, points[:1]) + self._together(answering, points[1:])
        [answers] = answering([self.form.together(points)])
        if not isinstance(answers, Failure):
            return list(answers)
        if len(points) == 1 or answers.cause == "no number":
            return [answers] * len(points)
        return [self._together(answering, point[None])[0] for point in points]

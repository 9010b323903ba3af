"""A stage's steps, run beside those of other stages."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.workers.trials import FAILED, Trials, Waiter
from cellswarm.search.archive import joined
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.offer import Offer

_MOST_FREE_REQUESTS = 6  # in a row, which ask only for points that were tried before
_LONGEST_PAUSE = 128  # proposals


class Batch:
    """Genomes that a stage needs all of, as it does when it runs alone."""

    recalls = True

    def __init__(self, size: int) -> None:
        self.outcomes, self._missing, self.open = [FAILED] * size, size, 0

    @property
    def answered(self) -> bool:
        return not self._missing

    def receive(self, note: Any, genome: Floats, outcome: Floats, *, changed: bool = False) -> None:
        """The outcome of a point that the user changed says nothing of the point that was asked for."""
        self.outcomes[note] = FAILED if changed else outcome
        self._missing -= 1


class Track:
    """It repeats `step` whenever that is `wanted`, and waits only for its own points.

    `breadth` is how many open points it can put to good use. `on_step` is told what each step returned.
    """

    def __init__(
        self,
        context: SearchContext,
        step: Callable[[], Asking[Any]],
        wanted: Callable[[], bool] = lambda: True,
        breadth: Callable[[], float] = lambda: np.inf,
    ) -> None:
        self._context, self._step, self._wanted, self._breadth = context, step, wanted, breadth
        self.on_step: Callable[[Track, Any], None] = lambda track, returned: None
        self.moved_best = False
        """Whether it has found a better point elsewhere, since its last spell ended."""
        self._steps: Asking[Any] | None = None
        self._request: Batch | Offer = Batch(0)
        self._queue: deque[tuple[Floats, Any]] = deque()
        self._dry_at = -1
        """How many of an offer's points were open when it last drew nothing new."""
        self._pause = self._paused_for = 0

    @property
    def full(self) -> bool:
        return self._request.open >= self._breadth()

    def next_point(self, trials: Trials) -> tuple[Floats, Waiter] | None:
        """A genome that is new, or None if the track has to wait."""
        if self._paused_for:
            self._paused_for -= 1
            return None
        for _ in range(_MOST_FREE_REQUESTS):
            if self._steps is None and not self._wanted():
                return None
            if self._request.answered:
                self._resume()
            if found := self._first_new(trials) or self._draw_new(trials):
                self._pause = 0
                return found
            if self._request.open and not self._request.answered:
                return None
            if not (self._request.answered or self._request.recalls):  # its stage must hear that an offer ran dry
                self._resume()
        self._paused_for = self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
        return None

    def _draw_new(self, trials: Trials) -> tuple[Floats, Waiter] | None:
        offer = self._request
        if not isinstance(offer, Offer) or offer.answered or offer.open == self._dry_at:
            return None
        self._queue.extend(offer.draw())
        found = self._first_new(trials)
        self._dry_at = -1 if found or offer.recalls else offer.open
        return found

    def _first_new(self, trials: Trials) -> tuple[Floats, Waiter] | None:
        while self._queue and not self._request.answered:
            genome, note = self._queue.popleft()
            waiter = Waiter(self._request, note, self)
            if trials.is_new(genome):
                return genome, waiter
            if self._request.recalls:
                trials.answer(genome, waiter)
        return None

    def _resume(self) -> None:
        """Run the stage up to its next request."""
        request, self._dry_at = self._request, -1
        self._queue.clear()
        self._context.running = self
        reply = None
        if self._steps is None:
            self._steps = self._step()
        elif isinstance(request, Batch):
            reply = joined(*map(np.atleast_2d, request.outcomes), self._context.archive.outcomes[:0])
        try:
            asked = self._steps.send(reply)
        except StopIteration as end:
            self._request, self._steps = Batch(0), None
            self.on_step(self, end.value)
            return
        if isinstance(asked, Offer):
            self._request = asked
        else:
            self._request = Batch(len(asked))
            self._queue.extend(zip(asked, range(len(asked)), strict=True))

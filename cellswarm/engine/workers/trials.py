"""Hands single trials to workers, wherever those are, and collects their results."""

import math
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from cellswarm.arrays import Array
from cellswarm.engine.evaluators import Local
from cellswarm.objectives.base import Evaluations
from cellswarm.problem import Problem

_LOOK_SECONDS = 0.05  # between looks for workers that have joined


class Executor(Protocol):
    @property
    def capacity(self) -> int:
        """The workers that exist now."""

    def submit(self, points: Array, generation: int, first: int, seconds: float, /) -> Future[Evaluations]:
        """Have a worker call `Local.timed`."""

    def check(self) -> None:
        """Raise what keeps the workers from going on."""

    def places(self) -> list[dict[str, Any]]: ...

    def close(self) -> None: ...


class InProcess:
    """For a compiled objective, which takes less time than a message to a worker."""

    def __init__(self, problem: Problem, capacity: int) -> None:
        self.capacity, self._evaluator = capacity, Local(problem)

    def submit(self, *task: Any) -> Future[Evaluations]:
        future: Future[Evaluations] = Future()
        future.set_result(self._evaluator.timed(*task))
        return future

    def check(self) -> None:
        pass

    def places(self) -> list[dict[str, Any]]:
        return []

    def close(self) -> None:
        self._evaluator.close()


class Workers:
    """Results arrive in other threads, where Ctrl-C cannot strike."""

    def __init__(self, executor: Executor, count: int) -> None:
        self._executor, self._count = executor, count
        self._known_capacity = executor.capacity
        self._under_way: set[int] = set()
        self._ended: list[tuple[int, Evaluations]] = []
        self._arrivals: SimpleQueue[None] = SimpleQueue()
        self._error: BaseException | None = None

    @property
    def capacity(self) -> int:
        """The workers that exist now."""
        return self._executor.capacity

    @property
    def free(self) -> int:
        """How many more evaluations can start now. A trial holds its worker until `finished` has returned it."""
        self._known_capacity = self._executor.capacity
        return max(0, self._known_capacity - len(self._under_way))

    def start(self, trial: int, point: Array) -> None:
        # The pair keys a compiled objective's noise. The first `count` trials count as the first generation.
        generation, cell = divmod(trial, self._count)
        self._under_way.add(trial)
        future = self._executor.submit(point[None].copy(), generation, cell, math.inf)
        future.add_done_callback(partial(self._arrive, trial))

    def _arrive(self, trial: int, future: Future[Evaluations]) -> None:
        if error := future.exception():
            self._error = error
        else:
            self._ended.append((trial, future.result()))
        self._arrivals.put(None)

    def finished(self, timeout: float) -> list[tuple[int, Evaluations]]:
        """Wait until a trial has ended, a worker has joined, or `timeout` has passed. Return the ended trials.

        An error is raised only when no result is left to return.
        """
        deadline = time.monotonic() + timeout
        while not self._ended:
            self._executor.check()
            if self._error:
                raise self._error
            if (left := deadline - time.monotonic()) <= 0 or self._executor.capacity > self._known_capacity:
                self._known_capacity = self._executor.capacity
                break
            with suppress(Empty):
                self._arrivals.get(timeout=min(left, _LOOK_SECONDS))
        while not self._arrivals.empty():
            self._arrivals.get()
        ended = self._ended[:]
        self._under_way.difference_update(trial for trial, _ in ended)
        # This comes last: Python runs no signal handler between it and the return, so Ctrl-C loses nothing.
        del self._ended[: len(ended)]
        return ended

    def places(self) -> list[dict[str, Any]]:
        """Where each worker is."""
        return self._executor.places()

    def close(self) -> None:
        """Kill what is under way, and all that it started."""
        self._executor.close()

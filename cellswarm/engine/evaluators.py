"""Evaluates points outside the fused loop, on this machine: one after another, or on several workers at once."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.calling.answers import OUTPUT_FAULT
from cellswarm.calling.child import FAREWELL_SECONDS, Launcher
from cellswarm.calling.resources import allow_open_files, environments_here, require_memory_for_processes
from cellswarm.engine.halting import Halt, Halted
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.objectives.returned import Interrupted, joined
from cellswarm.objectives.user_code import UserCode
from cellswarm.problem import Problem
from cellswarm.scores import CAUSES, cause_of

CHUNK_SECONDS = 0.02  # work is done in chunks of about this length, between which a run can stop
_LOOKS_PER_CHUNK = 4  # at the clock
Finished = Iterator[tuple[Ints, Evaluations]]


def takes_whole_batches(problem: Problem) -> bool:
    return not isinstance(problem.objective, Called) or problem.objective.vectorized


def finished_before(halt: Halt) -> Evaluations:
    """Of a call during which a signal came: the rows that had ended by then."""
    interruption = halt.interruption
    return interruption.finished if isinstance(interruption, Interrupted) else Evaluations(np.empty((0, 1)))


class Local:
    """One evaluation at a time. Given a `launcher`, it is that launcher's worker `name`, with its `environment`."""

    def __init__(
        self,
        problem: Problem,
        launcher: Launcher | None = None,
        environment: dict[str, str] | None = None,
        name: str = "",
    ) -> None:
        self.problem, self._name = problem, name
        objective, resources = problem.objective, problem.job.objective.resources
        self._call: Callable[[Array], Evaluations] | None = None
        with ExitStack() as stack:
            if isinstance(objective, UserCode) and (launcher or resources or objective.needs_child):
                if not launcher:
                    [environment] = environments_here(resources, 1)
                    launcher = stack.enter_context(closing(objective.launcher(environment, load_once=False)))
                self._call = stack.enter_context(objective.open_worker(launcher, environment or {}))
            elif isinstance(objective, Called):
                self._call = stack.enter_context(objective.open())
            self._open = stack.pop_all()
        self.vectorized = takes_whole_batches(problem)
        self._is_built_in = not isinstance(objective, Called) and problem.job.objective.python is None
        self.cost = CHUNK_SECONDS
        """Seconds per evaluation. It falls slowly, since one quick failure says little about the next call."""

    def call(self, points: Array, generation: int, first: int = 0) -> Evaluations:
        return self._call(points) if self._call else evaluate_compiled(self.problem, points, generation, first)

    def evaluate(self, points: Array, generation: int, first: int = 0) -> Evaluations:
        """`call`, with where and when it ran."""
        began = time.perf_counter()
        try:
            evaluations = self.call(points, generation, first)
        except Interrupted as interruption:
            interruption.finished = self.stamped(interruption.finished, time.perf_counter() - began)
            raise
        evaluations = self.stamped(evaluations, time.perf_counter() - began)
        if generation == 0:
            self._refuse_malformed(points, evaluations)
        return evaluations

    def stamped(self, evaluations: Evaluations, seconds: float) -> Evaluations:
        """Evaluations that have just ended, after that many seconds. They set the `cost`."""
        self.cost = max(seconds / max(1, len(evaluations.responses)), 0.5 * self.cost, 1e-9)
        return evaluations._replace(worker=self._name, started=time.time() - seconds, seconds=seconds)

    def _refuse_malformed(self, points: Array, evaluations: Evaluations) -> None:
        """Only at the start: later it counts as a failure, so that a rare slip does not cost a long run."""
        objective = self.problem.objective
        if isinstance(objective, UserCode) and objective.is_function:
            for row, message in evaluations.messages.items():
                if CAUSES[cause_of(evaluations.responses, row)] == "no number" and not message.startswith(OUTPUT_FAULT):
                    raise BadInput(f"{message}, at {self.problem.space.named(points[row])!s:.200}", "objective")

    def timed(self, points: Array, generation: int, first: int, seconds: float) -> Evaluations:
        """Evaluate the first points, until about `seconds` have passed."""
        if self.vectorized or len(points) == 1:
            return self.evaluate(points, generation, first)
        parts, deadline = [], time.perf_counter() + seconds
        for part in np.array_split(points, min(len(points), _LOOKS_PER_CHUNK)):
            parts.append(self.evaluate(part, generation))
            if time.perf_counter() > deadline:
                break
        return joined(parts)

    def map(self, points: Array, rows: Ints, generation: int, singly: bool, halted: Callable[[], bool]) -> Finished:
        """`singly`: report each evaluation as it ends, for a journal."""
        at_once = self.vectorized and not self._is_built_in
        while len(rows) and not halted():
            size = len(rows) if at_once else 1 if singly else max(1, int(CHUNK_SECONDS / self.cost))
            chunk, rows = rows[:size], rows[size:]
            try:
                evaluations = self.evaluate(points[chunk], generation, int(chunk[0]))
            except Interrupted as interruption:
                if count := len(interruption.finished.responses):
                    yield chunk[:count], interruption.finished
                raise
            yield chunk, evaluations

    def close(self) -> None:
        self._open.close()


class WorkerThreads:
    """Several workers on this machine, given by number with what each adds to its environment.

    A thread drives each of them, and takes the next task when it is free. A task is the arguments of `Local.timed`.
    """

    def __init__(
        self, problem: Problem, environments: dict[int, dict[str, str]], halted: Callable[[], bool] = lambda: False
    ) -> None:
        allow_open_files(len(environments))
        self._problem, self._launcher = problem, _launcher(problem, list(environments.values()))
        self._tasks: SimpleQueue[tuple[Future[Evaluations], tuple[Any, ...]] | None] = SimpleQueue()
        self._loaded: list[str] = []
        self._latest: dict[int, Future[Evaluations]] = {}
        self._error: BaseException | None = None
        self._threads = {
            number: threading.Thread(target=self._drive, args=(number, environment), daemon=True)
            for number, environment in environments.items()
        }
        try:
            for thread in self._threads.values():
                thread.start()
            while not self._loaded:
                self.check()
                if halted():
                    raise Halted
                time.sleep(0.005)
        except BaseException:
            self.close()
            raise

    @property
    def capacity(self) -> int:
        """The workers that have loaded the objective by now."""
        return len(self._loaded)

    def check(self) -> None:
        """Raise what has kept a worker from starting."""
        if self._error:
            raise self._error

    def submit(self, *task: Any) -> Future[Evaluations]:
        future: Future[Evaluations] = Future()
        self._tasks.put((future, task))
        return future

    def work(self, *task: Any) -> Evaluations:
        return self.submit(*task).result()

    def places(self) -> list[dict[str, Any]]:
        return [{"host": socket.gethostname(), "node": "", "pid": os.getpid()}] * self.capacity

    def _drive(self, number: int, environment: dict[str, str]) -> None:
        name = f"{socket.gethostname()}/{number}"
        try:
            with closing(Local(self._problem, self._launcher, environment, name)) as evaluator:
                self._loaded.append(name)
                for future, task in iter(self._tasks.get, None):
                    self._latest[number] = future
                    try:
                        future.set_result(evaluator.timed(*task))
                    except Exception as error:
                        future.set_exception(error)
        except Exception as error:
            self._error = error

    def close(self) -> None:
        """Idle workers get a moment for their exit handlers. What is under way is killed."""
        with suppress(Empty):
            while True:
                self._tasks.get_nowait()
        running = {number: thread for number, thread in self._threads.items() if thread.is_alive()}
        for _ in self._threads:
            self._tasks.put(None)
        busy = {number for number, future in self._latest.copy().items() if not future.done()}
        try:
            if self._loaded:
                _join([thread for number, thread in running.items() if number not in busy])
        finally:
            if self._launcher:
                self._launcher.close()
        _join(list(running.values()))


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + FAREWELL_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _launcher(problem: Problem, environments: list[dict[str, str]]) -> Launcher | None:
    objective, resources = problem.objective, problem.job.objective.resources
    if not isinstance(objective, UserCode):
        return None
    if objective.is_function:
        require_memory_for_processes(len(environments))
    # A GPU cannot be used across a fork. Libraries read their thread variables as the launcher loads them.
    load_once = len(environments) > 1 and not (resources and resources.gpus)
    return objective.launcher(environments[0], load_once=load_once)

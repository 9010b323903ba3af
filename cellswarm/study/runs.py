"""Carries out a study's runs, here or on Ray."""

import math
import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any

from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actor_queue import ActorQueue
from cellswarm.engine.on_ray.address import default_address
from cellswarm.engine.state.run import Run
from cellswarm.job import Resources
from cellswarm.problem import Problem
from cellswarm.study.design import variant

Task = tuple[int, int]  # the index of a problem, and a seed
Record = dict[str, Any]
Finished = list[tuple[Task, Record]]

_BATCH_SECONDS, _BATCH_RUNS = 0.5, 200
_MOST_KEPT_SLOTS = 1000  # a longer point is found again by running its seed


class Worker:
    def __init__(self, problems: list[Problem], environments: dict[int, dict[str, str]]) -> None:
        self.problems = problems
        for environment in environments.values():
            os.environ.update(environment)

    def work(self, tasks: list[Task]) -> Finished:
        """Do the first tasks, and return soon, so that little is lost in an interruption."""
        finished, deadline = [], time.monotonic() + _BATCH_SECONDS
        for task in tasks:
            finished.append((task, self._run(*task)))
            if time.monotonic() > deadline:
                break
        return finished

    def _run(self, index: int, seed: int) -> Record:
        problem = self.problems[index]
        result = Driver(Run(variant(problem, problem.job.model_copy(update={"seed": seed})))).execute()
        if result.stopped == "interrupted":
            raise KeyboardInterrupt
        record = {name: result[name] for name in ("seed", "fun", "success", "nfev", "nit", "seconds")}
        record["nfev_to_best"] = result.history[-1]["nfev"] if result.history else None
        record["message"] = result.message
        record["x"] = result.x if problem.space.size <= _MOST_KEPT_SLOTS else None
        return {name: value for name, value in result.details.items() if isinstance(value, int | float)} | record


def carry_out(
    problems: list[Problem], tasks: list[Task], shards: int | None, address: str | None
) -> Iterator[Finished]:
    """Yield the runs as they finish. Without `shards`, each CPU has a worker."""
    if shards == 0 or not tasks:
        worker = Worker(problems, {})
        return (worker.work([task]) for task in tasks)
    # A study that asks for no shards does not depend on a RAY_ADDRESS that was set for other tools.
    cluster.connect(address if shards else address or default_address() or "local")
    workers = min(shards or max(1, cluster.free_cpus()), len(tasks))
    return _on_ray(problems, deque(tasks), workers)


def _on_ray(problems: list[Problem], waiting: deque[Task], workers: int) -> Iterator[Finished]:
    running: dict[Future[Finished], list[Task]] = {}
    with closing(ActorQueue(partial(Worker, problems), workers, _largest_resources(problems))) as queue:
        while waiting or running:
            while waiting and len(running) < queue.capacity:
                size = min(_BATCH_RUNS, math.ceil(len(waiting) / (2 * workers)))
                batch = [waiting.popleft() for _ in range(size)]
                running[queue.submit(batch)] = batch
            for future in queue.wait(running):
                batch, finished = running.pop(future), future.result()
                waiting.extendleft(reversed(batch[len(finished) :]))
                yield finished


def _largest_resources(problems: list[Problem]) -> Resources | None:
    """Any worker may get any problem."""
    largest: dict[str, Any] = {}
    for problem in problems:
        for name, amount in problem.job.objective.resources or ():
            if amount is not None:
                largest[name] = max(amount, largest.get(name, 0))
    return Resources.parse(largest) if largest else None

"""Carries out a study's runs, here or on Ray."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import MOST_LOSSES, ActorGroup, WorkerLost, gather
from cellswarm.engine.run import Run
from cellswarm.errors import RunError
from cellswarm.problem import Problem
from cellswarm.study.design import variant

Task = tuple[int, int]  # the index of a problem, and a seed
Record = dict[str, Any]
Finished = list[tuple[Task, Record]]

_BATCH_SECONDS, _BATCH_RUNS = 0.5, 200


class Worker:
    def __init__(self, problems: list[Problem]) -> None:
        self.problems = problems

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
        return {name: value for name, value in result.details.items() if isinstance(value, int | float)} | record


def carry_out(
    problems: list[Problem], tasks: list[Task], shards: int | None, address: str | None
) -> Iterator[Finished]:
    """Yield the runs as they finish. Without `shards`, each CPU has a worker."""
    if shards == 0 or not tasks:
        worker = Worker(problems)
        return (worker.work([task]) for task in tasks)
    connection = cluster.connect(address)
    workers = min(shards or max(1, cluster.free_cpus()), len(tasks))
    if workers > (most := cluster.most_cpus()) and not connection.embedded:
        raise RunError(f"{workers:,} workers cannot be placed: the cluster has at most {most:,} CPUs")
    return _on_ray(problems, deque(tasks), workers)


def _on_ray(problems: list[Problem], waiting: deque[Task], workers: int) -> Iterator[Finished]:
    import ray

    crew = ActorGroup(lambda: Worker(problems), [()] * workers)
    idle, losses = list(range(workers)), 0
    busy: dict[Any, tuple[int, list[Task]]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                size = min(_BATCH_RUNS, -(-len(waiting) // (2 * workers)))
                member, batch = idle.pop(), [waiting.popleft() for _ in range(size)]
                busy[crew.call(member, "work", batch)] = member, batch
            (reference,), _ = ray.wait(list(busy))
            member, batch = busy.pop(reference)
            try:
                finished, losses = gather(reference), 0
            except WorkerLost:
                finished, losses = [], losses + 1
                if losses > MOST_LOSSES * workers:
                    raise
                crew.hire([member])
            waiting.extendleft(reversed(batch[len(finished) :]))
            idle.append(member)
            yield finished
    finally:
        crew.dismiss(reuse=len(idle) == workers)

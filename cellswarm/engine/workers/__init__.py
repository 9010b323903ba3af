"""What evaluates for `workers = N`: single trials, started as workers become free and taken back as they end."""

from collections.abc import Callable
from functools import partial

from cellswarm.calling.resources import environments_here
from cellswarm.engine.evaluators import WorkerThreads
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actor_queue import ActorQueue
from cellswarm.engine.workers.trials import InProcess, Workers
from cellswarm.objectives.base import Called
from cellswarm.problem import Problem

__all__ = ["Workers", "open_workers"]


def open_workers(problem: Problem, count: int, address: str | None, halted: Callable[[], bool]) -> Workers:
    """Up to `count` workers. It returns when the first can start, and raises Halted if `halted` ends that wait."""
    resources = problem.job.objective.resources
    if not isinstance(problem.objective, Called):
        return Workers(InProcess(problem, count), count)
    if not cluster.is_elsewhere(address):
        return Workers(WorkerThreads(problem, dict(enumerate(environments_here(resources, count))), halted), count)
    cluster.connect(address)
    return Workers(ActorQueue(partial(WorkerThreads, problem), count, resources, halted, per_node=True), count)

"""How many shards a run gets. This decides its speed, never its answer."""

import time

import numpy as np
import psutil

from cellswarm.calling.pickling import pickled
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import evaluate_compiled
from cellswarm.errors import RunError
from cellswarm.method import Cells, Stream
from cellswarm.objectives.base import Called, Compiled

_GENES_IN_ONE_PROCESS = 100_000_000
ACTOR_BYTES = 150 << 20  # Python, Ray and numba, before any cells
_SAMPLE_SECONDS, _BRIEF_GENERATION_SECONDS = 0.005, 1.0


def fused(run: Run) -> bool:
    return isinstance(run.plan, Cells) and isinstance(run.problem.objective, Compiled) and not run.repair


def on_workers(run: Run) -> bool:
    """Whether the job's `workers` evaluate. A compiled objective with generations is quicker without them."""
    return bool(run.problem.job.workers) and (isinstance(run.plan, Stream) or isinstance(run.problem.objective, Called))


def shardable(run: Run) -> bool:
    """Whether shards hold blocks of cells. Otherwise they are a pool that evaluates."""
    return fused(run) and isinstance(run.plan, Cells) and run.plan.topology != "whole"


def outlasts_clock(run: Run) -> bool:
    """Whether one generation would take longer than `seconds` leaves. The fused loop cannot stop within one."""
    job = run.problem.job
    if not (run.stop.seconds and fused(run)) or job.objective.python or run.stopped():
        return False
    seconds = _seconds_per_evaluation(run) * run.plan.count / (job.shards or 1)
    return seconds > max(run.stop.seconds - run.tally.seconds, _BRIEF_GENERATION_SECONDS)


def _seconds_per_evaluation(run: Run) -> float:
    """Of a built-in objective, by samples that double until the clock can be trusted. Their values are not used."""
    coding, rows = run.plan.coding, 1
    point = coding.points(np.zeros((1, coding.width), coding.dtype))
    evaluate_compiled(run.problem, point[:0], 0)  # loads the kernel
    while True:
        points, began = np.repeat(point, rows, axis=0), time.thread_time()
        evaluate_compiled(run.problem, points, 0)
        if (seconds := time.thread_time() - began) > _SAMPLE_SECONDS or rows >= run.plan.count:
            return seconds / rows
        rows *= 2


def most_shards(run: Run) -> int:
    """A block holds at least `radius` cells."""
    radius = run.plan.radius if shardable(run) and isinstance(run.plan, Cells) else 0
    return run.plan.count // max(1, radius)


def may_move(run: Run) -> bool:
    objective = run.problem.objective
    left_open = run.problem.job.shards is None and not run.problem.job.workers
    return left_open and (not isinstance(objective, Called) or objective.may_move)


def initial_shards(run: Run, address: str | None, cpus: int | None = None) -> int:
    """Those that the job asks for. If it leaves them out: none, or all `cpus` for a run that cannot start here."""
    shards = run.problem.job.shards
    if on_workers(run):
        return 0
    if shards is None:
        sent_away = address and isinstance(run.problem.objective, Called)
        too_large = shardable(run) and run.plan.count * run.plan.coding.width > _GENES_IN_ONE_PROCESS
        shards = max(1, cluster.free_cpus() if cpus is None else cpus) if sent_away or too_large else 0
    return min(shards, most_shards(run))


def first_shards(run: Run, address: str | None, cpus: int | None) -> int:
    """Connect if the run begins on Ray or names a cluster, and return its shards. Refuse what can never be placed."""
    if not initial_shards(run, address, cpus=1):
        if address and run.problem.job.shards is None:
            cluster.connect(address)  # a wrong address must show now, not when the run moves
        return 0
    connection, shards = connect(run, address), initial_shards(run, address, cpus)
    if connection.embedded and shards > (fitting := psutil.virtual_memory().total // ACTOR_BYTES):
        raise RunError(f"{shards:,} shards cannot be placed: this machine has memory for at most {fitting:,}")
    return shards


def connect(run: Run, address: str | None) -> cluster.Connection:
    if not cluster.current():
        pickled(run.problem)  # what cannot be sent is named before the wait for Ray
    return cluster.connect(address)

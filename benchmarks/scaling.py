"""What shards give and cost: memory, rate beside independent processes, and the exchange.

python -m benchmarks.scaling [memory] [rate] [exchange] [keeping]     Linux, with two idle cores
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import psutil

import cellswarm
from benchmarks.common import fastest, table
from cellswarm.api.jobs import prepare
from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import actors
from cellswarm.engine.saving import checkpoint
from cellswarm.job import Job

CELLS, VARIABLES = 100_000, 100
METHODS = {"ring (ccla-ec)": ("ccla-ec", "cells"), "swarm (pso)": ("pso", "particles")}
BIT_SWARM = {"swarm (la-pso, 8 bits a variable)": ("la-pso", "particles")}
RUN_SECONDS, PAIRS = 2.0, 9
EXCHANGE_SHARDS, EXCHANGE_STEPS, WINDOW_STEPS = (2, 4, 8, 16), 100_000, 1000


def job_of(kind: str, cells: int, generations: int, shards: int, seed: int = 1) -> dict[str, Any]:
    name, count = (METHODS | BIT_SWARM)[kind]
    return {
        "objective": {"benchmark": "rosenbrock", "dimensions": VARIABLES},
        "method": {"name": name, count: cells} | ({"bits": 8} if kind in BIT_SWARM else {}),
        "stop": {"generations": generations},
        "seed": seed,
        "shards": shards,
    }


def watched(job: dict[str, Any], watch: Callable[[Driver], None], **options: Any) -> None:
    Driver(prepare(Job.parse(job), None), watch=watch, **options).execute()


def megabytes(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def peak_memory(kind: str, shards: int) -> tuple[object, ...]:
    """Of a run that writes a checkpoint, and of the run that resumes it."""
    pids = {os.getpid()}
    watched(job_of(kind, 100, 1, shards), lambda driver: pids.update(place["pid"] for place in driver.places()))
    before = {pid: megabytes(pid, "VmRSS") for pid in pids}
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    with tempfile.TemporaryDirectory() as out:
        for generations in (2, 4):
            cellswarm.run(job_of(kind, CELLS, generations, shards), out=out)
        state = (Path(out) / checkpoint.NAME).stat().st_size / 2**20
    grown = {pid: round(megabytes(pid, "VmHWM") - before[pid]) for pid in pids}
    driver = grown.pop(os.getpid())
    return kind, shards, round(state), round(state / shards), max(grown.values()), driver


def memory() -> None:
    header = ["Method", "Shards", "State, MB", "A shard's share", "Largest shard grew by", "Driver grew by"]
    table(header, (peak_memory(kind, shards) for shards in (2, 4) for kind in METHODS))


def rate_of(job: dict[str, Any]) -> float:
    result = cellswarm.run(job)
    return result.nfev / result.seconds


def rates(kind: str, apart: ProcessPoolExecutor) -> tuple[object, ...]:
    """Each independent process has half of the cells, and exchanges nothing."""

    def independent(generations: int, seed: int = 1) -> float:
        return sum(apart.map(rate_of, [job_of(kind, CELLS // 2, generations, 0, seed)] * 2))

    independent(4)
    generations = max(8, round(RUN_SECONDS * independent(12) / CELLS))
    # A seed for each pair, since a swarm's work depends on how many of its trials it accepts.
    pairs = [
        (independent(generations, seed), rate_of(job_of(kind, CELLS, generations, 2, seed))) for seed in range(PAIRS)
    ]
    ratios = sorted(sharded / alone for alone, sharded in pairs)
    alone, sharded = (median(column) for column in zip(*pairs, strict=True))
    return kind, generations, alone, sharded, f"{median(ratios):.0%} ({ratios[0]:.0%} to {ratios[-1]:.0%})"


def rate() -> None:
    header = ["Method", "Generations", "Two processes, evaluations/s", "Two shards", "Ratio"]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as apart:
        table(header, (rates(kind, apart) for kind in METHODS | BIT_SWARM))


class Exchange(NamedTuple):
    """Microseconds, with blocks that have next to no work."""

    kind: str
    shards: int
    actor: float  # of CPU, per shard and generation
    wall: float  # per generation
    driver: float  # of CPU, per shard and window


def spent_per_generation(job: dict[str, Any], **options: Any) -> Any:
    """The driver's CPU, all shards' CPU and the time. The CPU that Ray's processes use while they wait is taken off."""
    actors: list[psutil.Process] = []
    marks = []

    def clocks() -> Any:
        return np.array([time.process_time(), sum(sum(actor.cpu_times()[:2]) for actor in actors), time.perf_counter()])

    def mark(driver: Driver) -> None:
        actors[:] = actors or [psutil.Process(place["pid"]) for place in driver.places()]
        if not marks or driver.run.stopped():
            marks.append(clocks())

    watched(job, mark, **options)
    before = clocks()
    time.sleep(1)
    idle, spent = clocks() - before, marks[1] - marks[0]
    spent[:2] -= idle[:2] * spent[2] / idle[2]
    return 1e6 * spent / (job["stop"]["generations"] - 1)


def time_exchange(kind: str, shards: int) -> Exchange:
    _, actors, wall = spent_per_generation(job_of(kind, 4 * shards, EXCHANGE_STEPS // shards, shards))
    driver, _, _ = spent_per_generation(job_of(kind, 4 * shards, WINDOW_STEPS // shards, shards), every_generation=True)
    return Exchange(kind, shards, actors / shards, wall, driver / shards)


def exchange() -> None:
    actors.KEPT_WARM = max(EXCHANGE_SHARDS)
    measured = sorted(time_exchange(kind, shards) for shards in EXCHANGE_SHARDS for kind in METHODS)
    table(
        ["Method", "Shards", "A shard's CPU, µs", "A generation, µs", "Driver's CPU per shard and window, µs"], measured
    )


def keeping() -> None:
    job = job_of("ring (ccla-ec)", 47, 20, 0)
    with tempfile.TemporaryDirectory() as folder:
        plain = fastest(lambda: cellswarm.run(job), 20)
        kept = fastest(lambda: cellswarm.run(job, out=tempfile.mkdtemp(dir=folder)), 20)
    table(["A small job, ms", "With a folder, ms"], [(1000 * plain, 1000 * kept)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (keeping, memory, rate, exchange)}
    for name in sys.argv[1:] or parts:
        parts[name]()

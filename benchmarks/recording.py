"""What recording a run for its pictures costs: python -m benchmarks.recording

The same job runs with and without a recording, in turn, and the least time of each counts. Both keep checkpoints.
"""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.common import fastest, table
from cellswarm.api.jobs import prepare
from cellswarm.engine import driver
from cellswarm.engine.recording import Recording
from cellswarm.job import Job


def job(benchmark: str, dimensions: int, stop: dict[str, int], shards: int = 0, **method: Any) -> Job:
    objective = {"benchmark": benchmark, "dimensions": dimensions}
    return Job.parse({"seed": 1, "shards": shards, "objective": objective, "method": method, "stop": stop})


# Each job, with how often it is repeated.
JOBS = {
    "ring, 200 cells": (job("rastrigin", 30, {"generations": 60_000}, name="ccla-ec", cells=200), 3),
    "ring, 100,000 cells": (job("rastrigin", 10, {"generations": 250}, name="ccla-ec", cells=100_000), 3),
    "ring, 100,000 cells, 2 shards": (job("rastrigin", 10, {"generations": 300}, 2, name="ccla-ec", cells=100_000), 3),
    "swarm, 10,000 bits": (job("onemax", 10_000, {"generations": 10_000}, name="la-pso", particles=50), 3),
    "auto": (job("rastrigin", 20, {"evaluations": 50_000}, name="auto"), 3),
    "tiny ring": (job("sphere", 3, {"evaluations": 50_000}, name="ccla-ec"), 20),
    "tiny auto": (job("sphere", 3, {"evaluations": 500}, name="auto"), 20),
}


def timed(settings: Job, *, recorded: bool) -> tuple[float, float]:
    """The seconds of the run, and of taking and saving frames within it."""
    inside = 0.0

    class TimedRecording(Recording):
        def take(self, *arguments: Any, **options: Any) -> None:
            nonlocal inside
            began = time.perf_counter()
            super().take(*arguments, **options)
            inside += time.perf_counter() - began

    replacement = TimedRecording if recorded else lambda *_: None
    with tempfile.TemporaryDirectory() as folder, patch.object(driver, "Recording", replacement):
        return fastest(driver.Driver(prepare(settings, None), out=Path(folder)).execute, 1), inside


def measure(name: str, settings: Job, repeats: int) -> list[object]:
    pairs = [(timed(settings, recorded=False), timed(settings, recorded=True)) for _ in range(repeats)]
    (plain, _), (recorded, inside) = map(min, zip(*pairs, strict=True))
    return [name, 1000 * plain, f"{inside / recorded:.1%}", f"{recorded / plain - 1:+.1%}"]


if __name__ == "__main__":
    header = ["Job", "Without, ms", "Spent on frames", "Change in the whole run"]
    table(header, (measure(name, *settings) for name, settings in JOBS.items()))

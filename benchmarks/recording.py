"""What recording a run for its pictures costs: python -m benchmarks.recording

The same job runs with and without a recording, in turn, and the least time of each counts. Both keep checkpoints.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.common import table
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.jobs import prepare
from cellswarm.pictures.scene import NAME, Scene


def job(benchmark: str, dimensions: int, stop: dict[str, int], shards: int = 0, **method: Any) -> Job:
    objective = {"benchmark": benchmark, "dimensions": dimensions}
    return Job.parse({"seed": 1, "shards": shards, "objective": objective, "method": method, "stop": stop})


# Each job, with how often it is repeated.
JOBS = {
    "ring, 200 cells": (job("rastrigin", 30, {"generations": 60_000}, name="ccla-ec", cells=200), 4),
    "ring, 100,000 cells": (job("rastrigin", 10, {"generations": 250}, name="ccla-ec", cells=100_000), 4),
    "ring, 100,000 cells, 2 shards": (job("rastrigin", 10, {"generations": 300}, 2, name="ccla-ec", cells=100_000), 4),
    "swarm, 10,000 bits": (job("onemax", 10_000, {"generations": 10_000}, name="la-pso", particles=50), 4),
    "auto": (job("rastrigin", 20, {"evaluations": 50_000}, name="auto"), 4),
    "tiny ring": (job("sphere", 3, {"evaluations": 50_000}, name="ccla-ec"), 20),
    "tiny auto": (job("sphere", 3, {"evaluations": 500}, name="auto"), 20),
}


def timed(settings: Job, folder: Path, *, recorded: bool) -> float:
    driver = Driver(prepare(settings, None), out=folder)
    if not recorded:
        driver.recording = None
    began = time.perf_counter()
    driver.execute()
    return time.perf_counter() - began


def measure(name: str, settings: Job, repeats: int) -> list[object]:
    times: dict[bool, list[float]] = {False: [], True: []}
    for _ in range(repeats):
        for recorded in times:
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                times[recorded].append(timed(settings, folder, recorded=recorded))
                if recorded:
                    frames, size = len(Scene.load(folder).frames["nit"]), (folder / NAME).stat().st_size
    plain, added = min(times[False]), min(times[True]) - min(times[False])
    return [name, 1000 * plain, f"{1000 * added:.1f}", f"{added / plain:.1%}", frames, size // 1000]


if __name__ == "__main__":
    header = ["Job", "Without (ms)", "Added (ms)", "Added", "Frames", "File (kB)"]
    table(header, (measure(name, *settings) for name, settings in JOBS.items()))

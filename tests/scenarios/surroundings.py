"""A user's script, with RAY_ADDRESS set for Ray's Jobs CLI. It reports what its code met in other processes."""

import json
import multiprocessing
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from clusters import RING, driver_of

import cellswarm
from cellswarm.engine import moving
from cellswarm.engine.on_ray import cluster

SMALL = {"bounds": [(0, 1)], "method": "adaptive-cla-ec", "x0": [0.5], "evaluations": 1}


@dataclass
class Part:
    size: float


def doubled(part):
    return Part(2 * part.size)


def in_a_pool(x, start_method):
    with multiprocessing.get_context(start_method).Pool(1) as pool:
        return pool.apply(doubled, [Part(x[0])]).size


def loud(x):
    for stream in [sys.stdout, sys.stderr] * 30:
        print("." * 10**6, file=stream)
    return x[0]


def surroundings_of_a_moving_run():
    """The distinct reports of all its evaluations, and how many processes started them."""
    folder = Path("reports").absolute()
    folder.mkdir()
    report = "env | grep -v ^PWD= | sort; umask; nice; grep Cpus_allowed_list /proc/self/status"
    command = ["sh", "-c", f"({report}) > {folder}/$PPID; echo {{a}}"]
    job = RING | {"objective": {"command": command}, "variables": {"a": [0, 1]}, "stop": {"generations": 3}}
    moving.TRIAL_SECONDS = moving.START_SECONDS = moving.WARM_START_SECONDS = 0
    moving.WORK_PER_WORKER, cluster.free_cpus = 1e-12, lambda: 2
    shards = driver_of(job, Path(), cpus=2).execute().shards
    reports = [path.read_text() for path in folder.iterdir()]
    return {"shards": shards, "launchers": len(reports), "reports": sorted(set(reports))}


def main():
    seen = {}
    os.environ["RAY_ADDRESS"] = "http://127.0.0.1:8265"
    seen["pools"] = [cellswarm.minimize(in_a_pool, args=[how], timeout=60, **SMALL).fun for how in ("fork", "spawn")]
    try:
        cellswarm.run(RING, shards=2)
    except cellswarm.BadInput as error:
        seen["refusal"] = str(error)
    del os.environ["RAY_ADDRESS"]

    seen["pools"].append(cellswarm.minimize(in_a_pool, args=["fork"], shards=1, **SMALL).fun)
    cellswarm.minimize(loud, shards=1, **SMALL)
    [folder] = Path(os.environ["RAY_TMPDIR"], "ray").glob("session_2*")
    seen["folder"], seen["log_bytes"] = str(folder), sum(path.stat().st_size for path in folder.glob("logs/worker*"))

    # Ray is running by now, so its processes have inherited none of this.
    os.environ["SOLVER_LICENCE"] = "1"
    os.umask(0o027)
    os.nice(2)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    seen["moving"] = surroundings_of_a_moving_run()
    print(json.dumps(seen))


if __name__ == "__main__":
    main()

"""Kills a server, its job runners and its Ray processes at random moments, and compares each job with an unbroken run.

python -m benchmarks.faults [KILLS]     100 kills take several minutes
"""

import contextlib
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import cellswarm
from benchmarks.common import table
from tests.serving import ENDED, Server, eventually

# It notes each call in a file named by the fixed variable `tag`.
_SLOW_MODEL = """
import time
from pathlib import Path

def loss(point):
    with Path(FOLDER, f"calls-{point['tag']:g}").open("a") as calls:
        calls.write(f"{point['x'].tolist()};{time.time()}\\n")
    time.sleep(0.03)
    return float((point["x"] ** 2).sum())
"""
_SLOW_EVALUATIONS = 60
_SLOW = {
    "objective": {"registered": "slow"},
    "method": {"name": "ccla-ec", "cells": 10},
    "stop": {"evaluations": _SLOW_EVALUATIONS},
}
_RING = {"objective": {"benchmark": "rastrigin", "dimensions": 100}, "method": "ccla-ec"}
JOBS: dict[str, dict[str, Any]] = {
    "ring on 2 shards": _RING | {"shards": 2, "stop": {"generations": 400}},
    "slow function": _SLOW | {"shards": 0},
    "ring in the runner": _RING | {"shards": 0, "stop": {"generations": 20_000}},
    "slow function on 2 shards": _SLOW | {"shards": 2},
    "slow function on 2 workers": _SLOW | {"workers": 2},
    "swarm on 2 shards": {
        "objective": {"benchmark": "onemax", "dimensions": 2000},
        "method": "la-pso",
        "shards": 2,
        "stop": {"generations": 300},
    },
    "auto": {"objective": {"benchmark": "rastrigin", "dimensions": 20}, "shards": 0, "stop": {"evaluations": 500_000}},
}
_COMPARED = "x", "fun", "nfev", "nit", "failures"
_WORDS = {
    "runner": "service.children runner",
    "actor": "ray::Host",
    "Ray's owner": "service.children cluster",
    "raylet": "/raylet --",
    "Ray's head": "/gcs_server --",
}
VICTIMS = 7 * ["actor"] + 6 * ["runner"] + 4 * ["server"] + ["Ray's owner", "raylet", "Ray's head"]


@dataclass
class Findings:
    kills: list[tuple[str, float]] = field(default_factory=list)
    jobs: int = 0
    wrong: list[dict[str, Any]] = field(default_factory=list)
    """The status of each job that failed, or whose result differs from that of an unbroken run."""
    slow_evaluations: int = 0
    repeats: Counter[tuple[int, int]] = field(default_factory=Counter)
    """Of slow evaluations, by job and kill."""
    misrecorded: int = 0
    """Slow jobs whose trials are not the points that were evaluated, each with its own value."""


def fault_run(folder: Path, victims: list[str], names: list[str], seed: int = 1) -> Findings:
    (folder / "model.py").write_text(f"FOLDER = {str(folder)!r}\n{_SLOW_MODEL}")
    (folder / "objectives.toml").write_text('slow = { python = "model.py:loss" }')
    unbroken = {name: _run_unbroken(name, folder) for name in names}
    chance, found, upcoming = random.Random(seed), Findings(), cycle(names)
    accepted: list[tuple[str, str]] = []

    def keep_busy() -> None:
        while sum(server.status(job_id)["state"] not in ENDED for job_id, _ in accepted[-20:]) < 3:
            name = next(upcoming)
            accepted.append((server.submit(_job(name, tag=len(accepted))), name))

    def evaluations() -> int:
        keep_busy()
        return sum(server.status(job_id)["progress"]["nfev"] for job_id, _ in accepted[-20:])

    def candidates() -> list[psutil.Process]:
        keep_busy()
        return server.descendants(_WORDS[victim])

    with Server(folder, "--objectives", folder / "objectives.toml", "--cpus", 2) as server:
        for victim in victims:
            before = evaluations()
            if chance.random() < 0.7:  # or most kills would land in the recovery from the one before
                eventually(lambda before=before: evaluations() != before, 240)
            time.sleep(chance.uniform(0, 1.5))
            if victim == "server":
                found.kills.append((victim, time.time()))
                server.kill()
                server.start()
            else:
                process = chance.choice(eventually(candidates, 240))
                found.kills.append((victim, time.time()))
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        for tag, (job_id, name) in enumerate(accepted):
            status = server.wait(job_id)
            if status["state"] != "succeeded" or _essence(status["result"]) != _essence(unbroken[name]):
                found.wrong.append(status)
            if "registered" in JOBS[name]["objective"]:
                _count_repeats(folder / f"calls-{tag}", tag, found)
                trials = server.http.get(f"/jobs/{job_id}/trials", params={"limit": 1000}).json()["trials"]
                found.misrecorded += not _is_true_record(trials, folder / f"calls-{tag}")
    found.jobs = len(accepted)
    return found


def _job(name: str, tag: int) -> dict[str, Any]:
    job = JOBS[name] | {"name": name, "seed": 1}
    if "registered" in job["objective"]:
        job["variables"] = {"x": {"low": -1, "high": 1, "size": 20}, "tag": tag}
    return job


def _run_unbroken(name: str, folder: Path) -> dict[str, Any]:
    job = _job(name, tag=-1)
    if "registered" in job["objective"]:
        job["objective"] = {"python": f"{folder / 'model.py'}:loss"}
    return cellswarm.run(job, shards=0).model_dump(mode="json")


def _essence(result: dict[str, Any]) -> dict[str, Any]:
    return {name: result[name] for name in _COMPARED} | {"x": result["x"]["x"]}


def _is_true_record(trials: list[dict[str, Any]], calls: Path) -> bool:
    called = {line.split(";")[0] for line in calls.read_text().splitlines()}
    own_values = all(trial["fun"] == float((np.array(trial["x"]["x"]) ** 2).sum()) for trial in trials)
    return own_values and {str(trial["x"]["x"]) for trial in trials} == called and len(trials) == _SLOW_EVALUATIONS


def _count_repeats(calls: Path, tag: int, found: Findings) -> None:
    """Charge each call that was made again later to the kill nearest to it."""
    starts = defaultdict(list)
    for line in calls.read_text().splitlines():
        point, when = line.split(";")
        starts[point].append(float(when))
    found.slow_evaluations += len(starts)
    for times in starts.values():
        for wasted in times[:-1]:
            found.repeats[tag, min(range(len(found.kills)), key=lambda kill: abs(found.kills[kill][1] - wasted))] += 1


def main() -> None:
    kills = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    victims = random.Random(1).sample(VICTIMS * -(-kills // len(VICTIMS)), kills)
    with tempfile.TemporaryDirectory() as folder:
        found = fault_run(Path(folder), victims, list(JOBS))
    table(
        ["Measure", "Count"],
        [
            *((f"Kills: {victim}", count) for victim, count in Counter(victims).most_common()),
            ("Jobs accepted", found.jobs),
            ("Jobs with the result of an unbroken run", found.jobs - len(found.wrong)),
            ("Slow evaluations", found.slow_evaluations),
            ("Slow jobs whose record differs from their calls", found.misrecorded),
            ("Repeated", found.repeats.total()),
            ("Most repeated by one job for one kill", max(found.repeats.values(), default=0)),
        ],
    )
    for status in found.wrong:
        print(f"{status['name']}: {status['state']}, {status['error']}", file=sys.stderr)
    sys.exit(bool(found.wrong or found.misrecorded))


if __name__ == "__main__":
    main()

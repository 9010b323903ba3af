"""Real workers on this machine: how busy they are, how soon they start, and their memory."""

import tempfile
import threading
import time
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

import psutil

import cellswarm
from benchmarks.common import table

WORKERS, ROUNDS = 64, 40
VARIABLES = {"a": [-5, 5], "b": [-5, 5], "c": [-5, 5]}
# It sleeps for a lognormal time with a median of 1 s and a sigma of 0.5, drawn from its process id.
SLEEP = """
exec awk -v seed=$$ -v a="$1" -v b="$2" -v c="$3" 'BEGIN {
    srand(seed); normal = sqrt(-2 * log(1 - rand())) * cos(6.283185 * rand())
    system("exec sleep " exp(0.5 * normal))
    printf "%.17g\\n", a*a + b*b + c*c - 3 * (cos(6*a) + cos(6*b) + cos(6*c))
}'
"""
MODEL = """
import math, random, time

def slow(p):
    time.sleep(random.lognormvariate(0, 0.5))
    return sum(v * v - 3 * math.cos(6 * v) for v in p.values())
"""


def job(objective: dict[str, Any], evaluations: int) -> dict[str, Any]:
    settings = {"objective": objective, "variables": VARIABLES, "seed": 1}
    return settings | {"workers": WORKERS, "stop": {"evaluations": evaluations}}


def megabytes_of_descendants() -> float:
    """Their proportional set size, in which a page that several share counts once. The commands count too."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def uneven(name: str, objective: dict[str, Any]) -> list[object]:
    megabytes: list[float] = []
    threading.Timer(ROUNDS / 2, lambda: megabytes.append(megabytes_of_descendants())).start()
    called = time.time()
    trials = cellswarm.run(job(objective, WORKERS * ROUNDS)).trials
    spans = [(trial.started.timestamp(), trial.started.timestamp() + trial.seconds) for trial in trials]
    starts = sorted(start for start, _ in spans)
    first_starts = {trial.worker: trial.started.timestamp() for trial in reversed(list(trials))}
    all_started = max(first_starts.values())

    def busy(begin: float, end: float) -> str:
        worked = sum(max(0, min(end, stop) - max(begin, start)) for start, stop in spans)
        return f"{worked / (WORKERS * (end - begin)):.1%}"

    whole = busy(starts[0], max(stop for _, stop in spans))
    return [name, all_started - called, megabytes[0] / WORKERS, busy(all_started, starts[-1]), whole]


def main() -> None:
    Path("model.py").write_text(MODEL)
    cellswarm.run(job({"formula": "a + b + c"}, 500))  # so that compiling does not count
    objectives = {
        "command": {"command": ["sh", "-c", SLEEP, "sh", "{a}", "{b}", "{c}"]},
        "function": {"python": "model.py:slow"},
    }
    header = [f"{WORKERS} workers of a", "s until all work", "MB each", "busy until the last start", "first to last"]
    table(header, (uneven(name, objective) for name, objective in objectives.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()

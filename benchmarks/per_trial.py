"""What one trial costs on workers and by ask and tell, when the function itself takes no time.

The method is `auto` with 64 `workers`. `python -m benchmarks.per_trial WORD...` runs the rows with those words.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cellswarm
from benchmarks.common import table
from cellswarm.engine.on_ray import cluster
from tests.serving import Server

WORKERS = 64
SIZES = (5, 300), (50, 300), (5, 3000)  # variables and trials
MODEL = "import math\n\ndef loss(p):\n    return sum(v * v - 3 * math.cos(6 * v) for v in p['x'])\n"
_module: dict[str, Any] = {}
exec(MODEL, _module)
loss = _module["loss"]


def job_of(objective: dict[str, Any], size: int, trials: int) -> dict[str, Any]:
    variables = {"x": {"low": -5, "high": 5, "size": size}}
    return {
        "objective": objective,
        "variables": variables,
        "workers": WORKERS,
        "seed": 1,
        "stop": {"evaluations": trials},
    }


def on_workers(size: int, trials: int, *, kept: bool = False) -> float:
    """From the first trial's start to the last one's."""
    with tempfile.TemporaryDirectory() as folder:
        result = cellswarm.run(job_of({"python": "model.py:loss"}, size, trials), out=folder if kept else None)
    starts = [trial.started.timestamp() for trial in result.trials]
    return max(starts) - min(starts)


def through_ray(size: int, trials: int) -> float:
    """The embedded Ray stands in for a user's cluster, whose path the trials then take."""
    with patch.object(cluster, "is_elsewhere", lambda address: True):
        return on_workers(size, trials)


def by_optimizer(size: int, trials: int, *, kept: bool = False) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began, variables = time.perf_counter(), job_of({}, size, trials)["variables"]
        settings = {"workers": WORKERS, "seed": 1, "evaluations": trials, "out": folder if kept else None}
        optimizer = cellswarm.Optimizer(variables, **settings)
        while asked := optimizer.ask_trials(1):
            optimizer.tell_trial(asked[0].id, loss(asked[0].x))
        return time.perf_counter() - began


def over_http(client: cellswarm.Client, at_once: int, size: int, trials: int) -> float:
    began, job = time.perf_counter(), client.submit(job_of({"external": True}, size, trials))
    while asked := client.ask(job, at_once):
        client.tell(job, [{"id": trial["id"], "fun": loss(trial["x"])} for trial in asked])
    return time.perf_counter() - began


def rows(client: cellswarm.Client) -> Iterator[list[object]]:
    ways: dict[str, Callable[[int, int], float]] = {
        "Workers on this machine": on_workers,
        "The same, with a folder": partial(on_workers, kept=True),
        "Workers through Ray": through_ray,
        "`Optimizer`, a trial at a time": by_optimizer,
        "`Optimizer` with a folder": partial(by_optimizer, kept=True),
        "HTTP, a trial per request": partial(over_http, client, 1),
        f"HTTP, {WORKERS} per request": partial(over_http, client, WORKERS),
    }
    for name, seconds in ways.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            seconds(5, 100)  # so that starting and compiling do not count
            yield [name, *(1e3 * seconds(size, trials) / trials for size, trials in SIZES)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name, chdir(name):
        Path("model.py").write_text(MODEL)
        with Server(name) as server, cellswarm.Client(server.url, server.token) as client:
            table(["ms per trial", *(f"{trials:,} trials of {size} variables" for size, trials in SIZES)], rows(client))


if __name__ == "__main__":
    main()

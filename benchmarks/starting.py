"""How long one waits: for the first evaluation with an empty cache of kernels, and for a small job's end."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common import fastest, table

COMMAND = str(Path(sys.executable).with_name("cellswarm"))
JOBS = {
    "formula.toml": 'objective.formula = "(x - 0.3)**2 + abs(y)"\nvariables = { x = [-1, 1], y = [-1, 1] }\n',
    "ring.toml": 'objective.benchmark = "f1"\nmethod = "ccla-ec"\n',
    "bits.toml": 'objective.formula = "sum(x)"\nvariables.x = { type = "bit", size = 30 }\n',
    "clauses.cnf": "p cnf 3 3\n1 -2 0\n2 3 0\n-1 0\n",
}

# The first call notes which kernels are in the cache, and waits to be ended.
_NOTE = 'ls "$CELLSWARM_CACHE" > "$CALLED.$$"; mv "$CALLED.$$" "$CALLED"; sleep 60'
_MODEL = f"import os\n\ndef loss(p):\n    os.system({_NOTE!r})\n"
_MINIMIZE = """import json, cellswarm, model
job = json.load(open("job.json"))
cellswarm.minimize(model.loss, job.pop("variables"), **job)"""
_REALS = {"a": [0, 1], "b": [0, 1], "c": [0, 1]}
_MIXED = {"a": [0, 1], "b": {"low": 1e-3, "high": 1, "log": True}, "c": {"choices": ["fine", "coarse", "none"]}}
_BITS = {"x": {"type": "bit", "size": 30}}
PROBLEMS: dict[str, dict[str, Any]] = {
    "reals": {"variables": _REALS},
    "mixed": {"variables": _MIXED},
    "bits": {"variables": _BITS},
    "permutation": {"variables": {"x": {"type": "permutation", "size": 12}}},
    "shares": {"variables": {"x": {"type": "shares", "size": 6}}},
    "three of six shares": {"variables": {"x": {"type": "shares", "size": 6, "most": 3}}},
    "reals, known trials": {"variables": _REALS, "known": [{"x": dict.fromkeys(_REALS, 0.5), "fun": 1.0}]},
    "mixed, kept feasible": {"variables": _MIXED, "constraints": ["a + b == 1", "a <= 9*b"], "keep_feasible": True},
    "bits, constrained": {"variables": _BITS, "constraints": ["sum(x) <= 9"]},
}


class FirstCall(NamedTuple):
    seconds: float
    kernels: set[str]
    """Those that were compiled before it."""


def first_call(problem: str, *, command: bool, workers: int | None) -> FirstCall:
    """Of a function under `minimize`, or of a command under `cellswarm run`, in a new process with an empty cache."""
    job = PROBLEMS[problem] | {"workers": workers}
    if command:
        job |= {"objective": {"command": ["sh", "-c", _NOTE, *(f"{{{name}}}" for name in job["variables"])]}}
    with tempfile.TemporaryDirectory() as name:
        folder, called, cache = Path(name), Path(name, "called"), Path(name, "cache")
        cache.mkdir()
        (folder / "job.json").write_text(json.dumps(job))
        (folder / "model.py").write_text(_MODEL)
        words = [COMMAND, "run", "job.json"] if command else [sys.executable, "-c", _MINIMIZE]
        environment, began = os.environ | {"CELLSWARM_CACHE": str(cache), "CALLED": str(called)}, time.perf_counter()
        with subprocess.Popen(words, cwd=folder, env=environment, stderr=subprocess.PIPE, process_group=0) as process:
            while not called.exists():
                if process.poll() is not None:
                    raise RuntimeError(process.communicate()[1].decode())
                time.sleep(0.01)
            seconds = time.perf_counter() - began
            os.killpg(process.pid, signal.SIGKILL)
        return FirstCall(seconds, {file.partition("-")[0].rpartition(".")[2] for file in called.read_text().split()})


def first_calls() -> Iterator[list[object]]:
    for problem in PROBLEMS:
        ways = [(command, workers) for command in (False, True) for workers in (None, 8)]
        yield [problem, *(first_call(problem, command=command, workers=workers).seconds for command, workers in ways)]


def whole_jobs(folder: Path) -> Iterator[list[object]]:
    def seconds(words: list[str], cache: str, repeats: int) -> float:
        environment = os.environ | {"CELLSWARM_CACHE": str(folder / "caches" / cache)}
        call = partial(subprocess.run, [COMMAND, *words], cwd=folder, env=environment, check=True, capture_output=True)
        return fastest(call, repeats)

    yield ["--help", "", seconds(["--help"], "none", 5)]
    for name, text in JOBS.items():
        (folder / name).write_text(text)
        yield [f"run {name}", seconds(["run", name], name, 1), seconds(["run", name], name, 3)]
    yield ["run ring.toml --shards 2", "", seconds(["run", "ring.toml", "--shards", "2"], "ring.toml", 1)]


if __name__ == "__main__":
    table(["Variables", "A function, s", "on 8 workers", "A command", "on 8 workers"], first_calls())
    with tempfile.TemporaryDirectory() as scratch:
        table(["cellswarm ...", "very first run, s", "later runs"], whole_jobs(Path(scratch)))

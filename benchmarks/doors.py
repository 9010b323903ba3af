"""Each kind of objective through Python, the command line, HTTP and 2 shards, and every method beside its peers.

Times are of the whole job, as its user waits for it, once compiled. `python -m benchmarks.doors KIND...` runs a part.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cellswarm
from benchmarks.common import cell, fastest, table
from benchmarks.door_cases import CASES, MODEL, ON_BITS, REGISTERED, Case, job_for, loss, walks
from benchmarks.door_peers import fastest_peer, least_seconds
from benchmarks.starting import COMMAND
from cellswarm.registry import method_names
from tests.serving import Server

DOORS = "Python, s", "CLI", "HTTP", "2 shards"
SPARING = "auto", "correlated-cla-ec", "ordering-cla-ec"  # they spend time to save evaluations
_FOR_COMMANDS = "pso", "auto"  # the method is a small part of a command's time


def in_python(method: str, case: Case, shards: int = 0) -> Callable[[], object]:
    job = job_for(method, case)
    if case.kind != "function":
        return partial(cellswarm.run, job, shards=shards)
    bounds = cellswarm.Bits(case.size) if method in ON_BITS else [(-2, 2)] * case.size
    return partial(cellswarm.minimize, loss, bounds, method=job["method"], seed=1, shards=shards, **job["stop"])


def compiled_for(method: str, case: Case) -> bool:
    """Run a small form of the job. False if the method refuses it."""
    cells = min(case.cells, 10_001)
    try:
        in_python(method, case._replace(size=10, cells=cells, evaluations=3 * cells))()
    except cellswarm.BadInput:
        return False
    return True


def through_each_door(case: Case, server: Server) -> Iterator[float]:
    method = "la-pso" if case.kind == "instance" else "adaptive-cla-ec"
    job, path, kind = job_for(method, case), server.folder / "job.json", case.kind.replace("function", "python")
    path.write_text(json.dumps(job))
    posted: dict[str, Any] = job | {"objective": {"registered": kind}, "files": {}} if kind in REGISTERED else job
    compiled_for(method, case)
    yield least_seconds(in_python(method, case))
    yield fastest(partial(subprocess.run, [COMMAND, "run", path, "--json"], check=True, capture_output=True), 1)
    with cellswarm.Client(server.url, server.token) as client:
        yield least_seconds(lambda: client.wait(client.submit(posted))["result"]["fun"])
    yield least_seconds(in_python(method, case, shards=2))


def leads(case: Case, methods: list[str]) -> str:
    """The faster peer's time over ours through Python: the median, and the least with its method."""
    ratios = {
        method: fastest_peer(method, case) / least_seconds(in_python(method, case))
        for method in methods
        if not walks(method, case) and compiled_for(method, case)
    }
    if len(ratios) <= len(SPARING):
        return ", ".join(map(cell, ratios.values()))
    slowest = min(ratios, key=ratios.__getitem__)
    return f"{cell(median(ratios.values()))} ({cell(ratios[slowest])}, `{slowest}`)"


def rows(server: Server) -> Iterator[list[object]]:
    for case in CASES:
        if case.kind in (sys.argv[1:] or [case.kind]):
            methods = _FOR_COMMANDS if case.kind == "command" else method_names()
            quick, sparing = ([name for name in methods if (name in SPARING) == spares] for spares in (False, True))
            yield [*case, *through_each_door(case, server), leads(case, quick), leads(case, sparing)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(MODEL)
        (folder / "objectives.json").write_text(json.dumps(REGISTERED))
        with Server(folder, "--objectives", folder / "objectives.json") as server:
            list(through_each_door(CASES[0], server))  # until Ray and the server's children are up
            table([*Case._fields, *DOORS, "lead: median (least)", ", ".join(SPARING)], rows(server))


if __name__ == "__main__":
    main()

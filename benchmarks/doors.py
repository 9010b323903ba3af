"""Every method on every kind of objective, through Python, the command line, HTTP and 2 shards, beside its peers.

Times are of the whole job, as its user waits for it, once compiled. `python -m benchmarks.doors METHOD...` runs a part.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import cellswarm
from benchmarks.common import cell, fastest, table
from benchmarks.door_cases import CASES, MODEL, REGISTERED, Case, job_for, walks
from benchmarks.door_peers import fastest_peer
from benchmarks.starting import COMMAND
from cellswarm.registry import method_names
from tests.serving import Server

DOORS = "Python, s", "CLI", "HTTP", "2 shards"
SPARING = "auto", "correlated-cla-ec"  # they spend time to save evaluations
_BRIEF = {"stop": {"generations": 3}}  # enough to compile


class Row(NamedTuple):
    case: Case
    method: str
    seconds: list[float]
    peer: str = ""
    lead: float | None = None  # the peer's time over ours through Python


def through_each_door(job: dict[str, Any], case: Case, server: Server) -> Iterator[float]:
    path = server.folder / "job.json"
    path.write_text(json.dumps(job))
    posted = job | {"objective": {"registered": case.kind}, "files": {}} if case.kind in REGISTERED else job
    first = fastest(partial(cellswarm.run, job, shards=0), 1)
    repeats = 3 if first < 0.1 else 1
    yield min(first, fastest(partial(cellswarm.run, job, shards=0), repeats)) if first < 5 else first
    yield fastest(partial(subprocess.run, [COMMAND, "run", path, "--json"], check=True, capture_output=True), 1)
    with cellswarm.Client(server.url, server.token) as client:
        yield fastest(lambda: client.wait(client.submit(posted))["result"]["fun"], repeats)
    yield fastest(partial(cellswarm.run, job, shards=2), 1 + (first < 0.1 and case.kind not in REGISTERED))


def measure(methods: list[str], server: Server, rows: list[Row]) -> Iterator[list[object]]:
    for case in CASES:
        for method in methods:
            job = job_for(method, case)
            try:
                cellswarm.run(job_for(method, case._replace(size=10, cells=min(case.cells, 10_001))) | _BRIEF, shards=0)
            except cellswarm.BadInput:
                continue
            row = Row(case, method, list(through_each_door(job, case, server)))
            if not walks(method, case):
                seconds, peer = fastest_peer(method, case)
                row = row._replace(peer=peer, lead=seconds / row.seconds[0])
            rows.append(row)
            yield [*case, method, *row.seconds, row.peer, row.lead or ""]


def summary(rows: list[Row]) -> Iterator[list[object]]:
    def leads(chosen: list[Row]) -> str:
        ratios = [row.lead for row in chosen if row.lead]
        return f"{cell(median(ratios))} ({cell(min(ratios))} to {cell(max(ratios))})" if ratios else ""

    for case, group in groupby(rows, lambda row: row.case):
        each = list(group)
        times = (median(column) for column in zip(*(row.seconds for row in each), strict=True))
        yield [*case, *times, *(leads([row for row in each if (row.method in SPARING) == spares]) for spares in (0, 1))]


def main() -> None:
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.py").write_text(MODEL)
        (folder / "objectives.json").write_text(json.dumps(REGISTERED))
        cellswarm.run(job_for("pso", CASES[0]), shards=2)  # Ray's start is in benchmarks.starting
        with Server(folder, "--objectives", folder / "objectives.json") as server:
            list(through_each_door(job_for("pso", CASES[0]), CASES[0], server))  # until the server's children are up
            header = [*Case._fields, "method", *DOORS, "fastest peer", "its time over Python's"]
            table(header, measure(sys.argv[1:] or method_names(), server, rows))
    table([*Case._fields, *DOORS, "lead of the compiled methods", "of `auto`, `correlated-cla-ec`"], summary(rows))


if __name__ == "__main__":
    main()

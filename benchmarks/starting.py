"""How long the command line makes one wait for a small job."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import fastest, table

COMMAND = str(Path(sys.executable).with_name("cellswarm"))
JOBS = {
    "formula.toml": 'objective.formula = "(x - 0.3)**2 + abs(y)"\nvariables = { x = [-1, 1], y = [-1, 1] }\n',
    "ring.toml": 'objective.benchmark = "f1"\nmethod = "ccla-ec"\n',
    "bits.toml": 'objective.formula = "sum(x)"\nvariables.x = { type = "bit", size = 30 }\n',
    "clauses.cnf": "p cnf 3 3\n1 -2 0\n2 3 0\n-1 0\n",
}


def rows(folder: Path) -> Iterator[list[object]]:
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
    with tempfile.TemporaryDirectory() as scratch:
        table(["cellswarm ...", "very first run, s", "later runs"], rows(Path(scratch)))

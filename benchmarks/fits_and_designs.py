"""How often `auto` solves the 27 NIST fits and two constrained designs, and how soon. Takes about two minutes."""

import statistics
import sys
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cellswarm
from benchmarks.common import DATA, table
from benchmarks.design_problems import DESIGNS

_FIRST_SEED = 101  # tuning used lower ones


def fit_job(path: Path) -> dict[str, Any]:
    """The job, which stops at the certified sum of squares that its first line ends with."""
    text = path.read_text()
    job = tomllib.loads(text)
    job["objective"]["data"] = str(path.with_suffix(".csv"))
    job["stop"]["target"] = float(text.splitlines()[0].split()[-1]) * (1 + 1e-6) + 1e-18
    return job


def design_job(name: str) -> dict[str, Any]:
    job, best = DESIGNS[name]
    return job | {"stop": {"evaluations": 20_000, "target": best * (1 + 1e-6)}}


def rows(jobs: dict[str, dict[str, Any]], seeds: int) -> Iterator[list[object]]:
    for name, job in jobs.items():
        results = [cellswarm.run(job, seed=_FIRST_SEED + seed, shards=0) for seed in range(seeds)]
        solved, counts = sum(result.stopped == "target" for result in results), [result.nfev for result in results]
        yield [name, f"{solved} of {seeds}", statistics.median_high(counts), max(counts)]


def without_a_stop() -> None:
    paths, solved, began = sorted(DATA.glob("fits/*.toml")), 0, time.process_time()
    for job in map(fit_job, paths):
        target = job.pop("stop")["target"]
        solved += (cellswarm.run(job, seed=_FIRST_SEED, shards=0).fun or 0.0) <= target
    seconds = (time.process_time() - began) / len(paths)
    print(f"\nWithout a stop, {solved} of {len(paths)} fits are solved, in a mean of {seconds:.2f} CPU seconds.")


def main() -> None:
    without_a_stop()
    if sys.argv[1:] == ["no-stop"]:
        return
    columns = ["Solved", "Median evaluations", "Most"]
    table(["Design", *columns], rows({name: design_job(name) for name in DESIGNS}, 20))
    table(["Fit", *columns], rows({path.stem: fit_job(path) for path in sorted(DATA.glob("fits/*.toml"))}, 10))


if __name__ == "__main__":
    main()

"""Instance files: time to the quality of dwave-samplers' annealing, quality in a second, MAX-SAT, and loading.

python -m benchmarks.instances
"""

import csv
import tempfile
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean, median, median_low
from typing import Any, NamedTuple

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import cellswarm
from benchmarks.common import DATA, fastest, table
from cellswarm.api.jobs import prepare
from cellswarm.job import Job
from cellswarm.objectives.instance.weights import proportions

SEEDS, READS = range(5), 10


class File(NamedTuple):
    path: Path
    index: int | None
    sense: str
    best_known: float

    @property
    def label(self) -> str:
        return self.path.name[:20] + (f" #{self.index}" if self.index else "")

    def job(self, **stop: float) -> dict[str, Any]:
        form = {"maxcut": "gset", "qubo": "qubo" if self.path.suffix == ".qubo" else "bqp"}.get(self.path.parent.name)
        objective = {"instance": str(self.path), "format": form, "index": self.index}
        return {"objective": objective, "sense": self.sense, "shards": 0, "stop": stop}


def files(*folders: str) -> Iterator[File]:
    """Of a collection, the first and the last."""
    for name, index, sense, best_known in csv.reader((DATA / "best_known.csv").read_text().splitlines()):
        if name.startswith(folders) and index in ("", "1", "10") and "stray" not in name:
            yield File(DATA / name, int(index) if index else None, sense, float(best_known))


def annealed(file: File) -> tuple[list[float], float]:
    """The values of dwave-samplers' reads at its defaults, best last, and the seconds that it spends sampling each."""
    problem = prepare(Job.parse(file.job()), DATA).problem
    terms = problem.objective.data
    model = dimod.BinaryQuadraticModel(terms.size, "BINARY")
    for i, j, weight in zip(
        terms.left.tolist(), terms.right.tolist(), problem.sign * proportions(terms.weights), strict=True
    ):
        if i != j:
            model.add_quadratic(i, j, -2 * weight if terms.cut else weight)
        for bit in (i, j) if terms.cut else (i,) * (i == j):
            model.add_linear(bit, weight)
    samples = SimulatedAnnealingSampler().sample(model, num_reads=READS, seed=1)
    return list(problem.sign * np.sort(samples.record.energy)[::-1]), samples.info["timing"][
        "sampling_ns"
    ] / READS / 1e9


def seconds_to(file: File, target: float) -> float:
    results = [cellswarm.run(file.job(target=target, seconds=5), seed=seed) for seed in SEEDS]
    return median(result.seconds if result.stopped == "target" else np.inf for result in results)


def against_annealing() -> Iterator[list[object]]:
    ratios = []
    for file in files("maxcut", "qubo"):
        values, seconds = annealed(file)
        usual = median_low(values)
        ours, ours_to_best = seconds_to(file, usual), seconds_to(file, values[-1])
        ratios.append((seconds / ours, READS * seconds / ours_to_best))
        yield [file.label, int(usual), 1e3 * seconds, 1e3 * ours, ratios[-1][0], int(values[-1]), ratios[-1][1]]
    one, many = (geometric_mean(max(ratio, 1e-3) for ratio in column) for column in zip(*ratios, strict=True))
    yield ["geometric mean", "", "", "", one, "", many]


def in_a_second() -> Iterator[list[object]]:
    for file in files("maxcut", "qubo"):
        seeds = range(3 if file.path.parent.name == "maxcut" else 1)
        values = [cellswarm.run(file.job(seconds=1), seed=seed).fun for seed in seeds]
        gaps = [f"{abs(1 - value / file.best_known):.3%}" for value in (mean(values), min(values, key=abs))]
        yield [file.label, int(file.best_known), *gaps]


def max_sat() -> Iterator[list[object]]:
    for file in files("sat"):
        results = [cellswarm.run(file.job(target=file.best_known, seconds=1), seed=seed) for seed in range(10)]
        reached = sum(result.feasible and result.fun == file.best_known for result in results)
        yield [file.label, int(file.best_known), f"{reached} of 10", 1e3 * mean(result.seconds for result in results)]


def loading(folder: Path) -> Iterator[list[object]]:
    """Reading a random graph and laying it out for the walk."""
    for edges in (250_000, 1_000_000):
        path, nodes = folder / "graph.gset", edges // 10
        rows = np.c_[np.random.default_rng(0).integers(1, nodes + 1, (edges, 2)), np.ones(edges, int)]
        np.savetxt(path, rows, "%d", header=f"{nodes} {edges}", comments="")
        job = Job.parse({"objective": {"instance": str(path)}})
        seconds = fastest(lambda job=job: prepare(job, folder), 1)
        tracemalloc.start()
        prepare(job, folder)
        yield [edges, seconds, tracemalloc.get_traced_memory()[1] / 1e6]
        tracemalloc.stop()


def main() -> None:
    header = ["File", "Median read", "Its ms", "Our ms", "Sooner by", f"Best of {READS} reads", "Sooner by"]
    table(header, against_annealing())
    table(["File", "Best known", "Mean gap after 1 s", "Worst gap"], in_a_second())
    table(["File", "Best known", "Reached within 1 s", "Mean ms"], max_sat())
    with tempfile.TemporaryDirectory() as folder:
        table(["Edges", "Seconds to load", "Peak MB"], loading(Path(folder)))


if __name__ == "__main__":
    main()

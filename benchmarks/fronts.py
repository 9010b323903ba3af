"""`auto` on several objectives: against evolutionary peers in 5,000 evaluations, and against Optuna in 150.

The problems are those that it was not tuned on. `python -m benchmarks.fronts 2` takes two processes.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.front_peers import BAYESIAN, EVOLUTIONARY, SEED, run_of
from benchmarks.front_problems import BUDGET, REPORTED, Measure, Recorder, speed_up
from cellswarm.arrays import Floats

SMALL_BUDGET = 150
# Optuna's Gaussian process takes up to a minute for each.
SMALL = ["biobj-6-5-4", "biobj-29-5-4", "biobj-38-5-4", "biobj-50-5-4", "zdt6", "dtlz5"]
Runs = dict[str, Floats]


def ours(name: str) -> Floats:
    """`auto` does not look at its budget, so the first evaluations are also those of a shorter run."""
    recorder = Recorder(name, BUDGET)
    case = recorder.case

    def objective(point: Floats) -> dict[str, Floats]:
        values, margins = np.split(recorder(point)[0], [case.objectives])
        return {"fun": values, "constraints": margins}

    bounds = np.column_stack([case.low, case.high])
    cellswarm.pareto(objective, bounds, sense=["minimize"] * case.objectives, evaluations=BUDGET, seed=SEED)
    return recorder.values()


def _peers(name: str) -> Runs:
    return {peer: run for peer in EVOLUTIONARY if (run := run_of(peer, name, BUDGET)) is not None}


def _hits(name: str, values: Floats) -> Runs:
    runs = _peers(name) | {"auto": values}
    measure = Measure(list(runs.values()))
    return {side: measure.hits(run) for side, run in runs.items()}


def _compared(hits: list[Runs]) -> list[object]:
    """The speed-up over each peer, over the best of them on each problem, and the shares of targets reached."""

    def over(peers: list[str]) -> float:
        pairs = [(each[peer], each["auto"]) for peer, each in zip(peers, hits, strict=True) if peer in each]
        return speed_up(*np.hstack(pairs)) if pairs else np.nan

    def reached(side: str) -> float:
        return float(np.mean([np.isfinite(each[side]).mean() for each in hits if side in each] or [0.0]))

    def slowness(found: Floats) -> float:
        return float(np.log(np.minimum(found, 3 * BUDGET)).sum())

    best = [min(each.keys() - {"auto"}, key=lambda peer: slowness(each[peer])) for each in hits]
    speed_ups = [over([peer] * len(hits)) for peer in EVOLUTIONARY]
    return [*speed_ups, over(best), reached("auto"), max(map(reached, EVOLUTIONARY))]


def _small_budget(runs: Runs) -> Iterator[list[object]]:
    shares = []
    for name in SMALL:
        sides = [runs[name][:SMALL_BUDGET], *(run_of(peer, name, SMALL_BUDGET) for peer in BAYESIAN)]
        measure = Measure([*sides, runs[name], *_peers(name).values()])
        shares.append([measure.volume(values) / measure.best for values in sides])
        yield [name, *shares[-1]]
    yield ["Median", *np.median(shares, axis=0).tolist()]


def report(runs: Runs) -> None:
    hits = {name: _hits(name, values) for name, values in runs.items()}
    groups = {name: [name] for name in runs} | REPORTED | {"All": list(runs)}
    header = ["Problems", *EVOLUTIONARY, "Each problem's best", "Targets reached", "By the best peer"]
    table(header, ([group, *_compared([hits[name] for name in names])] for group, names in groups.items()))
    table([f"Hypervolume in {SMALL_BUDGET}", "auto", *BAYESIAN], _small_budget(runs))


if __name__ == "__main__":
    problems = [name for names in REPORTED.values() for name in names]
    with ProcessPoolExecutor(int(sys.argv[1]) if sys.argv[1:] else 1) as pool:
        report(dict(zip(problems, pool.map(ours, problems), strict=True)))

"""Evaluations that `auto` needs on BBOB and CEC 2022, beside the stored peers. Takes about ten minutes.

`python -m benchmarks.real_search [--plot FILE] [SUITE…]`, where a suite is named as in benchmarks/targets.py.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import cellswarm
from benchmarks.common import table
from benchmarks.real_peers import BIPOP, SHORT_SUITE, SURROGATE, stored
from benchmarks.targets import MISSED, SUITES, Trial, share_reached, speed_up
from cellswarm.arrays import Ints

MAIN_SUITE, CEC_SUITE = "BBOB 10-D", "CEC 2022 10-D"
_SEEDS = 3
_SEPARABLE = 5  # BBOB's first functions


def ours(method: str, trial: Trial, seed: int) -> None:
    optimizer = cellswarm.Optimizer(trial.bounds, method=method, evaluations=trial.budget, seed=seed)
    while True:
        optimizer.tell(np.array(trial.values(optimizer.ask())))


def on_several_seeds(name: str, method: str, seeds: int) -> Ints:
    def reseeded(shift: int, trial: Trial, seed: int) -> None:
        ours(method, trial, seed + shift)

    return np.concatenate([SUITES[name].run(partial(reseeded, 100 * turn)) for turn in range(seeds)], axis=1)


def measure(name: str) -> dict[str, Ints]:
    """`auto` has several runs on each instance, and every one of them is set beside the other side's run."""
    others = {"correlated-cla-ec": on_several_seeds(name, "correlated-cla-ec", 1)} if name == MAIN_SUITE else {}
    others = {method: np.tile(hits, (1, _SEEDS, 1)) for method, hits in (others | stored(name)).items()}
    return {"auto": on_several_seeds(name, "auto", _SEEDS)} | others


def report(name: str, hits: dict[str, Ints]) -> None:
    suite, auto = SUITES[name], hits["auto"]
    over = partial(speed_up, budget=suite.budget)
    parts = {"Speed-up of auto": slice(None)} | (
        {} if name == CEC_SUITE else {"Without f1 to f5": slice(_SEPARABLE, None)}
    )
    table(
        [name, "Targets reached", *parts],
        (
            [method, share_reached(theirs), *(over(auto[part], theirs[part]) for part in parts.values())]
            for method, theirs in hits.items()
        ),
    )
    rival = SURROGATE if name == SHORT_SUITE else BIPOP
    rival_hits = hits[rival]
    reached = [
        index for index in range(len(auto)) if (auto[index] != MISSED).any() or (rival_hits[index] != MISSED).any()
    ]
    by_function = (f"f{index + 1} {over(auto[index], rival_hits[index]):.2f}" for index in reached)
    print(f"\nOver {rival}, by function: {', '.join(by_function)}", flush=True)


def plot(measured: dict[str, dict[str, Ints]], path: Path) -> None:
    from matplotlib.figure import Figure

    names = [name for name in (MAIN_SUITE, CEC_SUITE) if name in measured]
    figure, colours = Figure(figsize=(5.5 * len(names), 4), layout="constrained"), {}
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        curves = {method: (hits, SUITES[name].budget) for method, hits in measured[name].items()}
        if name == MAIN_SUITE:
            curves[SURROGATE] = stored(SHORT_SUITE)[SURROGATE], SUITES[SHORT_SUITE].budget
        for method, (hits, budget) in curves.items():
            evaluations = np.geomspace(1, budget, 300)
            shares = np.searchsorted(np.sort(hits[hits != MISSED]), evaluations, "right") / hits.size
            colour = colours.setdefault(method, f"C{len(colours)}")
            axes.semilogx(evaluations, shares, label=method, color=colour, linewidth=2.5 if method == "auto" else 1.2)
        axes.set(title=name, xlabel="Evaluations", ylabel="Share of targets reached", xlim=(10, None), ylim=(0, 1))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small", loc="upper left")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--plot", type=Path)
    arguments, measured = parser.parse_args(), {}
    for name in arguments.suites:
        measured[name] = measure(name)
        report(name, measured[name])
    if arguments.plot:
        plot(measured, arguments.plot)


if __name__ == "__main__":
    main()

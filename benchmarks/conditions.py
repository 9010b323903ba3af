"""Conditional variables: how soon `auto` reaches the median value that Optuna's TPE has after 100 trials.

python -m benchmarks.conditions [STORE]      keeps the peer's results in that JSON file, and reuses them
"""

import numpy as np

import cellswarm
from benchmarks.common import stored, table
from benchmarks.conditional_problems import by_tpe, tree_of_bowls, with_models

TRIALS, SEEDS = 100, range(7)
MISSED = 2 * TRIALS  # what a run counts as if it never reaches the value


def row(name, function, variables):
    target = stored(name, lambda: np.median([min(by_tpe(function, variables, seed, TRIALS)) for seed in SEEDS]))
    results = [cellswarm.minimize(function, variables, evaluations=TRIALS, target=target, seed=seed) for seed in SEEDS]
    counts = [result.nfev if result.stopped == "target" else MISSED for result in results]
    return name, len(variables), target, int(np.median(counts)), counts.count(MISSED)


if __name__ == "__main__":
    models = with_models("breast_cancer", "digits", "iris", "diabetes", "friedman1")
    for group in (models, {f"tree of bowls {seed}": tree_of_bowls(seed) for seed in range(6)}):
        rows = [row(name, *problem) for name, problem in group.items()]
        table(["Problem", "Variables", "TPE's value", "Median trials of `auto`", f"Misses of {len(SEEDS)}"], rows)
        print(f"\nBy geometric mean, {np.exp(np.mean(np.log([each[3] for each in rows]))):.0f} trials.")

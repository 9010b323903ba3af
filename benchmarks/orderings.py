"""Permutations as black boxes: `auto` against pymoo's GA, and against an annealer that is told the right move.

python -m benchmarks.orderings [STORE]      keeps the peers' results in that JSON file, and reuses them
"""

import numpy as np

import cellswarm
from benchmarks import ordering_problems as problems
from benchmarks.common import DATA, stored, table

BUDGET, SEEDS, GA_SEEDS = 20_000, range(10), range(3)


def all_problems():
    found = {path.stem: problems.from_file(path) for path in sorted((DATA / "orderings").glob("*.*"))}
    shops = (20, 5), (20, 20), (50, 10), (100, 10)
    return found | {f"flow shop {jobs}×{machines}": problems.flow_shop(jobs, machines, 1) for jobs, machines in shops}


def by_ga(problem, seed):
    """As in pymoo's own examples: order crossover and inversion in a population of 20, without duplicates."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import PermutationRandomSampling
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    stated = FunctionalProblem(problem.size, lambda x: problem.function(x, problem.data), xl=0, xu=problem.size - 1)
    operators = {
        "sampling": PermutationRandomSampling(),
        "crossover": OrderCrossover(),
        "mutation": InversionMutation(),
    }
    return float(minimize(stated, GA(20, **operators), ("n_eval", BUDGET), seed=seed).F[0])


def by_peers(problem):
    """The annealer gets the best of its schedules for this very problem, which is chosen on other seeds."""

    def mean(schedule, seeds):
        return np.mean([problems.annealed(problem, BUDGET, schedule, seed) for seed in seeds])

    schedule = min(problems.SCHEDULES, key=lambda schedule: mean(schedule, range(100, 105)))
    return {"ga": np.median([by_ga(problem, seed) for seed in GA_SEEDS]), "annealer": mean(schedule, SEEDS)}


def row(name, problem):
    peers, bounds = stored(name, lambda: by_peers(problem)), cellswarm.Permutation(problem.size)
    settings = {"args": (problem.data,), "evaluations": BUDGET}
    results = [cellswarm.minimize(problem.function, bounds, seed=seed, **settings) for seed in SEEDS]
    reached = [next((at["nfev"] for at in each.history if at["fun"] <= peers["ga"]), np.inf) for each in results]
    ours, best = np.mean([each.fun for each in results]), problems.BEST_KNOWN.get(name, "")
    return (
        name,
        best,
        peers["ga"],
        peers["annealer"],
        ours,
        100 * (ours / peers["annealer"] - 1),
        BUDGET / np.median(reached),
    )


if __name__ == "__main__":
    rows = [row(*named) for named in all_problems().items()]
    table(["Problem", "Optimum", "GA", "Annealer", "`auto`", "% above the annealer", "× sooner than the GA"], rows)
    print(f"\nBy geometric mean, {np.exp(np.mean(np.log([each[-1] for each in rows]))):.1f}× sooner than the GA.")

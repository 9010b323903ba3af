"""Bits as a black box: how many fewer evaluations `auto` needs to reach each peer's final value.

python -m benchmarks.bits [GROUP...]      for example "knapsack"; the peers' runs are stored in bit_peers.csv

A ratio is the evaluation at which a peer's run first had its final value, over that at which ours first has it.
A miss counts as three of the peer's budgets.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from statistics import geometric_mean, mean

import numpy as np

import cellswarm
from benchmarks.bit_peers import PEERS, Ending, stored
from benchmarks.bit_problems import BitProblem, all_problems
from benchmarks.common import table
from cellswarm.arrays import Array, Floats

SEEDS, _MANY_SEEDS = range(100, 103), range(100, 130)
_QUICK_GROUPS = ("knapsack", "set cover")
Outcomes = dict[str, list[tuple[float, bool]]]  # per peer: the ratio, and whether we reached its value


def best_so_far(problem: BitProblem, target: float, seed: int) -> Floats:
    values: list[float] = []

    def recorded(x: Array) -> float:
        values.append(problem.value(x))
        return values[-1]

    cellswarm.maximize(
        recorded, cellswarm.Bits(problem.size), evaluations=problem.budget, target=target, seed=seed, shards=0
    )
    return np.maximum.accumulate(values)


def outcomes_of(problem: BitProblem, endings: list[Ending]) -> Iterator[tuple[str, float, bool]]:
    for seed in _MANY_SEEDS if problem.group in _QUICK_GROUPS else SEEDS:
        ours = best_so_far(problem, max(ending.value for ending in endings), seed)
        for ending in endings:
            hits = np.flatnonzero(ours[: ending.budget] >= ending.value)
            yield ending.peer, ending.reached_at / (hits[0] + 1 if len(hits) else 3 * ending.budget), len(hits) > 0


def summary(name: str, outcomes: Outcomes) -> list[str]:
    columns = (zip(*outcomes[peer], strict=True) for peer in PEERS)
    return [name, *(f"{geometric_mean(ratios):.1f} ({mean(map(float, reached)):.0%})" for ratios, reached in columns)]


def rows(groups: list[str]) -> Iterator[list[str]]:
    """In the last row every group counts the same, however many runs it has."""
    problems, endings, means = all_problems(), stored(), defaultdict(list)
    for group in groups or dict.fromkeys(problem.group for problem in problems):
        outcomes: Outcomes = defaultdict(list)
        for problem in (problem for problem in problems if problem.group == group):
            theirs = [ending for ending in endings if (ending.group, ending.name) == (group, problem.name)]
            for peer, ratio, reached in outcomes_of(problem, theirs):
                outcomes[peer].append((ratio, reached))
        yield summary(group, outcomes)
        for peer, pairs in outcomes.items():
            means[peer].append((geometric_mean(pair[0] for pair in pairs), mean(float(pair[1]) for pair in pairs)))
    yield summary("all groups", means)


if __name__ == "__main__":
    table(["Fewer evaluations by (values reached)", *PEERS], rows(sys.argv[1:]))

"""Permutations, alone and beside other variables."""

import itertools

import numpy as np
import pytest

import cellswarm

CITIES = np.random.default_rng(5).integers(100, size=(12, 2))
DISTANCES = np.abs(CITIES[:, None] - CITIES).sum(axis=2)


def length(tour):
    return float(DISTANCES[tour, np.roll(tour, -1)].sum())


def value_of(formula, start, **variables):
    job = {"objective": {"formula": formula}, "variables": variables, "start": [start], "stop": {"evaluations": 1}}
    return cellswarm.run(job)


@pytest.mark.parametrize("method", ["auto", "adaptive-cla-ec", "correlated-cla-ec"])
@pytest.mark.parametrize("workers", [None, 5])
def test_every_call_is_a_new_permutation(method, workers):
    optimizer = cellswarm.Optimizer(cellswarm.Permutation(7), method=method, workers=workers, seed=1, evaluations=400)
    while trials := optimizer.ask_trials(5):
        for trial in trials:
            optimizer.tell_trial(trial.id, length(trial.x))
    tours = np.array([trial.x for trial in optimizer.result.trials])
    assert tours.dtype == np.int64 and (np.sort(tours) == np.arange(7)).all()
    assert len(np.unique(tours, axis=0)) == len(tours) > 100


@pytest.mark.parametrize("size", [1, 2, 4, 5])
def test_a_small_space_is_enumerated(size):
    result = cellswarm.minimize(length, cellswarm.Permutation(size), seed=1)
    assert sorted(tuple(trial.x) for trial in result.trials) == list(itertools.permutations(range(size)))


def test_items_are_ordered_and_read_back(tmp_path):
    bounds = {"steps": {"type": "permutation", "items": ["cut", "glue", "dry", (1, 2)]}, "heat": [0, 1]}
    first = cellswarm.minimize(lambda x: x["steps"].index("dry") + x["heat"], bounds, seed=1, evaluations=60)
    assert first.x["steps"][0] == "dry" and (1, 2) in first.x["steps"]
    first.trials.to_csv(tmp_path / "old.csv")
    for known in (first.trials, tmp_path / "old.csv"):
        second = cellswarm.minimize(lambda x: 9.0, bounds, known=known, evaluations=3)
        assert (second.x, second.notes) == (first.x, [])


def test_what_is_no_permutation_is_no_start_and_no_answer():
    with pytest.raises(cellswarm.BadInput, match="x must hold each of its items once"):
        cellswarm.minimize(length, cellswarm.Permutation(3), x0=[0, 1, 1])
    result = cellswarm.minimize(length, cellswarm.Permutation(3), known=[{"x": [0, 1, 1], "fun": -1}])
    assert result.fun == length([0, 1, 2])
    assert "does not hold each of its items once" in result.notes[0]


@pytest.mark.parametrize(
    "formula",
    [
        f"sum({DISTANCES.tolist()}[p[i]][p[(i + 1) % 12]] for i in range(12))",
        f"sum({DISTANCES.tolist()}[i][p[i]] + {DISTANCES.tolist()}[p[i]][i - 1] for i in range(12))",
        f"sum((i + 1) * {CITIES[:, 0].tolist()}[job] for i, job in enumerate(p))",
        f"max(sum(row[p[j]] for j in range(k + 1)) for k, row in enumerate({DISTANCES.tolist()}))",
        f"sum({CITIES.tolist()}[a][0] * {CITIES.tolist()}[b - 12][1] for a, b in zip(p, p[1:]))",
    ],
)
def test_a_formula_indexes_lists_by_a_permutation_as_python_does(formula):
    order = np.random.default_rng(1).permutation(12).tolist()
    assert value_of(formula, {"p": order}, p={"type": "permutation", "size": 12}).fun == eval(formula, {"p": order})


def test_an_index_outside_a_list_fails_and_a_real_one_is_refused():
    assert value_of("[1, 2][p[0]]", {"p": [2, 0, 1]}, p={"type": "permutation", "size": 3}).failures == {"nan": 1}
    with pytest.raises(cellswarm.BadInput, match="an index must be whole"):
        value_of("[1, 2][y]", {"y": 0}, y=[0, 1])

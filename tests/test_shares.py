"""Shares: exactly on the simplex at every call, within their bounds, and with at most `most` above 0."""

import numpy as np
import pytest

import cellswarm
from cellswarm.coding import real_coding
from cellswarm.job import Variable
from cellswarm.space import Space

TARGET = np.array([0.05, 0.3, 0.0, 0.1, 0.25, 0.0, 0.02, 0.2, 0.03, 0.05])
BOUNDED = {"type": "shares", "low": [0, 0.1, 0, 0, 0], "high": [0.2, 0.5, 0.3, 0.6, 0.1], "most": 3}


def distance(x):
    return float(((x["mix"] - TARGET[: len(x["mix"])]) ** 2).sum())


def assert_shares(rows, variable):
    rows = np.array(rows)
    assert (rows.sum(axis=1) == 1).all() and all(sum(row) == 1 for row in rows[:, ::-1].tolist())
    assert (rows >= variable.get("low", 0)).all() and (rows <= variable.get("high", 1)).all()
    assert np.count_nonzero(rows, axis=1).max() <= variable.get("most", rows.shape[1])


@pytest.mark.parametrize("seed", range(40))
def test_any_genome_gives_valid_shares_which_are_their_own_genome(seed):
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 12))
    most = int(random.integers(2, size + 1))
    inside = random.permutation(np.append(random.dirichlet(np.ones(most)), np.zeros(size - most)))
    low, high = inside * random.random(size) * (random.random(size) < 0.3), inside + random.random(size) * 0.2
    variable = {"type": "shares", "most": most, "low": low.tolist(), "high": high.clip(0, 1).tolist()}
    space = Space({"mix": Variable.parse(variable)})
    coding = real_coding(space, np.empty((0, size)))
    points = coding.points(np.vstack([random.uniform(space.low, space.high, (200, size)), space.low, space.high]))
    assert_shares(points, variable)
    assert (coding.points(coding.genomes_of(points)) == points).all()


@pytest.mark.parametrize("start", [[], [[0.1, 0.3, 0, 0.6, 0, 0.1, 0.2, 0.7, 2, 0, 1]]])
def test_the_fused_loop_decodes_the_same_points_as_python(start):
    with_a_fixed_share = {"type": "shares", "low": [0.1, 0, 0], "high": [0.1, 1, 1]}
    variables = {"mix": BOUNDED, "rest": with_a_fixed_share, "order": {"type": "permutation", "size": 3}}
    space = Space({name: Variable.parse(variable) for name, variable in variables.items()})
    coding = real_coding(space, np.reshape(start, (-1, space.size)))
    genomes = np.vstack([coding.starts, np.random.default_rng(1).uniform(space.low, space.high, (200, space.genes))])
    fused = coding.room_for(genomes)
    coding.decode(genomes, coding.layout, fused)
    assert (coding.points(genomes) == fused).all() and fused[: len(start)].tolist() == start


@pytest.mark.parametrize("method", ["auto", "adaptive-cla-ec", "correlated-cla-ec"])
@pytest.mark.parametrize("workers", [None, 4])
def test_every_call_is_on_the_simplex_and_none_repeats(method, workers):
    optimizer = cellswarm.Optimizer({"mix": BOUNDED}, method=method, workers=workers, seed=1, evaluations=300)
    while trials := optimizer.ask_trials(4):
        for trial in trials:
            optimizer.tell_trial(trial.id, distance(trial.x))
    rows = [trial.x["mix"] for trial in optimizer.result.trials]
    assert_shares(rows, BOUNDED)
    assert len(np.unique(rows, axis=0)) == len(rows) == 300


def test_three_of_ten_are_found_exactly():
    result = cellswarm.minimize(distance, {"mix": {"type": "shares", "size": 10, "most": 3}}, seed=1, evaluations=600)
    chosen = TARGET >= 0.2
    assert result.x["mix"] == pytest.approx(np.where(chosen, TARGET + 0.25 / 3, 0), abs=1e-6)


def test_a_formula_in_the_compiled_loop_gets_shares():
    job = {"objective": {"formula": "mix[2] if sum(mix) == 1 else -1"}, "variables": {"mix": BOUNDED}}
    result = cellswarm.run(job | {"method": "adaptive-cla-ec", "seed": 1, "stop": {"evaluations": 2000}})
    assert result.fun == 0
    assert_shares([result.x["mix"]], BOUNDED)


def test_one_of_some_shares_is_a_small_space():
    result = cellswarm.minimize(distance, {"mix": {"type": "shares", "size": 4, "most": 1}})
    assert (result.nfev, result.x["mix"].tolist()) == (4, [0, 1, 0, 0])


def test_typed_shares_are_kept_as_typed_or_else_only_guide_the_search():
    bounds, typed = {"mix": {"type": "shares", "size": 3}}, [0.1, 0.2, 0.7]
    assert cellswarm.minimize(distance, bounds, x0={"mix": typed}, evaluations=1).x["mix"].tolist() == typed
    with pytest.raises(cellswarm.BadInput, match="mix must sum to 1"):
        cellswarm.minimize(distance, bounds, x0={"mix": [0.3, 0.3, 0.3]})
    known = [{"x": {"mix": typed}, "fun": -1}, {"x": {"mix": [0.3, 0.3, 0.3]}, "fun": -2}]
    result = cellswarm.minimize(distance, bounds, known=known, evaluations=5)
    assert (result.fun, result.x["mix"].tolist()) == (-1, typed)
    assert "1 where mix does not sum to 1" in result.notes[0]


@pytest.mark.parametrize(
    ("variable", "reason"),
    [
        ({}, "needs 'size'"),
        ({"size": 4, "low": 0.3}, "low bounds sum to 1.2"),
        ({"size": 4, "high": 0.3, "most": 3}, "at most 0.9"),
        ({"size": 4, "low": 0.1, "most": 3}, "4 shares have a low bound above 0"),
        ({"size": 4, "high": 30}, "0 <= low <= high <= 1"),
        ({"size": 4, "log": True}, "takes no 'log'"),
    ],
)
def test_impossible_shares_are_refused(variable, reason):
    with pytest.raises(cellswarm.BadInput, match=f"variables.mix: .*{reason}"):
        cellswarm.minimize(distance, {"mix": {"type": "shares"} | variable})


def test_a_fit_keeps_the_sum_of_its_shares_and_leaves_out_what_is_absent():
    spectra, noise = np.random.default_rng(1).random((40, 3)), np.random.default_rng(2).normal(0, 0.01, 40)
    bounds = {"mix": {"type": "shares", "size": 3}, "drift": {"low": 0, "high": 1, "when": "mix[0] > 2"}}
    result = cellswarm.fit(lambda x: spectra @ (x["mix"] - [0.2, 0.3, 0.5]) + noise, bounds, seed=1, evaluations=300)
    free = spectra[:, :2] - spectra[:, 2:]
    errors = np.sqrt(np.diag(np.linalg.inv(free.T @ free)) * result.fun / 38)
    assert list(result.details["standard_errors"]) == ["mix"] and not result.details["undetermined"]
    assert result.details["standard_errors"]["mix"][:2] == pytest.approx(errors, rel=1e-3)

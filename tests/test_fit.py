import re

import numpy as np
import pytest

import cellswarm
from cellswarm.engine.on_ray.actor_queue import ActorQueue
from cellswarm.job import Job, read_job
from cellswarm.problem import Problem

CLEAN = "t,y\n1,2.5\n2,4.25\n3,1006.5\n"
LINE = {"a": [-10, 10], "b": [-10, 10]}


def job(text, fit="y = a*t + b", variables=LINE):
    settings = {"objective": {"fit": fit, "data": "obs.csv"}, "variables": variables, "files": {"obs.csv": text}}
    return settings | {"method": "adaptive-cla-ec", "seed": 1}


def objective(*arguments):
    return Problem(Job.parse(job(*arguments)), None).objective


def test_a_row_with_an_empty_cell_is_left_out_and_the_user_is_told():
    result = cellswarm.run(job("t,y,unused\n1,3,\n2,,1\n3,7,1\nNA,0,1\n4,9,1\n"))
    assert result.x == pytest.approx({"a": 2, "b": 1})
    assert result.notes == ["obs.csv: left out 2 row(s) with a missing value, at line 3, 5"]


@pytest.mark.parametrize(
    ("text", "fit", "words"),
    [
        (CLEAN, "y = a*tt", "unknown column 'tt'; did you mean 't'?"),
        (CLEAN, "a*t + b", "one = between them"),
        (CLEAN, "log(y - 3) = a*t", "line 2: one side of the fit has no value"),
        ("t,y,a\n1,2,3\n", "a = b", "uses no column"),
    ],
)
def test_errors_name_the_line(text, fit, words):
    with pytest.raises(cellswarm.BadInput, match=re.escape(words)):
        objective(text, fit)


def test_it_says_what_ends_on_a_bound_and_what_the_data_do_not_determine():
    text = "t,y\n1,3\n2,5.1\n3,6.9\n4,9\n5,11.2\n"
    assert cellswarm.run(job(text, variables={"a": [0, 1.5], "b": [-9, 9]})).details["on_bound"] == ["a"]
    errors = cellswarm.run(job(text, "y = a*b*t + c", LINE | {"c": [-9, 9]})).details["standard_errors"]
    assert (errors["a"], errors["b"]) == (None, None)
    assert errors["c"] > 0


def table_of(**columns):
    return (
        ",".join(columns)
        + "\n"
        + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns.values(), strict=True))
    )


def details_at(point, text, fit, variables, constraints=(), **options):
    given = job(text, fit, variables) | {"constraints": list(constraints)}
    given["objective"] |= options
    return Problem(Job.parse(given), None).objective.details(np.array(point, float))


T = np.arange(20.0)
Y = 2 * T + 1 + np.random.default_rng(1).normal(0, 0.3, 20)
NOISY_LINE = table_of(t=T, y=Y)


def slope_error(predictor, residuals):
    """That of a line with one parameter."""
    return np.sqrt(residuals @ residuals / (len(residuals) - 1) / (predictor @ predictor))


@pytest.mark.parametrize(("centre", "width"), [(0, 1), (1e-17, 1), (2460000.5, 0.05), (1.7e9, 300), (5e-15, 1e-16)])
@pytest.mark.parametrize("reach", [3, 1e7])
def test_the_standard_errors_of_a_peak_do_not_depend_on_the_axis_or_the_box(centre, width, reach):
    u = np.linspace(-4, 4, 81)
    shape, noise = np.exp(-(u**2) / 2), np.random.default_rng(0).normal(0, 0.2, 81)
    jacobian = np.column_stack([shape, 10 * shape * u / width, 10 * shape * u**2 / width])
    right = np.sqrt(noise @ noise / 78) * np.linalg.norm(np.linalg.pinv(jacobian * [1, width, width]), axis=1)
    variables = {"A": [0, 50], "c": [centre - reach * width, centre + reach * width], "w": [0, reach * width]}
    text = table_of(t=centre + width * u, y=10 * shape + noise)
    details = details_at([10, centre, width], text, "y = A*exp(-((t-c)/w)**2/2)", variables)
    assert list(details["standard_errors"].values()) == pytest.approx(right * [1, width, width], rel=1e-4, abs=0)
    assert details["on_bound"] == []


@pytest.mark.parametrize("origin", [0, 2e3, 1.7e9])
def test_the_standard_error_of_a_slope_does_not_depend_on_the_origin(origin):
    (a, b), covariance = np.polyfit(T, Y, 1, cov=True)
    variables = {"a": [-10, 10], "b": [-1e10, 1e10]}
    details = details_at([a, b - a * origin], table_of(t=T + origin, y=Y), "y = a*t + b", variables)
    assert details["standard_errors"]["a"] == pytest.approx(covariance[0, 0] ** 0.5, rel=1e-4)


@pytest.mark.parametrize(
    "limit", [{"variables": LINE | {"b": [3, 9]}}, {"constraints": ["b >= 3"]}, {"constraints": ["2*b == 6"]}]
)
def test_a_pinned_parameter_has_no_standard_error_and_the_others_have_theirs_given_it(limit):
    result = cellswarm.run(job(NOISY_LINE) | limit | {"method": "auto", "stop": {"evaluations": 2000}})
    right = slope_error(T, Y - result.x["a"] * T - 3)
    assert result.details["standard_errors"] == {"a": pytest.approx(right, rel=1e-4), "b": None}


def test_parameters_move_along_a_constraint_that_binds_and_ignore_one_that_does_not():
    a = (T - 1) @ (Y - 5) / ((T - 1) @ (T - 1))
    right = slope_error(T - 1, Y - a * T - (5 - a))
    errors = details_at([a, 5 - a], NOISY_LINE, "y = a*t + b", LINE, ["a + b >= 5"])["standard_errors"]
    assert errors == pytest.approx({"a": right, "b": right})
    pinned = details_at([2, 3], NOISY_LINE, "y = a*t + b", LINE, ["a + b == 5", "a*b >= 6"])
    assert pinned["standard_errors"] == {"a": None, "b": None}
    best = np.polyfit(T, Y, 1)
    loose = details_at(best, NOISY_LINE, "y = a*t + b", LINE, ["0 <= a + b <= 5"])
    assert loose == details_at(best, NOISY_LINE, "y = a*t + b", LINE)


def test_an_equality_of_small_parameters_takes_one_degree_of_freedom():
    a = (T - 1) @ (Y - 3) / ((T - 1) @ (T - 1))
    right, small = slope_error(T - 1, Y - a * T - (3 - a)), {"a": [0, 1e-8], "b": [0, 1e-8]}
    details = details_at([a * 1e-9, (3 - a) * 1e-9], NOISY_LINE, "y = 1e9*(a*t + b)", small, ["a == 3e-9 - b"])
    assert list(details["standard_errors"].values()) == pytest.approx([right * 1e-9] * 2, rel=1e-4, abs=0)


def test_a_fit_of_whole_numbers_or_without_spare_rows_has_no_standard_errors():
    whole = {name: {"type": "int", "low": 0, "high": 5} for name in "ab"}
    assert details_at([2, 1], NOISY_LINE, "y = a*t + b", whole, ["a + b <= 3"])["standard_errors"] == {}
    assert details_at([2, 1], "t,y\n1,3\n", "y = a*t + b", LINE)["standard_errors"] == {"a": None, "b": None}


def test_uncertainties_weigh_the_rows_and_are_absolute():
    dy = 0.1 + T / 10
    best, covariance = np.polyfit(T, Y, 1, w=1 / dy, cov="unscaled")
    given = job(table_of(t=T, y=Y, dy=dy)) | {"method": "auto", "stop": {"evaluations": 500}}
    given["objective"]["sigma"] = "dy"
    result = cellswarm.run(given)
    assert list(result.x.values()) == pytest.approx(best)
    assert result.fun == pytest.approx((((Y - np.polyval(best, T)) / dy) ** 2).sum())
    assert list(result.details["standard_errors"].values()) == pytest.approx(np.diag(covariance) ** 0.5)
    with pytest.raises(cellswarm.BadInput, match="line 3: '0' in column 'dy' is not a positive"):
        details_at([1, 1], "t,y,dy\n1,2,1\n2,3,0\n", "y = a*t + b", LINE, sigma="dy")
    with pytest.raises(cellswarm.BadInput, match="objective.sigma: unknown column 'dy'"):
        details_at([1, 1], CLEAN, "y = a*t + b", LINE, sigma="dy")


def certificates(data):
    """Each NIST job with its certified parameters, standard errors and sum of squares."""
    paths = sorted((data / "fits").glob("*.toml"))
    assert len(paths) == 27
    for path in paths:
        text = (data / "nist" / f"{path.stem}.dat").read_text()
        rows = re.findall(r"^\s*b\d+\s*=.*\s(\S+)\s+(\S+)\s*$", text, re.MULTILINE)
        yield path, *np.array(rows, float).T, float(re.search(r"Residual Sum of Squares:\s*(\S+)", text)[1])


def test_nist_certified_sums_and_standard_errors(data):
    for path, point, errors, certified in certificates(data):
        fit = Problem(read_job(path), path.parent).objective
        assert (fit.residuals(point[None]) ** 2).sum() == pytest.approx(certified, rel=1e-6, abs=1e-18)
        if path.stem != "Lanczos1":  # its residuals are smaller than the rounding of its printed parameters
            found = list(fit.details(point)["standard_errors"].values())
            assert found == pytest.approx(errors, rel=1e-5, abs=0), path.stem


# By model: the parameters that follow a shift of x, with their signs.
FOLLOW_A_SHIFT = {"Eckerle4": {2: 1}, "MGH10": {2: -1}, "Bennett5": {1: -1}} | {
    f"Gauss{number}": {3: 1, 6: 1} for number in (1, 2, 3)
}


@pytest.mark.parametrize("shift", [2460000.5, 1.7e9])
def test_nist_standard_errors_after_a_shift_of_the_predictor(data, shift):
    for path, point, errors, _ in certificates(data):
        if path.stem in FOLLOW_A_SHIFT:
            given, columns = read_job(path), Problem(read_job(path), path.parent).objective.columns
            moves = np.array([FOLLOW_A_SHIFT[path.stem].get(index, 0) * shift for index in range(len(point))])
            box = {
                name: [v.low + move, v.high + move]
                for (name, v), move in zip(given.variables.items(), moves, strict=True)
            }
            fit = given.objective.fit.replace("-b2*x", f"-b2*(x - {shift})")  # a decay has no such parameter
            text = table_of(x=columns["x"] + shift, y=columns["y"])
            found = list(details_at(point + moves, text, fit, box)["standard_errors"].values())
            assert found == pytest.approx(errors, rel=1e-3, abs=0), path.stem


@pytest.mark.parametrize("factor", [1e-12, 1e9])
def test_nist_standard_errors_after_predictors_and_parameters_change_their_units(data, factor):
    for path, point, errors, _ in certificates(data):
        if path.stem != "Lanczos1":
            given, columns = read_job(path), Problem(read_job(path), path.parent).objective.columns
            fit = re.sub(r"\b(x\d?|b\d)\b", rf"(\1/{factor})", given.objective.fit)
            text = table_of(**{name: column * (1 if name == "y" else factor) for name, column in columns.items()})
            box = {name: [v.low * factor, v.high * factor] for name, v in given.variables.items()}
            found = list(details_at(point * factor, text, fit, box)["standard_errors"].values())
            assert found == pytest.approx(errors * factor, rel=1e-5, abs=0), path.stem


@pytest.mark.parametrize(("name", "certified"), [("Misra1a", 1.2455138894e-01), ("Kirby2", 3.9050739624)])
def test_a_nist_fit_on_two_shards_makes_few_trips_through_ray(data, monkeypatch, name, certified):
    trips, call = [], ActorQueue.submit
    monkeypatch.setattr(ActorQueue, "submit", lambda *given, **named: trips.append(1) or call(*given, **named))
    result = cellswarm.run(data / "fits" / f"{name}.toml", shards=2)
    assert (result.shards, result.fun) == (2, pytest.approx(certified, rel=1e-9))
    assert 0 < len(trips) < result.nit / 2


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_standard_errors_of_many_rows_agree_with_the_exact_slopes(origin):
    """At a Unix time, the step that suits most parameters is far wider than the peak."""
    times = origin + np.linspace(0, 10, 12_000)
    peak = np.exp(-((times - origin - 4) ** 2))
    counts = 2 * peak + 0.01 * np.random.default_rng(1).normal(size=len(times))
    job = {
        "objective": {"fit": "y = a*exp(-(t - b)**2)", "data": "obs.csv"},
        "variables": {"a": [0, 5], "b": [origin, origin + 10]},
        "files": {"obs.csv": "t,y\n" + "".join(f"{t},{y}\n" for t, y in zip(times, counts, strict=True))},
    }
    details = Problem(Job.parse(job), None).objective.details(np.array([2, origin + 4]))
    slopes = np.column_stack([peak, 4 * (times - origin - 4) * peak])
    exact = details["residual_standard_deviation"] * np.sqrt(np.diag(np.linalg.inv(slopes.T @ slopes)))
    assert list(details["standard_errors"].values()) == pytest.approx(exact, rel=1e-5)

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellswarm
from cellswarm.engine.on_ray.actors import ActorGroup
from cellswarm.job import Job, read_job
from cellswarm.problem import Problem

CLEAN = "t,y\n1,2.5\n2,4.25\n3,1006.5\n"
LINE = {"a": [-10, 10], "b": [-10, 10]}


def job(text, fit="y = a*t + b", variables=LINE):
    settings = {"objective": {"fit": fit, "data": "obs.csv"}, "variables": variables, "files": {"obs.csv": text}}
    return settings | {"method": "adaptive-cla-ec", "seed": 1}


def objective(*arguments):
    return Problem(Job.parse(job(*arguments)), None).objective


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.upper(),
        "sep=,\n" + CLEAN,
        "# " + CLEAN,
        "Run 7: y against t\n\n" + CLEAN.replace("\n", "\n,\n\n"),
        "t y\n" + CLEAN.replace("t,y", "t,y,") + "# a remark, with commas, and more\n",
        'note,y,t\n"a, b",2.5,1\n,"4.25",2e0\n"two\nlines","1,006.5",0.3D1\n',
        "t;y\n1;2,5\n2;4,25\n3;1.006,5",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    columns = objective(text).columns
    assert (columns["t"].tolist(), columns["y"].tolist()) == ([1, 2, 3], [2.5, 4.25, 1006.5])


def test_a_row_with_an_empty_cell_is_left_out_and_the_user_is_told():
    result = cellswarm.run(job("t,y,unused\n1,3,\n2,,1\n3,7,1\nNA,0,1\n4,9,1\n"))
    assert result.x == pytest.approx({"a": 2, "b": 1})
    assert result.notes == ["obs.csv: left out 2 row(s) with a missing value, at line 3, 5"]


@pytest.mark.parametrize(
    ("text", "fit", "words"),
    [
        (CLEAN + "4,five\n", "y = a*t", "line 5: 'five' in column 'y' is not a number"),
        (CLEAN + "4,5,5\n", "y = a*t", "line 5: it has 3 cells"),
        (CLEAN + "Total,1013\n", "y = a*t", "line 5: the row 'Total'"),
        ('t,y\n1,"1,250"\n', "y = a*t", "line 2: '1,250' in column 'y' is ambiguous"),
        ("t;y\n1;1,250\n2;1.250\n", "y = a*t", "line 2: '1,250' in column 'y' is ambiguous"),
        ("t,y,y\n1,2,3\n", "y = a*t", "more than one column is named 'y'"),
        ("t,y\n", "y = a*t", "no row has a value"),
        ("", "y = a*t", "it is empty"),
        (CLEAN, "y = a*tt", "unknown column 'tt'; did you mean 't'?"),
        (CLEAN, "a*t + b", "one = between them"),
        (CLEAN, "log(y - 3) = a*t", "line 2: one side of the fit has no value"),
        ("t,y,a\n1,2,3\n", "a = b", "uses no column"),
    ],
)
def test_errors_name_the_line(text, fit, words):
    with pytest.raises(cellswarm.BadInput, match=re.escape(words)):
        objective(text, fit)


@given(st.text('ty,;\t\n\r" .-e#\0012', max_size=40), st.sampled_from(["", "t,y\n", "t;y\n1;2\n", "t y\n"]))
@settings(max_examples=1000)
def test_any_file_gives_numbers_or_a_clear_error(text, header):
    try:
        assert np.isfinite(objective(header + text).columns["y"]).all()
    except cellswarm.BadInput as error:
        assert "obs.csv" in str(error)


def test_it_says_what_ends_on_a_bound_and_what_the_data_do_not_determine():
    text = "t,y\n1,3\n2,5.1\n3,6.9\n4,9\n5,11.2\n"
    assert cellswarm.run(job(text, variables={"a": [0, 1.5], "b": [-9, 9]})).details["on_bound"] == ["a"]
    errors = cellswarm.run(job(text, "y = a*b*t + c", LINE | {"c": [-9, 9]})).details["standard_errors"]
    assert (errors["a"], errors["b"]) == (None, None)
    assert errors["c"] > 0


def test_nist_certified_sums_and_standard_errors(data):
    paths = sorted((data / "fits").glob("*.toml"))
    assert len(paths) == 27
    for path in paths:
        certificate = (data / "nist" / f"{path.stem}.dat").read_text()
        rows = re.findall(r"^\s*(b\d+)\s*=.*\s(\S+)\s+(\S+)\s*$", certificate, re.MULTILINE)
        fit = Problem(read_job(path), path.parent).objective
        point = np.array([float(value) for _, value, _ in rows])
        certified = float(re.search(r"Residual Sum of Squares:\s*(\S+)", certificate)[1])
        assert (fit.residuals(point[None]) ** 2).sum() == pytest.approx(certified, rel=1e-6, abs=1e-18)
        if path.stem != "Lanczos1":  # its residuals are smaller than the rounding of its printed parameters
            errors = {name: float(error) for name, _, error in rows}
            assert fit.details(point)["standard_errors"] == pytest.approx(errors, rel=1e-4), path.stem


@pytest.mark.parametrize(("name", "certified"), [("Misra1a", 1.2455138894e-01), ("Kirby2", 3.9050739624)])
def test_a_nist_fit_on_two_shards_makes_few_trips_through_ray(data, monkeypatch, name, certified):
    trips, call = [], ActorGroup.call
    monkeypatch.setattr(ActorGroup, "call", lambda *arguments: trips.append(1) or call(*arguments))
    result = cellswarm.run(data / "fits" / f"{name}.toml", shards=2)
    assert (result.shards, result.fun) == (2, pytest.approx(certified, rel=1e-9))
    assert 0 < len(trips) < result.nit / 2

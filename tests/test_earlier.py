"""Exports of trials, and reading them and hand-made ones back as `known`."""

import csv
import io
import re
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellswarm.api.client import with_files
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job, ObjectiveSettings, Variable
from cellswarm.record import earlier_columns
from cellswarm.record.earlier import read_earlier
from cellswarm.record.trial import Trial
from cellswarm.record.trial_csv import columns_of, csv_lines, row_of
from cellswarm.space import Space
from service.children.preparing import prepare_served
from service.config import Config

LAB = {"temp": [20, 90], "ratio": {"low": 0, "high": 1, "step": 0.1}, "steel": {"choices": ["304", "316L", 0.5]}}


def space_of(variables):
    return Space({name: Variable.parse(variable) for name, variable in variables.items()})


def export(trials):
    return "".join(csv_lines(trials, columns_of(trials)))


def read(source, variables=LAB):
    if isinstance(source, str):
        return read_earlier("old.csv", space_of(variables), Files({"old.csv": source}, None))
    return read_earlier(source, space_of(variables), Files({}, None))


def test_the_layout_of_an_export():
    started = datetime(2026, 1, 2, tzinfo=UTC)
    done = {"fun": -1.5, "feasible": True, "status": "ok", "seconds": 2.0, "worker": "w1", "started": started}
    trials = [
        Trial(id=0, x={"x": np.array([1, 2]), "id": "=1+1"}, slack={"a <= 1": 0.5}, outputs={"mesh": "fine"}, **done),
        Trial(id=1, x={"x": [3, 4], "id": None}, status="crash", message="-1, twice"),
    ]
    assert export(trials).splitlines() == [
        "id,x[0],x[1],variables.id,fun,feasible,status,slack.a <= 1,outputs.mesh,message,seconds,worker,started",
        "0,1,2,'=1+1,-1.5,True,ok,0.5,fine,,2.0,w1,2026-01-02T00:00:00+00:00",
        '1,3,4,None,,False,crash,,,"\'-1, twice",,,',
    ]
    assert list(row_of(Trial(id=0, x=np.zeros(2))))[:4] == ["id", "x[0]", "x[1]", "fun"]


AWKWARD = [
    "=1+1",
    "'a",
    "a",
    "A",
    "1",
    "True",
    "None",
    "",
    " ",
    "a\nb",
    "1,2\r\n3,4",
    '"',
    "NA",
    "#x",
    "[1]",
    "1,5",
    "mean",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(max_size=6) | st.text("1,.\n\"'; ", max_size=6)
FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.234, 800.0])
SCALARS = TEXTS | FLOATS | st.sampled_from([None, True, False, 0, 1, 1.0, 2**53 + 1])
NAMES = st.sampled_from(
    [
        "id",
        "fun",
        "Fun",
        "status",
        "seconds",
        "slack.a",
        "variables.id",
        "=a",
        "a b ",
        "note",
        "1",
        "t",
        "T",
        "x",
        "slack",
    ]
)


@st.composite
def runs(draw):
    real, vector, choice = draw(st.lists(NAMES, min_size=3, max_size=3, unique=True))
    choices = draw(st.lists(SCALARS, min_size=1, max_size=5, unique_by=lambda value: (type(value), value)))
    variables = {
        real: [-1e150, 1e150],
        vector: {"type": "int", "low": -9, "high": 9, "size": 2},
        choice: {"choices": choices},
    }
    trials, points = [], []
    for number in range(draw(st.integers(1, 4))):
        point = [draw(st.floats(-1e150, 1e150)), number, -number, draw(st.integers(0, len(choices) - 1))]
        trial = Trial(id=number, x={real: point[0], vector: point[1:3], choice: choices[point[3]]}, status="nan")
        trial.outputs = draw(st.dictionaries(TEXTS, SCALARS | st.lists(SCALARS, max_size=2), max_size=2))
        trial.message = draw(TEXTS)
        if draw(st.booleans()):
            trial.status, trial.fun = "ok", draw(FLOATS)
            trial.slack = draw(st.dictionaries(TEXTS, FLOATS | st.none(), max_size=2))
        trials.append(trial)
        points.append(point)
    return variables, trials, points


@given(runs())
@settings(max_examples=400)
def test_an_export_is_read_back_exactly_and_its_text_stays_text(run):
    variables, trials, points = run
    text = export(trials)
    for source in text, trials, [dict(trial) for trial in trials], [row_of(trial) for trial in trials]:
        earlier = read(source, variables)
        assert earlier.points.tobytes() == np.array(points, float).tobytes()
        assert earlier.values.tobytes() == np.array([trial.fun for trial in trials], float).tobytes()
        assert (earlier.exact.all(), earlier.notes) == (True, [])
        for found, name in (earlier.slack, "slack"), (earlier.outputs, "outputs"):
            assert [repr(sorted(part.items())) for part in found] == [repr(sorted(t[name].items())) for t in trials]
    for row in csv.reader(io.StringIO(text, newline="")):
        assert not any(re.match(r"\s*[=+@-]", cell) and not re.fullmatch(r"-[\d.e+-]+", cell) for cell in row)


@pytest.mark.parametrize(
    "text",
    [
        "temp,ratio,steel,fun\n85,0.3,304,71.2\n60.5,0.7,316L,\n20,1,0.5,3\n",
        "Oven runs\n\nDate;Steel;Temp;Ratio;Fun;Notes\n;;°C;-;%;\n"
        '1.2.26;304;85;0,3;71,2;"\n;316l;60,5;0,7;failed;"\n;0,5;20;1;3;\n',
        "steel\ttemp\tratio\tfun\tstatus\n304\t85\t.3\t71.2\tdone\n316L\t60.5\t.7\t0\tcrash\n304\t30\t0\t\topen\n.5\t20\t1\t3\t\n",
    ],
)
def test_a_table_typed_by_hand(text):
    earlier = read(text)
    assert earlier.points.tolist() == [[85, 0.3, 0], [60.5, 0.7, 1], [20, 1, 2]]
    assert earlier.exact.all()
    np.testing.assert_equal(earlier.values, [71.2, np.nan, 3])


def test_a_hand_typed_column_named_like_one_of_ours_is_the_variable():
    variables = {"seconds": [0, 9], "id": [0, 9]}
    for source in "seconds,id,fun\n1,2,3\n", [{"seconds": 1, "id": 2, "fun": 3}]:
        assert read(source, variables).points.tolist() == [[1, 2]]
    older = export([Trial(id=5, x={"id": 2}, fun=3.0, status="ok", seconds=7.0)])
    assert read(older, variables).points.tolist() == [[4.5, 2]]


def test_trials_that_do_not_fit_are_moved_to_the_nearest_point_and_counted():
    variables = LAB | {"load": 5}
    rows = [
        "85,0.3,304,5",
        "95,0.3,304,5",
        "85,0.33,304,5",
        "85,0.3,430,5",
        "85,0.3,304,6",
        ",0.3,304,5",
        "85,0.3,304,",
    ]
    earlier = read("temp,ratio,steel,load,fun\n" + "".join(f"{row},1\n" for row in rows), variables)
    assert earlier.exact.tolist() == [True, False, False, False, False, False, True]
    assert earlier.points[:, 0].tolist() == [85, 90, 85, 85, 85, 55, 85]
    assert (earlier.points[:, [1, 3]] == [0.3, 5]).all()
    assert earlier.notes == [
        "known: 5 of 7 trials can guide the search, but cannot be the answer: 1 without a value for a variable (temp); "
        "1 with a choice that is not offered (steel); 1 with another value of a fixed variable (load); "
        "1 outside the bounds (temp); 1 between steps (ratio)"
    ]


def test_a_shorter_vector_and_an_added_variable_are_filled_with_the_middle():
    variables = {"x": {"low": 0, "high": 4, "size": 3}, "rate": {"low": 1, "high": 100, "log": True}}
    earlier = read([{"x": np.array([1.0, 3.0]), "fun": 1}], variables)
    assert (earlier.points.tolist(), earlier.exact.tolist()) == ([[1, 3, 2, 10]], [False])


def test_a_recorded_choice_never_passes_for_one_of_another_type():
    trials = [Trial(id=0, x={"c": value}, fun=1.0, status="ok") for value in (1, True, "1")]
    for source in trials, export(trials):
        assert read(source, {"c": {"choices": ["1", "True"]}}).exact.tolist() == [False, False, True]


def test_constraints_are_margins_and_open_trials_are_skipped():
    trials = [
        {"x": [1], "fun": 2, "constraints": [0.5, -1]},
        {"x": [2], "fun": 3, "constraints": {"gain": 2}, "outputs": {"mesh": "fine"}, "id": 7},
        {"x": [3], "fun": None},
        Trial(id=3, x=[4]),
    ]
    earlier = read(trials, {"x": {"low": 0, "high": 9, "size": 1}})
    assert earlier.slack == [{"constraints[0]": -0.5, "constraints[1]": 1}, {"gain": -2}, {}]
    assert earlier.outputs == [{}, {"mesh": "fine"}, {}]
    np.testing.assert_equal(earlier.values, [2, 3, np.nan])
    assert read([]).points.shape == read("temp,fun\n").points.shape == (0, 3)


def test_a_trial_marked_infeasible_without_a_slack_is_never_the_answer():
    earlier = read("a,fun,feasible,slack.g\n1,1,no,\n2,1,FALSE,-1\n3,1,yes,\n", {"a": [0, 9]})
    assert earlier.exact.tolist() == [False, True, True]


def test_a_data_frame():
    pandas = pytest.importorskip("pandas")
    variables = {"a": [0, 9], "c": {"choices": ["=x", "304", None]}}
    trials = [
        Trial(id=n, x={"a": n, "c": c}, fun=n / 2, status="ok", feasible=True)
        for n, c in enumerate(["=x", "304", None])
    ]
    trials[1].status, trials[1].fun = "nan", None
    for frame in pandas.DataFrame(map(row_of, trials)), pandas.read_csv(io.StringIO(export(trials))):
        earlier = read(frame, variables)
        assert (earlier.points.tolist(), earlier.exact.all()) == ([[0, 0], [1, 1], [2, 2]], True)
        np.testing.assert_equal(earlier.values, [0, np.nan, 1])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("tmp,ratio,fun\n1,0,1\n", "line 1: the job has no variable 'tmp' (the nearest variable is 'temp')"),
        ("temp,gain,fun\n1,0,1\n", "or 'outputs.gain' to keep it"),
        ("temp,time,fun\n1,60,1\n", "no variable 'time'"),
        ("temp,yield\n1,0\n", "no column 'fun' with the objective's values; if it is 'yield', rename that"),
        ("note,fun\nx,1\n", "no column is named like a variable"),
        ("temp,Temp,fun\n1,2,3\n", "'temp' and 'Temp' mean the same"),
        ("temp,fun\nhot,1\n", "line 2: 'hot' in column 'temp' is not a number"),
        ("85,0.3,304,1\n", "it has no header"),
        (export([Trial(id=0, x={"temp": 30, "run": 2})]), "no variable 'run'"),
        ([{"x": {"temp": 30, "note": 2}, "fun": 1}], "no variable 'note'"),
        ([{"x": {"temp": 30}}], "known.0: a trial needs 'fun'"),
        ([{"x": {"temp": "hot"}, "fun": 1}], "is not a number"),
        ([([30], 1)], "known.0: expected a trial"),
        ({"x": [1], "fun": 1}, "a list of trials"),
    ],
)
def test_wrong_input_is_refused_with_its_cause(source, words):
    with pytest.raises(BadInput, match=re.escape(words)) as caught:
        read(source)
    assert caught.value.field.startswith("known")


def test_endless_trials_are_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(earlier_columns, "MAX_TRIALS", 10)
    with pytest.raises(BadInput, match="at most 10 trials"):
        read(iter(lambda: {"temp": 30, "fun": 1}, None))


def test_the_modules_load_no_numba():
    code = "import sys, cellswarm.record.earlier; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_known_table_travels_with_its_job(tmp_path):
    (tmp_path / "old.csv").write_text("temp\tratio\tsteel\tfun\n85\t0.3\t304\t1\n", "utf-16")
    job = with_files(Job.parse({"objective": {"external": True}, "variables": LAB, "known": "old.csv"}), tmp_path)
    assert read_earlier(job.known, space_of(LAB), Files(job.files, None)).points.tolist() == [[85, 0.3, 0]]


def test_with_a_registered_objective_known_neither_opens_nor_replaces_a_file_of_the_owner(tmp_path):
    (tmp_path / "model.py").write_text("def f(p): return 1")
    registered = {"wing": ObjectiveSettings(python="model.py:f")}
    config = Config(data=tmp_path, cpus=1, registered=registered, registered_folder=tmp_path)
    job = Job.parse({"objective": {"registered": "wing"}, "variables": LAB, "known": "model.py"})
    with pytest.raises(BadInput, match="opens no path"):
        prepare_served(job, config)
    problem = prepare_served(job.with_changes(files={"model.py": "temp,fun\n30,1\n"}), config).problem
    assert problem.earlier.values.tolist() == [1]
    assert problem.objective.task.bundle.files["model.py"].content == b"def f(p): return 1"

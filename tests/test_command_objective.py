import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from processes import all_end, eventually, pids_in

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.engine.evaluators import Local
from cellswarm.objectives.command import require_plain_choices

# A shell with a child, and a grandchild that has left its session and lost its parent.
HANG = "echo $$ >> {0}; sleep 600 & echo $! >> {0}; (setsid sleep 600 & echo $! >> {0}); echo stuck >&2; wait"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job(command, *, evaluations=1, variables=None, start=None, shards=0, **objective):
    return {
        "objective": {"command": ["sh", "-c", command, "{x}"] if isinstance(command, str) else command, **objective},
        "variables": variables or {"x": [0, 1]},
        "start": [start] if start else [],
        "method": "adaptive-cla-ec",
        "stop": {"evaluations": evaluations},
        "seed": 1,
        "shards": shards,
    }


def script(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


@pytest.mark.parametrize(
    "command, pattern, value",
    [
        ("echo 1.0D+00", None, 1.0),
        ("echo ' -0.25-100'", None, -0.25e-100),
        (r"printf 'step 1\r\n\377\r\n2.5\r\n\r\n'", None, 2.5),
        (r"printf '10%%\r90%%\r7'", None, 7),
        ("sleep 600 & echo 3", None, 3),
        ("echo 'drag = 9'; echo 'drag = 1.5d-1'; seq 600000", r"^drag = (\S+)$", 0.15),
    ],
)
def test_the_value_is_read_as_programs_print_it(command, pattern, value):
    assert cellswarm.run(job(command, pattern=pattern)).fun == value


@pytest.mark.parametrize(
    "command, cause, words",
    [
        ("echo 1; echo broken >&2; exit 139", "crash", "broken [exit status 139]"),
        ("kill -SEGV $$", "crash", "Segmentation fault"),
        ("kill 0", "crash", "signal 15"),
        ("echo 1; echo done", "no number", "'done'"),
        ("cat", "no number", "printed nothing"),
        ("echo diverged >&2; echo NaN", "nan", "diverged"),
        ("""echo '{"fun": null}'""", "reported", "reported"),
        ("seq 600000 >&2; seq 600000; exit 1", "crash", "600000"),
    ],
)
def test_a_failure_keeps_its_cause_and_its_output(command, cause, words):
    result = cellswarm.run(job(command))
    assert result.failures == {cause: 1} and not result.success
    assert words in result.failure_samples[0].message and len(result.failure_samples[0].message) < 10_000


def test_constraints_come_back_as_json():
    result = cellswarm.run(job("""echo '{"fun": {x}, "constraints": {"load": -2}}'""", start={"x": 0.25}))
    assert (result.fun, result.slack) == (0.25, {"load": 2})


def test_the_search_moves_away_from_failures_and_shards_agree():
    script("sim", 'case $1 in 0.9[5-9]*) sleep 600;; 0.[78]*) exit 139;; 0.[56]*) exit 0;; esac; echo "$1"')
    settings = job(["./sim", "{x}"], variables={"x": [0.1, 0.96]}, start={"x": 0.96}, evaluations=150, timeout=2)
    here, sharded = cellswarm.run(settings), cellswarm.run(settings, shards=2)
    assert set(here.failures) == {"timeout", "crash", "no number"} and sum(here.failures.values()) < 50
    assert here.fun < 0.11 and (here.x, here.failures) == (sharded.x, sharded.failures)


def test_values_arrive_exactly_and_as_data(tmp_path):
    script("bin/sim", f'printf "%s\\n" "$@" > {tmp_path}/seen; cat in.txt >> {tmp_path}/seen; echo 0')
    Path("in.txt").write_bytes(b'{"x": {x}, "v": [{v[1]:.2f}]} {other} {{x}} \xe9\r\n{word}')
    word = "a b; touch $HOME {x}"
    variables = {
        "x": [0, 1],
        "n": {"type": "int", "low": 0, "high": 9},
        "v": {"low": 0, "high": 1, "size": 2},
        "word": {"choices": [word]},
    }
    start = {"x": 0.1 + 0.2, "n": 3, "v": [0.5, 1e-300]}
    command = ["bin/sim", "--x={x}", "{n}", "{v}", "{word}"]
    cellswarm.run(job(command, variables=variables, start=start, templates=["in.txt"]))
    arguments = f"--x=0.30000000000000004\n3\n0.5\n1e-300\n{word}\n".encode()
    template = b'{"x": 0.30000000000000004, "v": [0.00]} {other} {x} \xe9\r\n' + word.encode()
    assert Path("seen").read_bytes() == arguments + template


def test_each_call_has_a_fresh_folder_that_is_then_removed(tmp_path):
    Path("tables").mkdir()
    Path("tables/one").write_text("1\n")
    command = f"pwd >> {tmp_path}/folders; test ! -e mark && touch mark && cat tables/one && echo 2 > tables/one"
    result = cellswarm.run(job(command, evaluations=3, ship=["tables"]))
    folders = set(Path("folders").read_text().split())
    assert (result.fun, result.failures, Path("tables/one").read_text()) == (1, {}, "1\n")
    assert len(folders) == 3 and not any(Path(folder).parent.exists() for folder in folders)


def test_files_travel_to_where_the_jobs_folder_is_not(tmp_path):
    script("work/sim", 'cat "${1#*=}"')
    Path("work/mesh.dat").write_text("4\n")
    run = prepare(cellswarm.Job.parse(job(["./sim", "--mesh=mesh.dat", "{x}"])), tmp_path / "work")
    shutil.rmtree("work")
    evaluator = Local(run.problem)
    assert evaluator.evaluate(run.ask()[:1], 0).responses.tolist() == [[4]]
    evaluator.close()


def test_a_launcher_finds_the_program(tmp_path, monkeypatch):
    script("sim", "echo 1")
    script("work/sim", "echo 2")
    monkeypatch.chdir("work")
    assert [cellswarm.run(job(["env", program, "{x}"])).fun for program in ("../sim", "./sim")] == [1, 2]


def test_a_timeout_kills_all_that_the_command_started(tmp_path):
    result = cellswarm.run(job(HANG.format(tmp_path / "pids"), timeout=2))
    assert result.failures == {"timeout": 1} and "stuck" in result.failure_samples[0].message
    assert len(pids_in(tmp_path / "pids")) == 3 and all_end(tmp_path / "pids")


@pytest.mark.parametrize("number, shards", [(signal.SIGINT, 0), (signal.SIGKILL, 0), (signal.SIGINT, 1)])
def test_nothing_outlives_the_run(tmp_path, number, shards):
    Path("job.json").write_text(json.dumps(job(HANG.format(tmp_path / "pids"), shards=shards)))
    with subprocess.Popen(["cellswarm", "run", "job.json"], stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: len(pids_in(tmp_path / "pids")) == 3, 240)
        finally:
            process.send_signal(number)
    assert all_end(tmp_path / "pids")


@pytest.mark.parametrize(
    "command, objective, words",
    [
        (["./missing"], {}, "cannot find the program './missing'"),
        (["missing-program", "{x}"], {}, "cannot find the program 'missing-program'"),
        (["./plain.txt"], {}, "not executable"),
        (["echo", "{x}", "--dt={dt}"], {}, "unknown variable 'dt'"),
        (["sh", "-c", "echo {y}"], {}, "unknown variable 'y'"),
        (["echo", "{x[2]}"], {}, "no such element"),
        (["echo", "{x:d}"], {}, "format"),
        (["echo", "{x}"], {"pattern": "("}, "regular expression"),
        (["echo", "{x}"], {"pattern": "(a)(b)"}, "one group"),
        (["echo"], {"ship": ["absent"]}, "cannot read 'absent'"),
        (["echo"], {"templates": ["absent"]}, "cannot read 'absent'"),
    ],
)
def test_a_bad_command_is_refused(command, objective, words):
    Path("plain.txt").touch()
    with pytest.raises(ValueError, match=words):
        cellswarm.run(job(command, **objective))


@pytest.mark.parametrize(
    "arguments, constraints, unused",
    [
        ([], [], "a"),
        (["{a}", "{v[0]}"], [], "v[1]"),
        (["{v}"], ["a <= v[0]"], "a"),
        (["{v}"], ["a + sum(v) == 1"], None),
        (["{a}", "{v[1]}", "{v[0]}"], [], None),
    ],
)
def test_the_command_must_get_every_searched_variable(arguments, constraints, unused):
    variables = {"a": [0, 1], "v": {"low": 0, "high": 1, "size": 2}, "tag": 7}
    settings = job(["sh", "-c", "echo 1", *arguments], variables=variables) | {"constraints": constraints}
    if unused:
        with pytest.raises(ValueError, match=re.escape(f"never gets the variable {unused!r}")):
            cellswarm.run(settings)
    else:
        assert cellswarm.run(settings).fun == 1


@pytest.mark.parametrize("choice", ["a b", "a;b", "--out", "../x", "a\n", "$x", ""])
def test_a_requests_choices_must_be_plain_words(choice):
    require_plain_choices(cellswarm.Job.parse(job("", variables={"c": {"choices": ["k-eps_2.1", -1]}})))
    with pytest.raises(ValueError, match="one word"):
        require_plain_choices(cellswarm.Job.parse(job("", variables={"c": {"choices": [choice]}})))

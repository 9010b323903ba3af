import contextlib
import json
import os
import pty
import subprocess
import sys

import pytest

import cellswarm

JOB = """
seed = 3
method = "adaptive-cla-ec"
constraints = ["x >= 0.6"]
objective.formula = "x"
variables.x = [0, 1]
stop.evaluations = 3000
"""


@pytest.fixture
def job(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text(JOB)
    return path


def test_json_is_alone_on_standard_output_and_equals_the_python_result(cli, job):
    done = cli("run", job, "--json", "--seed", 5)
    assert (done.returncode, done.stdout.count("\n")) == (0, 1)
    assert json.loads(done.stdout)["x"] == cellswarm.run(job, seed=5).x


def test_piped_output_is_a_plain_table(cli, job):
    done = cli("run", job)
    assert "Best point\n  x  0.6" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_a_terminal_gets_a_bar_with_the_best_value_and_the_time_left(job):
    job.write_text(JOB.replace("evaluations = 3000", "seconds = 1"))
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen(
        ["cellswarm", "run", job], stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"best 0.6" in shown
    assert b" left" in shown


def test_an_infeasible_run_exits_with_1_and_still_gives_its_result(cli, job):
    job.write_text(JOB.replace("0.6", "2"))
    done = cli("run", job, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["feasible"], result["slack"]) == (1, False, {"x >= 2": -1})
    assert result["x"] == pytest.approx({"x": 1}, abs=1e-15)


@pytest.mark.parametrize(("text", "words"), [(JOB + "shard = 1", "'shards'"), ("seed = ", "job.toml: Invalid value")])
def test_bad_input_exits_with_2_and_no_traceback(cli, job, text, words):
    job.write_text(text)
    done = cli("run", job)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr


def test_out_keeps_the_run_and_resume_extends_it(cli, job, tmp_path):
    out = tmp_path / "out"
    first = json.loads(cli("run", job, "--json", "--out", out).stdout)
    assert json.loads((out / "result.json").read_text()) == first
    assert (out / "history.csv").read_text().startswith("nfev,nit,fun,feasible")
    assert json.loads(cli("resume", out, "--json", "--evaluations", 4000).stdout)["nfev"] == 4000
    assert "another 'seed'" in cli("run", job, "--out", out, "--seed", 4).stderr


def test_check_calls_a_function_once_and_estimates_the_run(cli, job, tmp_path):
    (tmp_path / "model.py").write_text("import time\ndef f(v):\n    print('called')\n    time.sleep(0.1)\n    return 7")
    job.write_text(JOB.replace('formula = "x"', 'python = "model.py:f"'))
    done = cli("check", job)
    assert (done.returncode, done.stderr.count("called")) == (0, 1)
    assert "min for 3,000 evaluations" in done.stdout


def test_help_loads_nothing_heavy():
    code = "import sys, atexit; from service.cli import main; sys.argv[1:] = ['--help']\n"
    code += "atexit.register(lambda: print({'numpy', 'pydantic', 'httpx', 'rich'} & set(sys.modules))); main()"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Examples:" in shown
    assert shown.endswith("set()\n")

"""A function in a file, in a child process, and on shards."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numba
import numpy as np
import pytest
from processes import all_end

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.api.passed.sending import packed
from cellswarm.calling.child import Launcher
from cellswarm.calling.function import Call
from cellswarm.engine.evaluators import Local

SQUARE = [(-1, 1)] * 2
RING = {"method": "adaptive-cla-ec", "seed": 1}


def project(folder, files, **objective):
    """Write the files, and return the path of a job beside them."""
    job = {
        "objective": {"python": "model.py:loss", **objective},
        "variables": {"a": [0, 1]},
        "start": [{"a": 0}],
        "stop": {"evaluations": 60},
    }
    for name, text in (files | {"job.json": json.dumps(job | RING)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "job.json"


def with_helpers(offset):
    model = (
        "import helper\n"
        "def loss(p):\n"
        "    from parts.last import MORE\n"
        "    return p['a'] + helper.OFFSET + MORE + float(open('data.txt').read())\n"
    )
    helpers = {"helper.py": f"OFFSET = {offset}", "parts/__init__.py": "", "parts/last.py": f"MORE = {10 * offset}"}
    return {"model.py": model, "data.txt": str(100 * offset), **helpers}


def test_each_job_has_its_own_modules_and_folder(tmp_path):
    before = Path.cwd(), list(sys.path)
    jobs = [project(tmp_path / str(offset), with_helpers(offset)) for offset in (1, 2)]
    with ThreadPoolExecutor(2) as threads:
        assert [result.fun for result in threads.map(cellswarm.run, jobs)] == [111, 222]
    assert [cellswarm.run(job, shards=1).fun for job in jobs] == [111, 222]
    assert (Path.cwd(), sys.path[-len(before[1]) :]) == before and "helper" not in sys.modules


def test_shipped_files_travel_to_where_the_jobs_folder_is_not(tmp_path):
    path = project(tmp_path / "work", with_helpers(1), ship=["helper.py", "parts", "data.txt"])
    run = prepare(cellswarm.Job.parse(json.loads(path.read_text())), path.parent)
    shutil.rmtree(path.parent)
    evaluator = Local(run.problem)
    assert evaluator.evaluate(run.ask()[:1], 0).responses.tolist() == [[111]]
    evaluator.close()


def test_carried_files_come_first(tmp_path, monkeypatch):
    job = json.loads(project(tmp_path, with_helpers(1)).read_text())
    monkeypatch.chdir(tmp_path)
    assert cellswarm.run(job | {"files": with_helpers(2)}).fun == 222


def test_a_job_that_ships_its_whole_folder_resumes(tmp_path):
    job = project(tmp_path, with_helpers(1), ship=["."])
    cellswarm.run(job, out=tmp_path / "out")
    assert cellswarm.resume(tmp_path / "out", evaluations=90).nfev == 90


def test_an_edited_file_is_not_resumed(tmp_path):
    cellswarm.run(project(tmp_path, {"model.py": "loss = lambda p: 1"}), out=tmp_path / "out")
    with pytest.raises(ValueError, match="'model.py' has changed"):
        cellswarm.run(project(tmp_path, {"model.py": "loss = lambda p: 2"}), out=tmp_path / "out")


@pytest.mark.parametrize("objective", [{}, {"timeout": 60}])
def test_prints_and_a_users_own_service_module_do_no_harm(tmp_path, cli, objective):
    model = (
        "import atexit, os, service\n"
        "print('loading'); atexit.register(print, 'leaving')\n"
        "def loss(p):\n"
        "    print('python'); os.write(1, b'native')\n"
        "    return p['a'] + service.OFFSET\n"
    )
    project(tmp_path, {"model.py": model, "service.py": "OFFSET = 5"}, **objective)
    finished = cli("run", "job.json", "--json", cwd=tmp_path)
    assert json.loads(finished.stdout)["fun"] == 5 and "native" in finished.stderr


@pytest.mark.parametrize(
    "model, objective, words",
    [
        ("", {"python": "model.py"}, "FILE.py:FUNCTION"),
        ("", {"python": "absent.py:loss"}, "cannot read 'absent.py'"),
        ("def los(p): pass", {}, "did you mean 'los'"),
        ("def loss(p) pass", {}, "line 1"),
        ("loss = 3", {}, "not a function"),
        ("import absent_library", {}, "absent_library"),
        ("raise SystemExit(0)", {}, "SystemExit"),
        ("import os; os._exit(4)", {"timeout": 60}, "exit status 4"),
        ("def loss(p): pass", {"timeout": 60}, "None"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused(tmp_path, model, objective, words):
    with pytest.raises(ValueError, match=words):
        cellswarm.run(project(tmp_path, {"model.py": model}, **objective))


def test_sys_exit_in_a_jobs_function_is_a_failure(tmp_path):
    result = cellswarm.run(project(tmp_path, {"model.py": "import sys\nloss = lambda p: p['a'] or sys.exit(0)"}))
    assert result.success and "sys.exit(0)" in result.failure_samples[0].message


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_closure_gives_the_same_answer_on_shards(vectorized):
    centre = np.array([0.3, 0.4])

    def distance(x):
        if (x[..., 0] < -0.9).any():
            raise ValueError("negative viscosity")
        return np.where(x[..., 1] > 0.8, np.inf, ((x - centre) ** 2).sum(axis=-1))

    options = {"constraints": lambda x: x[..., 0] - 0.2, "x0": [-1, 0], "evaluations": 600, "vectorized": vectorized}
    here, sharded = (cellswarm.minimize(distance, SQUARE, shards=n, **options, **RING) for n in (0, 2))
    assert sharded.shards == 2 and set(here.failures) == {"exception", "infinite"}
    assert (here.history, here.failures, here.slack) == (sharded.history, sharded.failures, sharded.slack)


def test_a_users_own_module_travels_to_a_cluster_with_the_function(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text(
        "import multiprocessing\n"
        "def double(x): return 2 * x\n"
        "def loss(x):\n"
        "    with multiprocessing.Pool(1) as pool:\n"
        "        return pool.apply(double, [x])\n"
    )
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        task = packed(Call(__import__("only_here").loss), (), with_modules=True)
    with closing(Launcher(task, is_function=True)) as launcher, launcher.worker({}) as answering:
        assert list(answering([1.5])) == [3]


def test_what_cannot_be_pickled_is_named():
    guard = threading.Lock()
    with pytest.raises(ValueError, match="'guard'"):
        cellswarm.minimize(lambda x: guard.locked(), SQUARE, shards=2)
    with pytest.raises(ValueError, match=r"args\[1\].*lock"):
        cellswarm.minimize(lambda x, *args: 0, SQUARE, args=(1, guard), timeout=1)


def test_a_crash_on_a_shard_is_a_failed_evaluation():
    def fragile(x):
        if x[0] == -1:
            os._exit(9)
        return ctypes.string_at(0) if x[0] == -0.5 else abs(x - 0.3).sum()

    result = cellswarm.minimize(fragile, SQUARE, x0=[[-1, 0], [-0.5, 0]], shards=2, evaluations=300, **RING)
    assert result.failures["crash"] >= 2 and result.nfev == 300 and result.fun < 0.1
    exited, faulted = (sample.message for sample in result.failure_samples[:2])
    assert "exit status 9" in exited and "Segmentation fault" in faulted and "in fragile" in faulted


def test_a_compiled_function_that_crashes_its_shard_is_moved_to_a_child(monkeypatch):
    @numba.njit
    def fragile(x):
        return x[2**44 if x[0] == -1 else 1]

    monkeypatch.setattr("cellswarm.engine.driver.MOST_LOSSES", 0)
    result = cellswarm.minimize(fragile, SQUARE, x0=[-1, 0], shards=1, evaluations=20, **RING)
    assert result.success and result.failures == {"crash": 1}


def test_compiling_does_not_count_against_the_timeout():
    compiled = numba.njit(lambda x: x.sum())
    assert cellswarm.minimize(compiled, SQUARE, timeout=0.3, shards=0, evaluations=5, **RING).success


def test_a_timeout_kills_the_function_and_its_children_and_the_child_is_long_lived(tmp_path):
    def hanging(x):
        if x[0] == -1:
            (tmp_path / "pids").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
            sum(range(10**15))
        (tmp_path / f"worker-{os.getpid()}").touch()
        return abs(x[0])

    result = cellswarm.minimize(hanging, SQUARE, x0=[-1, 0], timeout=2, shards=0, evaluations=20, **RING)
    assert result.success and result.failures == {"timeout": 1}
    assert all_end(tmp_path / "pids") and len(list(tmp_path.glob("worker-*"))) == 1


def test_a_slow_call_holds_up_no_other(tmp_path):
    """The first point ends only when the other shard has done nearly all the rest."""

    def uneven(x):
        while x[0] == -1 and len(list(tmp_path.iterdir())) < 7:
            time.sleep(0.01)
        (tmp_path / repr(x[0])).touch()
        time.sleep(0.26)
        return x[0]

    result = cellswarm.minimize(uneven, SQUARE, x0=[-1, 0], shards=2, timeout=60, evaluations=8, **RING)
    assert result.fun == -1 and not result.failures


def test_a_chunk_that_turns_out_slow_loses_and_repeats_no_point(tmp_path):
    def uneven(x):
        with (tmp_path / "calls").open("a") as file:
            file.write("call\n")
        time.sleep(0.05 * (hash(x[0] + x[1]) % 20 == 0))
        return {"fun": abs(x).sum(), "constraints": [0.1 - x[0]]}

    sharded = cellswarm.minimize(uneven, SQUARE, shards=2, evaluations=300, **RING)
    assert (tmp_path / "calls").read_text().count("call") == 300
    assert sharded.history == cellswarm.minimize(uneven, SQUARE, evaluations=300, **RING).history


@pytest.mark.parametrize("shards", [0, 2])
def test_resources_reach_a_function_that_is_passed_in(shards, monkeypatch):
    def given(x):
        return float(os.environ["OMP_NUM_THREADS"] + os.environ["CUDA_VISIBLE_DEVICES"])

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    result = cellswarm.minimize(given, SQUARE, resources={"cpus": 1, "gpus": 1}, shards=shards, evaluations=9, **RING)
    assert (result.fun, result.failures) == (17, {})

"""The workers that evaluate single trials, on this machine."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import psutil
import pytest
from processes import alive, all_end, eventually, pids_in

import cellswarm
from cellswarm.engine.workers import open_workers
from cellswarm.problem import Problem
from cellswarm.scores import CAUSES, cause_of


def opened(objective, count, folder=None, **settings):
    job = cellswarm.Job.parse({"objective": objective, "variables": {"x": [0, 1e6]}, "seed": 1} | settings)
    workers = open_workers(Problem(job, folder), count, None, bool)
    return closing(workers)


def shell(script, **more):
    return {"command": ["sh", "-c", script], **more}


def function(folder, source, **more):
    (folder / "model.py").write_text(source)
    return {"python": "model.py:loss", **more}


def evaluate(workers, values):
    waiting, ended = list(enumerate(values)), {}
    while len(ended) < len(values):
        while waiting and workers.free:
            trial, value = waiting.pop(0)
            workers.start(trial, np.array([float(value)]))
        ended.update(workers.finished(60))
    return [ended[trial] for trial in range(len(values))]


def outcomes(ended):
    return [CAUSES[cause_of(one.responses, 0)] if one.messages else one.responses[0, 0] for one in ended]


def meeting(folder, count):
    """Shell lines that end only when `count` evaluations are under way at once."""
    return f"echo . >> {folder}/here; until [ $(wc -l < {folder}/here) -ge {count} ]; do sleep 0.2; done"


def test_commands_run_side_by_side_under_one_process(tmp_path):
    before = time.time()
    with opened(
        shell(f"{meeting(tmp_path, 24)}; echo $PPID >> {tmp_path}/parents; echo {{x}}"), 24, tmp_path
    ) as workers:
        ended = evaluate(workers, range(24))
        assert workers.free == len(workers.places()) == 24
    assert outcomes(ended) == list(range(24))
    assert len(set(pids_in(tmp_path / "parents"))) == 1 and all_end(tmp_path / "parents")
    assert len({one.worker for one in ended}) == 24
    assert all(before < one.started < one.started + one.seconds < time.time() for one in ended)


def test_a_timeout_kills_only_what_its_own_command_started(tmp_path):
    pid = f"{tmp_path}/pid{{x:.0f}}"
    detach = f"(setsid sh -c 'echo $$ > {pid}; exec sleep 600' &); until [ -s {pid} ]; do sleep 0.01; done"
    script = f"{detach}; [ {{x:.0f}} = 1 ] || sleep 600; echo 5"
    with opened(shell(script, timeout=1.5), 2, tmp_path) as workers:
        eventually(lambda: workers.free == 2)
        assert outcomes(evaluate(workers, [0, 1])) == ["timeout", 5]
        assert all_end(tmp_path / "pid0") and alive(*pids_in(tmp_path / "pid1"))
    assert all_end(tmp_path / "pid1")


@pytest.mark.parametrize("kind", ["command", "function"])
def test_closing_kills_what_is_under_way(tmp_path, kind):
    script = f"(setsid sleep 600 & echo $! >> {tmp_path}/pids); echo $$ >> {tmp_path}/pids; sleep 600; echo {{x}}"
    source = f"import os\ndef loss(p): os.system({script!r})"
    with opened(shell(script) if kind == "command" else function(tmp_path, source), 3, tmp_path) as workers:
        for trial in range(2):
            workers.start(trial, np.zeros(1))
        assert eventually(lambda: len(pids_in(tmp_path / "pids")) == 4 and workers.free == 1)
    assert not any(map(alive, pids_in(tmp_path / "pids")))


def test_evaluations_that_die_with_their_launcher_are_started_again(tmp_path):
    script = f"[ -e {tmp_path}/again ] || {{ echo $PPID >> {tmp_path}/parents; sleep 600; }}; echo {{x}}"
    with opened(shell(script), 3, tmp_path) as workers:
        for trial in range(3):
            workers.start(trial, np.array([trial + 0.5]))
        eventually(lambda: len(pids_in(tmp_path / "parents")) == 3)
        (tmp_path / "again").touch()
        os.kill(pids_in(tmp_path / "parents")[0], signal.SIGKILL)
        ended = {}
        eventually(lambda: ended.update(workers.finished(1)) or len(ended) == 3)
    assert outcomes(ended[trial] for trial in range(3)) == [0.5, 1.5, 2.5]


def test_a_function_is_loaded_once_and_its_crashes_are_failures(tmp_path):
    source = (
        "import os, time\n"
        "with open('loads', 'a') as loads: loads.write('.')\n"
        "def loss(p):\n"
        "    if p['x'] == 1: os._exit(3)\n"
        "    if p['x'] == 2: time.sleep(600)\n"
        "    return p['x']\n"
    )
    with opened(function(tmp_path, source, timeout=1.5), 4, tmp_path) as workers:
        assert outcomes(evaluate(workers, range(200))) == [0, "crash", "timeout", *range(3, 200)]
    assert (tmp_path / "loads").read_text() == "."


@pytest.mark.parametrize(
    "setup, value",
    [
        ("import numpy; rng = numpy.random.default_rng()", "rng.random()"),
        ("import numpy", "numpy.random.random()"),
        ("import tempfile; work = tempfile.mkdtemp(dir='.')", "int.from_bytes(work.encode()[-6:])"),
        ("import tempfile; file = tempfile.TemporaryFile()", "os.fstat(file.fileno()).st_ino"),
        (
            "import concurrent.futures as f; one = f.ThreadPoolExecutor(1); one.submit(int)",
            "one.submit(os.getpid).result()",
        ),
    ],
)
def test_workers_share_nothing_that_each_needs_for_itself(tmp_path, setup, value):
    source = f"import os\n{setup}\ndef loss(p):\n    os.system({meeting(tmp_path, 2)!r})\n    return {value}"
    with opened(function(tmp_path, source, timeout=30), 2, tmp_path) as workers:
        first, second = outcomes(evaluate(workers, [0, 0]))
    assert first != second and "timeout" not in (first, second)


def test_what_cannot_be_loaded_is_refused(tmp_path):
    with pytest.raises(cellswarm.BadInput, match="absent_library"):
        opened(function(tmp_path, "import absent_library"), 8, tmp_path)
    with pytest.raises(cellswarm.BadInput, match="cannot find the program"):
        opened({"command": ["absent-program", "{x}"]}, 8, tmp_path)


def test_more_processes_than_memory_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("cellswarm.calling.resources._PROCESS_BYTES", psutil.virtual_memory().total // 3)
    with pytest.raises(cellswarm.BadInput, match="memory for at most 3"):
        opened(function(tmp_path, "loss = lambda p: 0"), 4, tmp_path)


def test_interruptions_lose_no_result(tmp_path):
    inside, ended, started, interruptions = False, [], 0, 0

    def interrupt(number, frame):
        if inside:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    with opened(function(tmp_path, "loss = lambda p: p['x']"), 4, tmp_path) as workers:
        signal.setitimer(signal.ITIMER_VIRTUAL, 1e-4, 1e-4)
        try:
            while interruptions < 10 or len(ended) < started:
                while workers.free and interruptions < 10:
                    workers.start(started, np.array([random.random()]))
                    started += 1
                try:
                    inside = True
                    ended += workers.finished(1)
                    inside = False
                except KeyboardInterrupt:
                    inside = False
                    interruptions += 1
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)
    assert sorted(trial for trial, _ in ended) == list(range(started))


def test_a_compiled_objectives_noise_follows_the_trial():
    def noise():
        with opened({"benchmark": "f4", "dimensions": 1}, 3, variables={}) as workers:
            return outcomes(evaluate(workers, [0] * 7))

    assert noise() == noise() and len(set(noise())) == 7


def test_local_workers_need_no_ray():
    script = """
import sys, cellswarm, cellswarm.engine.workers as w, cellswarm.problem as p, pathlib
job = cellswarm.Job.parse({"objective": {"command": ["echo", "{x}"]}, "variables": {"x": [0, 1]}})
w.open_workers(p.Problem(job, pathlib.Path()), 2, None, bool).close()
print("ray" in sys.modules)"""
    environment = os.environ | {"RAY_ADDRESS": "http://127.0.0.1:8265"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"False\n"


@pytest.mark.parametrize(("gpus", "given"), [(2, ["4,5", "6,7"]), (0.5, [*"4455667788"])])
@pytest.mark.parametrize("kind", ["command", "function"])
def test_workers_divide_the_gpus_that_the_run_has(tmp_path, monkeypatch, kind, gpus, given):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7,8")
    script = f"echo $CUDA_VISIBLE_DEVICES >> {tmp_path}/seen; {meeting(tmp_path, len(given))}; echo {{x}}"
    source = (
        f"import os\nEARLY = dict(os.environ)\nloss = lambda p: os.spawnlpe(0, 'sh', 'sh', '-c', {script!r}, EARLY)"
    )
    objective = shell(script) if kind == "command" else function(tmp_path, source)
    with opened(objective | {"resources": {"gpus": gpus}}, 12, tmp_path) as workers:
        evaluate(workers, range(len(given)))
        assert workers.free == len(given)
    assert sorted((tmp_path / "seen").read_text().split()) == given


def test_cpus_and_memory_limit_the_workers_and_set_the_threads(tmp_path):
    cpus, memory = len(psutil.Process().cpu_affinity()), psutil.virtual_memory().total
    with opened(shell("echo {x}; echo $OMP_NUM_THREADS", resources={"cpus": cpus}), 5, tmp_path) as workers:
        assert outcomes(evaluate(workers, [0, 0])) == [cpus, cpus] and workers.free == 1
    with opened(shell("echo {x}", resources={"memory": int(memory / 2.5)}), 5, tmp_path) as workers:
        evaluate(workers, range(9))
        assert eventually(lambda: workers.free == 2)


@pytest.mark.parametrize(
    "resources, words",
    [
        ({"cpus": 10**5}, "needs 100000 CPUs"),
        ({"gpus": 2}, "needs 2 GPUs"),
        ({"memory": "900 TB"}, "GB of memory"),
        ({"memory": 8}, "with a unit"),
        ({"gpus": 1.5}, "whole number"),
        ({"cores": 1}, "unknown key 'cores'"),
    ],
)
def test_what_can_never_fit_is_refused(tmp_path, monkeypatch, resources, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(cellswarm.BadInput, match=words):
        opened(shell("echo {x}", resources=resources), 2, tmp_path)

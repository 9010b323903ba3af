"""A job of a few bytes takes neither a server's memory, nor its disk, nor its queue."""

import asyncio
import json
import tracemalloc
from pathlib import Path

import pytest
from serving import ENDED, EXTERNAL, SMALL, Server, essence, eventually

import cellswarm
from cellswarm import BadInput
from cellswarm.api.jobs import prepare
from cellswarm.job import Job
from cellswarm.method import Cells
from cellswarm.registry import method_names
from service.children import estimate
from service.children.checker import Checker
from service.config import Config
from service.jobs import Jobs
from service.limits import MAX_GENES, MAX_MEMORY, in_step_with_genes
from service.scheduling import turn

PADDED = {"y": [0, 1], "pad": {"low": 0, "high": 0, "size": 200_000}}
ONE = {"objective": {"formula": "y"}, "variables": {"y": [0, 1]}}
TWO = {"objective": {"formula": {"a": "y", "b": "-y"}}, "sense": {"a": "minimize", "b": "minimize"}}
ORDER, SHARES = {"type": "permutation", "size": 100_000}, {"type": "shares", "size": 100_000, "when": "y > 0.5"}
MANY_CELLS = {"name": "auto", "cells": 100_000_000}
# One generation takes minutes.
LONG = ONE | {"objective": {"formula": "sum(tanh(sin(y*i)) for i in range(1000000))"}, "method": {"cells": 10_000}}
MODEL = """
def greedy(point):
    import time
    taken = b"x" * 900_000_000
    time.sleep(1000)

def talkative(point):
    return {"fun": point["a"], "outputs": {"text": "x" * 500}}
"""
OBJECTIVES = """
greedy = { python = "model.py:greedy" }
talkative = { python = "model.py:talkative" }
simulator = { command = ["python", "-c", "import time; a = b'x' * 900_000_000; time.sleep(2); print(7)", "{a}"] }
littering = { command = ["sh", "-c", "head -c 500000 /dev/urandom > mesh; echo {a}"], keep = "all" }
"""
LIMITS = "--cpus", 1, "--max-memory", "800MB", "--max-disk", "3MB"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "model.py").write_text(MODEL)
    (folder / "objectives.toml").write_text(OBJECTIVES)
    with Server(folder, "--objectives", folder / "objectives.toml", *LIMITS) as server:
        yield server


def accept(job, folder, **limits):
    body = Job.parse(job).model_dump_json(exclude_unset=True).encode()
    return Checker(Config(data=folder, cpus=2, **limits), print).accept(folder / "job", body, False, 2)


@pytest.mark.parametrize(
    ("field", "job"),
    [
        (
            "method",
            {"objective": {"benchmark": "onemax", "dimensions": 400_000}, "method": {"cells": 200}},
        ),
        ("method", ONE | {"method": MANY_CELLS}),
        ("method", ONE | {"method": MANY_CELLS, "workers": 2}),
        ("method", ONE | {"method": MANY_CELLS, "noisy": True}),
        ("method", ONE | {"variables": PADDED, "method": MANY_CELLS | {"cells": 2000}}),
        ("method", ONE | {"variables": PADDED, "workers": 10_000}),
        ("method", ONE | {"method": MANY_CELLS | {"cells": 10**6}, "constraints": [f"y < {n}" for n in range(500)]}),
        ("start", ONE | {"variables": PADDED, "start": [{"y": 0}] * 2000}),
        ("known", ONE | {"variables": PADDED, "known": [{"x": {"y": 0}, "fun": 0}] * 2000}),
        ("known", ONE | {"variables": PADDED, "known": "old.csv", "files": {"old.csv": "y,fun\n" + "0,0\n" * 2000}}),
        ("variables", ONE | {"variables": {"y": [0, 1], "x": {"choices": ["a" * 100_000], "size": 100_000}}}),
        ("variables", ONE | {"variables": {"y": {"low": 0, "high": 1, "size": 5_000_000, "bits": 52}}}),
        ("objective.dimensions", {"objective": {"benchmark": "sphere", "dimensions": 10_000_000}}),
        ("method", ONE | {"variables": {"y": [0, 1], "p": ORDER}, "method": {"cells": 900}}),
        ("method", ONE | {"variables": {"y": [0, 1], "p": SHARES}, "method": {"cells": 900}}),
        ("sense", TWO | {"variables": PADDED, "method": {"cells": 200}}),
        ("shards", SMALL | {"method": {"name": "ccla-ec", "cells": 100}, "shards": 100}),
    ],
)
def test_a_job_that_needs_gigabytes_is_refused_before_they_are_taken(tmp_path, field, job):
    accept(ONE | {"method": "adaptive-cla-ec"}, tmp_path)  # loading the modules is not the job's doing
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match=r"GB of memory, and this server's limit is 3.0 GB|TB of memory") as refusal:
            accept(job, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert refusal.value.field == field
    assert peak < 200_000_000


@pytest.mark.parametrize("method", method_names())
def test_the_estimate_of_cells_is_the_size_of_their_arrays(method):
    try:
        run = prepare(Job.parse({"objective": {"benchmark": "sphere", "dimensions": 50}, "method": method}), None)
    except BadInput:
        pytest.skip("the method needs another kind of problem")
    if not isinstance(run.plan, Cells):
        pytest.skip("the method has no cells")
    taken = sum(array.nbytes for array in run.begin().arrays().values())
    assert taken <= estimate._state_bytes(run.plan, 1) <= 1.5 * taken


def test_the_most_genes_fit_the_memory_that_goes_with_them(tmp_path):
    for genes in MAX_GENES, 10 * MAX_GENES:
        job = {"objective": {"benchmark": "sphere", "dimensions": 1000}}
        job["method"] = {"name": "ccla-ec", "cells": genes // 1000}
        assert (
            accept(job, tmp_path, max_genes=genes, max_memory=in_step_with_genes(MAX_MEMORY, genes)).method == "ccla-ec"
        )
    assert in_step_with_genes(MAX_MEMORY, 10) == MAX_MEMORY


@pytest.mark.parametrize("place", [{"shards": 0}, {"workers": 1}, {"shards": 1}], ids=["runner", "worker", "Ray"])
def test_a_job_that_outgrows_its_estimate_fails_alone(server, client, place):
    failed = client.wait(client.submit(EXTERNAL | {"objective": {"registered": "greedy"}} | place))
    assert (failed["state"], "limit of 800.0 MB (--max-memory)" in failed["error"]) == ("failed", True)
    assert client.wait(client.submit(SMALL))["state"] == "succeeded"
    eventually(lambda: not server.descendants("cellswarm.calling"))


def test_the_owners_simulator_may_take_more(client):
    job = EXTERNAL | {"objective": {"registered": "simulator"}, "workers": 1, "stop": {"evaluations": 1}}
    assert client.wait(client.submit(job))["result"]["fun"] == 7


@pytest.mark.parametrize("setting", ["workers", "shards"])
def test_a_job_cannot_start_thousands_of_the_owners_simulators(client, setting):
    job = EXTERNAL | {"objective": {"registered": "simulator"}, "method": {"name": "ccla-ec", "cells": 2000}}
    with pytest.raises(BadInput, match="at most 256") as refusal:
        client.submit(job | {setting: 2000})
    assert refusal.value.field == setting


def test_a_checkpoint_that_cannot_fit_is_refused(client):
    with pytest.raises(BadInput, match=r"MB of disk, and this server's limit is 3.0 MB"):
        client.submit(SMALL | {"method": {"name": "ccla-ec", "cells": 100_000}})


@pytest.mark.parametrize("objective", ["talkative", "littering"])
def test_trials_and_kept_folders_end_a_job_at_the_limit_with_its_result(client, objective):
    endless = EXTERNAL | {"objective": {"registered": objective}, "shards": 0, "stop": {"evaluations": 10**9}}
    failed = client.wait(client.submit(endless))
    assert (failed["state"], "--max-disk" in failed["error"]) == ("failed", True)
    assert failed["result"]["fun"] == min(trial["fun"] for trial in client.trials(failed))
    with pytest.raises(BadInput, match="--max-disk"):
        client.resume(failed)


def test_a_full_external_job_takes_only_the_results_that_it_asked_for(server, client):
    job = client.submit(EXTERNAL)
    [trial] = client.ask(job, 1)
    Path(server.data, "jobs", job["id"], "ballast").write_bytes(bytes(3_000_000))
    with pytest.raises(BadInput, match="--max-disk"):
        client.ask(job)
    with pytest.raises(BadInput, match="--max-disk"):
        client.tell(job, [{"x": {"a": 0}, "fun": 1}])
    assert client.tell(job, [{"id": trial["id"], "fun": 1}])["accepted"] == 1


@pytest.mark.parametrize(
    "changes", [{}, {"shards": 2}, {"method": "gac"}, {"method": "correlated-cla-ec"}, {"method": "pso", "noisy": True}]
)
def test_seconds_end_a_run_within_its_first_generation_and_its_result_stays(tmp_path, changes):
    name = changes.get("method", "auto")
    method = {"name": name, "particles" if name == "pso" else "cells": 100_000}
    job = LONG | changes | {"method": method, "stop": {"seconds": 0.2}}
    result = cellswarm.run(job, out=tmp_path)
    assert (result.stopped, result.success, 0 < result.nfev < 100_000) == ("seconds", True, True)
    assert essence(cellswarm.run(job, shards=0, out=tmp_path)) == essence(result)


def test_a_job_that_finishes_no_step_long_after_its_seconds_fails_and_the_next_one_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(turn, "_OVERDUE_SECONDS", 0.5)
    # One evaluation of 300,000 atoms takes minutes.
    atoms = {"objective": {"benchmark": "lennard-jones", "dimensions": 900_000}, "stop": {"seconds": 0.1}}
    atoms["method"] = {"name": "pso", "particles": 2}

    async def ended(jobs, job):
        job_id = (await jobs.submit(json.dumps(job).encode(), False, None)).id
        while jobs.store.get(job_id).state not in ENDED:
            await asyncio.sleep(0.05)
        return jobs.store.get(job_id)

    async def serve():
        jobs = Jobs(Config(data=tmp_path, cpus=1))
        await jobs.start()
        try:
            return await ended(jobs, atoms), await ended(jobs, SMALL)
        finally:
            await jobs.stop()
            jobs.store.close()

    overdue, following = asyncio.run(serve())
    assert (overdue.state, following.state) == ("failed", "succeeded")
    assert "`seconds` passed within a single step" in overdue.error


def test_long_generations_do_not_block_the_queue(server, client):
    timed = [client.submit(LONG | {"stop": {"seconds": 0.2}}) for _ in range(2)]
    assert [client.wait(job)["result"]["stopped"] for job in timed] == ["seconds", "seconds"]
    endless = [client.submit(LONG | {"shards": 0, "stop": {"evaluations": 10**9}}) for _ in range(2)]
    eventually(lambda: all(client.status(job)["state"] == "running" for job in endless))
    assert client.wait(client.submit(SMALL))["state"] == "succeeded"
    assert [client.status(job)["state"] for job in endless] == ["running", "queued"]
    for job in reversed(endless):
        client.cancel(job)
    for runner in server.descendants("service.children runner"):  # the server would wait for its checkpoint
        runner.kill()

"""Checkpoints, and what a run survives: a kill, a lost actor, a full disk, a damaged file."""

import gc
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import weakref
import zipfile
from pathlib import Path

import pytest
from clusters import RING, SWARM, answer, at_generation, driver_of
from processes import alive

import cellswarm
from cellswarm.engine.on_ray import actors, lookout
from cellswarm.engine.saving import checkpoint, saver
from cellswarm.plans import shard

JOBS = pytest.mark.parametrize("job", [RING, SWARM], ids=["ring", "swarm"])


def cancelled(job, out, generation=10):
    return driver_of(job, out=out, **at_generation(generation, lambda driver: driver.halt("cancelled"))).execute()


def kill_last_shard(driver):
    os.kill(driver.places()[-1]["pid"], signal.SIGKILL)


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(saver.Saver, "save_if_due", saver.Saver.save)


@JOBS
def test_a_checkpoint_in_many_pieces_resumes_on_any_shards(job, tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "PIECE_BYTES", 1000)
    for generation, shards in ((5, 0), (10, 3), (15, 1), (20, 2)):
        assert cancelled(job | {"shards": shards}, tmp_path, generation).nit == generation
    assert answer(cellswarm.resume(tmp_path, shards=0)) == answer(cellswarm.run(job))


def test_blocks_larger_than_a_message_are_saved_whole(tmp_path):
    job = RING | {"objective": {"benchmark": "rosenbrock", "dimensions": 100}, "stop": {"generations": 3}}
    job["method"] = {"name": "ccla-ec", "cells": 3 * shard.PIECE_BYTES // 800}
    cancelled(job | {"shards": 2}, tmp_path, 2)
    assert answer(cellswarm.resume(tmp_path, shards=0)) == answer(cellswarm.run(job, shards=0))


def test_a_finished_run_extends_alike_on_any_shards(tmp_path):
    job, extended = RING | {"stop": {"evaluations": 400}}, []
    for shards in (0, 2):
        out = tmp_path / str(shards)
        finished = cellswarm.run(job, shards=shards, out=out)
        assert answer(cellswarm.resume(out)) == answer(finished)
        extended.append(answer(cellswarm.resume(out, evaluations=800, shards=2 - shards)))
    assert extended[0] == extended[1]
    assert extended[0]["nfev"] == 800


def test_shards_that_ran_past_the_target_do_not_spoil_a_longer_run(tmp_path):
    unbroken = cellswarm.run(RING)
    for row in unbroken.history[-3:]:
        out = tmp_path / str(row["nfev"])
        cellswarm.run(RING | {"stop": {"generations": 40, "target": row["fun"]}}, shards=2, out=out)
        assert answer(cellswarm.run(RING, out=out)) == answer(unbroken)


def test_a_run_that_dies_before_its_first_checkpoint_keeps_its_seed(tmp_path):
    def crash(driver):
        raise SystemExit

    driver = driver_of(RING | {"seed": None}, out=tmp_path, **at_generation(1, crash))
    with pytest.raises(SystemExit):
        driver.execute()
    assert answer(cellswarm.resume(tmp_path)) == answer(cellswarm.run(RING, seed=driver.run.problem.seed))


def test_a_kill_at_any_point_of_a_write_leaves_the_checkpoint_before(tmp_path):
    cancelled(RING, tmp_path)
    before = (tmp_path / checkpoint.NAME).read_bytes()
    for length in (0, 1, len(before) // 2, len(before)):
        (tmp_path / checkpoint.NAME).write_bytes(before)
        (tmp_path / f"{checkpoint.NAME}.partial").write_bytes(before[:length])
        assert answer(cellswarm.resume(tmp_path)) == answer(cellswarm.run(RING))


@pytest.mark.parametrize(("job", "kept"), [(RING, False), (SWARM, True)], ids=["ring", "swarm-with-out"])
def test_a_lost_actor_is_replaced_and_replays_from_the_checkpoint(job, kept, tmp_path, always_due):
    generations = []

    def watch(driver):
        generations.append(driver.run.tally.nit)
        if len(generations) == 20:
            kill_last_shard(driver)

    result = driver_of(
        job | {"shards": 2}, out=tmp_path if kept else None, watch=watch, every_generation=True
    ).execute()
    assert (result.shards, answer(result)) == (2, answer(cellswarm.run(job)))
    assert generations == list(range(1, 41))


def test_a_lost_actor_replays_from_the_start_if_nothing_was_saved(monkeypatch):
    monkeypatch.setattr(saver, "CHECKPOINT_SECONDS", 1e9)
    result = driver_of(RING | {"shards": 1}, **at_generation(20, kill_last_shard)).execute()
    assert answer(result) == answer(cellswarm.run(RING))


def freeze_last_shard(driver):
    os.kill(driver.places()[-1]["pid"], signal.SIGSTOP)


@pytest.mark.parametrize("method", [RING["method"], {"name": "gac", "cells": 20}], ids=["blocks", "pool"])
def test_a_frozen_shard_is_replaced(method, monkeypatch, tmp_path):
    monkeypatch.setattr(lookout, "FROZEN_LOOKS", 2)
    job, pids = RING | {"method": method, "shards": 2}, []
    if method["name"] == "gac":
        job |= {"objective": {"command": ["echo", "{a}"]}, "variables": {"a": [0, 1]}, "stop": {"generations": 4}}

    def freeze(driver):
        pids.append(driver.places()[-1]["pid"])
        freeze_last_shard(driver)

    result = driver_of(job, tmp_path, **at_generation(2, freeze)).execute()
    assert answer(result) == answer(cellswarm.run(job, shards=0))
    assert not alive(pids[0])


def test_ctrl_c_beside_a_frozen_shard_gives_the_best_so_far(monkeypatch, tmp_path):
    monkeypatch.setattr(lookout, "FROZEN_LOOKS", 2)
    best = []

    def freeze_and_interrupt(driver):
        best.append(driver.progress().fun)
        freeze_last_shard(driver)
        signal.raise_signal(signal.SIGINT)

    result = driver_of(RING | {"shards": 2}, out=tmp_path, **at_generation(9, freeze_and_interrupt)).execute()
    assert (result.stopped, result.nit, result.fun) == ("interrupted", 9, best[0])
    assert answer(cellswarm.resume(tmp_path, shards=0)) == answer(cellswarm.run(RING))


def test_a_shard_that_keeps_dying_ends_the_run(monkeypatch):
    monkeypatch.setattr("cellswarm.engine.driver.MOST_LOSSES", 0)
    with pytest.raises(actors.WorkerLost, match="a shard was lost"):
        driver_of(RING | {"shards": 1}, **at_generation(2, kill_last_shard)).execute()


def test_a_warm_actor_that_died_is_not_missed():
    pids = []
    driver_of(RING | {"shards": 1}, **at_generation(1, lambda driver: pids.append(driver.places()[0]["pid"]))).execute()
    os.kill(pids[0], signal.SIGKILL)
    assert answer(cellswarm.run(RING, shards=1)) == answer(cellswarm.run(RING))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named_and_spoils_nothing(tmp_path):
    cancelled(RING, tmp_path)
    (tmp_path / f"{checkpoint.NAME}.partial").symlink_to("/dev/full")
    with pytest.raises(cellswarm.RunError, match=f"cannot write .*{checkpoint.NAME}: No space left"):
        cellswarm.resume(tmp_path)
    assert not list(tmp_path.glob("*.partial"))
    assert answer(cellswarm.resume(tmp_path)) == answer(cellswarm.run(RING))


def test_damage_to_any_byte_is_reported_or_harmless(tmp_path):
    job = RING | {"method": {"name": "ccla-ec", "cells": 3}, "objective": {"benchmark": "rosenbrock", "dimensions": 2}}
    cancelled(job, tmp_path)
    path, run = tmp_path / checkpoint.NAME, driver_of(job).run
    whole = path.read_bytes()

    def contents(content):
        stored = checkpoint.Checkpoint(io.BytesIO(content))
        stored.verify()
        stored.restore_tally(run)
        stored.restore_search(run)
        return pickle.dumps(run.tally), [rows.tobytes() for _, _, rows in run.search.pieces()]

    with zipfile.ZipFile(path) as archive:
        history = archive.getinfo("tally/history/0.npy")
    # All of the history's rows are under one checksum, so a few stand for them.
    rows = range(history.header_offset + 300, history.header_offset + history.file_size)
    expected, reported = contents(whole), 0
    for at in (at for at in range(len(whole)) if at not in rows or at % 1000 == 0):
        try:
            assert contents(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]) == expected
        except cellswarm.RunError as error:
            assert "is damaged" in str(error)
            reported += 1
    assert reported > 3000


@pytest.mark.parametrize("kept", [0.0, 0.5, 0.999])
def test_a_cut_checkpoint_is_reported_and_left_as_it_is(kept, tmp_path):
    cancelled(RING, tmp_path)
    path = tmp_path / checkpoint.NAME
    os.truncate(path, int(kept * path.stat().st_size))
    before = path.read_bytes()
    for again in (lambda: cellswarm.resume(tmp_path), lambda: cellswarm.run(RING, out=tmp_path)):
        with pytest.raises(cellswarm.RunError, match="is damaged"):
            again()
    assert path.read_bytes() == before


def test_another_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / checkpoint.NAME, "w") as archive:
        archive.writestr("run.json", json.dumps({"format": checkpoint.FORMAT + 1}))
    with pytest.raises(cellswarm.RunError, match="a newer cellswarm"):
        cellswarm.resume(tmp_path)


def test_a_folder_refuses_another_job_and_changed_data(tmp_path):
    data, out = tmp_path / "data.csv", tmp_path / "out"
    data.write_text("x,y\n1,2\n2,4\n3,6\n")
    job = RING | {"objective": {"fit": "y = a*x", "data": str(data)}, "variables": {"a": [0, 5]}}
    cellswarm.run(job, out=out)
    with pytest.raises(cellswarm.BadInput, match="another 'seed'"):
        cellswarm.run(job, seed=4, out=out)
    data.write_text("x,y\n1,3\n2,6\n3,9\n")
    with pytest.raises(cellswarm.BadInput, match="has changed"):
        cellswarm.resume(out)


def test_one_run_at_a_time_has_a_folder(tmp_path):
    def intrude(driver):
        cellswarm.run(RING, out=tmp_path)

    with pytest.raises(cellswarm.BadInput, match="another run is using"):
        driver_of(RING, out=tmp_path, **at_generation(1, intrude)).execute()


def test_out_must_be_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(cellswarm.BadInput, match="is not a folder"):
        cellswarm.run(RING, out=tmp_path / "file")


@pytest.mark.parametrize("kept", [False, True])
def test_a_finished_run_frees_its_cells_without_waiting_for_the_collector(kept, tmp_path):
    cellswarm.run(RING)  # compiling leaves garbage of its own
    cells = []
    gc.disable()
    try:
        watch = at_generation(1, lambda driver: cells.append(weakref.ref(driver.run.search)))
        result = driver_of(RING, out=tmp_path if kept else None, **watch).execute()
        assert (result.success, cells[0]()) == (True, None)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "call", ["cellswarm.minimize(lambda x: loss({'x': x[0]}), [(0, 1)], out='out')", "cellswarm.run(JOB, out='out')"]
)
def test_sigterm_ends_a_users_program_once_the_run_is_saved(call, tmp_path):
    model = """
import os, signal
calls = []
def loss(p):
    calls.append(p)
    if len(calls) == 30:
        os.kill(os.getpid(), signal.SIGTERM)
    return p["x"] ** 2
JOB = {"objective": {"python": "model.py:loss"}, "variables": {"x": [0, 1]}}
"""
    (tmp_path / "model.py").write_text(model)
    script = f"{model}import cellswarm; {call}; print('went on')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, "")
    assert json.loads((tmp_path / "out" / "result.json").read_text())["nfev"] == 29

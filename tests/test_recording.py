import pickle

import numpy as np
import pytest

import cellswarm
from cellswarm.api.jobs import prepare
from cellswarm.engine import recording
from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.pictures.scene import NAME, Scene


def ring(generations=300, cells=47, **changes):
    method = {"name": "ccla-ec", "cells": cells, "sigma": "spread"}
    job = {"seed": 3, "shards": 0, "objective": {"benchmark": "sphere", "dimensions": 4}, "method": method}
    return job | {"stop": {"generations": generations}} | changes


@pytest.fixture
def generous(monkeypatch):
    """As many frames as the bound allows, however slow the machine."""
    monkeypatch.setattr(recording, "_FREE_SECONDS", 1e6)


def test_recording_leaves_the_answer_alone(tmp_path):
    recorded, plain = cellswarm.run(ring(), out=tmp_path), cellswarm.run(ring())
    assert (recorded.x, recorded.history) == (plain.x, plain.history)


def test_frames_run_from_the_first_generation_to_the_last_in_the_users_sign(tmp_path):
    result = cellswarm.run(ring(sense="maximize"), out=tmp_path)
    frames = Scene.load(tmp_path).frames
    assert (frames["nit"][0], frames["nit"][-1]) == (1, 300)
    assert (np.diff(frames["nit"]) > 0).all()
    assert frames["value"][-1].max() == result.fun > 0
    assert frames["best"][-1] == pytest.approx((np.array(result.x["x"]) + 5.12) / 10.24)


def test_a_run_that_is_extended_again_and_again_stays_bounded(tmp_path, generous):
    for generations in (1_000, 4_000, 16_000, 64_000):
        cellswarm.run(ring(generations, cells=5), out=tmp_path)
        kept = Scene.load(tmp_path).frames["nit"]
        assert recording.MOST_FRAMES / 4 < len(kept) <= recording.MOST_FRAMES
        assert (kept[0], kept[-1]) == (1, generations)
        assert (np.diff(kept) > 0).all()


def test_a_large_ring_is_sampled_and_looks_the_same_on_shards(tmp_path, generous):
    for shards in (0, 2):
        cellswarm.run(ring(6, cells=100_000, shards=shards), out=tmp_path / str(shards))
    alone, sharded = Scene.load(tmp_path / "0"), Scene.load(tmp_path / "2")
    assert sharded.frames["value"].shape == (6, 2 * recording.MOST_CELLS)
    assert (sharded.frames["value"] == alone.frames["value"]).all()
    assert sharded.boundaries == [50_000] and 50_000 in sharded.stretch
    assert [row[1] for row in sharded.tables[-1]["rows"]] == ["0–49,999", "50,000–99,999"]


def test_many_variables_do_not_grow_the_file(tmp_path):
    job = {"seed": 1, "shards": 0, "objective": {"benchmark": "onemax", "dimensions": 200_000}, "method": "la-pso"}
    cellswarm.run(job | {"stop": {"generations": 3}}, out=tmp_path)
    assert (tmp_path / NAME).stat().st_size < 100_000


def test_frames_past_the_checkpoint_are_replayed_and_not_repeated(tmp_path, generous):
    cellswarm.run(ring(20), out=tmp_path)
    checkpoint = (tmp_path / "checkpoint.zip").read_bytes()
    cellswarm.run(ring(40), out=tmp_path)
    unbroken = Scene.load(tmp_path).frames
    (tmp_path / "checkpoint.zip").write_bytes(checkpoint)
    cellswarm.run(ring(40), out=tmp_path)
    replayed = Scene.load(tmp_path).frames
    assert replayed["nit"].tolist() == unbroken["nit"].tolist()
    assert (replayed["value"] == unbroken["value"]).all()


def test_another_run_in_the_folder_does_not_inherit_frames(tmp_path):
    cellswarm.run(ring(), out=tmp_path)
    (tmp_path / "checkpoint.zip").unlink()
    cellswarm.run(ring(5, cells=9), out=tmp_path)
    assert Scene.load(tmp_path).frames["value"].shape[1] == 9


def test_it_can_be_read_while_the_run_goes_on(tmp_path):
    seen = []

    def watch(driver):
        if (tmp_path / NAME).exists():
            seen.append(Scene.load(tmp_path))
            driver.halt("cancelled")

    Driver(prepare(Job.parse(ring(10**9)), None), out=tmp_path, watch=watch).execute()
    assert seen[0].frames["nfev"][-1] == seen[0].nfev
    assert "still running" in str(seen[0].tables) and "cancelled" in str(Scene.load(tmp_path).tables)


@pytest.mark.parametrize("kept", [0, 3, 2000, -20])
def test_a_damaged_file_spoils_no_run(tmp_path, kept):
    cellswarm.run(ring(20), out=tmp_path)
    (tmp_path / NAME).write_bytes((tmp_path / NAME).read_bytes()[:kept])
    with pytest.raises(cellswarm.BadInput, match="cannot read"):
        Scene.load(tmp_path)
    assert cellswarm.run(ring(40), out=tmp_path).x == cellswarm.run(ring(40)).x
    assert Scene.load(tmp_path).frames["nit"][-1] == 40


@pytest.mark.parametrize("blocked", [NAME, f"{NAME}.partial"])
def test_a_file_that_cannot_be_written_spoils_no_run(tmp_path, blocked):
    (tmp_path / blocked).mkdir()
    result = cellswarm.run(ring(), out=tmp_path)
    assert result.success and result.plot("ring").data[0].type == "heatmap"


def test_a_result_with_pictures_can_be_pickled_and_keeps_its_json(tmp_path):
    result = pickle.loads(pickle.dumps(cellswarm.run(ring(), out=tmp_path)))
    assert result.plot("spread").layout.yaxis.type == "log"
    assert result.model_dump().keys() == cellswarm.run(ring()).model_dump().keys()

"""Users' code meets the same surroundings wherever it runs, and a RAY_ADDRESS meant for other tools does no harm."""

import json
import os
import tempfile
from pathlib import Path

import pytest
from clusters import RING, observe

from cellswarm.engine.on_ray.host import MOST_LOG_BYTES
from service.cli.serve import serve

JOBS_CLI = "http://127.0.0.1:8265"


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    with tempfile.TemporaryDirectory() as short:  # for the paths of Ray's sockets
        seen = observe("surroundings", tmp_path_factory.mktemp("home"), wrapper=["env", f"RAY_TMPDIR={short}"])
        return seen | {"folder_left": Path(seen["folder"]).exists()}


def test_a_program_keeps_its_surroundings_when_its_run_moves_to_ray(seen):
    assert (seen["moving"]["shards"], seen["moving"]["launchers"]) == (2, 2)
    [report] = seen["moving"]["reports"]
    assert "SOLVER_LICENCE=1" in report


def test_what_a_function_prints_on_shards_is_bounded_and_then_removed(seen):
    assert seen["log_bytes"] < 3 * MOST_LOG_BYTES and not seen["folder_left"]


def test_a_scripts_function_can_use_multiprocessing_in_a_child(seen):
    assert seen["pools"] == [1, 1, 1]


def test_a_run_that_needs_ray_names_the_variable(seen):
    assert seen["refusal"].startswith("RAY_ADDRESS: write the head's HOST:PORT")


def test_a_job_and_a_study_run_beside_the_address_of_rays_jobs_cli(tmp_path, cli):
    job = RING | {"objective": {"command": ["echo", "{a}"]}, "variables": {"a": [0, 1]}, "stop": {"evaluations": 5}}
    study = {"seeds": 2, "job": RING, "grid": {"method.cells": [9]}}
    for command, settings, options in (("run", job, []), ("study", study, ["--out", "out"])):
        (tmp_path / "it.json").write_text(json.dumps(settings))
        done = cli(command, "it.json", *options, cwd=tmp_path, env=os.environ | {"RAY_ADDRESS": JOBS_CLI})
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("variable", "address"), [(JOBS_CLI, None), ("127.0.0.1:6379", "127.0.0.1:6379")])
def test_the_server_takes_only_a_clusters_address_from_the_environment(monkeypatch, variable, address):
    monkeypatch.setenv("RAY_ADDRESS", variable)
    assert serve.make_context("serve", []).params["address"] == address

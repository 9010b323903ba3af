"""The embedded Ray stays on this machine and ends with its run; a wrong address or objective fails at once."""

import http.server
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest
from clusters import RING, answer, observe
from processes import survivors
from serving import eventually

import cellswarm
from cellswarm.engine.saving.checkpoint import NAME

SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_memory_monitor_refresh_ms": "0",
}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """The hardest start: Ray was imported first, with other settings, and the run is in a thread that then ends."""
    return observe("embedded", tmp_path_factory.mktemp("home"))


def test_the_product_sets_rays_variables_itself(seen):
    for variables in (seen["exported"], seen["raylet"]):
        assert SETTINGS.items() <= variables.items()
        assert len(variables["RAY_AUTH_TOKEN"]) == 64


def test_ray_gets_no_dashboard_and_probes_no_accelerator(seen):
    options = seen["options"]
    assert (options["address"], options["include_dashboard"]) == ("local", False)
    assert options["num_gpus"] == options["resources"]["TPU"] == 0


def test_the_process_that_asks_for_cloud_metadata_never_starts(seen):
    assert {"gcs_server", "raylet"} <= set(seen["programs"])
    assert not [name for name in seen["programs"] if "dashboard.py" in name or "ray-dashboard" in name.lower()]


def test_every_socket_is_on_loopback(seen):
    assert {address.removeprefix("::ffff:") for address in seen["addresses"]} == {"127.0.0.1"}


def test_shards_have_the_priority_of_their_run(seen):
    assert seen["niceness"] == [0]


def test_the_token_is_left_neither_on_disk_nor_to_the_users_processes(seen):
    assert not seen["token_file"]
    assert not seen["token_left"]


def test_ray_outlives_the_thread_that_needed_it_and_gives_way_to_the_users_own(seen):
    assert seen["answers"] == [answer(cellswarm.run(RING))] * 3
    assert seen["own_kept"]


@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGKILL, os.kill)])
def test_a_signal_leaves_no_process_and_a_run_that_resumes(number, send, tmp_path):
    job, out = RING | {"shards": 2, "stop": {"generations": 50_000}}, tmp_path / "out"
    (tmp_path / "job.json").write_text(json.dumps(job))
    command = ["cellswarm", "run", tmp_path / "job.json", "--json", "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            eventually(lambda: (out / NAME).exists() and b"search/" in (out / NAME).read_bytes())
            started = psutil.Process(process.pid).children(recursive=True)
            send(process.pid, number)
            printed, complaints = process.communicate(timeout=60)
        finally:
            process.kill()
    assert len(started) > 3
    assert not survivors(started)
    assert b"Traceback" not in complaints
    if number != signal.SIGKILL:
        so_far = json.loads(printed)
        assert (so_far["stopped"], so_far["shards"], len(so_far["x"]["x"])) == ("interrupted", 2, 6)
    assert answer(cellswarm.resume(out, shards=0)) == answer(cellswarm.run(job, shards=0))


def test_a_closed_port_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(cellswarm.RunError, match=f"cannot join the Ray cluster at {address}.*refused"):
            cellswarm.run(RING, address=address)


def test_a_web_server_is_not_taken_for_a_head():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request).start()
        with pytest.raises(cellswarm.RunError, match="no Ray head"):
            cellswarm.run(RING, shards=2, address=f"127.0.0.1:{server.server_port}")


@pytest.mark.parametrize("address", ["127.0.0.1", "http://127.0.0.1:8265", "127.0.0.1:port", ":6379", "[:1"])
def test_a_malformed_address_is_bad_input(address):
    with pytest.raises(cellswarm.BadInput, match="HOST:PORT"):
        cellswarm.run(RING, address=address)


def test_what_cannot_be_pickled_is_named_before_ray_is_loaded():
    script = """
import sys, threading, cellswarm
guard = threading.Lock()
def loss(x):
    with guard:
        return x[0]
try:
    cellswarm.minimize(lambda x: loss(x), [(0, 1)], method="ccla-ec", shards=2)
except ValueError as error:
    print(error, "ray" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "'guard'" in printed
    assert printed.endswith("False\n")

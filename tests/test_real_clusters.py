"""Nodes with networks of their own, an autoscaler and Slurm. CELLSWARM_LONG_TESTS=1 adds those that take minutes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from clusters import RING, observe

import cellswarm

LONG = bool(os.environ.get("CELLSWARM_LONG_TESTS"))
NODES = ["10.77.0.2", "10.77.0.3", "10.77.0.4"]
SHORT_TRIALS = ["spanning:swarm", "commands:calm", "cut_off:ring"]
LONG_TRIALS = ["walled:ring", "walled:swarm", "brought_back:ring", "brought_back:swarm", "commands:cut"]
# Ray never gives up on a node here, so a run that goes on has noticed the cut by itself.
NEVER_DEAD = ["RAY_health_check_failure_threshold=1000", "RAY_gcs_rpc_server_reconnect_timeout_s=1000"]
# For a busy machine: nodes may take long to start, and do nothing that is not needed.
FRUGAL = [
    "RAY_agent_register_timeout_ms=200000",
    "RAY_worker_niceness=0",
    "RAY_enable_worker_prestart=0",
    "RAY_prestart_worker_first_driver=0",
    "RAY_enable_metrics_collection=0",
]
long = pytest.mark.skipif(not LONG, reason="set CELLSWARM_LONG_TESTS=1")
SECONDS = 1200 if LONG else 500
pytestmark = pytest.mark.timeout(SECONDS + 60)


@pytest.fixture(scope="module")
def tools(shared):
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2, for network namespaces")
    return shared / "tools"


def apart(tools):
    """Namespaces of its own, also where the tests run in such already."""
    return ["env", "-u", "OFFLINE_NAMESPACE", *FRUGAL, tools / "offline"]


def on_hosts(tools, home, trials, *settings):
    wrapper = ["env", "RAY_AUTH_MODE=token", *NEVER_DEAD, *FRUGAL, *settings, tools / "several-hosts", "3"]
    return observe("hosts", home, *trials, wrapper=wrapper, seconds=SECONDS)


@pytest.fixture(scope="module")
def seen(tools, tmp_path_factory):
    return on_hosts(tools, tmp_path_factory.mktemp("home"), SHORT_TRIALS)


@pytest.fixture(scope="module")
def seen_at_length(tools, tmp_path_factory):
    return on_hosts(tools, tmp_path_factory.mktemp("home"), LONG_TRIALS)


def assert_spanned(trial):
    assert trial["hosts"] == NODES
    assert trial["answer"] == trial["expected"]


def assert_went_through(trial, *stages):
    assert [[place["host"] for place in places] for places in trial["stages"]] == list(stages)
    assert trial["answer"] == trial["expected"]


def test_a_swarm_spans_three_nodes_over_its_own_sockets(seen):
    assert_spanned(seen["spanning:swarm"])
    assert seen["spanning:swarm"]["direct"]


def test_commands_get_their_files_on_three_nodes_and_what_they_keep_comes_back(seen):
    assert_spanned(seen["commands:calm"])


def test_a_ring_leaves_a_node_that_is_cut_off(seen):
    assert_went_through(seen["cut_off:ring"], NODES, NODES[::2])


@long
@pytest.mark.parametrize("name", ["ring", "swarm"])
def test_blocks_return_to_a_node_that_is_brought_back(seen_at_length, name):
    assert_went_through(seen_at_length[f"brought_back:{name}"], NODES, NODES[::2], NODES)


@long
def test_so_does_a_pool_of_commands(seen_at_length):
    assert_spanned(seen_at_length["commands:cut"])


@long
@pytest.mark.parametrize("name", ["ring", "swarm"])
def test_behind_a_firewall_the_exchange_goes_through_ray(seen_at_length, name):
    assert_spanned(seen_at_length[f"walled:{name}"])
    assert not seen_at_length[f"walled:{name}"]["direct"]


@long
def test_under_rays_tls_nothing_is_exchanged_in_the_clear(tools, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    names = ",".join(["DNS:localhost", *(f"IP:{host}" for host in ("127.0.0.1", "10.77.0.1", *NODES))])
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ray -addext subjectAltName={names}"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    files = f"RAY_TLS_SERVER_KEY={key}", f"RAY_TLS_SERVER_CERT={certificate}", f"RAY_TLS_CA_CERT={certificate}"
    seen = on_hosts(tools, tmp_path, ["spanning:ring", "spanning:swarm", "commands:calm"], "RAY_USE_TLS=1", *files)
    for trial in seen.values():
        assert_spanned(trial)
        assert not trial.get("direct")


def test_an_autoscaler_grows_from_no_worker_and_again_when_all_are_reclaimed(tools, tmp_path):
    seen = observe("autoscaled", tmp_path, wrapper=apart(tools), seconds=SECONDS)
    before, after = ({place["node"] for place in places} for places in seen["stages"])
    assert len(before) == len(after) == 2 and before.isdisjoint(after)
    assert seen["answer"] == seen["expected"]


@long
def test_under_slurm_a_run_goes_on_after_the_time_limit(tools, tmp_path):
    script = Path(__file__).parents[1] / "deploy" / "slurm.sbatch"
    seen = observe("slurm", tmp_path, script, wrapper=apart(tools), seconds=SECONDS)
    job = RING | {"objective": {"command": ["echo", "{a}"]}, "variables": {"a": [0, 1]}, "stop": {"generations": 3}}
    assert (seen["result"]["stopped"], seen["result"]["nfev"]) == ("generations", 69)
    assert set(seen["calls"]) == {"0", "01"}  # in the first allocation, and after one requeue
    assert len(seen["calls"]) <= 69 + 5  # a resumed run checks its objective on five points
    assert seen["result"]["fun"] == cellswarm.run(job, shards=0).fun

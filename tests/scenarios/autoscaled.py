"""Starts a head without CPUs and Ray's autoscaler, whose fake provider launches nodes on this machine.

The cluster takes port 6379, and is left running. Run this in namespaces that end with it.
"""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import ray
from clusters import RING, Stages
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FakeMultiNodeProvider

STORE_BYTES = 100_000_000
VARIABLES = {
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_initial_delay_ms": "0",
}


def start_head():
    # Under its own type, the provider needs a file of defaults that Ray's wheel lacks.
    provider = {"type": "external", "module": f"{FakeMultiNodeProvider.__module__}.FakeMultiNodeProvider"}
    provider |= {"head_node_id": FAKE_HEAD_NODE_ID, "launch_multiple": True}
    provider |= {"use_node_id_as_ip": True, "disable_node_updaters": True, "disable_launch_config_check": True}
    node_types = {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "small": {"resources": {"CPU": 1, "object_store_memory": STORE_BYTES}, "node_config": {}, "max_workers": 2},
    }
    config = {"cluster_name": "test", "provider": provider, "auth": {}, "max_workers": 2, "idle_timeout_minutes": 10}
    config |= {"available_node_types": node_types, "head_node_type": "ray.head.default", "upscaling_speed": 1.0}
    config |= {"file_mounts": {}, "cluster_synced_files": [], "docker": {}}
    steps = "initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"
    config |= {f"{step}_commands": [] for step in steps}
    Path("cluster.json").write_text(json.dumps(config))
    options = "--num-cpus=0", "--num-gpus=0", f"--object-store-memory={STORE_BYTES}", "--include-dashboard=false"
    command = ["ray", "start", "--head", f"--autoscaling-config={Path('cluster.json').absolute()}", *options]
    subprocess.run(command, env=os.environ | VARIABLES, check=True)


def main():
    def reclaim_every_node():
        for place in stages.driver.places():
            raylet = psutil.Process(place["pid"]).parent()
            for process in (raylet, *raylet.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    start_head()
    stages = Stages((2, reclaim_every_node), (2, None))
    seen = stages.run(RING | {"shards": 2}, address="auto")
    ray.shutdown()  # until then, Ray prints what it hears of dead nodes
    print(json.dumps(seen))


if __name__ == "__main__":
    os.environ["RAY_TMPDIR"] = os.environ["HOME"]
    os.environ["RAY_AUTH_TOKEN"] = os.urandom(16).hex()
    main()

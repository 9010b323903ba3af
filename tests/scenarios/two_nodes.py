"""Runs jobs on a cluster of two nodes with a CPU each, and reports where they ran and what they found."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import ray
from clusters import RING, SWARM, at_generation, driver_of
from processes import pids_in
from ray.cluster_utils import Cluster
from serving import eventually

import cellswarm
from cellswarm.engine.on_ray import actors, reserving
from cellswarm.engine.workers import open_workers
from cellswarm.problem import Problem

NODE = {"num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "object_store_memory": 100_000_000}
# Quick to miss a node, and not starved on a busy machine.
SETTINGS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "worker_niceness": 0}
MODEL = """
import os, pathlib
def loss(x):
    with open({calls!r}, "a") as calls:
        print(os.environ["RAY_RAYLET_PID"], x["a"], file=calls)
    return (x["a"] - float((pathlib.Path(__file__).parent / "data" / "centre.txt").read_text())) ** 2
"""


def losing_a_node(nodes, node, driver):
    seen = {"removed": node.node_id}

    def watch(driver):
        if "before" not in seen and driver.run.tally.nit == 2:
            seen["before"] = [place["node"] for place in driver.places()]
            shards = [psutil.Process(place["pid"]) for place in driver.places() if place["node"] == node.node_id]
            nodes.remove_node(node, allow_graceful=False)
            for shard in shards:  # they would outlive their node for long enough to finish a short run
                with contextlib.suppress(psutil.NoSuchProcess):
                    shard.kill()
        seen["after"] = [place["node"] for place in driver.places()]

    driver.watch = watch
    seen["result"] = driver.execute().model_dump(mode="json")
    return seen


def python_job(folder):
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "centre.txt").write_text("0.25")
    (folder / "model.py").write_text(MODEL.format(calls=str(Path("calls").absolute())))
    objective = {"python": "model.py:loss", "ship": ["data"]}
    return RING | {"objective": objective, "variables": {"a": [0, 1]}, "stop": {"generations": 4}, "shards": 2}


def shell_workers(script, count, address, **resources):
    objective = {"command": ["sh", "-c", script], "resources": resources}
    problem = Problem(cellswarm.Job.parse({"objective": objective, "variables": {"x": [0, 9]}}), Path())
    return contextlib.closing(open_workers(problem, count, address, bool))


def workers_following_the_cluster(nodes):
    """A node joins, is killed while it evaluates, and joins again. Each evaluation waits for the file `go`."""
    folder, seen = Path.cwd(), {"workers": []}
    script = f"echo $PPID >> {folder}/begun; until [ -e {folder}/go ]; do sleep 0.1; done; echo {{x}}"
    job = {"objective": {"command": ["sh", "-c", script]}, "variables": {"x": [0, 9]}, "stop": {"evaluations": 30}}
    driver = driver_of(job | {"workers": 4}, folder, address=nodes.address)

    def note_when(workers, begun):
        eventually(lambda: (len(driver.places()), len(pids_in(folder / "begun"))) == (workers, begun))
        seen["workers"].append(len(driver.places()))

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(driver.execute)
        note_when(1, begun=1)
        node = nodes.add_node(**NODE | {"num_cpus": 2})
        note_when(3, begun=3)
        seen["launchers"] = len(set(pids_in(folder / "begun")))
        nodes.remove_node(node, allow_graceful=False)
        note_when(1, begun=3)
        node = nodes.add_node(**NODE | {"num_cpus": 2})
        note_when(3, begun=5)
        (folder / "go").touch()
        seen["right_values"] = sum(trial.fun == trial.x["x"] for trial in running.result().trials)
    seen["calls"] = len(pids_in(folder / "begun"))
    seen["released"] = eventually(lambda: ray.available_resources().get("CPU") == 3)
    nodes.remove_node(node, allow_graceful=False)
    return seen


def workers_with_gpus(nodes):
    folder, seen, ended = Path.cwd(), {}, {}
    node = nodes.add_node(**NODE | {"num_cpus": 6, "num_gpus": 2})
    script = f"echo $CUDA_VISIBLE_DEVICES:$OMP_NUM_THREADS >> {folder}/given; echo {{x}}"
    with shell_workers(script, 3, nodes.address, cpus=2, gpus=1, memory="10 MB") as workers:
        eventually(lambda: workers.free == 2)
        seen["cpus_left"] = eventually(lambda: ray.available_resources().get("CPU") == 3 and 3)
        for trial in range(2):
            workers.start(trial, np.zeros(1))
        eventually(lambda: ended.update(workers.finished(1)) or len(ended) == 2)
    seen["given"] = sorted((folder / "given").read_text().split())
    try:
        shell_workers(script, 1, nodes.address, gpus=3)
    except cellswarm.BadInput as error:
        seen["refusal"] = str(error)
    nodes.remove_node(node, allow_graceful=False)
    return seen


def two_runs_on_two_busy_cpus(nodes, taken):
    """The CPUs come free one at a time, while both runs wait."""

    def waiting():
        return sum(group["state"] == "PENDING" for group in ray.util.placement_group_table().values())

    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(cellswarm.run, RING, shards=2, address=nodes.address) for _ in range(2)]
        eventually(lambda: waiting() == 2)
        nodes.add_node(**NODE)
        ray.util.remove_placement_group(taken)
        return [run.result().model_dump(mode="json") for run in runs]


def refusal(job, address):
    try:
        cellswarm.run(job, address=address)
    except cellswarm.RunError as error:
        return str(error)


def main(nodes):
    seen, options = {"head": nodes.head_node.node_id}, {"address": nodes.address, "every_generation": True}
    terminate = at_generation(3, lambda driver: os.kill(os.getpid(), signal.SIGTERM))
    seen["terminated"] = driver_of(RING, out=Path("out"), **options | terminate).execute().stopped

    for name, job in (("ring", RING), ("swarm", SWARM)):
        seen[name] = losing_a_node(nodes, nodes.add_node(**NODE), driver_of(job | {"shards": 2}, **options))

    folder = Path("job").absolute()
    driver = driver_of(python_job(folder), folder, **options)
    shutil.rmtree(folder)  # the nodes share our disk, so only its absence shows that the files were sent
    seen["python"] = losing_a_node(nodes, nodes.add_node(**NODE), driver)
    seen["calls"] = [line.split() for line in Path("calls").read_text().splitlines()]

    seen["workers"], seen["gpus"] = workers_following_the_cluster(nodes), workers_with_gpus(nodes)

    taken = ray.util.placement_group([{"CPU": 1}])
    taken.wait(60)
    waiting = driver_of(RING | {"shards": 1}, address=nodes.address)
    threading.Timer(0.5, waiting.halt, ["cancelled"]).start()
    seen["cancelled"] = waiting.execute().stopped
    seen["in_turn"] = two_runs_on_two_busy_cpus(nodes, taken)
    reserving.PLACEMENT_SECONDS = 0.5
    seen["too_many"] = refusal(RING | {"shards": 3}, nodes.address)
    actors.limit_memory(actors.MemoryLimit(1000, "over the limit"))
    seen["over_memory"] = refusal(RING | {"shards": 2, "stop": {"generations": 10**9}}, nodes.address)
    return seen


if __name__ == "__main__":
    head = NODE | {"include_dashboard": False, "_system_config": SETTINGS}
    # Ray notes this cluster as the machine's current one, so it gets a folder of its own, short enough for sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["RAY_TMPDIR"]:
        nodes = Cluster(initialize_head=True, head_node_args=head)
        seen = main(nodes)
        ray.shutdown()  # until then, Ray prints what it hears of dead nodes
        nodes.shutdown()
    print(json.dumps(seen))

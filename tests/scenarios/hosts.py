"""On the head of three worker nodes that have networks of their own: runs the trials named, and reports each."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import ray
from clusters import RING, SWARM, Stages, answer, driver_of

import cellswarm
from cellswarm.engine.on_ray import cluster

JOBS = {"ring": RING, "swarm": SWARM}
CUT = 3  # the node at 10.77.0.3
FIREWALL = """table bridge shards {
  chain forward { type filter hook forward priority 0; tcp dport != { %s } tcp flags syn drop; }
}"""


def hosts(driver):
    return sorted(place["host"] for place in driver.places())


def set_link(state):
    subprocess.run(["ip", "link", "set", f"host{CUT}", state], check=True)


def spanning(name):
    seen = {}

    def watch(driver):
        seen.update(hosts=hosts(driver), direct=driver.run.search.direct)

    result = driver_of(JOBS[name] | {"shards": 3}, watch=watch).execute()
    return seen | {"answer": answer(result), "expected": answer(cellswarm.run(JOBS[name], shards=0))}


def cut_off(name):
    seen = Stages((3, lambda: set_link("down")), (2, None)).run(JOBS[name] | {"shards": 3})
    set_link("up")
    return seen


def brought_back(name):
    stages = Stages((3, lambda: set_link("down")), (2, lambda: set_link("up")), (3, None))
    return stages.run(JOBS[name] | {"shards": 3})


@contextmanager
def firewall():
    """Drops new connections between the worker nodes, except those to Ray's own ports."""
    ports = ["10002-19999"]  # of Ray's workers
    ports += [str(node[name]) for node in ray.nodes() for name in ("NodeManagerPort", "ObjectManagerPort")]
    subprocess.run(["nft", "-f", "-"], input=FIREWALL % ", ".join(ports), text=True, check=True)
    yield
    subprocess.run(["nft", "delete", "table", "bridge", "shards"], check=True)


def walled(name):
    with firewall():
        return spanning(name)


def commands(disturbance):
    """Each call reads a shipped file, and notes its node's address in a file that is kept."""
    folder, out = Path(f"job-{disturbance}").absolute(), Path(f"out-{disturbance}").absolute()
    (folder / "data").mkdir(parents=True)
    (folder / "data" / "scale.txt").write_text("3")
    go = Path(f"go-{disturbance}").absolute()
    script = f"ip -br address > node.txt; until [ -e {go} ]; do sleep 0.1; done; expr $(cat data/scale.txt) \\* {{a}}"
    objective = {"command": ["sh", "-c", script], "ship": ["data"], "keep": "all"}
    job = RING | {"variables": {"a": {"type": "int", "low": 1, "high": 999}}, "stop": {"generations": 2}}
    pending = [(3, lambda: set_link("down")), (2, lambda: set_link("up"))] if disturbance == "cut" else []
    pending.append((3, go.touch))

    def report(driver):
        if pending and len(driver.places()) == pending[0][0]:
            pending.pop(0)[1]()

    driver = driver_of(job | {"objective": objective, "shards": 3}, folder, out=out, report=report)
    shutil.rmtree(folder)  # the nodes share our disk, so only its absence shows that the files were sent
    result = driver.execute()
    notes = [Path(trial.files, "node.txt").read_text() for trial in result.trials]
    expected = cellswarm.run(job | {"objective": {"formula": "3 * a"}}, shards=0)
    return {
        "hosts": [host for host in ("10.77.0.2", "10.77.0.3", "10.77.0.4") if any(host in note for note in notes)],
        "answer": [result.x, result.fun, result.nfev, result.history],
        "expected": [expected.x, expected.fun, expected.nfev, expected.history],
    }


TRIALS = {trial.__name__: trial for trial in (spanning, cut_off, brought_back, walled, commands)}


def main(trials):
    cluster.connect()
    # With one CPU left on each node, three shards span all three.
    ray.get(ray.util.placement_group([{"CPU": 1}] * 3, strategy="STRICT_SPREAD").ready())
    seen = {}
    for trial in trials:
        kind, _, argument = trial.partition(":")
        seen[trial] = TRIALS[kind](argument)
    cluster.disconnect()  # until then, Ray prints what it hears of lost nodes
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1:])

"""Beside a cluster that `ray up` started: runs one job through each way in, and reports what was printed."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clusters import RING
from serving import Server

JOB = RING | {"shards": 2}


def printed(*command, **variables):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=os.environ | variables)
    return {"status": done.returncode, "out": done.stdout, "err": done.stderr}


def served():
    with Server(Path.cwd(), "--address", "127.0.0.1:6379") as server:
        return server.wait(server.submit(JOB))


def main(script):
    job = Path("job.json").absolute()
    job.write_text(json.dumps(JOB))
    run = "cellswarm", "run", job, "--json"
    with ThreadPoolExecutor(2) as threads:  # the cluster has CPUs for two jobs
        ways = {
            "submit": threads.submit(printed, "ray", "submit", os.environ["CLUSTER_YAML"], script, "--", job),
            "job": threads.submit(printed, "ray", "job", "submit", "--address", "http://127.0.0.1:8265", "--", *run),
            "serve": threads.submit(served),
            "stranger": threads.submit(printed, *run, RAY_ADDRESS="127.0.0.1:6379", RAY_AUTH_TOKEN="wrong"),
        }
    print(json.dumps({name: way.result() for name, way in ways.items()}))


if __name__ == "__main__":
    main(sys.argv[1])

"""Starts the embedded Ray through a run, and reports what was handed to Ray and which processes it started."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from clusters import RING, answer

import cellswarm

seen = {"exported": {}}


def note_export(event, arguments):
    if event == "os.putenv" and "options" not in seen:
        seen["exported"][os.fsdecode(arguments[0])] = os.fsdecode(arguments[1])


def watch_init(ray):
    from ray._private import ray_constants

    init = ray.init
    # As an import without our variables leaves them. Ray is not started unless they have been put right.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = True

    def watched(**options):
        assert not ray_constants.ENABLE_RAY_CLUSTER
        assert not ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
        seen["options"] = options
        return init(**options)

    ray.init = watched
    return init


def describe_processes():
    processes = psutil.Process().children(recursive=True)
    sockets = [socket for process in [*processes, psutil.Process()] for socket in process.net_connections()]
    raylet = next(process for process in processes if process.name() == "raylet")
    seen["programs"] = [Path(word).name for process in processes for word in process.cmdline()[:3]]
    seen["addresses"] = sorted({end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end})
    seen["raylet"] = raylet.environ()
    seen["niceness"] = sorted({process.nice() - psutil.Process().nice() for process in processes})
    seen["token_file"] = (Path.home() / ".ray").exists()
    seen["token_left"] = "RAY_AUTH_TOKEN" in os.environ


def main():
    os.environ["RAY_AUTH_MODE"] = "disabled"
    import ray
    from ray._private import ray_constants

    init = watch_init(ray)
    sys.addaudithook(note_export)
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(cellswarm.run, RING, shards=1).result()
    describe_processes()
    seen["answers"] = [answer(first), answer(cellswarm.run(RING, shards=1))]

    ray.shutdown()
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    context = init(address="local", num_cpus=1, num_gpus=0, resources={"TPU": 0}, include_dashboard=False)
    own = context.address_info["gcs_address"]
    seen["answers"].append(answer(cellswarm.run(RING, shards=1)))
    seen["own_kept"] = ray.get_runtime_context().gcs_address == own
    print(json.dumps(seen))


if __name__ == "__main__":
    main()

"""Starting and joining the embedded Ray. All that we need of Ray's private parts is here."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any

import psutil

from cellswarm.calling.killing import Watchdog
from cellswarm.calling.resources import cpus_here
from cellswarm.engine.on_ray.joining import errors_of_joining, exported, init, require_head
from cellswarm.errors import RunError

EMBEDDED = "cellswarm_embedded"  # a resource that marks our own cluster
# Even without a dashboard, the API server asks the cloud-metadata addresses where it runs. The monitors only cost time.
_SKIPPED_PROCESSES = "start_api_server", "start_monitor", "start_log_monitor"


def _embedded_environment() -> dict[str, str]:
    """The settings that keep Ray on loopback, silent, and closed to other users."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program would all but stop the shards
        "RAY_prestart_worker_first_driver": "0",  # ray.init would wait for ever if one of those workers died
        "RAY_memory_monitor_refresh_ms": "0",  # it judges the whole machine, and kills our shards for others' memory
        "RAY_enable_metrics_collection": "0",  # nobody reads them, and they take CPU from the shards
        "RAY_free_objects_batch_size": "1",  # else a second's worth of a checkpoint's pieces stays in memory
    }


def start_embedded() -> dict[str, str]:
    """Start Ray on this machine. Return the environment in which another process can join it."""
    import ray

    environment = _embedded_environment()
    with exported(environment), ExitStack() as patches:
        from ray._private.node import Node

        for name in _SKIPPED_PROCESSES:
            patches.enter_context(_replaced(Node, name, lambda *_, **__: None))
        try:
            _init(
                address="local",
                include_dashboard=False,
                num_cpus=cpus_here(),
                num_gpus=0,
                resources={"TPU": 0, EMBEDDED: 1},
            )
        except Exception as error:
            raise RunError(f"cannot start Ray: {error}") from error
    _leave_nothing_behind()
    return environment | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}


def join_embedded(environment: dict[str, str]) -> None:
    address = environment["RAY_ADDRESS"]
    with exported(environment):
        require_head(address)
        from ray._private import ray_constants

        with errors_of_joining(address), _replaced(ray_constants, "NUM_REDIS_GET_RETRIES", 3):
            _init(address=address)


def _init(**options: Any) -> None:
    """Ray may have been imported before our variables were set, so the constants that it made of them are replaced."""
    from ray._private import ray_constants, worker

    _reread_settings()
    constants = {
        "ENABLE_RAY_CLUSTER": False,  # keeps Ray on loopback
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,  # it would upload the working folder
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,  # it would take SIGTERM from us
    }
    with ExitStack() as patches:
        for name, value in constants.items():
            patches.enter_context(_replaced(ray_constants, name, value))
        # It would print Ray's view of each lost worker on standard output.
        patches.enter_context(_replaced(worker, "listen_error_messages", lambda *_: None))
        init(**options)


def _reread_settings() -> None:
    """Ray keeps the settings and the token that it first read, which may have been long ago."""
    native = import_module("ray._raylet")
    native.Config.initialize("")
    native.AuthenticationTokenLoader.instance().reset_cache()


def _leave_nothing_behind() -> None:
    """Remove the embedded cluster's processes and its folder of logs, whoever ends it, and however."""
    from ray._private.worker import _global_node as node

    # If we are killed, Ray's two agents spend a minute on telling the dead head, so the watchdog stops them.
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
    agents = [str(child.pid) for child in raylet.children() if _is_agent(child)]
    folder = node.get_session_dir_path()
    watchdog = Watchdog('folder=$1; shift; kill -9 "$@"; sleep 1; rm -rf "$folder"', folder, *agents)
    end_processes = node.kill_all_processes

    def end(**options: Any) -> None:
        watchdog.cancel()
        end_processes(**options)
        shutil.rmtree(folder, ignore_errors=True)
        _reread_settings()  # a later `ray.init` of the user's must not find our token

    node.kill_all_processes = end


def _is_agent(process: psutil.Process) -> bool:
    """An agent is known by its script, or by the title that it takes once it runs."""
    with suppress(psutil.Error):
        return any(word.endswith(("Agent", "dashboard/agent.py", "agent/main.py")) for word in process.cmdline()[:3])
    return False


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)

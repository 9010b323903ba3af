"""The calls of `ray.init`. All that we need of Ray's private parts is here."""

import logging
import os
import secrets
import shutil
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import psutil

from cellswarm.calling.killing import Watchdog
from cellswarm.calling.resources import cpus_here
from cellswarm.errors import BadInput, RunError

EMBEDDED = "cellswarm_embedded"  # a resource that marks our own cluster
_ANSWER_SECONDS = 5.0
_GRPC_GREETING, _SETTINGS_FRAME = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"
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
        "RAY_enable_metrics_collection": "0",  # nobody reads them, and they take CPU from the shards
        "RAY_free_objects_batch_size": "1",  # else a second's worth of a checkpoint's pieces stays in memory
    }


def start_embedded() -> dict[str, str]:
    """Start Ray on this machine. Return the environment in which another process can join it."""
    import ray

    environment = _embedded_environment()
    with _exported(environment), ExitStack() as patches:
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
    with _exported(environment):
        join(find(environment["RAY_ADDRESS"]))


def find(address: str) -> str:
    """The address of a head that answers. Ray itself tries a wrong one for minutes."""
    with _joining(address):
        if address == "auto":
            from ray._private.services import get_ray_address_from_environment

            address = get_ray_address_from_environment(address, None)
        _require_head(address)
    return address


def join(address: str) -> None:
    from ray._private import ray_constants

    with _joining(address), _replaced(ray_constants, "NUM_REDIS_GET_RETRIES", 3):
        _init(address=address)


@contextmanager
def _joining(address: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:
        source = " (from RAY_ADDRESS)" if _setting_of(address) == "RAY_ADDRESS" else ""
        raise RunError(f"cannot join the Ray cluster at {address}{source}: {error}") from error


def _setting_of(address: str) -> str:
    return "RAY_ADDRESS" if address == os.environ.get("RAY_ADDRESS") else "address"


def has_autoscaler() -> bool:
    """Whether a node of the cluster was launched by one."""
    from ray._private.worker import global_worker

    return any(
        node.instance_id or node.node_type_name for node in global_worker.gcs_client.get_all_node_info().values()
    )


def autoscaler_cpu_limit() -> int:
    """0 if no limit is published."""
    from ray._private.state import state

    return int((state.get_max_resources_from_cluster_config() or {}).get("CPU", 0))


def uses_tls() -> bool:
    return os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true")


def _require_head(address: str) -> None:
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port) or parts.path:
        reason = f"write the head's HOST:PORT, usually with port 6379, or 'auto'; not {address!r}"
        raise BadInput(reason, _setting_of(address))
    # A head is a gRPC server, which answers HTTP/2's greeting with a frame of settings.
    with socket.create_connection((host, port), _ANSWER_SECONDS) as head:
        if not uses_tls():
            head.sendall(_GRPC_GREETING)
            if head.recv(4, socket.MSG_WAITALL)[3:] != _SETTINGS_FRAME:
                raise ConnectionError("what listens there is no Ray head (usually on port 6379), or it needs TLS")


def _init(**options: Any) -> None:
    import ray
    from ray._private import ray_constants, worker

    _reread_settings()
    os.environ.setdefault("RAY_IGNORE_UNHANDLED_ERRORS", "1")  # one loss would be printed for each step of its window
    on_loopback = os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0"
    constants = {
        "ENABLE_RAY_CLUSTER": ray_constants.ENABLE_RAY_CLUSTER and not on_loopback,
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,  # it would upload the working folder
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,  # it would take SIGTERM from us
    }
    started: Future[None] = Future()

    def start_and_stay() -> None:
        """Ray's processes die with the thread that started them. Off the main thread it leaves signals alone."""
        try:
            ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
        except BaseException as error:
            started.set_exception(error)
        else:
            started.set_result(None)
            if options["address"] == "local":
                threading.Event().wait()

    with ExitStack() as patches:
        for name, value in constants.items():
            patches.enter_context(_replaced(ray_constants, name, value))
        # It would print Ray's view of each lost worker on standard output.
        patches.enter_context(_replaced(worker, "listen_error_messages", lambda *_: None))
        threading.Thread(target=start_and_stay, name="ray-owner", daemon=True).start()
        try:
            started.result()
        finally:
            started.exception()  # after Ctrl-C too, the settings must hold until Ray is up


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


@contextmanager
def _exported(environment: dict[str, str]) -> Iterator[None]:
    """Set variables for Ray's processes to inherit. Processes that the user starts later must not get them."""
    original = {name: os.environ[name] for name in environment if name in os.environ}
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            del os.environ[name]
        os.environ.update(original)

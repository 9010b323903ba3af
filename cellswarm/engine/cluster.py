"""Ray: an embedded cluster that stays on this machine, or the user's own; and actors to work in."""

import atexit
import contextlib
import logging
import os
import secrets
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from cellswarm.errors import BadInput, RunError

EMBEDDED = "cellswarm_embedded"  # a resource that marks our own cluster
PLACEMENT_SECONDS = 120.0
MOST_LOSSES = 5  # of a worker, with no work finished in between
_idle: list[Any] = []


class WorkerLost(RunError):
    """An actor died, or its node did."""


def embedded_environment() -> dict[str, str]:
    """What keeps Ray on loopback, silent, and closed to other users. It must be set before Ray is imported."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def connect(address: str | None = None) -> None:
    """Join the cluster at `address` or RAY_ADDRESS, or else start our own. An open connection is kept."""
    if connected():
        return
    address = address or os.environ.get("RAY_ADDRESS")
    if address:
        _join(address)
    elif threading.current_thread() is threading.main_thread():
        _start_embedded()
    else:
        started: Future[None] = Future()
        threading.Thread(target=_own_embedded, args=(started,), daemon=True).start()
        started.result()
    atexit.register(disconnect)


def disconnect() -> None:
    _idle.clear()
    if connected():
        sys.modules["ray"].shutdown()


def _join(address: str) -> None:
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:
        raise RunError(f"cannot join the Ray cluster at {address}: {error}") from error


def _own_embedded(started: "Future[None]") -> None:
    """Ray's processes die with the thread that started them, so this one never ends."""
    try:
        started.set_result(_start_embedded())  # type: ignore[func-returns-value]
    except Exception as error:
        started.set_exception(error)
    else:
        threading.Event().wait()


def _start_embedded() -> None:
    os.environ.update(embedded_environment())
    import ray
    from ray._private import node, ray_constants

    # Ray read these when it was imported, which may have been before we set them.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    # Even without a dashboard, the API server asks the cloud-metadata addresses where it runs.
    start_api_server, node.Node.start_api_server = node.Node.start_api_server, lambda *_, **__: None
    try:
        ray.init(
            address="local",
            include_dashboard=False,
            num_gpus=0,
            resources={"TPU": 0, EMBEDDED: 1},
            logging_level=logging.ERROR,
            log_to_driver=False,
        )
    finally:
        node.Node.start_api_server = start_api_server


def cpus() -> int:
    """Those of the cluster, or before there is one, of this machine."""
    if connected():
        return int(sys.modules["ray"].cluster_resources().get("CPU", 1))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Host:
    """An actor that holds one guest object at a time, so that its process can serve run after run."""

    guest: Any = None

    def open(self, create: bytes, arguments: tuple[Any, ...], surroundings: Any) -> dict[str, Any]:
        import ray

        if surroundings:
            paths, environment, folder = surroundings
            sys.path += [path for path in paths if path not in sys.path]
            os.environ.update(environment)
            os.chdir(folder)
        self.guest = cloudpickle.loads(create)(*arguments)
        node = ray.get_runtime_context().get_node_id()
        return {"host": ray.util.get_node_ip_address(), "node": node, "pid": os.getpid()}

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self.guest, name)(*arguments)

    def close(self) -> None:
        guest, self.guest = self.guest, None
        if hasattr(guest, "close"):
            guest.close()


class Crew:
    """An actor per tuple of `arguments`, each holding `create(*arguments)`."""

    def __init__(self, create: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> None:
        import ray

        self._embedded = EMBEDDED in ray.cluster_resources()
        self._create, self._arguments = ray.put(_pickled(create)), arguments
        self.actors: list[Any] = [None] * len(arguments)
        self.places: list[dict[str, Any]] = [{}] * len(arguments)
        """Each actor's host, node and pid."""
        try:
            self.hire(list(range(len(arguments))))
        except BaseException:
            self.dismiss(reuse=False)
            raise

    def hire(self, members: list[int]) -> None:
        """Give these members a new actor each."""
        import ray

        # Our own cluster gives the shards asked for, even past its CPUs. Its actors see what this process sees.
        host = ray.remote(num_cpus=0 if self._embedded else 1, max_restarts=0)(_Host)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
        surroundings = (sys.path, environment, Path.cwd()) if self._embedded else None
        for member in members:
            self.actors[member] = _idle.pop() if _idle else host.remote()
        alive = [self.actors[member].__ray_ready__.remote() for member in members]
        if ray.wait(alive, num_returns=len(alive), timeout=PLACEMENT_SECONDS)[1]:
            raise RunError(
                f"the cluster did not place {len(members)} shards within {PLACEMENT_SECONDS:g} s; it has "
                f"{cpus()} CPUs, {ray.available_resources().get('CPU', 0):g} of them free"
            )
        opened = [self.actors[m].open.remote(self._create, self._arguments[m], surroundings) for m in members]
        for member, place in zip(members, gather(opened), strict=True):
            self.places[member] = place

    def call(self, member: int, name: str, *arguments: Any) -> Any:
        """Start a method of a member's guest, and return its object reference."""
        return self.actors[member].call.remote(name, *arguments)

    def dismiss(self, *, reuse: bool) -> None:
        """`reuse`: the actors have no work left. Ours then wait for the next run; a user's cluster gets its CPUs."""
        import ray

        actors, self.actors = [actor for actor in self.actors if actor is not None], []
        if reuse:
            try:
                gather([actor.close.remote() for actor in actors])
            except WorkerLost:
                reuse = False
        for actor in actors:
            if reuse and self._embedded:
                _idle.append(actor)
            else:
                ray.kill(actor)


def gather(references: Any) -> Any:
    """`ray.get`, raising what the actor raised, or WorkerLost."""
    import ray

    try:
        return ray.get(references)
    except ray.exceptions.RayError as error:
        cause = error
        while isinstance(cause, ray.exceptions.RayTaskError):
            cause = cause.cause
        if isinstance(cause, ray.exceptions.RayError):
            raise WorkerLost(f"a shard was lost: {str(cause).strip()}") from error
        raise cause from error


def _pickled(create: Callable[..., Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(partial(create)))
    except Exception as error:
        raise BadInput(f"it cannot be sent to a shard: {error}", "objective") from error


def persist(attempt: Callable[[], Any]) -> Any:
    """Try something again, a few times, when a worker dies under it."""
    for _ in range(MOST_LOSSES):
        with contextlib.suppress(WorkerLost):
            return attempt()
    return attempt()

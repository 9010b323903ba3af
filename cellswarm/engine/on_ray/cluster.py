"""This process's connection to Ray: to an embedded cluster that stays on this machine, or to the user's own."""

import atexit
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cellswarm.calling.resources import cpus_here
from cellswarm.engine.on_ray import joining, ray_start
from cellswarm.engine.on_ray.address import default_address
from cellswarm.errors import RunError

_RELEASE_SECONDS = 1.0  # Ray frees the CPUs of an ended run a moment later


@dataclass
class Connection:
    session: tuple[str, str]
    embedded: bool
    """Whether the cluster is one of ours, and so on this machine."""
    address: str | None = None
    """As it was given; "local" for the embedded cluster, None if the user called `ray.init`."""
    ticket: dict[str, str] = field(default_factory=dict)
    """Of an embedded cluster: the environment in which another process can join it."""
    warm_actors: dict[type, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """By their class, the actors that wait for the next run."""
    users: set[Any] = field(default_factory=set)
    """The blocks and queues of work that are running a job."""


_connection: Connection | None = None
_connecting = threading.RLock()
_ask_for_ticket: Callable[[], dict[str, str]] | None = None


def current() -> Connection | None:
    """The connection, if there is one. The user may call `ray.init` or `ray.shutdown` at any time, so we ask Ray."""
    global _connection
    with _connecting:
        ray = sys.modules.get("ray")
        if not (ray and ray.is_initialized()):
            return None
        context = ray.get_runtime_context()
        session = context.get_node_id(), context.get_job_id()
        if not _connection or _connection.session != session:
            _connection = Connection(session, ray_start.EMBEDDED in ray.cluster_resources())
        return _connection


def is_elsewhere(address: str | None) -> bool:
    """Whether a run with this `address` has a cluster of the user's to go to."""
    connection = current()
    if connection and not connection.address:  # the user has called `ray.init`
        return not connection.embedded
    return (address or default_address() or "local") != "local"


def connect(address: str | None = None) -> Connection:
    """Join the cluster at `address` or RAY_ADDRESS, or else start our own. A user's own `ray.init` comes first."""
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with _connecting:
        connection = current()
        if connection and connection.address in (address, None):
            return connection
        if connection and connection.users:
            raise RunError(f"cannot use the Ray cluster {address!r} while another run here uses {connection.address!r}")
        if address != "local":
            joining.require_head(address)
        disconnect()
        ticket = {}
        if address != "local":
            joining.join(address)
        elif _ask_for_ticket:
            ray_start.join_embedded(ticket := _ask_for_ticket())
        else:
            ticket = ray_start.start_embedded()
        # Before Ray's own handler, which sleeps, and does not wait for its processes.
        atexit.register(_disconnect_at_exit)
        connection = current()
        assert connection
        connection.address, connection.ticket = address, ticket
        return connection


def disconnect() -> None:
    """End our connection, and the embedded cluster if this process started it."""
    if (connection := current()) and connection.address:
        connection.warm_actors.clear()
        sys.modules["ray"].shutdown(wait_for_processes=True)


def _disconnect_at_exit() -> None:
    with suppress(KeyboardInterrupt):  # Ray's processes end with this one anyway
        disconnect()


def share() -> dict[str, str]:
    """Start the embedded cluster, and return the ticket with which other processes `borrow` it. It holds a secret."""
    return connect("local").ticket


def borrow(ask_for_ticket: Callable[[], dict[str, str]]) -> None:
    """When a run first needs the embedded cluster, join the one that another process shares."""
    global _ask_for_ticket
    _ask_for_ticket = ask_for_ticket


def cpus() -> int:
    """The CPUs of the cluster, or before there is one, of this machine."""
    if current():
        return int(sys.modules["ray"].cluster_resources().get("CPU", 0))
    return cpus_here()


def free_cpus() -> int:
    deadline = time.monotonic() + _RELEASE_SECONDS
    while current():
        free = int(sys.modules["ray"].available_resources().get("CPU", 0))
        if free >= cpus() or time.monotonic() > deadline:
            return free
        time.sleep(0.1)
    return cpus()

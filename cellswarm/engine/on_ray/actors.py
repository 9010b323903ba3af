"""Ray actors that each hold an object of ours for the length of a run."""

import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from cellswarm.calling.pickling import pickled
from cellswarm.engine.halting import Halted
from cellswarm.engine.on_ray import cluster
from cellswarm.errors import RunError

PLACEMENT_SECONDS = 600.0  # time for a cloud to add a node
MOST_LOSSES = 5  # of a worker, with no work finished in between
_QUIET_SECONDS = 20.0
KEPT_WARM = max(4, os.cpu_count() or 0)
_RAYS_VARIABLES = "RAY_", "OMP_NUM_THREADS"


class WorkerLost(RunError):
    """An actor died, or its node did."""


class _Surroundings(NamedTuple):
    """What an actor on this machine takes over from the process that it works for."""

    paths: list[str]
    environment: dict[str, str]
    folder: Path

    def adopt(self) -> None:
        sys.path[:] = self.paths
        for name in [name for name in os.environ if not name.startswith(_RAYS_VARIABLES)]:
            del os.environ[name]
        os.environ.update({name: value for name, value in self.environment.items() if not name.startswith("RAY_")})
        os.chdir(self.folder)


class _Host:
    """An actor that holds one guest object at a time, so that its process can serve run after run."""

    guest: Any = None

    def open(self, create: bytes, arguments: tuple[Any, ...], surroundings: _Surroundings | None) -> dict[str, Any]:
        import ray

        if surroundings:
            surroundings.adopt()
        host = ray.util.get_node_ip_address()
        try:
            unpacked = cloudpickle.loads(create)
        except Exception as error:
            raise RunError(f"the node {host} cannot load the job: {type(error).__name__}: {error}") from error
        self.guest = unpacked(*arguments)
        return {"host": host, "node": ray.get_runtime_context().get_node_id(), "pid": os.getpid()}

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self.guest, name)(*arguments)

    def close(self) -> None:
        guest, self.guest = self.guest, None
        if hasattr(guest, "close"):
            guest.close()


class ActorGroup:
    """An actor per tuple of `arguments`, each holding `create(*arguments)`. `halted` ends a wait for actors."""

    def __init__(
        self, create: Callable[..., Any], arguments: list[tuple[Any, ...]], halted: Callable[[], bool] = bool
    ) -> None:
        import ray

        packed = pickled(create)
        self._connection = cluster.current() or cluster.connect()
        self._create, self._arguments, self._halted = ray.put(packed), arguments, halted
        self.embedded = self._connection.embedded
        self.actors: list[Any] = [None] * len(arguments)
        self.places: list[dict[str, Any]] = [{}] * len(arguments)
        """Each actor's host, node and pid."""
        self._hiring = False
        self._connection.crews.add(self)
        try:
            self.hire(list(range(len(arguments))))
        except BaseException:
            self.dismiss(reuse=False)
            raise

    def hire(self, members: list[int], attempts: int = MOST_LOSSES) -> None:
        """Give these members a new actor each."""
        import ray

        # Our own cluster gives the shards asked for, even past its CPUs.
        host = ray.remote(num_cpus=0 if self.embedded else 1, max_restarts=0, enable_task_events=False)(_Host)
        surroundings = _Surroundings(sys.path, dict(os.environ), Path.cwd()) if self.embedded else None
        self._hiring = True
        for member in members:
            self.actors[member] = self._warm_actor() or host.remote()
        opened = [self.actors[m].open.remote(self._create, self._arguments[m], surroundings) for m in members]
        self._wait_for(opened)
        lost = []
        for member, reference in zip(members, opened, strict=True):
            try:
                self.places[member] = gather(reference)
            except WorkerLost:
                if attempts == 1:
                    raise
                lost.append(member)
        if lost:
            self.hire(lost, attempts - 1)
        self._hiring = False

    def _warm_actor(self) -> Any:
        try:
            return self._connection.idle.pop()
        except IndexError:
            return None

    def _wait_for(self, references: list[Any]) -> None:
        """Left to itself, Ray waits for a CPU for ever, and silently."""
        import ray

        began, told, wanted = time.monotonic(), self.embedded, len(self.actors)
        while waiting := ray.wait(references, num_returns=len(references), timeout=0.2)[1]:
            if self._halted():
                raise Halted
            if not self.embedded and wanted > cluster.most_cpus():
                raise WorkerLost(f"the cluster has {cluster.cpus()} CPUs left, too few for {wanted} shards")
            waited = time.monotonic() - began
            if waited > PLACEMENT_SECONDS:
                raise RunError(f"gave up after {PLACEMENT_SECONDS:g} s: {_shortage(len(waiting), wanted)}")
            if waited > _QUIET_SECONDS and not told:
                logging.getLogger("cellswarm").warning("still waiting: %s", _shortage(len(waiting), wanted))
                told = True

    def call(self, member: int, name: str, *arguments: Any) -> Any:
        """Start a method of a member's guest, and return its object reference."""
        return self.actors[member].call.remote(name, *arguments)

    def dismiss(self, *, reuse: bool) -> None:
        """`reuse`: the actors have no work left. Ours then wait for the next run; a user's cluster gets its CPUs."""
        import ray

        actors, self.actors = [actor for actor in self.actors if actor is not None], []
        self._connection.crews.discard(self)
        reuse = reuse and not self._hiring  # an actor that was never placed would never answer
        if reuse:
            try:
                gather([actor.close.remote() for actor in actors])
            except WorkerLost:
                reuse = False
        idle = self._connection.idle
        for actor in actors:
            if reuse and self.embedded and len(idle) < KEPT_WARM:
                idle.append(actor)
            else:
                ray.kill(actor)


def _shortage(waiting: int, wanted: int) -> str:
    free = cluster.free_cpus()
    return f"{waiting} of {wanted} shards have not started; the cluster has {cluster.cpus()} CPUs, {free} of them free"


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

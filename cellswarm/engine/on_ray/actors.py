"""Starting and ending our Ray actors, and the fixed group of them that holds a run's blocks."""

import logging
import time
from collections.abc import Callable
from typing import Any

from cellswarm.calling.pickling import pickled
from cellswarm.calling.resources import cpus_here
from cellswarm.engine.halting import Halted
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.host import Host, Surroundings
from cellswarm.errors import RunError

PLACEMENT_SECONDS = 600.0  # time for a cloud to add a node
MOST_LOSSES = 5  # of a worker, with no work finished in between
_QUIET_SECONDS = 20.0
KEPT_WARM = 4  # actors of a kind, or one per CPU where that is more


class WorkerLost(RunError):
    """An actor died, or its node did."""


def start_actor(connection: cluster.Connection, kind: type[Host], **options: Any) -> Any:
    """One that an earlier run left warm, or else a new one with Ray's `options`."""
    import ray

    try:
        return connection.warm_actors[kind].pop()
    except IndexError:
        return ray.remote(max_restarts=0, enable_task_events=False, **options)(kind).remote()


def end_actors(connection: cluster.Connection, actors: list[tuple[type[Host], Any]], *, reuse: bool) -> None:
    """`reuse`: they have no work left. Ours then wait for the next run; a user's cluster gets its CPUs back."""
    import ray

    if reuse:
        try:
            gather([actor.close.remote() for _, actor in actors])
        except WorkerLost:
            reuse = False
    for kind, actor in actors:
        if reuse and connection.embedded and len(connection.warm_actors[kind]) < max(KEPT_WARM, cpus_here()):
            connection.warm_actors[kind].append(actor)
        else:
            ray.kill(actor)


class Patience:
    """Left to itself, Ray waits for a CPU for ever, and silently. `shortage` says what is being waited for."""

    def __init__(self, *, warn: bool) -> None:
        self._began, self._warn = time.monotonic(), warn

    def check(self, shortage: Callable[[], str]) -> None:
        waited = time.monotonic() - self._began
        if waited > PLACEMENT_SECONDS:
            raise RunError(f"gave up after {PLACEMENT_SECONDS:g} s: {shortage()}")
        if waited > _QUIET_SECONDS and self._warn:
            logging.getLogger("cellswarm").warning("still waiting: %s", shortage())
            self._warn = False


class ActorGroup:
    """An actor per tuple of `arguments`, each hosting `create(*arguments)`. `halted` ends a wait for actors."""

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
        self._connection.users.add(self)
        try:
            self._start(list(range(len(arguments))), MOST_LOSSES)
        except BaseException:
            self.close(reuse=False)
            raise

    def _start(self, indices: list[int], attempts: int) -> None:
        surroundings = Surroundings.here(embedded=True) if self.embedded else None
        for index in indices:
            # Our own cluster gives the shards asked for, even past its CPUs.
            self.actors[index] = start_actor(self._connection, Host, num_cpus=0 if self.embedded else 1)
        opened = [self.actors[i].open.remote(self._create, self._arguments[i], surroundings) for i in indices]
        self._wait_for(opened)
        lost = []
        for index, reference in zip(indices, opened, strict=True):
            try:
                self.places[index] = gather(reference)
            except WorkerLost:
                if attempts == 1:
                    raise
                lost.append(index)
        if lost:
            self._start(lost, attempts - 1)

    def _wait_for(self, references: list[Any]) -> None:
        import ray

        patience, wanted = Patience(warn=not self.embedded), len(self.actors)
        while waiting := ray.wait(references, num_returns=len(references), timeout=0.2)[1]:
            if self._halted():
                raise Halted
            if not self.embedded and wanted > cluster.most_cpus():
                raise WorkerLost(f"the cluster has {cluster.cpus()} CPUs left, too few for {wanted} shards")
            patience.check(lambda: f"{len(waiting)} of {wanted} shards have not started; {cluster.describe_cpus()}")

    def call(self, index: int, name: str, *arguments: Any) -> Any:
        """Start a method of the object that an actor hosts, and return its object reference."""
        return self.actors[index].call.remote(name, *arguments)

    def close(self, *, reuse: bool) -> None:
        actors, self.actors = [(Host, actor) for actor in self.actors if actor is not None], []
        self._connection.users.discard(self)
        end_actors(self._connection, actors, reuse=reuse)


def gather(references: Any) -> Any:
    """`ray.get`, raising what the actor raised, or WorkerLost."""
    import ray

    try:
        return ray.get(references)
    except ray.exceptions.RayError as error:
        raise cause_behind(error) from error


def cause_behind(error: BaseException) -> BaseException:
    """What the actor raised, or WorkerLost if the error is Ray's own."""
    import ray

    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return (
        WorkerLost(f"a shard was lost: {str(error).strip()}") if isinstance(error, ray.exceptions.RayError) else error
    )

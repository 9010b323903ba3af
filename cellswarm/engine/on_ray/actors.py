"""Starting and ending our Ray actors."""

from contextlib import suppress
from typing import Any

from cellswarm.calling.resources import cpus_here
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.host import Host
from cellswarm.errors import RunError

MOST_LOSSES = 5  # of a worker, with no work finished in between
_ANSWER_SECONDS = 10.0  # for an idle actor; one that takes longer is taken as frozen
KEPT_WARM = 4  # actors of a kind, or one per CPU where that is more


class WorkerLost(RunError):
    """An actor died, or its node did."""


def start_actor(connection: cluster.Connection, kind: type[Host], **options: Any) -> Any:
    """One that an earlier run left warm, or else a new one with Ray's `options`."""
    import ray

    with suppress(IndexError):
        while True:
            actor = connection.warm_actors[kind].pop()
            if all_answer([actor.place.remote()]):
                return actor
            ray.kill(actor)
    return ray.remote(max_restarts=0, enable_task_events=False, **options)(kind).remote()


def end_actors(connection: cluster.Connection, actors: list[tuple[type[Host], Any]], *, reuse: bool) -> None:
    """`reuse`: they have no work left. Ours then wait for the next run; a user's cluster gets its CPUs back."""
    import ray

    reuse = reuse and all_answer([actor.close.remote() for _, actor in actors])
    for kind, actor in actors:
        if reuse and connection.embedded and len(connection.warm_actors[kind]) < max(KEPT_WARM, cpus_here()):
            connection.warm_actors[kind].append(actor)
        else:
            ray.kill(actor)


def all_answer(references: list[Any]) -> bool:
    """Whether these calls of idle actors succeed soon."""
    import ray

    with suppress(ray.exceptions.RayError):
        ray.get(references, timeout=_ANSWER_SECONDS)
        return True
    return False


def cause_behind(error: BaseException) -> BaseException:
    """What the actor raised, or WorkerLost if the error is Ray's own."""
    import ray

    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return (
        WorkerLost(f"a shard was lost: {str(error).strip()}") if isinstance(error, ray.exceptions.RayError) else error
    )

"""Starting and ending our Ray actors, and the limit on their memory."""

from contextlib import suppress
from typing import Any, NamedTuple

from cellswarm.calling.resources import cpus_here
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.host import Host
from cellswarm.errors import RunError

MOST_LOSSES = 5  # of a worker, with no work finished in between
_ANSWER_SECONDS = 10.0  # for an idle actor; one that takes longer is taken as frozen
KEPT_WARM = 4  # actors of a kind, or one per CPU where that is more
_KEPT_SHARE = 0.5  # of the limit: what one run has left in an actor must not count against the next


class WorkerLost(RunError):
    """An actor died, or its node did."""


class MemoryLimit(NamedTuple):
    most_bytes: int
    reason: str
    """The error of a run that passes it."""


_memory_limit: MemoryLimit | None = None


def limit_memory(limit: MemoryLimit) -> None:
    """From now on, a run of this process fails if one of its actors, or a function's worker there, takes more."""
    global _memory_limit
    _memory_limit = limit


def limits_memory() -> bool:
    return _memory_limit is not None


def require_within_limit(actor_bytes: int) -> None:
    if _memory_limit and actor_bytes > _memory_limit.most_bytes:
        raise RunError(_memory_limit.reason)


def _is_light(actor_bytes: int) -> bool:
    return not _memory_limit or actor_bytes <= _KEPT_SHARE * _memory_limit.most_bytes


def start_actor(connection: cluster.Connection, kind: type[Host], **options: Any) -> Any:
    """One that an earlier run left warm, or else a new one with Ray's `options`."""
    import ray

    with suppress(IndexError):  # none is left, and another thread may take the last at any moment
        while True:
            actor = connection.warm_actors[kind].pop()
            if all_answer([actor.place.remote()]):
                return actor
            ray.kill(actor)
    return ray.remote(max_restarts=0, enable_task_events=False, **options)(kind).remote()


def end_actors(connection: cluster.Connection, actors: list[tuple[type[Host], Any]], *, reuse: bool) -> None:
    """`reuse`: they have no work left. Ours then wait for the next run; a user's cluster gets its CPUs back."""
    import ray

    closing = [actor.close.remote() for _, actor in actors] if reuse else []
    reuse = reuse and all_answer(closing) and all(map(_is_light, ray.get(closing)))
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
    if isinstance(error, ray.exceptions.RayError):
        return WorkerLost(f"a shard was lost: {str(error).strip()}")
    return error

"""Notices frozen actors, which Ray never reports, and cut-off nodes, which it reports after about a minute.

An actor is not asked itself, since users' code may hold its interpreter for minutes. Each node has a sentry instead.
The sentries also weigh the actors, for a server that limits a job's memory.
Waits are counted in looks and not in seconds, so that a run which was suspended as a whole loses nothing.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from cellswarm.calling.weighing import largest_process_bytes
from cellswarm.engine.on_ray.actors import limits_memory, require_within_limit

LOOK_SECONDS = 1.0
FROZEN_LOOKS = 8
SILENT_LOOKS = 12
_STARTING_LOOKS = 60  # more, for the first answer: a process starts slowly from a shared disk

Place = dict[str, Any]
"""An actor's host, node and pid."""


class Sentry:
    """Kills those of our actors on its node that stay stopped. Ray then reports them like any that died."""

    def __init__(self, weighs: bool) -> None:
        self._weighs = weighs
        self._processes: dict[int, psutil.Process] = {}
        self._stopped_looks: Counter[int] = Counter()

    def look(self, pids: list[int]) -> int:
        """Return the bytes of the largest process among them and their workers, or 0 if it does not weigh."""
        known, self._processes = self._processes, {}
        for pid in pids:
            with suppress(psutil.Error):
                # A Process that is kept refuses to kill another one that has taken its pid.
                self._processes[pid] = process = known.get(pid) or psutil.Process(pid)
                if process.status() == psutil.STATUS_STOPPED:
                    self._stopped_looks[pid] += 1
                else:
                    del self._stopped_looks[pid]
                if self._stopped_looks[pid] >= FROZEN_LOOKS:
                    process.kill()
        return largest_process_bytes(pids) if self._weighs else 0


@dataclass
class _Post:
    sentry: Any
    question: Any
    looks_left: int


class Lookout:
    """The sentries of a user's cluster, as the driver sees them."""

    def __init__(self) -> None:
        self._posts: dict[str, _Post] = {}

    def silent_nodes(self, places: list[Place]) -> set[str]:
        """Call it once in LOOK_SECONDS. A silent node stays so until it answers, or Ray has declared it dead."""
        import ray

        pids = defaultdict(list)
        for place in places:
            pids[place["node"]].append(place["pid"])
        for node, post in list(self._posts.items()):
            if not _follow_up(post, pids.get(node, [])):
                ray.kill(self._posts.pop(node).sentry)
        for node in pids.keys() - self._posts.keys():
            sentry = _start_sentry(node)
            self._posts[node] = _Post(sentry, sentry.look.remote(pids[node]), SILENT_LOOKS + _STARTING_LOOKS)
        return {node for node, post in self._posts.items() if post.looks_left <= 0}

    def close(self) -> None:
        import ray

        while self._posts:
            ray.kill(self._posts.popitem()[1].sentry)


def _follow_up(post: _Post, pids: list[int]) -> bool:
    """Take the sentry's answer, and ask again. Return False if it has died, or is no longer needed."""
    import ray

    try:
        require_within_limit(ray.get(post.question, timeout=0))
    except ray.exceptions.GetTimeoutError:
        post.looks_left -= 1
    except ray.exceptions.ActorUnavailableError:  # a broken connection is silence too
        post.question, post.looks_left = post.sentry.look.remote(pids), post.looks_left - 1
    except ray.exceptions.RayError:
        return False
    else:
        if not pids:  # an idle sentry would keep an autoscaler from removing its node
            return False
        post.question, post.looks_left = post.sentry.look.remote(pids), SILENT_LOOKS
    return True


def _start_sentry(node: str) -> Any:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    strategy = NodeAffinitySchedulingStrategy(node, soft=False)
    sentry = ray.remote(num_cpus=0, enable_task_events=False, scheduling_strategy=strategy)(Sentry)
    return sentry.remote(limits_memory())

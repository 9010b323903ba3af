"""Notices frozen actors, which Ray never reports, and cut-off nodes, which it reports after about a minute.

An actor is not asked itself, since users' code may hold its interpreter for minutes. Each node has a sentry instead.
Waits are counted in looks and not in seconds, so that a run which was suspended as a whole loses nothing.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from cellswarm.engine.on_ray.actors import all_answer

LOOK_SECONDS = 1.0
FROZEN_LOOKS = 8
SILENT_LOOKS = 12
_STARTING_LOOKS = 60  # more, for the first answer: a process starts slowly from a shared disk

Place = dict[str, Any]
"""An actor's host, node and pid."""


class Sentry:
    """Kills those of our actors on its node that stay stopped. Ray then reports them like any that died."""

    def __init__(self) -> None:
        self._processes: dict[int, psutil.Process] = {}
        self._stopped_looks: Counter[int] = Counter()

    def look(self, pids: list[int]) -> None:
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
        questions = [post.question for post in self._posts.values()]
        answered = set(ray.wait(questions, num_returns=len(questions), timeout=0)[0]) if questions else set()
        for node, post in list(self._posts.items()):
            if post.question not in answered:
                post.looks_left -= 1
            elif node in pids and all_answer([post.question]):
                post.question, post.looks_left = post.sentry.look.remote(pids[node]), SILENT_LOOKS
            else:  # an idle sentry would keep an autoscaler from removing its node
                ray.kill(self._posts.pop(node).sentry)
        for node in pids.keys() - self._posts.keys():
            sentry = _start_sentry(node)
            self._posts[node] = _Post(sentry, sentry.look.remote(pids[node]), SILENT_LOOKS + _STARTING_LOOKS)
        return {node for node, post in self._posts.items() if post.looks_left <= 0}

    def close(self) -> None:
        import ray

        while self._posts:
            ray.kill(self._posts.popitem()[1].sentry)


def _start_sentry(node: str) -> Any:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    strategy = NodeAffinitySchedulingStrategy(node, soft=False)
    return ray.remote(num_cpus=0, enable_task_events=False, scheduling_strategy=strategy)(Sentry).remote()

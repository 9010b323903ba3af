"""Who runs next, and who gives way: the queue's rules, apart from processes and clocks.

A new job is due at once. A job that gave way is due again after as long as it has run, a minute at most. The job
due first takes CPUs as soon as they are free; once it is due, it also has running jobs give way.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

SLICE_SECONDS = 0.5  # of searching, before a job can be asked to give way
LONGEST_REST_SECONDS = 60.0
STUCK_SECONDS = 2.0  # a job that takes longer to give way is in a slow evaluation, or a long generation


@dataclass(eq=False)
class Claim:
    """A job's claim on the CPUs of one place: this machine, or a cluster."""

    job_id: str
    shards: int
    due: float
    slow: bool = False
    """Whether one evaluation may take long."""
    began: float = math.inf
    """When it began to search, in this turn."""
    asked: float = math.inf
    """When it was asked to give way."""
    passed: bool = False
    """Whether it runs past the CPUs."""

    @property
    def cpus(self) -> int:
        return self.shards or 1


class Decision(NamedTuple):
    start: Claim | None = None
    give_way: tuple[Claim, ...] = ()
    break_off: Claim | None = None
    """A job with a built-in objective, which loses the work since its checkpoint."""


def due_after(seconds_run: float, now: float) -> float:
    return now + min(seconds_run, LONGEST_REST_SECONDS)


def decide(waiting: Iterable[Claim], running: Collection[Claim], capacity: int, now: float) -> Decision:
    """The next step for one place. `waiting` is in order of `due`. A job larger than the place runs alone."""
    first = next(iter(waiting), None)
    if first is None:
        return Decision()
    free = capacity - sum(min(claim.cpus, capacity) for claim in running)
    lacking = min(first.cpus, capacity) - free
    if lacking <= 0:
        return Decision(start=first)
    if first.due > now:
        return Decision()
    stuck = [claim for claim in running if now - claim.asked > STUCK_SECONDS]
    quick = (claim for claim in waiting if claim.cpus == 1 and not claim.slow and claim.due <= now)
    if stuck and (passing := next(quick, None)):
        # Breaking off a slow evaluation would waste it, so one quick job at a time runs past the CPUs.
        if free >= 0:
            return Decision(start=passing)
        # One that passed, and is now stuck itself, must not close that way for the others.
        if blocking := next((claim for claim in stuck if claim.passed and not claim.slow), None):
            return Decision(break_off=blocking)
    lacking -= sum(claim.cpus for claim in running if claim.asked <= now and claim not in stuck)
    give_way = []
    for claim in sorted(running, key=lambda claim: (claim.slow, claim.began)):
        if lacking > 0 and claim.asked > now and now - claim.began >= SLICE_SECONDS:
            give_way.append(claim)
            lacking -= claim.cpus
    return Decision(give_way=tuple(give_way))

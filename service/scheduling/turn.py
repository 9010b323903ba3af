"""A job's turn in a runner: from its checkpoint until it ends, halts or gives way."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cellswarm.engine.on_ray.actors import WorkerLost
from cellswarm.errors import RunError
from cellswarm.record.result_data import Progress
from service.messages import Began, NeedsRay, Report, Standing
from service.processes import Child, Pool
from service.scheduling.fairness import Claim
from service.scheduling.shared_ray import SharedRay

_HALT_SECONDS = 20.0  # for the last checkpoint; then the runner is ended, and the one before it stands
_SLOW_START_SECONDS = 1.0  # a slow objective reports nothing until its first generation ends
_LOADING_SECONDS = 3.0  # for a built-in objective's kernels
_OVERDUE_SECONDS = 60.0  # past a job's `seconds`, which do not count the time for compiling


class Turn:
    def __init__(self, claim: Claim, ray: SharedRay, on_progress: Callable[[Progress], None]) -> None:
        self.claim = claim
        self.nfev = 0
        """As last reported."""
        self.halted: str | None = None
        self.overdue: str | None = None
        """Why it was ended, long after the job's `seconds`."""
        self.over = asyncio.Event()
        """Set when its outcome is in the store."""
        self._ray, self._on_progress = ray, on_progress
        self._runner: Child | None = None
        self._offered = 1
        self._deadline: asyncio.TimerHandle | None = None
        self._errand: asyncio.Task[None] | None = None

    async def take(self, runners: Pool, folder: Path, shards: int | None) -> Standing | None:
        """None if it was halted before it began."""
        async with runners.lend(for_ray=bool(shards)) as runner:
            if self.halted:
                return None
            if self.claim.slow:
                self.claim.began = time.monotonic() + _SLOW_START_SECONDS
            self._runner = runner
            runner.urge("begin")
            try:
                standing: Standing = await runner.call("run", folder, shards, listener=partial(self._hear, runner))
                return standing
            except RunError:
                if shards:  # its connection to Ray may be at fault
                    runner.close()
                raise
            finally:
                self._runner = None
                self._drop_deadline()

    def offer(self, cpus: int) -> None:
        """Tell a job that names no shards how many it may take."""
        if self._runner and cpus != self._offered:
            self._offered = cpus
            self._runner.urge("offer", cpus)

    def give_way(self) -> None:
        self.claim.asked = time.monotonic()
        if self._runner:
            self._runner.urge("give_way")

    def halt(self, reason: str) -> None:
        if self.halted != "cancelled":
            self.halted = reason
        if self._runner:
            self._runner.urge("halt", self.halted)
            asyncio.get_running_loop().call_later(_HALT_SECONDS, self._end_runner)

    def break_off(self) -> None:
        """End it now. From here on it counts as slow, so it waits for a CPU of its own."""
        self.claim.slow, self.halted = True, self.halted or "interrupted"
        self._end_runner()

    async def ended_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.over.wait(), seconds)
        return self.over.is_set()

    def _end_runner(self) -> None:
        if self._runner:
            self._runner.close()

    def _begin(self, seconds: float | None) -> None:
        """The engine keeps to `seconds`, but not within a single evaluation, or a method's own step."""
        self.claim.began = min(self.claim.began, time.monotonic() + _LOADING_SECONDS)
        if seconds and not self.claim.shards:  # shards may have to wait for their cluster
            self._deadline = asyncio.get_running_loop().call_later(seconds + _OVERDUE_SECONDS, self._end_overdue)

    def _end_overdue(self) -> None:
        self.overdue = "the job's `seconds` passed within a single step; give it more, or make the problem smaller"
        self.break_off()

    def _drop_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()

    def _hear(self, runner: Child, message: Began | Report | NeedsRay) -> None:
        if isinstance(message, Began):
            self._begin(message.seconds)
            return
        self._drop_deadline()
        if isinstance(message, NeedsRay):
            self._errand = asyncio.create_task(self._bring_ticket(runner))
            return
        self.claim.began, self.claim.shards = min(self.claim.began, time.monotonic()), message.shards
        self.nfev = message.progress.nfev
        runner.uses_ray |= message.shards > 0
        self._on_progress(message.progress)

    async def _bring_ticket(self, runner: Child) -> None:
        try:
            runner.urge("take_ticket", await self._ray.ticket())
            runner.uses_ray = True
        except RunError as error:
            runner.urge("take_ticket", WorkerLost(str(error)))

"""Gives queued jobs their turns, stores what comes of each, and queues again those that were lost."""

import asyncio
import contextlib
import time
from bisect import insort
from dataclasses import dataclass
from functools import partial

from cellswarm.engine.on_ray.actors import WorkerLost
from cellswarm.errors import RunError
from cellswarm.record.result_data import Progress
from service import logs
from service.config import Config
from service.messages import Standing
from service.models import State
from service.processes import ChildLost, OverMemory, Pool
from service.scheduling import fairness
from service.scheduling.fairness import Claim
from service.scheduling.shared_ray import SharedRay
from service.scheduling.turn import Turn
from service.store import Store
from service.store.records import Record

_MOST_CRASHES, _MOST_KILLS = 3, 25  # of a job's runner, with no progress in between
_TICK_SECONDS = 0.1
_CANCEL_SECONDS = 3.0
_RETRY_SECONDS = 1.0


@dataclass
class _Losses:
    """How often a job's runner was lost since the job got as far as `nfev`."""

    count: int = 0
    nfev: int = 0


class Scheduler:
    def __init__(self, config: Config, store: Store) -> None:
        self.config, self.store = config, store
        self.runners = Pool("runner", config, least=min(config.cpus, 2), most=10_000)
        self.ray = SharedRay(config, self._drop_runners_on_ray)
        self.turns: dict[str, Turn] = {}
        self._waiting: dict[bool, list[Claim]] = {False: [], True: []}
        """For this machine's CPUs, and under True for those of a cluster given by address."""
        self._losses: dict[str, _Losses] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._clocks: list[asyncio.Task[None]] = []
        self._stopping = False

    async def start(self) -> None:
        if self.config.address:
            await self.ray.count_cpus()
            self._clocks.append(asyncio.create_task(self.ray.keep_counting()))
        self._clocks.append(asyncio.create_task(self._tick()))

    async def stop(self) -> None:
        """Checkpoint what runs, and leave it queued."""
        self._stopping = True
        for clock in self._clocks:
            clock.cancel()
        for turn in self.turns.values():
            turn.halt("interrupted")
        if self.config.address:  # a turn may be waiting for a cluster that does not answer
            await self.ray.close()
        await asyncio.gather(*self._tasks)
        await self.runners.close()
        await self.ray.close()

    @property
    def queued(self) -> int:
        return sum(map(len, self._waiting.values()))

    @property
    def busy_cpus(self) -> int:
        return sum(turn.claim.cpus for turn in self.turns.values())

    def enqueue(self, record: Record, due: float | None = None, *, slow: bool = False) -> None:
        claim = Claim(record.id, record.shards or 0, due or time.monotonic(), slow or record.objective == "registered")
        insort(self._waiting[self._remote(claim.shards)], claim, key=lambda claim: claim.due)
        self._dispatch()

    def why_waiting(self, record: Record) -> str:
        if not self._remote(record.shards):
            return f"for {min(record.shards or 1, self.config.cpus)} of this machine's {self.config.cpus} CPUs"
        return self.ray.trouble or f"for {record.shards} CPUs of the cluster, which has {self.ray.cpus}"

    async def cancel(self, job_id: str) -> None:
        if turn := self.turns.get(job_id):
            turn.halt("cancelled")
            if await turn.ended_within(_CANCEL_SECONDS):
                return
        self.store.set_state(job_id, "cancelled")
        self._losses.pop(job_id, None)
        for claims in self._waiting.values():
            claims[:] = [claim for claim in claims if claim.job_id != job_id]

    async def let_go(self, job_id: str) -> None:
        """Wait until no runner holds the folder of a job that was cancelled."""
        if turn := self.turns.get(job_id):
            await turn.over.wait()

    def _remote(self, shards: int | None) -> bool:
        return bool(shards and self.config.address)

    def _running(self, remote: bool) -> list[Claim]:
        return [turn.claim for turn in self.turns.values() if self._remote(turn.claim.shards) == remote]

    def _capacity(self, remote: bool) -> int:
        return max(1, self.ray.cpus) if remote else self.config.cpus

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._dispatch()
            self._offer_spare_cpus()

    def _offer_spare_cpus(self) -> None:
        remote = bool(self.config.address)
        running = self._running(remote)
        wanted = self._waiting[remote] or self.ray.trouble
        spare = 0 if wanted else self._capacity(remote) - sum(claim.cpus for claim in running)
        for turn in self.turns.values():
            held = turn.claim.cpus if turn.claim in running else 0
            turn.offer(max(1, spare + held))

    def _dispatch(self) -> None:
        for remote, waiting in self._waiting.items():
            while waiting and not self._stopping and not (remote and self.ray.trouble):
                decision = fairness.decide(waiting, self._running(remote), self._capacity(remote), time.monotonic())
                for claim in decision.give_way:
                    self.turns[claim.job_id].give_way()
                if decision.break_off:
                    self.turns[decision.break_off.job_id].break_off()
                if not decision.start:
                    break
                waiting.remove(claim := decision.start)
                running = self._running(remote)
                claim.passed = sum(other.cpus for other in running) >= self._capacity(remote)
                self.turns[claim.job_id] = turn = Turn(claim, self.ray, partial(self._keep_progress, claim.job_id))
                task = asyncio.create_task(self._see_through(turn))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)

    def _keep_progress(self, job_id: str, progress: Progress) -> None:
        with contextlib.suppress(RunError):  # a full disk stops the run itself, with a message
            self.store.set_progress(job_id, progress)

    async def _see_through(self, turn: Turn) -> None:
        job_id, standing, error = turn.claim.job_id, None, None
        try:
            self.store.set_state(job_id, "running")
            standing = await turn.take(self.runners, self.config.folder(job_id), self.store.get(job_id).shards)
        except Exception as fault:  # whatever it is, the job must not stay running
            error = await self._reason_to_give_up(turn, fault)
        state = await self._store_outcome(turn, standing, error)
        del self.turns[job_id]
        turn.over.set()
        if state == "queued":
            due = fairness.due_after(standing.progress.seconds, time.monotonic()) if standing else turn.claim.due
            self.enqueue(self.store.get(job_id), due, slow=turn.claim.slow)
        else:
            self._losses.pop(job_id, None)
            self._dispatch()

    async def _reason_to_give_up(self, turn: Turn, fault: Exception) -> str | None:
        job_id = turn.claim.job_id
        if turn.halted:
            return turn.overdue if turn.halted != "cancelled" else None
        logs.warning("turn broken off", job=job_id, cause=str(fault))
        if isinstance(fault, OverMemory):
            return str(fault)
        if turn.claim.shards and await self.ray.to_blame():
            return None
        if isinstance(fault, ChildLost | WorkerLost):
            losses = self._losses.setdefault(job_id, _Losses())
            if turn.nfev > losses.nfev:
                losses.count, losses.nfev = 0, turn.nfev
            losses.count += 1
            most = _MOST_CRASHES if isinstance(fault, ChildLost) and not fault.killed else _MOST_KILLS
            return f"lost {losses.count} times without progress: {fault}" if losses.count >= most else None
        return str(fault)

    async def _store_outcome(self, turn: Turn, standing: Standing | None, error: str | None) -> State:
        """On a full disk, hold the outcome until there is room."""
        job_id, error = turn.claim.job_id, standing.error if standing else error
        while True:
            state: State = "failed" if error else "succeeded" if standing and standing.finished else "queued"
            if turn.halted == "cancelled" and (state == "queued" or self.store.get(job_id).state == "cancelled"):
                state, error = "cancelled", None
            try:
                if standing:
                    self.store.set_progress(job_id, standing.progress)
                self.store.set_state(job_id, state, error=error, result=standing.result if standing else None)
                return state
            except RunError as fault:
                logs.warning("outcome not stored", job=job_id, cause=str(fault))
                if self._stopping:
                    return state
                await asyncio.sleep(_RETRY_SECONDS)

    def _drop_runners_on_ray(self) -> None:
        for runner in self.runners.children:
            if runner.uses_ray:
                runner.close()

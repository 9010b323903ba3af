"""What a client can do with jobs."""

import asyncio
import contextlib
import hashlib
import secrets
import shutil
from typing import Any
from weakref import WeakValueDictionary

from cellswarm.api.client import ENDED
from cellswarm.errors import BadInput, RunError
from service.config import CHECKPOINT_FILE, Config
from service.errors import Conflict, QueueFull
from service.messages import Standing
from service.models import Ask, Extension, Measurement, State, Summary
from service.processes import ChildLost, OverMemory, Pool
from service.scheduling.scheduler import Scheduler
from service.store import Store
from service.store.records import Outline, Record

_CHECK_SECONDS = 120.0
_RETRIES = 2  # of a call whose child dies under it


class Jobs:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.store = Store(config.data / "jobs.sqlite", config.jobs)
        self.stopped = False
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        self._arriving = 0

    async def start(self) -> None:
        """Start the children, and take up the jobs that an earlier server left."""
        self._checkers = Pool("checker", self.config, least=1, most=3)
        self._ask_tell = Pool("ask_tell", self.config, least=0, most=1)
        self.scheduler = Scheduler(self.config, self.store)
        await self.scheduler.start()
        for record in self.store.unfinished():
            if record.objective != "external":
                with contextlib.suppress(RunError):  # on a full disk, results can still be read
                    self.store.set_state(record.id, "queued")
            self._admit(record)
            has_begun = (self.config.folder(record.id) / CHECKPOINT_FILE).exists()
            if record.objective == "external" and record.id in self.store.recovered and has_begun:
                with contextlib.suppress(BadInput, RunError):  # the next ask will say what is wrong
                    await self._ask_or_tell("look", record.id)

    async def stop(self) -> None:
        await asyncio.gather(self.scheduler.stop(), self._checkers.close(), self._ask_tell.close())
        self.stopped = True
        self.store.wake_watchers()

    async def submit(self, body: bytes, is_toml: bool, idempotency_key: str | None) -> Record:
        job_id = secrets.token_hex(8)
        digest = hashlib.sha256(body).hexdigest() if idempotency_key else None
        async with self._lock(("key", idempotency_key) if idempotency_key else job_id):
            if earlier := self.store.with_key(idempotency_key):
                if earlier.body_digest != digest:
                    raise BadInput(f"it was used for another body, that of job {earlier.id}", "Idempotency-Key")
                return earlier
            folder = self.config.folder(job_id)
            try:
                self.store.add(job_id, await self._check("accept", folder, body, is_toml), idempotency_key, digest)
            except Exception:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            return await self._admit_durably(job_id)

    def summary(self, record: Record) -> Summary:
        waiting = self.scheduler.why_waiting(record) if record.state == "queued" else None
        return Summary.model_validate(record._asdict() | {"waiting": waiting})

    async def cancel(self, job_id: str) -> None:
        async with self._lock(job_id):
            record = self.store.get(job_id)
            if record.state in ENDED:
                return
            if record.objective == "external":
                with contextlib.suppress(BadInput, RunError):  # its best so far is not worth a refusal
                    await self._ask_or_tell("cancel", job_id)
                if self.store.get(job_id).state not in ENDED:
                    self.store.set_state(job_id, "cancelled")
            else:
                await self.scheduler.cancel(job_id)
        await self.store.flush()

    async def resume(self, job_id: str, extension: Extension) -> None:
        async with self._lock(job_id):
            record = await self._ended(job_id, "resumed")
            if record.state == "succeeded" and not extension.model_fields_set - {"shards", "workers"}:
                raise Conflict('the job has reached its stop; give a later one, such as {"evaluations": N}')
            for name, spent in ("evaluations", record.progress.nfev), ("generations", record.progress.nit):
                if (budget := getattr(extension, name)) and budget <= spent:
                    raise BadInput(f"it counts from the job's start, so it must be above {spent:,}", name)
            outline = await self._check("extend", self.config.folder(job_id), extension)
            self.store.set_shards(job_id, outline.shards)
            self.store.set_state(job_id, "queued")
            await self._admit_durably(job_id)

    async def delete(self, job_id: str) -> None:
        async with self._lock(job_id):
            await self._ended(job_id, "deleted")
            # The folder goes first: on a full disk, that makes room for the store's change.
            await asyncio.to_thread(shutil.rmtree, self.config.folder(job_id), ignore_errors=True)
            self.store.delete(job_id)
        await self.store.flush()

    async def ask(self, job_id: str, request: Ask) -> list[dict[str, Any]]:
        async with self._lock(job_id):
            return [] if self._external(job_id).state in ENDED else await self._ask_or_tell("ask", job_id, request)

    async def tell(self, job_id: str, measurements: list[Measurement]) -> list[int]:
        async with self._lock(job_id):
            state = self._external(job_id).state
            if state == "cancelled":
                raise Conflict("the job was cancelled; resume it, and tell again")
            return list(await self._ask_or_tell("tell", job_id, measurements, state in ENDED))

    async def in_checker(self, method: str, *arguments: Any) -> Any:
        """For work that would load numba into the server, or hold it up."""
        try:
            return await _call(self._checkers, _CHECK_SECONDS, method, *arguments)
        except TimeoutError:
            raise BadInput(f"the job could not be checked within {_CHECK_SECONDS:g} s") from None

    def _lock(self, subject: object) -> asyncio.Lock:
        return self._locks.setdefault(subject, asyncio.Lock())

    def _admit(self, record: Record) -> None:
        if record.objective != "external":
            self.scheduler.enqueue(record)
        elif record.state == "queued":
            self.store.set_state(record.id, "running")

    async def _admit_durably(self, job_id: str) -> Record:
        self._admit(self.store.get(job_id))
        record = self.store.get(job_id)
        await self.store.flush()
        return record

    async def _ended(self, job_id: str, deed: str) -> Record:
        if (state := self.store.get(job_id).state) not in ENDED:
            raise Conflict(f"the job is {state}; only one that has ended or was cancelled can be {deed}")
        await self.scheduler.let_go(job_id)
        return self.store.get(job_id)

    def _external(self, job_id: str) -> Record:
        record = self.store.get(job_id)
        if record.objective != "external":
            raise Conflict("only a job with the objective `external = true` has trials to ask for and tell")
        return record

    async def _check(self, method: str, *arguments: Any) -> Outline:
        """Have a job checked and written, holding a place in the queue for it meanwhile."""
        if self.scheduler.queued + self._arriving >= self.config.max_queue:
            raise QueueFull(f"the queue is full, with {self.config.max_queue:,} jobs; try again later")
        self._arriving += 1
        try:
            outline: Outline = await self.in_checker(method, *arguments, self.scheduler.ray.cpus)
            return outline
        finally:
            self._arriving -= 1

    async def _ask_or_tell(self, method: str, job_id: str, *arguments: Any) -> Any:
        standing: Standing
        answer, standing = await _call(self._ask_tell, None, method, self.config.folder(job_id), *arguments)
        self.store.set_progress(job_id, standing.progress, write=method != "ask")
        if standing.result:
            state: State = "failed" if standing.error else "succeeded" if standing.finished else "cancelled"
            self.store.set_state(job_id, state, error=standing.error, result=standing.result)
        elif self.store.get(job_id).state in ENDED:  # an amended trial no longer reaches the target
            self.store.set_state(job_id, "running")
        return answer


async def _call(pool: Pool, seconds: float | None, method: str, *arguments: Any) -> Any:
    """A call that is safe to repeat."""
    retries = _RETRIES
    while True:
        try:
            async with pool.lend() as child, asyncio.timeout(seconds):
                return await child.call(method, *arguments)
        except OverMemory as error:
            # At the first attempt, ask_tell held other jobs too, so it gets a second one with this job alone.
            if pool.role == "checker" or retries < _RETRIES:
                raise BadInput(str(error)) from None
        except ChildLost:
            if not retries:
                raise
        retries -= 1

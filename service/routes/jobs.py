"""Submitting, reading, cancelling, resuming and deleting jobs."""

import asyncio
import contextlib
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response

from cellswarm.api.client import ENDED, MAX_JOB_BYTES
from cellswarm.job import Job
from service.auth import guarded_router
from service.config import JOB_FILE
from service.errors import NotFound
from service.jobs import Jobs
from service.models import NUMBER_LIMIT, Extension, Page, State, Status
from service.routes import AllJobs, JobFolder, OneJob
from service.routes.examples import JOB_BODY
from service.store.records import Record

router = guarded_router(prefix="/jobs", tags=["jobs"])


def _status(record: Record, jobs: Jobs, **options: Any) -> Response:
    """The result goes out as it was stored: it can hold millions of numbers."""
    result = jobs.store.result(record.id) if record.state in ENDED else None
    fields = jobs.summary(record).model_dump_json().removesuffix("}")
    return Response(f'{fields},"result":{result or "null"}}}', media_type="application/json", **options)


@router.post(
    "", status_code=202, response_model=Status, max_body_size=MAX_JOB_BYTES, openapi_extra={"requestBody": JOB_BODY}
)
async def submit(
    request: Request,
    jobs: AllJobs,
    idempotency_key: Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=255)] = None,
) -> Response:
    """Check a job and queue it. The same key with the same body gives the same job, however often it is sent.

    With `Content-Type: application/toml`, the body is a job file.
    """
    is_toml = "toml" in request.headers.get("Content-Type", "")
    record = await jobs.submit(await request.body(), is_toml, idempotency_key)
    return _status(
        record, jobs, status_code=202, headers={"Location": f"{request.scope['root_path']}/jobs/{record.id}"}
    )


@router.get("")
async def list_jobs(
    jobs: AllJobs,
    state: State | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[int | None, Query(ge=0, le=NUMBER_LIMIT, description="`next` of the page before")] = None,
    search: Annotated[str, Query(max_length=300, description="Words that the name, method or id must hold")] = "",
) -> Page:
    """A page of jobs, the newest first, without their results."""
    records = jobs.store.page(state, NUMBER_LIMIT if cursor is None else cursor, limit + 1, search)
    following = str(records[limit - 1].number) if len(records) > limit else None
    return Page(jobs=[jobs.summary(record) for record in records[:limit]], next=following)


@router.get("/{id}", response_model=Status)
async def status(
    record: OneJob,
    jobs: AllJobs,
    wait: Annotated[float, Query(ge=0, le=60, include_in_schema=False)] = 0,
) -> Response:
    """A job's state and progress, and once it has ended, its result. `?wait=30` waits that many seconds for the end."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(wait):
            while wait and (record := jobs.store.get(record.id)).state not in ENDED and not jobs.stopped:
                await jobs.store.next_change(record.id).wait()
    return _status(record, jobs)


@router.get("/{id}/job", response_model=Job)
def accepted_job(folder: JobFolder) -> Response:
    """The job as it was accepted, with its seed. Run anywhere, it gives the same result."""
    try:
        return Response((folder / JOB_FILE).read_bytes(), media_type="application/json")
    except FileNotFoundError:
        raise NotFound("the job's files have been removed") from None


@router.post("/{id}/cancel", response_model=Status)
async def cancel(id: str, jobs: AllJobs) -> Response:
    """Stop a job at a checkpoint, with its best so far as the result. One that has ended stays as it is."""
    await jobs.cancel(id)
    return _status(jobs.store.get(id), jobs)


@router.post("/{id}/resume", status_code=202, response_model=Status)
async def resume(id: str, jobs: AllJobs, extension: Extension | None = None) -> Response:
    """Continue a job that has ended from its checkpoint, with a later stop or other shards if they are given."""
    await jobs.resume(id, extension or Extension())
    return _status(jobs.store.get(id), jobs, status_code=202)


@router.delete("/{id}", status_code=204)
async def delete(id: str, jobs: AllJobs) -> None:
    """Remove a job that has ended, with all its files."""
    await jobs.delete(id)

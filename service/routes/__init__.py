"""The HTTP routes, a module per resource, and what they share."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import Depends, Header, Request

from service.jobs import Jobs
from service.store.records import Record


# These are coroutines so that they run on the event loop, as the store requires.
async def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


AllJobs = Annotated[Jobs, Depends(_jobs)]


async def _record(id: str, jobs: AllJobs) -> Record:
    return jobs.store.get(id)


OneJob = Annotated[Record, Depends(_record)]
"""The job named by {id} in the path, or a 404."""


async def _folder(record: OneJob, jobs: AllJobs) -> Path:
    return jobs.config.folder(record.id)


JobFolder = Annotated[Path, Depends(_folder)]


async def _wants_csv(
    format: Literal["json", "csv"] | None = None, accept: Annotated[str, Header(include_in_schema=False)] = ""
) -> bool:
    return format == "csv" if format else "text/csv" in accept


WantsCsv = Annotated[bool, Depends(_wants_csv)]

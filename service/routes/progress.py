"""How a job goes: its events and its history."""

import csv
import json
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Header, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import TypeAdapter

from cellswarm.api.client import ENDED
from cellswarm.record.result_data import Progress
from service.auth import guarded_router
from service.config import HISTORY_FILE
from service.errors import NotFound
from service.models import Improvement, State
from service.routes import AllJobs, JobFolder, OneJob, WantsCsv

router = guarded_router(prefix="/jobs/{id}", tags=["progress"])
_IMPROVEMENTS = TypeAdapter(list[Improvement])


@router.get("/events", response_class=EventSourceResponse)
async def events(
    record: OneJob, jobs: AllJobs, last_event_id: Annotated[int, Header(alias="Last-Event-ID", ge=0, lt=2**63)] = 0
) -> AsyncIterator[ServerSentEvent]:
    """A `state` event for each change of state so far, then `state` and `progress` events until the job ends."""
    store, shown = jobs.store, None
    while True:
        changed, stopped = store.next_change(record.id), jobs.stopped
        try:
            record = store.get(record.id)
        except NotFound:
            return
        for change in store.changes(record.id, after=last_event_id):
            last_event_id, shown = change.number, change.progress
            data = _event(record.id, change.state, change.progress, change.time, change.error)
            yield ServerSentEvent(event="state", id=str(change.number), raw_data=data)
        if record.state in ENDED or stopped:
            return
        if record.progress != shown:
            shown = record.progress
            yield ServerSentEvent(event="progress", raw_data=_event(record.id, record.state, shown, time.time()))
        await changed.wait()


def _event(job_id: str, state: State, progress: Progress, when: float, error: str | None = None) -> str:
    fields = {"id": job_id, "state": state, "time": datetime.fromtimestamp(when, UTC).isoformat(), "error": error}
    return json.dumps(fields | {"progress": progress.model_dump(mode="json")})


@router.get("/history", response_model=list[Improvement], responses={200: {"content": {"text/csv": {}}}})
def history(folder: JobFolder, as_csv: WantsCsv) -> Response:
    """The improvements of the best point, thinned to 2,000 at most. `Accept: text/csv` also selects CSV."""
    try:
        table = (folder / HISTORY_FILE).read_text()
    except FileNotFoundError:
        table = ",".join(Improvement.model_fields) + "\n"
    if as_csv:
        return Response(table, media_type="text/csv")
    rows = _IMPROVEMENTS.validate_python(list(csv.DictReader(table.splitlines())))
    return Response(_IMPROVEMENTS.dump_json(rows), media_type="application/json")

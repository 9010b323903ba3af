"""A job's trials, and ask and tell for a job that the client evaluates."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from cellswarm.record import sqlite_log
from cellswarm.record.trials import Trials, page_of_trials, trials_in
from service.auth import guarded_router
from service.models import Ask, AskedTrials, Receipt, Tell, TrialPage
from service.routes import AllJobs, JobFolder

router = guarded_router(prefix="/jobs/{id}", tags=["trials"])
_USUAL_PAGE, _LARGEST_PAGE = 100, 1000
_LINES_AT_ONCE = 500


@router.get("/trials", response_model=TrialPage, responses={200: {"content": {"text/csv": {}}}})
def trials(
    folder: JobFolder,
    limit: Annotated[int | None, Query(ge=1, le=_LARGEST_PAGE, description="Left out: 100, or as CSV all")] = None,
    cursor: Annotated[int, Query(ge=0, lt=2**62, description="`next` of the page before")] = 0,
    format: Literal["json", "csv"] | None = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """The evaluations of a registered or an external objective, by id. `Accept: text/csv` also selects CSV."""
    as_csv = format == "csv" or (format is None and "text/csv" in accept)
    if as_csv and limit is None and not cursor:
        return _csv(trials_in(folder) if (folder / sqlite_log.NAME).exists() else Trials())
    page, following = page_of_trials(folder, cursor, limit or _USUAL_PAGE)
    if as_csv:
        return _csv(page)
    body = {"trials": [vars(trial) for trial in page], "next": None if following is None else str(following)}
    return Response(to_json(body, inf_nan_mode="null"), media_type="application/json")


def _csv(trials: Trials) -> Response:
    def pieces() -> Iterator[bytes]:
        lines = trials.csv_lines()
        while piece := "".join(islice(lines, _LINES_AT_ONCE)):
            yield piece.encode(errors="backslashreplace")

    return StreamingResponse(pieces(), media_type="text/csv")


@router.post("/ask")
async def ask(id: str, jobs: AllJobs, request: Ask | None = None) -> AskedTrials:
    """Trials to evaluate. Without `workers` they are of the present generation, and the next opens after it."""
    trials = await jobs.ask(id, request or Ask())
    return AskedTrials.model_validate({"trials": trials, "state": jobs.store.get(id).state})


@router.post("/tell")
async def tell(id: str, jobs: AllJobs, told: Tell) -> Receipt:
    """Give the values of trials, in any order. The same may be told again; another value needs `amend`."""
    ids = await jobs.tell(id, told.trials)
    record = jobs.store.get(id)
    return Receipt(accepted=len(ids), ids=ids, state=record.state, progress=record.progress)

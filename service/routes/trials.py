"""A job's trials, and ask and tell for a job that the client evaluates."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

from fastapi import Query, Response, params
from fastapi.responses import FileResponse, StreamingResponse
from pydantic_core import to_json

from cellswarm.record import sqlite_log
from cellswarm.record.trial import KEPT
from cellswarm.record.trials import Trials, page_of_trials, trials_in
from service.auth import guarded_router
from service.errors import NotFound
from service.models import NUMBER_LIMIT, Ask, AskedTrials, KeptFile, Receipt, Tell, TrialPage
from service.routes import AllJobs, JobFolder, WantsCsv

router = guarded_router(prefix="/jobs/{id}", tags=["trials"])
_USUAL_PAGE, _LARGEST_PAGE = 100, 1000
_LINES_AT_ONCE = 500
TrialId = Annotated[int, params.Path(ge=0, lt=NUMBER_LIMIT)]


@router.get("/trials", response_model=TrialPage, responses={200: {"content": {"text/csv": {}}}})
def trials(
    folder: JobFolder,
    as_csv: WantsCsv,
    limit: Annotated[int | None, Query(ge=1, le=_LARGEST_PAGE, description="Left out: 100, or as CSV all")] = None,
    cursor: Annotated[int, Query(ge=0, lt=NUMBER_LIMIT, description="`next` of the page before")] = 0,
) -> Response:
    """The evaluations of a registered or an external objective, by id. `Accept: text/csv` also selects CSV."""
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


@router.get("/trials/{trial}/files")
def kept_files(folder: JobFolder, trial: TrialId) -> list[KeptFile]:
    """The files of a trial that the objective's `keep` kept; at most 1,000."""
    root = folder.resolve() / KEPT / str(trial)
    paths = (Path(parent, name) for parent, _, names in os.walk(root) for name in sorted(names))
    found = islice(filter(_is_served, paths), _LARGEST_PAGE)
    return [KeptFile(path=str(path.relative_to(root)), bytes=path.stat().st_size) for path in found]


@router.get("/trials/{trial}/files/{path:path}", response_class=FileResponse)
def kept_file(folder: JobFolder, trial: TrialId, path: str) -> Response:
    """One of those files, as a download."""
    root = folder.resolve() / KEPT / str(trial)
    file = root / path
    if not (file.is_relative_to(root) and _is_served(file)):
        raise NotFound(f"trial {trial} has no kept file {path[:100]!r}")
    headers = {"X-Content-Type-Options": "nosniff"}
    return FileResponse(file, headers=headers, media_type="application/octet-stream", filename=file.name)


def _is_served(path: Path) -> bool:
    """Only a plain file that lies where its path says. A link or `..` could lead anywhere on the server."""
    try:
        return str(path).isprintable() and path.resolve() == path and path.is_file()
    except (OSError, RuntimeError):  # a name that is too long, or a circle of links
        return False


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

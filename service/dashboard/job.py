"""One job's pictures, tables and files. Whatever reads or draws runs in a thread."""

import json
from typing import Annotated, Any, Literal

from fastapi import Depends, Response

from cellswarm.api.client import ENDED
from cellswarm.pictures import tables, view
from cellswarm.pictures.trials.importance import importance_in
from cellswarm.record import sqlite_log
from service.auth import guarded_router
from service.config import RESULT_FILE
from service.dashboard.folders import Seen, scene_in, stated_in, tables_of, unless_seen
from service.errors import NotFound
from service.routes import AllJobs, JobFolder, OneJob

router = guarded_router(prefix="/dashboard/jobs/{id}", include_in_schema=False)


@router.get("")
async def summary(record: OneJob, jobs: AllJobs, folder: JobFolder) -> dict[str, Any]:
    """A job without its result, which can be too large to poll."""
    has_result = record.state in ENDED and (folder / RESULT_FILE).exists()
    has_trials = record.objective in ("registered", "external") or (folder / sqlite_log.NAME).exists()
    return jobs.summary(record).model_dump() | {"has_result": has_result, "has_trials": has_trials}


@router.get("/stop")
def stop(folder: JobFolder) -> dict[str, Any]:
    """Every kind of stop, with the job's own value or null."""
    if stated := stated_in(folder):
        return stated.stop
    raise NotFound("the job's files have been removed")


@router.get("/view")
def section_view(
    record: OneJob,
    folder: JobFolder,
    section: Literal["overview", "variables", "workers"] = "overview",
    seen: Seen = "",
) -> Response:
    def content() -> str:
        shown = scene_in(folder)
        pictures = view.draw(shown, view.SECTIONS[section]) if shown else {}
        if section == "variables" and shown and pictures and "importance" not in pictures:
            return view.as_json(pictures, [], note=f"No importance is shown. {importance_in(shown.trials).basis}")
        if section != "overview":
            return view.as_json(pictures, [])
        # The page has the summary's figures from the job's progress, which is fresher.
        listed = tables_of(folder, shown, has_ended=record.state in ENDED)
        return view.as_json(pictures, [table for table in listed if table["key"] != "summary"])

    return unless_seen([folder], record.state, seen, content)


async def _result(record: OneJob, jobs: AllJobs) -> str:
    if result := jobs.store.result(record.id):
        return result
    raise NotFound("the job has no result yet")


StoredResult = Annotated[str, Depends(_result)]


@router.get("/result.json")
def result_file(result: StoredResult) -> Response:
    return Response(result, media_type="application/json")


@router.get("/best.csv")
def best_point_file(result: StoredResult) -> Response:
    # Excel reads a file as UTF-8 only after a byte order mark.
    return Response(tables.point_csv(json.loads(result)["x"] or {}).encode("utf-8-sig"), media_type="text/csv")


@router.get("/report.html")
def report_file(record: OneJob, folder: JobFolder) -> Response:
    if not (shown := scene_in(folder)):
        raise NotFound("nothing of this job has been recorded yet")
    shown.name, shown.tables = record.name or record.method, tables_of(folder, shown, has_ended=record.state in ENDED)
    return Response(view.report(shown), headers={"Content-Disposition": "attachment"}, media_type="text/html")

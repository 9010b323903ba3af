"""What the page asks for beside the public API. Whatever reads or draws runs in a thread."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Response

from cellswarm.api.client import ENDED
from cellswarm.errors import BadInput
from cellswarm.pictures import progress, scene, tables, view
from service.auth import guarded_router
from service.errors import NotFound
from service.routes import AllJobs, JobFolder, OneJob

router = guarded_router(prefix="/dashboard", include_in_schema=False)
MOST_COMPARED = 50
Seen = Annotated[str, Header(alias="If-None-Match")]


@router.get("/jobs/{id}")
async def job_summary(record: OneJob, jobs: AllJobs, folder: JobFolder) -> dict[str, Any]:
    """A job without its result, which can be too large to poll."""
    has_result = record.state in ENDED and (folder / "result.json").exists()
    return jobs.summary(record).model_dump() | {"has_result": has_result}


@router.get("/jobs/{id}/view")
def job_view(folder: JobFolder, seen: Seen = "") -> Response:
    def content() -> str:
        if not (shown := _scene(folder)):
            return view.as_json({}, [])
        # The page has the summary's figures from the job's progress, which is fresher.
        return view.as_json(view.draw(shown), [table for table in shown.tables if table["key"] != "summary"])

    return _unless_seen([folder], seen, content)


async def _compared(id: Annotated[list[str], Query(max_length=MOST_COMPARED)], jobs: AllJobs) -> dict[Path, str]:
    """Each job's folder, and a name that tells it from the others."""
    records = [jobs.store.get(one) for one in id]
    names = [record.name or record.method for record in records]
    return {
        jobs.config.folder(record.id): name if names.count(name) == 1 else f"{record.id[:6]} {name}"
        for record, name in zip(records, names, strict=True)
    }


@router.get("/comparison")
def comparison(names: Annotated[dict[Path, str], Depends(_compared)], seen: Seen = "") -> Response:
    def content() -> str:
        picture = progress.comparison([(name, shown) for folder, name in names.items() if (shown := _scene(folder))])
        return view.as_json({"comparison": picture} if picture else {}, [])

    return _unless_seen(names, seen, content)


def _scene(folder: Path) -> scene.Scene | None:
    with suppress(BadInput):
        return scene.Scene.load(folder)
    return None


def _unless_seen(folders: Iterable[Path], seen: str, content: Callable[[], str]) -> Response:
    """Nothing is drawn or sent while the recordings stay as they were."""
    changed = sum(path.stat().st_mtime_ns for folder in folders if (path := folder / scene.NAME).exists())
    headers = {"ETag": f'"{changed}"'}
    if seen == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content(), headers=headers, media_type="application/json")


async def _result(record: OneJob, jobs: AllJobs) -> str:
    if result := jobs.store.result(record.id):
        return result
    raise NotFound("the job has no result yet")


StoredResult = Annotated[str, Depends(_result)]


@router.get("/jobs/{id}/result.json")
def result_file(result: StoredResult) -> Response:
    return Response(result, media_type="application/json")


@router.get("/jobs/{id}/best.csv")
def best_point_file(result: StoredResult) -> Response:
    # Excel reads a file as UTF-8 only after a byte order mark.
    return Response(tables.point_csv(json.loads(result)["x"] or {}).encode("utf-8-sig"), media_type="text/csv")


@router.get("/jobs/{id}/report.html")
def report_file(folder: JobFolder) -> Response:
    if shown := _scene(folder):
        return Response(view.report(shown), headers={"Content-Disposition": "attachment"}, media_type="text/html")
    raise NotFound("nothing of this job has been recorded yet")


@router.get("/offer")
def offer(jobs: AllJobs) -> dict[str, Any]:
    """What the form for a new job can choose from."""
    return _built_in() | {"registered": list(jobs.config.registered)}


@cache
def _built_in() -> dict[str, Any]:
    # These load numba, which the server otherwise leaves to its children.
    from cellswarm.objectives.benchmark import BENCHMARKS
    from cellswarm.registry import load_method, method_names

    methods = {name: load_method(name).options.model_json_schema().get("properties", {}) for name in method_names()}
    return {"benchmarks": list(BENCHMARKS), "methods": methods}

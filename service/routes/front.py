"""The front of a job with several objectives."""

from fastapi import Response

from cellswarm.job import read_job
from cellswarm.record import front_file
from cellswarm.record.front_file import FrontData, front_in
from service.auth import guarded_router
from service.config import JOB_FILE
from service.errors import NotFound
from service.routes import JobFolder, WantsCsv

router = guarded_router(prefix="/jobs/{id}", tags=["trials"])


@router.get("/front", response_model=FrontData, responses={200: {"content": {"text/csv": {}}}})
def front(folder: JobFolder, as_csv: WantsCsv) -> Response:
    """The feasible trials that no other dominates, also while the job runs. `Accept: text/csv` also selects CSV."""
    if (folder / front_file.NAME).exists():
        found = front_in(folder)
    elif objectives := read_job(folder / JOB_FILE).objectives:
        found = FrontData(objectives=objectives)
    else:
        raise NotFound("this job has one objective, and so no front")
    if as_csv:
        return Response("".join(found.csv_lines()).encode(errors="backslashreplace"), media_type="text/csv")
    return Response(found.model_dump_json(), media_type="application/json")

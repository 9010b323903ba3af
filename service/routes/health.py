"""For monitoring."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from service.auth import guarded_router
from service.routes import AllJobs

public = APIRouter(tags=["monitoring"])
router = guarded_router(tags=["monitoring"])


@public.get("/healthz")
async def health(jobs: AllJobs) -> dict[str, str]:
    """Needs no token. It gives 503 while the job store can be neither read nor rebuilt."""
    jobs.store.check()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

"""The FastAPI application."""

import json
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from cellswarm.errors import BadInput, Contradiction, RunError
from cellswarm.settings import bad_input
from service import dashboard, logs
from service.errors import Refused
from service.jobs import Jobs
from service.limits import MAX_BODY_BYTES
from service.metrics import RequestTimer, registry_for
from service.proxying import PathPrefix
from service.routes import front, health, progress, trials
from service.routes import jobs as job_routes

_DOCS_FILES = "static-offline-docs"


def create_app(jobs: Jobs, token: str) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="cellswarm",
        version=version("cellswarm"),
        description="Black-box optimization. Authorize with the server's token, then POST a job and poll it.",
        redoc_url=None,
        docs_url=None,
        static_url=f"/{_DOCS_FILES}",
        servers=[{"url": "."}],
        max_body_size=MAX_BODY_BYTES,
        strict_content_type=False,  # it guards cookies against other sites; the token travels in a header
    )
    app.state.jobs, app.state.token, app.state.metrics = jobs, token, registry_for(jobs)
    app.add_middleware(RequestTimer, registry=app.state.metrics)
    app.add_middleware(PathPrefix, prefix=jobs.config.root_path)
    app.add_api_route("/docs", _docs, include_in_schema=False)
    for router in job_routes.router, progress.router, trials.router, front.router, health.router, health.public:
        app.include_router(router)
    dashboard.mount(app)
    for kind in BadInput, RequestValidationError, Refused, RunError:
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(ClientDisconnect, _answer_nobody)
    return app


async def _docs() -> Response:
    """Its addresses are relative, as the dashboard's are, so it works under any prefix."""
    return get_swagger_ui_html(
        title="cellswarm API",
        openapi_url="openapi.json",
        swagger_js_url=f"{_DOCS_FILES}/swagger-ui-bundle.js",
        swagger_css_url=f"{_DOCS_FILES}/swagger-ui.css",
        swagger_favicon_url=f"{_DOCS_FILES}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
    )


async def _answer_nobody(request: Request, error: Exception) -> Response:
    """A client that hangs up in the middle of its request is no fault of the server's."""
    return Response(status_code=400)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = _first_fault(error.errors()[0])
    status = _status_of(error)
    if status == 503:
        logs.warning("request failed", path=request.url.path, cause=str(error))
    field, reason = (error.field, error.reason) if isinstance(error, BadInput) else ("", str(error))
    body = json.dumps({"detail": str(error), "field": field or None, "reason": reason})
    return Response(body, status, getattr(error, "headers", None), "application/json")


def _status_of(error: Exception) -> int:
    if isinstance(error, BadInput):
        return 409 if isinstance(error, Contradiction) else 422
    return error.status if isinstance(error, Refused) else 503


def _first_fault(fault: dict[str, Any]) -> BadInput:
    if fault["type"] == "json_invalid":
        return BadInput(f"the body is not valid JSON: {fault['ctx']['error']}")
    return bad_input([fault | {"loc": fault["loc"][1:] or fault["loc"]}])

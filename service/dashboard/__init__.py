"""The dashboard: a page of plain ES modules, and the routes that only it uses."""

import os
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from cellswarm.pictures import view
from service.dashboard import comparison, form, job, trials

_HEADERS = {
    "Content-Security-Policy": f"{view.POLICY}; script-src 'self'; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or a browser would mix the modules of two versions
}


class _Static(StaticFiles):
    def lookup_path(self, path: str) -> tuple[str, os.stat_result | None]:
        if path == "plotly.min.js":
            return str(script := view.plotly_script()), script.stat()
        return super().lookup_path(path)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def mount(app: FastAPI) -> None:
    """The page and its files hold no data and need no token. Its routes do."""

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(Path(__file__).parent / "static" / "index.html", headers=_HEADERS)

    app.mount("/static", _Static(packages=[(__name__, "static"), ("cellswarm.pictures", "static")]))
    for module in job, trials, comparison, form:
        app.include_router(module.router)

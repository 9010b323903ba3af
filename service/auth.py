"""The server's token, and the routes that need it."""

import secrets
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from cellswarm.files.atomic import storage_errors
from service.errors import Unauthorized
from service.models import Refusal

_bearer = HTTPBearer(auto_error=False, description="CELLSWARM_TOKEN, or the file `token` in the data folder")


def kept_token(path: Path) -> str:
    """The token in that file, made now if there is none."""
    with storage_errors(path):
        path.touch(0o600)
        path.chmod(0o600)
        token = path.read_text().strip()
        if not token:
            path.write_text(token := secrets.token_hex(24))
    return token


class _GuardedRoute(APIRoute):
    """Checks the token first. A dependency would run only after the body was read and parsed."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            given = await _bearer(request)
            if not given or not secrets.compare_digest(given.credentials.encode(), request.app.state.token.encode()):
                reason = "the token is wrong" if given else "send the header 'Authorization: Bearer TOKEN'"
                raise Unauthorized(reason)
            return await handle(request)

        return guarded


def guarded_router(**options: Any) -> APIRouter:
    """A router whose routes all need the token."""
    refusals: Any = {"4XX": {"model": Refusal, "description": "Refused"}}
    return APIRouter(route_class=_GuardedRoute, dependencies=[Depends(_bearer)], responses=refusals, **options)

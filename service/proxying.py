"""Serving behind a proxy that removes a prefix, such as /optimizer, from each path."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

PLAIN_PREFIX = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)  # it is written into a header and a page


class PathPrefix:
    """Middleware. It puts the prefix back as the `root_path`: the server's own, or else X-Forwarded-Prefix."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self.app, self._prefix = app, prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            prefix = self._prefix or Headers(scope=scope).get("X-Forwarded-Prefix", "").rstrip("/")
            if PLAIN_PREFIX.fullmatch(prefix):
                scope.update(root_path=prefix, path=prefix + scope["path"])
        await self.app(scope, receive, send)

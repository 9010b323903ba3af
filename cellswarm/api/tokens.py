"""Where a server keeps its token, and how a client on the same machine finds it."""

import os
from pathlib import Path

import platformdirs

TOKEN_FILE = "token"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def default_data() -> Path:
    return Path(os.environ.get("CELLSWARM_DATA") or platformdirs.user_data_path("cellswarm"))


def token_pointer(port: int) -> Path:
    """A link to the token file of this user's server on that port."""
    return platformdirs.user_state_path("cellswarm") / f"token-of-port-{port}"


def find_token(host: str, port: int) -> str | None:
    """CELLSWARM_TOKEN, or else a local server's token, which is never sent to another machine."""
    if given := os.environ.get("CELLSWARM_TOKEN", "").strip():
        return given
    if host in LOOPBACK:
        for path in token_pointer(port), default_data() / TOKEN_FILE:
            if os.access(path, os.R_OK):
                return path.read_text().strip()
    return None

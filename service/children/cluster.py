"""Owns the embedded Ray, or watches the cluster that the server was given."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

from cellswarm.engine.on_ray import cluster
from service.config import Config


class ClusterOwner:
    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.address = config.address

    def share(self) -> dict[str, str]:
        first, ticket = cluster.current() is None, cluster.share()
        if first:
            threading.Thread(target=_end_with_ray, daemon=True).start()
        return ticket

    def cpus(self) -> int:
        cluster.connect(self.address)
        return cluster.cpus()


def _end_with_ray() -> None:
    """Ray cannot replace its GCS or its raylet, so this process ends with either. The server then starts Ray anew."""
    vital = [child for child in psutil.Process().children() if child.name() in ("gcs_server", "raylet")]
    with suppress(psutil.NoSuchProcess):
        while all(process.status() != psutil.STATUS_ZOMBIE for process in vital):
            time.sleep(0.2)
    os._exit(1)


ROLE = ClusterOwner

"""Owns the embedded Ray, or watches the cluster that the server was given."""

from collections.abc import Callable
from typing import Any

from cellswarm.engine import cluster
from service.config import Config


class ClusterKeeper:
    def __init__(self, config: Config, send: Callable[[Any], None]) -> None:
        self.address = config.address

    def share(self) -> dict[str, str]:
        return cluster.share()

    def cpus(self) -> int:
        cluster.connect(self.address)
        return cluster.cpus()


ROLE = ClusterKeeper

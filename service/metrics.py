"""Prometheus metrics."""

import time
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.jobs import Jobs
from service.models import State


class _JobCollector(Collector):
    def __init__(self, jobs: Jobs) -> None:
        self.jobs = jobs

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts, scheduler = self.jobs.store.counts(), self.jobs.scheduler
        by_state = GaugeMetricFamily("cellswarm_jobs", "Stored jobs", labels=["state"])
        for state in get_args(State):
            by_state.add_metric([state], counts.get(state, 0))
        yield by_state
        yield GaugeMetricFamily("cellswarm_cpus", "CPUs that shards can have", scheduler.ray.cpus)
        yield GaugeMetricFamily("cellswarm_cpus_claimed", "CPUs that running jobs ask for", scheduler.busy_cpus)
        yield GaugeMetricFamily("cellswarm_runners", "Runner processes", len(scheduler.runners.children))


def registry_for(jobs: Jobs) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_JobCollector(jobs))
    ProcessCollector(registry=registry)
    return registry


class RequestTimer:
    """Middleware. It labels a request with its route's name, so that the number of series is bounded."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self.app = app
        self._seconds = Histogram(
            "cellswarm_request_seconds", "Time until an answer begins", ["route", "status"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", None) or "other"
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self.app(scope, receive, timed)

"""minimize, maximize and ask and tell."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.engine.driver import Driver
from cellswarm.job import Job
from cellswarm.jobs import prepare
from cellswarm.objectives.python import Function
from cellswarm.result import Result


@dataclass(frozen=True)
class Bits:
    size: int


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    *,
    method: Any = "auto",
    evaluations: int | None = None,
    target: float | None = None,
    seed: int | None = None,
    shards: int | None = None,
    noisy: bool = False,
) -> Result:
    x: dict[str, Any]
    if isinstance(bounds, Bits):
        x = {"type": "bit", "size": bounds.size}
    else:
        x = dict(zip(("low", "high"), np.array(bounds, float).T.tolist(), strict=True))
    stop = {"evaluations": evaluations, "target": target}
    settings = {"variables": {"x": x}, "method": method, "stop": stop, "seed": seed, "shards": shards, "noisy": noisy}
    job = Job.parse({"objective": {"python": "fun"}, **settings})
    result = Driver(prepare(job, Path.cwd(), objective=Function(function=fun))).execute()
    result.x = result.x and np.array(result.x["x"])
    return result

"""Black-box optimization with cellular learning automata and particle swarms.

>>> import cellswarm
>>> result = cellswarm.minimize(lambda x: ((x - 0.3) ** 2).sum(), [(-1, 1)] * 2, seed=1)
>>> result.x.round(4).tolist()
[0.3, 0.3]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cellswarm.api.bounds import Bits, Permutation
    from cellswarm.api.client import Client
    from cellswarm.api.jobs import resume, run
    from cellswarm.api.optimize import fit, maximize, minimize, pareto
    from cellswarm.api.optimizer import Optimizer
    from cellswarm.errors import BadInput, RunError
    from cellswarm.job import Job
    from cellswarm.result import Result

__all__ = [
    "BadInput",
    "Bits",
    "Client",
    "Job",
    "Optimizer",
    "Permutation",
    "Result",
    "RunError",
    "fit",
    "maximize",
    "minimize",
    "pareto",
    "resume",
    "run",
]

_HOMES = {
    "BadInput": "errors",
    "RunError": "errors",
    "Bits": "api.bounds",
    "Permutation": "api.bounds",
    "Client": "api.client",
    "Job": "job",
    "Result": "result",
    "Optimizer": "api.optimizer",
    "fit": "api.optimize",
    "maximize": "api.optimize",
    "minimize": "api.optimize",
    "pareto": "api.optimize",
    "resume": "api.jobs",
    "run": "api.jobs",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `cellswarm --help` does not wait for numba.
    if name not in __all__:
        raise AttributeError(f"module 'cellswarm' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"cellswarm.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__

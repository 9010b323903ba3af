"""The Python API: minimize, maximize, and ask and tell."""

from cellswarm.api.bounds import Bits
from cellswarm.api.optimize import maximize, minimize
from cellswarm.api.optimizer import Optimizer

__all__ = ["Bits", "Optimizer", "maximize", "minimize"]

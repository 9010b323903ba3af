"""What the swarms share: their size, their budget, and the velocity of the LA-PSO paper's equation 1."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from cellswarm.arrays import Array
from cellswarm.compiling import kernel
from cellswarm.settings import Settings

Factor = Annotated[float, Field(ge=0, le=100)]


class SwarmOptions(Settings):
    particles: Annotated[int, Field(ge=1)] = 20

    @property
    def evaluations(self) -> int:
        """The paper's 500 iterations."""
        return 500 * self.particles


class Particles(NamedTuple):
    """A particle's position is its last trial."""

    v: Array


class Forces(NamedTuple):
    inertia: Any  # float32 for bits, float64 for reals, as is v_max
    c1: np.float32
    c2: np.float32
    v_max: Any


@kernel(inline=True)
def accelerated(v: Any, to_lb: Any, to_gb: Any, c1_r1: Any, c2_r2: Any, inertia: Any) -> Any:
    """Equation 1 before V_max, in the precision of its arguments. `to_lb` is LB - x, and `to_gb` is GB - x."""
    return inertia * v + c1_r1 * to_lb + c2_r2 * to_gb

"""Vector instructions for kernels. LLVM fits them to whatever the CPU has.

    for j in strips(len(x)):
        x[j] = max(2 * x[j] + y[j], 0)

A *strip* indexes 16 neighbouring elements, and `x[j]` is their *lanes*, on which arithmetic works as on a number.
numba vectorises a plain loop too, but slowly where it is short, and never a sum. Indices must not be negative.

A loop with many operands would run out of registers, so it takes `strips(len(x), REGISTER_OF_DOUBLES)`. A loop that
sums must not, or the order of its sum would depend on the CPU.
"""

from cellswarm.lanes import indexing  # noqa: F401  (it teaches numba to index an array with a strip)
from cellswarm.lanes.arithmetic import either, fused, product, reinterpret, total, where
from cellswarm.lanes.lane_type import STRIP, all_of, filled, flags_of, mask_of, repeated
from cellswarm.lanes.strip_type import (
    REGISTER_OF_DOUBLES,
    REGISTER_OF_SINGLES,
    live,
    positions,
    strip_at,
    strips,
    whole,
)

__all__ = [
    "REGISTER_OF_DOUBLES",
    "REGISTER_OF_SINGLES",
    "STRIP",
    "all_of",
    "either",
    "filled",
    "flags_of",
    "fused",
    "live",
    "mask_of",
    "positions",
    "product",
    "reinterpret",
    "repeated",
    "strip_at",
    "strips",
    "total",
    "where",
    "whole",
]

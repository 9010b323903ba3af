"""Vector instructions for kernels. LLVM fits them to whatever the CPU has.

    for j in strips(len(x)):
        x[j] = max(2 * x[j] + y[j], 0)

A *strip* indexes 16 neighbouring elements, and `x[j]` is their *lanes*, on which arithmetic works as on a number.
numba vectorises a plain loop too, but slowly where it is short, and never a sum. Indices must not be negative.
"""

from cellswarm.lanes.arithmetic import fused, product, reinterpret, total, where
from cellswarm.lanes.indexing import STRIP, all_of, live, positions, strip_at, strips
from cellswarm.lanes.lane_type import filled, flags_of, mask_of

__all__ = [
    "STRIP",
    "all_of",
    "filled",
    "flags_of",
    "fused",
    "live",
    "mask_of",
    "positions",
    "product",
    "reinterpret",
    "strip_at",
    "strips",
    "total",
    "where",
]

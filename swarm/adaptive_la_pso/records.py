"""State as NumPy records, whose fields a kernel reads by name."""

from typing import Any

import numpy as np


def record(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)

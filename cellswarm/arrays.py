"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Array = NDArray[Any]
Genomes = NDArray[Any]  # float64, or uint8 for a method that searches bits
Arrays = dict[str, Array]

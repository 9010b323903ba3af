"""A user's Python function."""

import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellswarm.arrays import Array
from cellswarm.objectives.base import Called, Evaluations
from cellswarm.scores import failed


@dataclass(kw_only=True)
class Function(Called):
    function: Callable[[Any], Any]

    def open(self, *, isolated: bool) -> AbstractContextManager[Callable[[Array], Evaluations]]:
        return nullcontext(self._evaluate)

    def _evaluate(self, points: Array) -> Evaluations:
        values, messages = [], {}
        for point in points.astype(np.int64 if points.dtype == np.uint8 else float):
            try:
                values.append(float(self.function(point)))
            except Exception:
                messages[len(values)] = traceback.format_exc()
                values.append(failed("exception"))
        return Evaluations(np.array(values).reshape(-1, 1), (), messages)

"""A numba-compiled function, called from inside the compiled loop."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import Answering, Failure, Task
from cellswarm.calling.function import Call
from cellswarm.compiling import Kernel, kernel
from cellswarm.native.user_functions import is_compiled, is_scalar, return_type
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.forms import Form, Rows
from cellswarm.result import Result
from cellswarm.scores import failed

_EXCEPTION = failed("exception")


def compiled(call: Call, form: Form) -> Compiled | None:
    """None if Python has a part in the call: dicts, constraint functions, batches, or a value that is no scalar."""
    if call.constraints or call.vectorized or call.gives_residuals or not all(map(_is_plain_data, call.args)):
        return None
    if not is_scalar(_compile(call, form)):
        return None
    assert isinstance(form, Rows)
    return Compiled(kernel=_over_rows(call.function, form.dtype), data=call.args)


def as_task(call: Call, form: Form) -> Task:
    return _CompiledFirst(call, form) if _compile(call, form) else call


@dataclass(frozen=True)
class _CompiledFirst:
    """Compiles as it loads: in its first call, that would count against the timeout."""

    call: Call
    form: Form

    def opened(self, scratch: str | None) -> AbstractContextManager[Answering]:
        _compile(self.call, self.form)
        return self.call.opened(scratch)


def _compile(call: Call, form: Form) -> Any:
    """The type that the function returns, or None if it is not numba's."""
    if not (is_compiled(call.function) and isinstance(form, Rows)):
        return None
    x = np.empty((1, 1) if call.vectorized else 1, form.dtype)
    return return_type(call.function, (x, *call.args))


def _is_plain_data(argument: Any) -> bool:
    if isinstance(argument, tuple):
        return all(map(_is_plain_data, argument))
    return isinstance(argument, int | float | complex | np.number) or type(argument) is np.ndarray


@lru_cache(maxsize=16)
def _over_rows(function: Kernel, dtype: Any) -> Kernel:
    @kernel(allocates=True)
    def value(x: Array, args: Any) -> Any:  # numba cannot unpack arguments inside a `try`
        return function(x, *args)

    @kernel(allocates=True)
    def evaluate(points: Array, responses: Floats, args: Any, seed: int, generation: int, first: int) -> None:
        x = np.empty(points.shape[1], dtype)
        for row in range(len(points)):
            for slot in range(len(x)):
                x[slot] = points[row, slot]
            try:
                responses[row, 0] = value(x, args)
            except Exception:
                responses[row, 0] = _EXCEPTION

    return evaluate


def explain_exception(result: Result, call: Call) -> None:
    """Compiled code cannot keep an exception's message, so Python calls the function once more where it raised."""
    for sample in result.failure_samples:
        if sample.cause == "exception" and isinstance(answer := call.answer(sample.x.copy()), Failure):
            sample.message = answer.message
            if result.x is None:
                result.message += f": {answer.message.strip().splitlines()[-1]}"

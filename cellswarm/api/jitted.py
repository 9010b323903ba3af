"""A numba-compiled function, called from inside the compiled loop."""

from functools import lru_cache
from typing import Any

import numba
import numpy as np
from numba.core import errors, types
from numba.extending import is_jitted

from cellswarm.arrays import Array, Floats
from cellswarm.calling.answers import Failure
from cellswarm.calling.function import Call
from cellswarm.compiling import Kernel, kernel
from cellswarm.errors import BadInput
from cellswarm.objectives.base import Compiled
from cellswarm.objectives.forms import Form, Rows
from cellswarm.result import Result
from cellswarm.scores import failed

_EXCEPTION = failed("exception")


def compiled(call: Call, form: Form) -> Compiled | None:
    """None if Python has a part in the call: dicts, constraint functions, batches, or a value that is no scalar."""
    function: Any = call.function
    if not (is_jitted(function) and function.targetoptions.get("nopython") and isinstance(form, Rows)):
        return None
    if call.constraints or call.vectorized or not all(map(_is_plain_data, call.args)):
        return None
    arguments = tuple(numba.typeof(argument) for argument in (np.empty(1, form.dtype), *call.args))
    try:
        signature = function.typingctx.resolve_function_type(numba.typeof(function), arguments, {})
    except (errors.NumbaError, TypeError) as error:
        raise BadInput(f"numba cannot compile it: {error}", "fun") from None
    if signature is None:
        raise BadInput(f"it was not compiled for the arguments {arguments}", "fun")
    if not isinstance(signature.return_type, types.Float | types.Integer | types.Boolean):
        return None
    return Compiled(kernel=_over_rows(function, form.dtype), data=call.args)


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
    def evaluate(points: Array, outputs: Floats, args: Any, seed: int, generation: int, first: int) -> None:
        x = np.empty(points.shape[1], dtype)
        for row in range(len(points)):
            for slot in range(len(x)):
                x[slot] = points[row, slot]
            try:
                outputs[row, 0] = value(x, args)
            except Exception:
                outputs[row, 0] = _EXCEPTION

    return evaluate


def explain_exception(result: Result, call: Call) -> None:
    """Compiled code cannot keep an exception's message, so Python calls the function once more where it raised."""
    for sample in result.failure_samples:
        if sample.cause == "exception" and isinstance(answer := call.answer(sample.x.copy()), Failure):
            sample.message = answer.message
            if result.x is None:
                result.message += f": {answer.message.strip().splitlines()[-1]}"

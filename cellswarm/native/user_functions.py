"""What numba knows about a function that the user compiled with it."""

from typing import Any

import numba
from numba.core import errors, types
from numba.extending import is_jitted

from cellswarm.errors import BadInput


def is_compiled(function: Any) -> bool:
    """Whether it is numba's, and runs without Python's objects."""
    return bool(is_jitted(function) and function.targetoptions.get("nopython"))


def return_type(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Compile the function for arguments like these, and give numba's type of what it returns."""
    try:
        argument_types = tuple(map(function.typeof_pyval, arguments))
        signature = function.typingctx.resolve_function_type(numba.typeof(function), argument_types, {})
    except (errors.NumbaError, errors.UnsupportedBytecodeError, TypeError) as error:
        raise BadInput(f"numba cannot compile it: {error}", "fun") from None
    if signature is None:
        raise BadInput(f"it was not compiled for the arguments {argument_types}", "fun")
    return signature.return_type


def is_scalar(numba_type: Any) -> bool:
    return isinstance(numba_type, types.Float | types.Integer | types.Boolean)

"""How a loop calls kernels that it was not compiled with."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cellswarm.native.dispatcher import Kernel


def address_of(callee: Kernel, arguments: tuple[Any, ...]) -> int:
    """Of a kernel that returns nothing, compiled for these types of arguments. It holds while the kernel lives."""
    callee.compile(arguments)
    compiled = callee.overloads[arguments]
    if compiled.signature.return_type != types.none:
        raise TypeError(f"the kernel {callee.__name__} must return nothing")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def entry_of(callee: Kernel, arguments: tuple[Any, ...]) -> Any:
    """For Python: the kernel, compiled for these types of arguments. It spares each call the look at their types."""
    return callee.compile(arguments)


@intrinsic
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel by `address_of`. Passed as itself it would defeat the cache, and as a FunctionType take 20 µs."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, kinds = context.call_conv, tuple(arguments)
        callee = builder.inttoptr(values[0], convention.get_function_type(types.none, kinds).as_pointer())
        status, _ = convention.call_function(
            builder, callee, types.none, kinds, cgutils.unpack_tuple(builder, values[1])
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), generate

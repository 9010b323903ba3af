"""Packing a function that was passed in, for a child process or another node."""

import sys
from contextlib import ExitStack
from types import ModuleType

import cloudpickle

from cellswarm.api.fingerprint import is_users
from cellswarm.calling.function import Call
from cellswarm.engine.pickling import pickled
from cellswarm.errors import BadInput


def packed(call: Call, *, with_modules: bool) -> bytes:
    """`with_modules`: the user's own modules go along, for nodes that cannot import them."""
    with ExitStack() as stack:
        for module in _users_modules() if with_modules else ():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return pickled(call)
        except BadInput:
            for index, argument in enumerate(call.args):
                try:
                    pickled(argument)
                except BadInput as error:
                    raise BadInput(error.reason, f"args[{index}]") from None
            raise


def _users_modules() -> list[ModuleType]:
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = {name: module for name, module in sys.modules.copy().items() if isinstance(module, ModuleType)}
    return [module for name, module in modules.items() if is_users(name) and name == module.__name__ not in registered]

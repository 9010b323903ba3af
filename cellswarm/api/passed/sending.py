"""Packing a function that was passed in, for a child process or another node."""

import sys
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import cloudpickle

from cellswarm.api.passed.fingerprint import is_users
from cellswarm.calling.answers import Task
from cellswarm.calling.pickling import pickled
from cellswarm.errors import BadInput


def packed(task: Task, args: tuple[Any, ...], *, with_modules: bool) -> bytes:
    """`with_modules`: the user's own modules go along, for nodes that cannot import them."""
    with ExitStack() as stack:
        for module in _users_modules() if with_modules else ():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return pickled(task)
        except BadInput:
            for index, argument in enumerate(args):
                try:
                    pickled(argument)
                except BadInput as error:
                    raise BadInput(error.reason, f"args[{index}]") from None
            raise


def _users_modules() -> list[ModuleType]:
    registered = cloudpickle.list_registry_pickle_by_value()
    return [
        module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and module.__name__ == name and name not in registered
        if is_users(name) and str(vars(module).get("__file__")).endswith(".py")
    ]

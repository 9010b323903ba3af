"""Calls a user's callback in the way that its parameters ask for, as SciPy does."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cellswarm.calling.answers import shown
from cellswarm.errors import BadInput
from cellswarm.result import Result

_POINT_NAMES = ("x", "xk")
_RESULT_NAMES = ("r", "res", "result", "progress")
_STATE_NAMES = ("state", *_RESULT_NAMES)


class PointWithResult(np.ndarray):
    """The best point, which also has the result's fields. A callback whose parameter could mean either gets this."""

    _result: Result | None = None

    def __array_finalize__(self, source: Any) -> None:
        self._result = getattr(source, "_result", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from the point is a plain array or number."""
        return np.asarray(array)[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._result is None:
            raise AttributeError(name)
        return getattr(self._result, name)

    def __getitem__(self, key: Any) -> Any:
        return self._result[key] if isinstance(key, str) and self._result else np.asarray(self)[key]

    def __contains__(self, key: Any) -> bool:
        return key in (self._result if isinstance(key, str) and self._result else np.asarray(self))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce__(self) -> Any:
        return _point_with_result, (np.asarray(self), self._result)


def _point_with_result(x: Any, result: Result) -> Any:
    if not isinstance(x, np.ndarray):  # SciPy has no points that are dicts
        return result
    point = x.copy().view(PointWithResult)
    point._result = result
    return point


def adapted(callback: Callable[..., Any]) -> Callable[[Result, float | None], bool]:
    """A function of the result so far and the share of the budget used, which says whether to stop."""
    if not callable(callback):
        raise BadInput(f"expected a function, but got {shown(callback)}", "callback")
    try:
        signature = inspect.signature(callback)
    except ValueError:  # some built-in functions have no signature
        signature = inspect.signature(lambda point_or_result: None)
    positional, by_keyword = (["result"], []) if callback is print else _wanted(signature)
    try:
        signature.bind(*positional, **dict.fromkeys(by_keyword))
    except TypeError:
        forms = "(result), (xk), (xk, convergence) or (xk, state)"
        raise BadInput(f"it must take one argument or two, as {forms}, not {signature}", "callback") from None

    def stops(result: Result, fraction: float | None) -> bool:
        offered = {"x": result.x, "result": result, "intermediate_result": result, "convergence": fraction}
        if "either" in positional:
            offered["either"] = _point_with_result(result.x, result)
        try:
            verdict = callback(*(offered[name] for name in positional), **{name: offered[name] for name in by_keyword})
        except StopIteration:
            return True
        # A 1 stops a callback of SciPy's form. One of our own may return it by chance, as write(".") does.
        kinds = (bool, np.bool_) if positional == ["result"] else (int, np.integer, np.bool_)
        return isinstance(verdict, kinds) and bool(verdict == 1)

    return stops


def _wanted(signature: inspect.Signature) -> tuple[list[str], list[str]]:
    """What a callback gets by position, and what by keyword."""
    parameters = signature.parameters
    if "intermediate_result" in parameters:
        return [], ["intermediate_result"]
    positional = [given for given in parameters.values() if given.kind <= given.POSITIONAL_OR_KEYWORD]
    first = positional[0].name if positional else ""
    if len(positional) > 1:
        second = positional[1]
        is_required = second.default is second.empty
        if second.name in _STATE_NAMES and (is_required or second.default is None):
            return ["x", "result"], []
        if is_required:
            return ["x", "convergence"], []
    if "convergence" in parameters and first not in ("convergence", *_RESULT_NAMES):
        return ["x"], ["convergence"]
    if first in _POINT_NAMES:
        return ["x"], []
    return ["result" if first in _RESULT_NAMES else "either"], []

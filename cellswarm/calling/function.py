"""A Python function and its constraints, called so that whatever happens is an answer."""

import math
import traceback
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.calling.answers import (
    LONGEST_MESSAGE,
    Answer,
    Answering,
    Constrained,
    Failure,
    read_answer,
    read_margins,
    shown,
)
from cellswarm.errors import BadInput

_OUR_CODE = str(Path(__file__).parent)
Objects = dict[str, dict[str, Any]]
"""By variable and label: the choices that are objects of any kind."""


@dataclass(frozen=True)
class Constraint:
    """low <= function(x) <= high, for each of the function's values."""

    name: str
    function: Callable[[Any], Any]
    low: Floats
    high: Floats

    def added_to(self, answer: Answer, returned: Any) -> Answer:
        """The answer with this constraint's margins, given what its function returned."""
        if isinstance(answer, Failure):
            return answer
        valued = answer if isinstance(answer, Constrained) else Constrained(answer, [], ())
        margins, labels = valued.margins, valued.labels
        try:
            values, lows, highs = read_margins(returned), self.low.tolist(), self.high.tolist()
        except BadInput as error:
            raise BadInput(error.reason, self.name) from None
        if len(lows) == 1:
            lows, highs = lows * len(values), highs * len(values)
        if len(lows) != len(values):
            raise BadInput(f"it has {len(lows)} bounds, but gave {shown(returned)}", self.name)
        for index, (number, low, high) in enumerate(zip(values, lows, highs, strict=True)):
            sides = [margin for margin, bound in ((low - number, low), (number - high, high)) if math.isfinite(bound)]
            margins = margins + sides
            labels += (f"{self.name}[{index}]" if len(values) > 1 else self.name,) * len(sides)
        return valued._replace(margins=margins, labels=labels)


@dataclass(frozen=True)
class Call:
    """A vectorized call takes many candidates, and gives a list of answers or one Failure."""

    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    vectorized: bool = False
    gives_residuals: bool = False
    """Whether a bare array that the function returns is residuals."""
    objects: Objects = field(default_factory=dict)
    """They travel with the function, so that in another process too they are the very ones that it knows."""

    def opened(self, scratch: str | None) -> AbstractContextManager[Answering]:
        usual = not (self.constraints or self.vectorized or self.gives_residuals or self.objects)
        return nullcontext(self._plain_answers if usual else partial(map, self.answer))

    def _plain_answers(self, points: Iterable[Any]) -> Iterator[Answer]:
        """`answer` for the usual case, at a fifth of its cost."""
        function, args = self.function, self.args
        for x in points:
            try:
                returned = function(x, *args) if args else function(x)
            except Exception as error:
                returned = raised(error)
            else:
                if not isinstance(returned, float):
                    returned = _unless_malformed(read_answer, returned)
            yield returned

    def answer(self, x: Any) -> Any:
        x = with_objects(x, self.objects) if self.objects else x
        count = self.vectorized and len(next(iter(x.values())) if isinstance(x, dict) else x)
        try:
            # Each gets its own copy, since any of them may change it.
            returned = self.function(own_copy(x, self.objects) if self.constraints else x, *self.args)
            limited = [constraint.function(own_copy(x, self.objects)) for constraint in self.constraints]
        except Exception as error:
            return raised(error)
        if self.gives_residuals and not isinstance(returned, Mapping):
            returned = {"residuals": returned}
        if self.vectorized:
            return _unless_malformed(self._read_rows, count, returned, limited)
        return _unless_malformed(self._read, returned, *limited)

    def _read(self, returned: Any, *limited: Any) -> Answer:
        answer = read_answer(returned)
        for constraint, values in zip(self.constraints, limited, strict=True):
            answer = constraint.added_to(answer, values)
        return answer

    def _read_rows(self, count: int, returned: Any, limited: list[Any]) -> list[Answer]:
        rows = _rows(returned, count)
        if limited:
            named = zip(self.constraints, limited, strict=True)
            return list(map(self._read, rows, *(_rows(values, count, given.name) for given, values in named)))
        return [row if isinstance(row, float) else read_answer(row) for row in rows]


def _rows(returned: Any, count: int, name: str = "") -> list[Any]:
    """What a vectorized function returned, as what a plain one would have returned for each candidate."""
    if isinstance(returned, Mapping):
        columns = {key: _rows(column, count, key) for key, column in returned.items()}
        return [{key: column[row] for key, column in columns.items()} for row in range(count)]
    rows = np.ma.filled(returned, np.nan) if np.ma.is_masked(returned) else returned
    rows = rows.tolist() if hasattr(rows, "tolist") else rows
    if isinstance(rows, list | tuple) and len(rows) == count:
        return list(rows)
    raise BadInput(f"expected a row for each of {count} candidates, but got {shown(returned)}", name)


def _unless_malformed(read: Callable[..., Any], *returned: Any) -> Any:
    try:
        return read(*returned)
    except BadInput as error:
        return Failure("no number", str(error))


def with_objects(x: dict[str, Any], objects: Objects) -> dict[str, Any]:
    """A point, or the columns of many, with each label replaced by its object."""

    def replaced(value: Any, by_label: dict[str, Any]) -> Any:
        if isinstance(value, list):
            return [by_label.get(label, label) for label in value]
        if isinstance(value, np.ndarray):
            chosen = (by_label.get(label, label) for label in value.flat)
            return np.fromiter(chosen, object, value.size).reshape(value.shape)
        return by_label.get(value, value)

    return {name: replaced(value, objects[name]) if name in objects else value for name, value in x.items()}


def own_copy(x: Any, objects: Container[str] = ()) -> Any:
    """The variables in `objects` keep their very values."""
    if isinstance(x, dict):
        return {
            name: value.copy() if isinstance(value, np.ndarray | list) and name not in objects else value
            for name, value in x.items()
        }
    return x.copy()


def raised(error: BaseException) -> Failure:
    """The user's part of the traceback."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_OUR_CODE):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    half = LONGEST_MESSAGE // 2
    return Failure("exception", text if len(text) <= LONGEST_MESSAGE else f"{text[:half]} … {text[-half:]}")

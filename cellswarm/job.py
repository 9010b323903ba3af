"""The job: one description for a file, an HTTP body, `ray submit` and Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr, model_validator
from pydantic_core import to_jsonable_python

from cellswarm.files.settings_file import read_settings
from cellswarm.settings import Formulas, Senses, Settings

MAX_VARIABLES, MAX_SHARDS = 10_000_000, 10_000
Shards = Annotated[int, Field(ge=0, le=MAX_SHARDS)]
Workers = Annotated[int, Field(ge=1, le=MAX_SHARDS)]
Count = Annotated[int, Field(ge=1, le=10**15)]
Choice = StrictBool | StrictInt | StrictFloat | StrictStr | None


_NUMBER_KEYS = ("low", "high"), ("log", "step", "integrality", "bits")
# For each type of variable: the keys that it needs, and those that it may have besides.
_VARIABLE_KEYS = {
    "real": _NUMBER_KEYS,
    "int": _NUMBER_KEYS,
    "bit": ((), ()),
    "choice": (("choices",), ()),
    "permutation": ((), ("items",)),
    "shares": ((), ("low", "high", "most")),
}


class Variable(Settings):
    """`[low, high]`, a fixed number, or a table."""

    type: Literal["real", "int", "bit", "choice", "permutation", "shares"] = "real"
    low: float | list[float] | None = None
    """A list gives each element of a vector its own bound."""
    high: float | list[float] | None = None
    log: bool = False
    step: Annotated[float, Field(gt=0)] | None = None
    choices: Annotated[list[Choice], Field(min_length=1, max_length=10_000)] | None = None
    size: Annotated[int, Field(ge=1, le=MAX_VARIABLES)] | None = None
    """Makes the variable a vector."""
    integrality: list[bool] | None = None
    """Which elements of a vector are whole numbers."""
    bits: Annotated[int, Field(ge=1, le=52)] | None = None
    """The length of its code, for methods that search bits."""
    items: Annotated[list[Choice], Field(min_length=1, max_length=10_000)] | None = None
    """What a permutation orders. Left out: the numbers from 0 to `size` - 1."""
    most: Annotated[int, Field(ge=1, le=MAX_VARIABLES)] | None = None
    """How many of the shares may be above 0."""
    when: Annotated[str, Field(max_length=10_000)] | None = None
    """A condition on other variables, such as "model == 'svc'". Where it does not hold, the variable is absent."""

    @property
    def offered(self) -> list[Choice] | None:
        """The choices or the items. A slot holds an index into them."""
        return self.choices or self.items

    @classmethod
    def expand(cls, given: Any) -> Any:
        if isinstance(given, bool) or _is_rounded(given):
            return {"type": "choice", "choices": [given]}  # a float would not keep it as it is
        if isinstance(given, int | float):
            return {"low": given, "high": given}
        if isinstance(given, list | tuple):
            if len(given) != 2 or any(isinstance(bound, str) for bound in given):
                raise ValueError("write [low, high] with two numbers, or { choices = [...] }")
            given = {"low": given[0], "high": given[1]}
        if isinstance(given, dict):
            _refuse_rounded(given.get("low"), given.get("high"))
        if isinstance(given, dict) and given.get("choices") is not None:
            return {"type": "choice", **given}
        if isinstance(given, dict) and given.get("items") is not None:
            return {"type": "permutation", **given}
        return given

    @model_validator(mode="after")
    def _keys_suit_type(self) -> Self:
        needed, optional = _VARIABLE_KEYS[self.type]
        for name in needed:
            if getattr(self, name) is None:
                raise ValueError(f"a variable of type {self.type!r} needs {name!r}")
        for name in self.model_dump(exclude_defaults=True):
            if name not in (*needed, *optional, "type", "size", "when"):
                raise ValueError(f"a variable of type {self.type!r} takes no {name!r}")
        if self.log and self.step is not None:
            raise ValueError("a variable takes 'log' or 'step', not both")
        if self.items and len(set(map(repr, self.items))) < len(self.items):
            raise ValueError("a permutation's items must differ from each other")
        return self


def _is_rounded(number: Any) -> bool:
    """Whether it is a whole number that becomes another one as a float."""
    return isinstance(number, int) and abs(number) < 1e308 and float(number) != number


def _refuse_rounded(low: Any, high: Any) -> None:
    """Equal bounds fix a value, which must then reach the objective as it was given."""
    lows, highs = (bound if isinstance(bound, list) else [bound] for bound in (low, high))
    if int not in map(type, lows):  # the usual case, in far less time
        return
    if fixed := set(filter(_is_rounded, lows)) & set(filter(_is_rounded, highs)):
        raise ValueError(f"a float cannot hold the fixed value {min(fixed)}; write {{ choices = [{min(fixed)}] }}")


class Resources(Settings):
    """What one evaluation has to itself."""

    cpus: Annotated[int, Field(ge=1, le=10**6)] | None = None
    gpus: Annotated[float, Field(ge=0, le=10**6)] | None = None
    """A whole number, or a share of one GPU."""
    memory: Annotated[ByteSize, Field(le=2**60)] | None = None
    """Such as "8 GB"."""

    @model_validator(mode="after")
    def _usable_amounts(self) -> Self:
        if self.gpus and not (self.gpus.is_integer() or 0.001 <= self.gpus < 1):
            raise ValueError(f"gpus is a whole number, or a share of one from 0.001 up, not {self.gpus:g}")
        if self.memory is not None and self.memory < 10**6:
            raise ValueError(f'memory is only {self.memory:d} bytes; give it with a unit, such as "8 GB"')
        return self


# Each kind of objective, with the keys that may stand beside it.
KINDS = {
    "benchmark": ("dimensions",),
    "formula": (),
    "fit": ("data", "sigma", "columns", "sheet", "decimal"),
    "instance": ("format", "index"),
    "python": ("timeout", "resources", "ship", "value"),
    "command": ("timeout", "resources", "ship", "pattern", "templates", "outputs", "value", "keep"),
    "registered": ("value",),
    "external": ("value",),
}


class OutputSettings(Settings):
    """A pattern for the standard output, or a table with the `file` to search instead."""

    pattern: str
    file: str | None = None

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"pattern": given} if isinstance(given, str) else given


class ObjectiveSettings(Settings):
    """Exactly one of benchmark, formula, fit, instance, python, command, registered and external."""

    benchmark: str | None = None
    dimensions: Annotated[int, Field(ge=1, le=MAX_VARIABLES)] | None = None
    formula: Formulas | None = None
    fit: str | None = None
    """`left = right`, both formulas over the data's columns and the variables."""
    data: str | None = None
    sigma: str | None = None
    """The data's column of uncertainties, which are taken as absolute."""
    columns: Annotated[list[str], Field(min_length=1)] | None = None
    """The names of all the columns of data without a header."""
    sheet: str | None = None
    """Which sheet of a workbook, if several have the columns."""
    decimal: Literal[".", ","] | None = None
    """The data's decimal sign, if the file does not show it."""
    instance: str | None = None
    format: Literal["cnf", "wcnf", "gset", "bqp", "qubo"] | None = None
    index: Count | None = None
    python: str | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    pattern: str | None = None
    templates: list[str] | None = None
    """Input files, written into each call's folder with every {name} filled in."""
    outputs: dict[str, OutputSettings] | None = None
    value: Formulas | None = None
    """A formula over the outputs and the variables, which gives `fun`."""
    keep: Literal["best", "failed", "all"] | None = None
    """Which calls' folders are kept with the run."""
    timeout: Annotated[float, Field(gt=0, le=1e9)] | None = None
    resources: Resources | None = None
    ship: list[str] | None = None
    registered: str | None = None
    external: Literal[True] | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def runs_users_code(self) -> bool:
        return self.kind in ("python", "command")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = self.model_dump(exclude_none=True)
        if sum(kind in given for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of: {', '.join(KINDS)}")
        for name in given:
            if name != self.kind and name not in KINDS[self.kind]:
                raise ValueError(f"{name!r} does not go with {self.kind!r}")
        return self


class MethodSettings(Settings):
    """A method's name, with its options beside it. The method checks those."""

    model_config = ConfigDict(extra="allow")
    name: str = "auto"

    @classmethod
    def expand(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class Stop(Settings):
    """The first one reached ends the run."""

    evaluations: Count | None = None
    generations: Count | None = None
    seconds: Annotated[float, Field(gt=0, le=1e9)] | None = None
    target: float | None = None
    patience: Count | None = None
    """Evaluations without a better point."""


class Job(Settings):
    name: Annotated[str, Field(max_length=200)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """Left out: drawn, and reported in the result."""
    sense: Senses | None = None
    """Left out: minimize, or what an instance's format implies. A table names several objectives."""
    shards: Shards | None = None
    """Ray actors; 0 is this process. It changes the speed, never the answer."""
    workers: Workers | None = None
    """Keep that many evaluations under way, and use each result as it arrives. It excludes `shards`."""
    objective: ObjectiveSettings
    variables: dict[str, Variable] = {}
    constraints: list[str] = []
    keep_feasible: bool = False
    """Never evaluate a point that breaks a constraint on the variables alone."""
    tolerance: Annotated[float, Field(ge=0)] = 1e-6
    """How closely an equality must hold."""
    start: list[dict[str, Any]] = []
    known: str | list[dict[str, Any]] | None = None
    """Earlier trials, which cost nothing: a CSV file, a run's folder, or a list of {x, fun}."""
    noisy: bool | None = None
    """Whether the objective fails to repeat its values. Left out: `auto` finds out."""
    method: MethodSettings = Field(default_factory=MethodSettings)
    stop: Stop = Field(default_factory=Stop)
    files: dict[str, str] = {}
    """Files carried as text, by name. They come before files on disk."""

    @classmethod
    def expand(cls, given: Any) -> Any:
        """From Python, `known` may also be a path, or a result's trials."""
        known = given.get("known") if isinstance(given, dict) else None
        if isinstance(known, os.PathLike):
            return given | {"known": os.fspath(known)}
        if isinstance(known, Iterable) and not isinstance(known, str | dict):
            trials = [dict(trial) if hasattr(trial, "keys") else trial for trial in known]
            return given | {
                "known": to_jsonable_python(trials, inf_nan_mode="null", fallback=lambda part: part.tolist())
            }
        return given

    @model_validator(mode="after")
    def _workers_or_shards(self) -> Self:
        if self.workers and self.shards:
            raise ValueError(
                "give 'workers' or 'shards', not both: shards keep one answer per seed, workers never wait"
            )
        return self

    @property
    def objectives(self) -> dict[str, str]:
        """The sense of each by its name, if there are several."""
        return dict(self.sense) if isinstance(self.sense, dict) else {}

    def as_dict(self) -> dict[str, Any]:
        """The settings that were given, fit for JSON."""
        return self.model_dump(mode="json", exclude_unset=True)

    def with_changes(self, **changes: Any) -> "Job":
        """A validated copy. A change to None is no change, as with an option left off a command line."""
        changes = {name: value for name, value in changes.items() if value is not None}
        replaced = {"shards", "workers"} if changes.keys() & {"shards", "workers"} else set()  # each excludes the other
        return Job.parse({name: value for name, value in self.as_dict().items() if name not in replaced} | changes)


def read_job(path: Path) -> Job:
    return Job.parse(read_settings(path))

"""What the HTTP API takes and gives, beside the job itself."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from cellswarm.job import Shards, Stop, Workers
from cellswarm.record.result_data import Progress
from cellswarm.record.trial import Trial
from cellswarm.result import Result
from cellswarm.settings import Settings

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
NUMBER_LIMIT = 2**62  # above the number of any job or trial, and within SQLite's integers


class _Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Summary(_Answer):
    id: str
    name: str | None
    state: State
    objective: str
    """Its kind: benchmark, formula, fit, instance, registered or external."""
    method: str
    created: datetime
    updated: datetime
    """When its state last changed."""
    progress: Progress
    error: str | None
    """Why it failed."""
    waiting: str | None = None
    """Why it is queued."""


class Status(Summary):
    result: Result | None = None
    """There once the job has ended, unless it never ran."""


class Page(_Answer):
    jobs: list[Summary]
    """The newest first."""
    next: str | None
    """The `cursor` of the next page; null on the last."""


class Improvement(_Answer):
    nfev: int
    nit: int
    fun: float
    """With several objectives, the hypervolume of the front."""
    feasible: bool


class Refusal(_Answer):
    detail: str
    """`field: reason`"""
    field: str | None
    """The dotted path of the setting at fault."""
    reason: str


class Extension(Stop):
    """A stop that is given replaces the job's own, and null removes it."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"evaluations": 200_000}]})
    shards: Shards | None = None
    workers: Workers | None = None


class Ask(Settings):
    model_config = ConfigDict(json_schema_extra={"examples": [{"count": 4, "lease": 600}]})
    count: Annotated[int, Field(ge=1, le=10**9)] | None = None
    """With `workers`, that many new trials. Left out: every open one, and new ones as far as the method has room."""
    lease: Annotated[float, Field(ge=0, le=1e9)] = 0.0
    """For how many seconds these trials are not handed out again."""


class AskedTrial(_Answer):
    id: int
    x: dict[str, Any]


class AskedTrials(_Answer):
    trials: list[AskedTrial]
    """Empty when the job has ended, or while every open trial is leased."""
    state: State


class TrialPage(_Answer):
    trials: list[Trial]
    next: str | None
    """The `cursor` of the next page; null on the last."""


class KeptFile(_Answer):
    path: str
    """Within the trial's folder."""
    bytes: int


class Measurement(Settings):
    model_config = ConfigDict(allow_inf_nan=True)
    id: Annotated[StrictInt, Field(ge=0, lt=NUMBER_LIMIT)] | None = None
    """Left out: the trial was not asked for, and `x` is whole."""
    fun: StrictFloat | list[StrictFloat | None] | dict[str, StrictFloat | None] | None = None
    """null: the evaluation failed. It is left out where the job's `value` gives it from `outputs`.

    With several objectives it has a value for each, in a list or by name.
    """
    residuals: list[StrictFloat] | None = None
    """In place of `fun`, which is then their sum of squares."""
    constraints: list[StrictFloat] | dict[str, StrictFloat] | None = None
    """Each is at most 0 where it holds."""
    message: Annotated[str, Field(max_length=10_000)] = ""
    """Why it failed."""
    outputs: dict[str, Any] | None = None
    """Kept with the trial."""
    x: dict[str, Any] | None = None
    """The settings that were really run. Those left out are as asked."""
    amend: bool = False
    """It corrects what was told before."""


class Tell(Settings):
    model_config = ConfigDict(defer_build=False, json_schema_extra={"examples": [{"trials": [{"id": 0, "fun": 1.5}]}]})
    trials: list[Measurement]


class Receipt(_Answer):
    accepted: int
    """How many of the trials were new. The others had been told before."""
    ids: list[int]
    """Those of the new ones."""
    state: State
    progress: Progress

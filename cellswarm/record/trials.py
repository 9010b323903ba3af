"""A run's trials, in the user's names."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, overload

from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing
from cellswarm.job import Variable
from cellswarm.record import sqlite_log, trial_csv
from cellswarm.record.result_data import ResultData, finite
from cellswarm.record.rows import DAMAGED, Row, fewer_residuals, other_constraints
from cellswarm.record.sqlite_log import LogReader
from cellswarm.record.trial import KEPT, OK, Trial, kept_folder
from cellswarm.space import Space

_NUMBERS_PER_PAGE = 1_000_000


@dataclass(frozen=True)
class Naming:
    """What turns a row into a trial."""

    space: Space
    formulas: Sequence[str]
    """The label of each margin of the job's formulas."""
    labels: Sequence[str] | None
    """Those of the objective's own margins; None until it has given a value."""
    form: Callable[[dict[str, Any]], Any] = dict
    """From variables by name to the form of the result's x."""
    out: Path | None = None
    """The run's folder, if calls' folders are kept there."""
    observations: int = 0
    """How many residuals a value must have, if it has any."""
    objectives: Sequence[str] = ()
    """Their names, if there are several."""

    @classmethod
    def of(cls, header: dict[str, Any]) -> "Naming":
        variables = {name: Variable.parse(variable) for name, variable in header["variables"].items()}
        later = {name: header[name] for name in ("observations", "objectives") if name in header}
        return cls(Space(variables), header["formulas"], header["labels"], **later)

    def trial(self, row: Row) -> Trial:
        if row.status == DAMAGED:
            return Trial(id=row.id, x=None, status=DAMAGED, message="its row in the record is damaged")
        trial = Trial(
            id=row.id,
            x=self.form(self.space.named(row.point)),
            status=row.status,
            outputs=dict(row.outputs),
            message=row.message,
            seconds=row.seconds,
            worker=row.worker,
            files=kept_folder(self.out, row.id) if self.out else None,
            started=datetime.fromtimestamp(row.started, UTC) if row.started else None,
        )
        if row.status == OK and self.labels is not None and list(row.labels) != list(self.labels):
            trial.status, trial.message = "no number", other_constraints(row.value, row.labels, self.labels)
        elif 0 < len(row.residuals) < self.observations:
            trial.status, trial.message = "no number", fewer_residuals(len(row.residuals), self.observations)
        elif row.status == OK:
            trial.fun, trial.feasible = copy(row.value), all(margin <= 0 for margin in row.margins)
            trial.slack = slack_of([*row.labels, *self.formulas], row.margins)
        return trial


def slack_of(labels: Sequence[str], margins: Sequence[float]) -> dict[str, float | None]:
    """A constraint with two sides has the slack of the nearer one."""
    slack: dict[str, float] = {}
    for label, margin in zip(labels, margins, strict=True):
        slack[label] = min(slack.get(label, math.inf), 0.0 - margin)
    return {label: finite(amount) for label, amount in slack.items()}


class Trials(Sequence[Trial]):
    """The evaluations of a run, in the order of their ids."""

    def __init__(self, rows: Sequence[Row] = (), naming: Naming | None = None) -> None:
        self.rows, self.naming = rows, naming

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Trial: ...

    @overload
    def __getitem__(self, index: slice) -> "Trials": ...

    def __getitem__(self, index: int | slice) -> "Trial | Trials":
        if isinstance(index, slice):
            return Trials(self.rows_at(range(len(self))[index]), self.naming)
        return self._trial(self.rows[index])

    def __iter__(self) -> Iterator[Trial]:
        return map(self._trial, self.rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        """For `known = first.trials + second.trials`."""
        return [*self, *other]

    def __repr__(self) -> str:
        return f"<{len(self):,} trials>"

    def rows_at(self, indices: Sequence[int]) -> list[Row]:
        if isinstance(self.rows, sqlite_log.LoggedRows):
            return self.rows.at(indices)
        return [self.rows[index] for index in indices]

    def _trial(self, row: Row) -> Trial:
        assert self.naming
        return self.naming.trial(row)

    @property
    def objectives(self) -> Sequence[str]:
        """Their names, if there are several."""
        return self.naming.objectives if self.naming else ()

    def _plain(self) -> "Trials":
        """In a table, a choice that is an object stands as its label."""
        return Trials(self.rows, self.naming and replace(self.naming, form=dict))

    def csv_lines(self) -> Iterator[str]:
        return trial_csv.csv_lines(self._plain(), trial_csv.columns_of(self._plain(), self.objectives), self.objectives)

    def to_pandas(self) -> Any:
        """A DataFrame with a row per trial, and the columns of the CSV file. It needs pandas."""
        import pandas

        trials = self._plain()
        rows = [trial_csv.row_of(trial, self.objectives) for trial in trials]
        return pandas.DataFrame(rows, columns=trial_csv.columns_of(trials, self.objectives))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a table that `known` reads back exactly."""
        with replacing(Path(path), durable=False) as file:
            file.writelines(line.encode(errors="backslashreplace") for line in self.csv_lines())


def trials_in(folder: Path) -> Trials:
    """Those that a run's folder holds now. The run may still be going."""
    path = folder if folder.is_file() else folder / sqlite_log.NAME
    if not path.is_file():
        raise BadInput(f"{folder} holds no trials; a run of a function or a command keeps them when it is given --out")
    with closing(LogReader(path)) as log:
        header = log.header()
        out = path.absolute().parent if path.name == sqlite_log.NAME and (path.parent / KEPT).is_dir() else None
        return Trials(log.rows(), replace(Naming.of(header), out=out)) if header else Trials()


def page_of_trials(folder: Path, first: int, most: int) -> tuple[Trials, int | None]:
    """Those from the id `first` on, and the id that the next page starts from. Long points make a page shorter."""
    if not (folder / sqlite_log.NAME).is_file():
        return Trials(), None
    with closing(LogReader(folder / sqlite_log.NAME)) as log:
        if not (header := log.header()):
            return Trials(), None
        naming = Naming.of(header)
        most = min(most, max(1, _NUMBERS_PER_PAGE // naming.space.size))
        rows = log.page(first, most + 1)
    return Trials(rows[:most], naming), rows[most].id if len(rows) > most else None


def known_in(folder: Path) -> Sequence[Trial]:
    """A run that kept no trials, such as that of a formula, still has its best point or its front."""
    path = folder / "result.json"
    if (folder / sqlite_log.NAME).exists() or not path.is_file():
        return trials_in(folder)
    try:
        best = ResultData.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {error}", "known") from None
    if not best.x:
        return []
    trials = best.front or [Trial(id=0, x=best.x, fun=best.fun, feasible=best.feasible, status=OK, slack=best.slack)]
    names = list(best.objectives)
    return [replace(trial, fun=by_objective(trial.fun, names)) for trial in trials] if names else trials


def table_of_known(folder: Path) -> str:
    """What `known_in` gives, as the text of a table, for a job that is sent to a server."""
    trials = known_in(folder)
    if isinstance(trials, Trials):
        return "".join(trials.csv_lines())
    fun = trials[0]["fun"] if trials else None
    names = list(fun) if isinstance(fun, dict) else []
    return "".join(trial_csv.csv_lines(trials, trial_csv.columns_of(trials, names), names))


def by_objective(fun: Any, objectives: Sequence[str]) -> Any:
    """The values of a known trial by name, since the new job may list its objectives in another order."""
    return fun and dict(zip(objectives, fun, strict=True))


def holds_trials(path: Path) -> bool:
    """Whether it names a run's folder or its log, and not a table."""
    return path.is_dir() or path.suffix == ".sqlite"

"""The front in a run's folder, where others can read it while the run goes on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing
from cellswarm.record import trial_csv
from cellswarm.record.result_data import ResultData
from cellswarm.record.trial import Trial

NAME = "front.json"


class FrontData(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    objectives: dict[str, str]
    """The sense of each, in the order of `fun`."""
    front: list[Trial] = []
    """The feasible trials that no other dominates, from the best in the first objective to the worst."""
    balanced: int | None = None
    """The id of the trial that is the result's x."""

    def csv_lines(self) -> Iterator[str]:
        """A table that `known` reads back, with a column that marks the balanced point."""
        names = list(self.objectives)
        columns = [name for name in trial_csv.columns_of(self.front, names) if name not in trial_csv.CIRCUMSTANCES]
        lines = trial_csv.csv_lines(self.front, columns, names)
        yield next(lines).rstrip("\n") + ",note\n"
        for trial, line in zip(self.front, lines, strict=True):
            yield line.rstrip("\n") + (",balanced\n" if trial.id == self.balanced else ",\n")


def write_front(folder: Path, result: ResultData, *, with_table: bool = False) -> None:
    if not result.objectives:
        return
    fields: Any = set(FrontData.model_fields)
    text = result.model_dump_json(include=fields)
    with replacing(folder / NAME, durable=False) as file:
        file.write(text.encode())
    if with_table:
        with replacing(folder / "front.csv", durable=False) as file:
            lines = FrontData.model_validate_json(text).csv_lines()
            file.writelines(line.encode(errors="backslashreplace") for line in lines)


def front_in(folder: Path) -> FrontData:
    if not (folder / NAME).is_file():
        raise BadInput(f"{folder} holds no front; a run with several objectives keeps one when it is given --out")
    try:
        return FrontData.model_validate_json((folder / NAME).read_bytes())
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {folder / NAME}: {error}; resuming the run writes a new one") from None

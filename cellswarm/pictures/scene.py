"""Everything that a run's pictures and tables are drawn from, and its file."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from cellswarm.arrays import Arrays, Ints
from cellswarm.errors import BadInput
from cellswarm.files.atomic import replacing
from cellswarm.pictures.sample import Sample
from cellswarm.pictures.tables import Table, result_tables
from cellswarm.record.result_data import ResultData
from cellswarm.record.trials import Trials
from cellswarm.record.wording import spanning

NAME = "recording.npz"
FORMAT = 1
_MOST_FRONT_POINTS = 1000
_GROUPS = ("history", "frames", "latest", "fit", "front")
_NOT_IN_HEADER = (*_GROUPS, "trials")


@dataclass(kw_only=True, eq=False)
class Scene:
    """Values are in the user's sign. Its size has a bound, whatever the size of the run."""

    name: str
    nfev: int
    tables: list[Table]
    history: Arrays
    """The improvements: nfev, fun and feasible."""
    sign: float = 1.0
    topology: str = "batch"
    """ring, swarm or whole; batch for a method without cells."""
    count: int = 0
    cells: list[int] = field(default_factory=list)
    """The cells in a frame's first columns, evenly spread."""
    stretch: list[int] = field(default_factory=list)
    """The cells in its other columns: neighbours in a large ring."""
    boundaries: list[int] = field(default_factory=list)
    """The first cell of each shard but the first."""
    variables: list[str] = field(default_factory=list)
    bits: list[int] = field(default_factory=list)
    frames: Arrays = field(default_factory=dict)
    """A row per frame: nit, nfev, violation, value, best (per variable), and perhaps spread and bits."""
    latest: Arrays = field(default_factory=dict)
    """Of the last frame alone: probabilities."""
    fit: Arrays = field(default_factory=dict)
    """observed and fitted; with one predictor also x, curve_x and curve. Or only index and residuals."""
    fit_axes: list[str] = field(default_factory=list)
    noisy: bool = False
    """Then `history` holds the estimates of the best point's value, which may also get worse."""
    trials: Sample = field(default_factory=lambda: Sample(Trials()))
    """They have a file of their own."""
    objectives: dict[str, str] = field(default_factory=dict)
    """The sense of each, if there are several. The history then has the front's hypervolume."""
    front: Arrays = field(default_factory=dict)
    """Its size, the ids and values of its points or of an even sample, and the values of the balanced one."""

    @classmethod
    def of(cls, result: ResultData, estimates: Iterable[dict[str, Any]] = (), **more: Any) -> Self:
        """What a result tells by itself."""
        rows = result.history
        # Under noise the history holds lucky draws, and the result is not the luckiest.
        noisy = bool(estimates) or bool(rows and result.fun is not None and rows[-1]["fun"] != result.fun)
        noisy = noisy and not result.objectives
        if noisy:
            rows = [*estimates, {"nfev": result.nfev, "fun": result.fun, "feasible": result.feasible}]
        history = {name: np.array([row[name] for row in rows]) for name in ("nfev", "fun", "feasible")}
        known: dict[str, Any] = {"name": result.method, "tables": result_tables(result), "noisy": noisy}
        known |= {"objectives": result.objectives, "front": _front_of(result)}
        return cls(nfev=result.nfev, history=history, **known | more)

    def save(self, folder: Path) -> None:
        header = {part.name: getattr(self, part.name) for part in fields(self) if part.name not in _NOT_IN_HEADER}
        arrays = {f"{group}.{name}": array for group in _GROUPS for name, array in getattr(self, group).items()}
        with replacing(folder / NAME, durable=False) as file:
            np.savez(file, header=json.dumps([FORMAT, header]).encode(), **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / NAME
        if not path.is_file():
            raise BadInput(f"{folder} holds no {NAME}; a run keeps one when it is given --out")
        try:
            with path.open("rb") as file, np.load(file) as archive:
                version, header = json.loads(archive["header"].item())
                if version != FORMAT:
                    raise ValueError(f"it has format {version}, and this cellswarm reads {FORMAT}")
                groups: dict[str, Any] = {group: {} for group in _GROUPS}
                for key in set(archive) - {"header"}:
                    group, name = key.split(".")
                    groups[group][name] = archive[key]
                return cls(**header, **groups)
        except Exception as error:  # zipfile and NumPy raise a dozen kinds for damaged bytes
            raise BadInput(f"cannot read {path}: {error}; resuming the run writes a new one") from None


def _front_of(result: ResultData) -> Arrays:
    if not (front := result.front_without_circumstances()):
        return {}
    shown = [front[row] for row in spanning(len(front), _MOST_FRONT_POINTS)]
    ids, values = np.array([trial.id for trial in shown]), np.array([trial.fun for trial in shown])
    return {"ids": ids, "values": values, "balanced": np.array(result.fun), "size": np.array(len(front))}


def evenly(count: int, most: int) -> Ints:
    """At most that many indices below `count`, evenly spread."""
    kept = min(count, most)
    return np.arange(kept) * count // max(1, kept)

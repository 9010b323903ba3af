"""A run's folder as a scene. What one file has lost, the others still give."""

import csv
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from cellswarm.errors import BadInput, RunError
from cellswarm.pictures.sample import Sample
from cellswarm.pictures.scene import Scene
from cellswarm.record.result_data import ResultData
from cellswarm.record.trials import trials_in


def scene_in(folder: Path) -> Scene:
    try:
        scene = Scene.load(folder)
    except BadInput:
        if not (result := _result_in(folder)):
            raise
        # A result does not state its sense, but its history only ever improves.
        improved = [row["fun"] for row in result.history if row["feasible"]]
        scene = Scene.of(result, sign=-1.0 if improved and improved[-1] > improved[0] else 1.0)
    with suppress(BadInput, RunError):
        scene.trials = Sample(trials_in(folder))
    return scene


def _result_in(folder: Path) -> ResultData | None:
    try:
        result = ResultData.model_validate_json((folder / "result.json").read_bytes())
    except (OSError, ValidationError):
        return None
    with suppress(OSError, ValueError, KeyError, TypeError), (folder / "history.csv").open() as file:
        result.history = [
            {"nfev": int(row["nfev"]), "fun": float(row["fun"]), "feasible": row["feasible"] == "True"}
            for row in csv.DictReader(file)
        ]
    return result

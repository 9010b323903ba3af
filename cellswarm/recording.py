"""Records a run for its pictures. It is bounded in size and in cost, however long the run or large the ring.

Frames grow further apart, since a search changes fastest at its start. How many there are depends on what they cost
beside the run, so two runs with one answer may differ in their frames.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays, Ints
from cellswarm.engine import outcome, placement
from cellswarm.engine.run import Run
from cellswarm.engine.stopwatch import now
from cellswarm.errors import BadInput, RunError
from cellswarm.method import Cells
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.tables import shard_tables
from cellswarm.result import Result
from cellswarm.space import LOG, LOG_INT

MOST_CELLS, MOST_FRAMES, MOST_BITS, MOST_VARIABLES, MOST_FIT_ROWS = 200, 256, 256, 48, 2000
_FEWEST_FRAMES, _FEWEST_CELLS = 8, 8
_GENES_PER_FRAME = 1_000_000  # a method's hooks read the whole genome of each cell in a frame
_FREE_SECONDS = 0.003  # for frames, however short the run
_FRAME_SHARE, _SAVE_SHARE = 0.012, 0.006  # of the run's time
_SAVE_SECONDS = 0.5
_WINDOW_COST = 0.00025  # seconds to leave the fused loop and enter it again

Places = list[dict[str, Any]]


class Recording:
    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.folder = run, folder
        plan = run.plan
        self._topology = plan.topology if isinstance(plan, Cells) else "batch"
        most = min(MOST_CELLS, max(_FEWEST_CELLS, _GENES_PER_FRAME // max(1, plan.coding.width)))
        self._cells = _evenly(plan.count, most)
        close_up = self._topology == "ring" and plan.count > 2 * most
        self._stretch = np.arange(most if close_up else 0) + (plan.count - most) // 2
        self._asked, self._columns = np.unique(np.append(self._cells, self._stretch), return_inverse=True)
        self._bits = _evenly(plan.coding.width, MOST_BITS)
        self._slots = run.problem.space.free[_evenly(run.problem.space.genes, MOST_VARIABLES)]
        self._frames: list[Arrays] = []
        self._present: Arrays = {}
        self._latest: Arrays = {}
        self._places: Places = []
        self._due = 0  # in evaluations
        self._cost = math.inf
        self._mark = math.inf, 0.0  # the evaluations and seconds at the last frame
        self._save_at = now() + _SAVE_SECONDS / 2

    def generations_to_next(self) -> int:
        return max(1, -((self.run.tally.nfev - self._due) // self.run.plan.count))

    def take(self, places: Callable[[], Places], *, last: bool = False) -> None:
        """Call it after each window, and once more with `last`. Then `illustrate` saves it."""
        tally, began = self.run.tally, now()
        if not self._present:
            self._frames = self._stored_frames()
        replayed = bool(self._frames) and self._frames[-1]["nit"] > tally.nit
        due, saving = replayed or tally.nfev >= self._due, began >= self._save_at and not last
        if not (due or saving or last) or not tally.nit:
            return
        self._present, self._places = self._frame(), places()
        while self._frames and self._frames[-1]["nit"] >= tally.nit:
            self._frames.pop()
        if due:
            self._frames = [*self._frames[:: 2 if len(self._frames) >= MOST_FRAMES - 1 else 1], self._present]
            self._schedule(now() - began)
        if saving:
            self.save(outcome.result(self.run))
            self._save_at = began + max(_SAVE_SECONDS, (now() - began) / _SAVE_SHARE)

    def _frame(self) -> Arrays:
        tally, portrait = self.run.tally, self.run.search.portrait(self._asked)
        frame = {
            "nit": np.array(tally.nit),
            "nfev": np.array(tally.nfev),
            "violation": portrait["violation"][self._columns],
            "value": self.run.problem.sign * portrait["value"][self._columns],
            "best": self._in_box() if tally.found else np.full(len(self._slots), np.nan),
        }
        evenly = self._columns[: len(self._cells)]
        if "spread" in portrait:
            frame["spread"] = portrait["spread"][evenly]
        if "probabilities" in portrait:
            self._bits = _evenly(portrait["probabilities"].shape[1], MOST_BITS)
            probabilities = portrait["probabilities"][:, self._bits][evenly].astype(np.float32)
            frame["bits"], self._latest = probabilities.mean(axis=0), {"probabilities": probabilities}
        return frame

    def _in_box(self) -> Any:
        """Where the best point lies between its bounds, from 0 to 1."""
        slots, chosen = self.run.problem.space.slots, self._slots
        rows = np.array([slots.low[chosen], self.run.tally.point[chosen], slots.high[chosen]])
        kinds = slots.kind[chosen]
        low, point, high = np.log(rows, out=rows, where=(kinds == LOG) | (kinds == LOG_INT))
        return (point - low) / np.maximum(high - low, 5e-324)

    def _schedule(self, seconds: float) -> None:
        """Space the frames so that all of them cost their share of the time that the run is sure to last."""
        run, tally = self.run, self.run.tally
        # On Ray a frame also empties the pipeline. One slow frame says little about the next.
        self._cost = min(2 * self._cost, 2 * seconds + _WINDOW_COST if placement.fused(run) else seconds)
        done, lasts = outcome.progress(run).fraction or 1.0, tally.seconds
        if self._topology != "batch" and run.stop.target is None and tally.nfev > self._mark[0]:
            pace = (tally.seconds - self._mark[1] - self._cost) / (tally.nfev - self._mark[0])
            lasts = max(lasts, min(lasts, pace * tally.nfev) / done)
        self._mark = tally.nfev, tally.seconds
        affordable = (_FREE_SECONDS + _FRAME_SHARE * lasts) / max(self._cost, 1e-6)
        frames = min(max(affordable, _FEWEST_FRAMES), 0.75 * MOST_FRAMES)
        # Even steps in the cube root of the share done; in its logarithm while that is the finer of the two.
        growth = min(3 / done ** (1 / 3), 2 * math.log(1 + tally.nit / done)) / frames
        self._due = tally.nfev + math.ceil(tally.nfev * growth)

    def _stored_frames(self) -> list[Arrays]:
        """The frames of the run that this one resumes. Without them the pictures start here."""
        if self.run.tally.nit > 1:
            with suppress(BadInput):
                stored = Scene.load(self.folder)
                if (stored.cells, stored.stretch) == (self._cells.tolist(), self._stretch.tolist()):
                    rows = zip(*stored.frames.values(), strict=True)
                    return [dict(zip(stored.frames, row, strict=True)) for row in rows]
        return []

    def save(self, result: Result) -> Scene:
        frames = self._frames
        if self._present and not (frames and frames[-1] is self._present):
            frames = [*frames, self._present]
        frames = [frame for frame in frames if frame.keys() == self._present.keys()]
        scene = _scene(
            result,
            self.run,
            topology=self._topology,
            count=self.run.plan.count,
            cells=self._cells.tolist(),
            stretch=self._stretch.tolist(),
            boundaries=[place["first"] for place in self._places[1:] if "first" in place],
            variables=[self.run.problem.space.name_of(slot) for slot in self._slots.tolist()],
            bits=self._bits.tolist(),
            frames={name: np.array([frame[name] for frame in frames]) for name in self._present},
            latest=self._latest,
        )
        scene.tables += shard_tables(self._places)
        with suppress(RunError, OSError):  # the run matters more than its pictures
            scene.save(self.folder)
        return scene


def illustrate(result: Result, run: Run, recording: Recording | None) -> None:
    """At a run's end: save its recording, and give its result what `plot` draws."""
    if recording:
        result.set_scene(recording.save(result))
    elif run.problem.job.objective.fit:
        result.set_scene(_scene(result, run))


def _scene(result: Result, run: Run, **recorded: Any) -> Scene:
    job = run.problem.job
    scene = Scene.of(result, name=job.name or job.method.name, sign=run.problem.sign, **recorded)
    if job.objective.fit and result.x is not None:
        scene.fit, scene.fit_axes = _fitted(run.problem.objective, run.problem.space.point_of(result.x, "x"))
    return scene


def _fitted(fit: Any, point: Any) -> tuple[Arrays, list[str]]:
    """Some rows of a fit's data with the model's values, and the model's curve if it has one predictor."""
    columns = {name: column[_evenly(len(column), MOST_FIT_ROWS)] for name, column in fit.columns.items()}
    arrays = dict(zip(("observed", "fitted"), fit.sides(point, columns), strict=True))
    if len(fit.predictors) != 1:
        return arrays, [fit.left]
    predictor, x = fit.predictors[0], fit.columns[fit.predictors[0]]
    grid = np.linspace(x.min(), x.max(), 400)
    along = {name: np.resize(column, len(grid)) for name, column in columns.items()} | {predictor: grid}
    arrays |= {"x": columns[predictor], "curve_x": grid, "curve": fit.sides(point, along)[1]}
    return arrays, [fit.left, predictor]


def _evenly(count: int, most: int) -> Ints:
    """At most that many indices below `count`."""
    kept = min(count, most)
    return np.arange(kept) * count // max(1, kept)

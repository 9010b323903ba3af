"""Records a run for its pictures. It is bounded in size and in cost, however long the run or large the ring.

Frames grow further apart, since a search changes fastest at its start. How many there are depends on what they cost
beside the run, so two runs with one answer may differ in their frames.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays
from cellswarm.engine import outcome, placement
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.tally import HISTORY_ROWS
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.errors import BadInput, RunError
from cellswarm.method import Cells, Procedure
from cellswarm.native.stopwatch import now
from cellswarm.pictures.fit import with_fit, with_residuals
from cellswarm.pictures.sample import in_box
from cellswarm.pictures.scene import Scene, evenly
from cellswarm.pictures.statement import job_table
from cellswarm.pictures.tables import shard_tables
from cellswarm.plans.search import Search
from cellswarm.record.front_file import write_front
from cellswarm.result import Result

MOST_CELLS, MOST_FRAMES, MOST_BITS, MOST_VARIABLES = 200, 256, 256, 48
_FEWEST_FRAMES, _FEWEST_CELLS = 6, 8
_GENES_PER_FRAME = 1_000_000  # a method's hooks read the whole genome of each cell in a frame
_FREE_SECONDS = 0.002  # for frames, however short the run
_FRAME_SHARE, _SAVE_SHARE = 0.01, 0.005  # of the run's time
_SAVE_SECONDS = 0.5
_WINDOW_COST = 0.00025  # seconds to leave the fused loop and enter it again

Places = list[dict[str, Any]]


class Recording:
    def __init__(self, queue: TrialQueue, folder: Path, spare_saves: int = 0) -> None:
        """`spare_saves` may be made at the start, however quickly they follow each other."""
        self.queue, self.run, self.folder = queue, queue.run, folder
        run, plan = queue.run, queue.run.plan
        self._topology = plan.topology if isinstance(plan, Cells) else "batch"
        if isinstance(plan, Procedure) and plan.swarm:
            self._topology = "swarm"
        most = min(MOST_CELLS, max(_FEWEST_CELLS, _GENES_PER_FRAME // max(1, plan.coding.width)))
        self._cells = evenly(plan.count, _FEWEST_CELLS if self._topology == "batch" else most)
        close_up = self._topology == "ring" and plan.count > 2 * most
        self._stretch = np.arange(most if close_up else 0) + (plan.count - most) // 2
        self._asked, self._columns = np.unique(np.append(self._cells, self._stretch), return_inverse=True)
        self._bits = evenly(plan.coding.width, MOST_BITS)
        self._slots = run.problem.space.free[evenly(run.problem.space.genes, MOST_VARIABLES)]
        self._frames: list[Arrays] = []
        self._present: Arrays = {}
        self._latest: Arrays = {}
        self._places: Places = []
        self._estimates: deque[dict[str, Any]] = deque(maxlen=HISTORY_ROWS)
        self._job_table = job_table(run.problem.job, run.problem.sign)
        self._due = 0  # in evaluations
        # The least of the last few counts: on a busy machine, one slow frame says little about the next.
        self._frame_costs: deque[float] = deque(maxlen=8)
        self._mark = math.inf, 0.0  # the evaluations and seconds at the last frame
        self._save_at, self._saved_nfev = now() + (0.5 - spare_saves) * _SAVE_SECONDS, -1

    def generations_to_next(self) -> int:
        return max(1, math.ceil((self._due - self.run.tally.nfev) / self.run.plan.count))

    def take(self, places: Callable[[], Places], *, last: bool = False, at_once: bool = False) -> None:
        """Call it whenever evaluations have ended, and once more with `last`. Then `illustrate` saves it.

        `at_once` saves it now, whatever that costs.
        """
        run, began = self.run, now()
        replayed = bool(self._frames) and int(self._frames[-1]["nit"]) > run.tally.nit
        due = replayed or run.tally.nfev >= self._due
        saving = at_once or (not last and began >= self._save_at and self.queue.told() != self._saved_nfev)
        if (due or saving or last) and run.search and run.generation:
            self._add_frame(run.search, keep=due, began=began)
        if (due and run.generation) or saving or last:
            self._places = places()
        if (due or saving) and run.problem.job.noisy:
            self._note_estimate()
        if saving:
            worked = time.thread_time()
            self._saved_nfev = self.save(outcome.result(self.queue)).nfev
            cost = min(time.thread_time() - worked, now() - began)  # neither waiting nor compiling counts
            # Time without a save is not lost, so slow evaluations that end together are each saved.
            self._save_at = min(self._save_at, began) + max(_SAVE_SECONDS, cost / _SAVE_SHARE)

    def _note_estimate(self) -> None:
        progress = outcome.progress(self.queue)
        if not self._estimates:
            self._estimates.extend(row for row in self._stored_estimates() if row["nfev"] < progress.nfev)
        if progress.fun is not None and not (self._estimates and self._estimates[-1]["fun"] == progress.fun):
            self._estimates.append({"nfev": progress.nfev, "fun": progress.fun, "feasible": progress.feasible})

    def _stored_estimates(self) -> list[dict[str, Any]]:
        with suppress(BadInput):
            if (stored := Scene.load(self.folder)).noisy:
                return _rows(stored.history)
        return []

    def _add_frame(self, search: Search, *, keep: bool, began: float) -> None:
        """It is the present frame. With `keep` it also stays when the next is taken."""
        nit = self.run.tally.nit
        first, self._present = not self._present, self._frame(search)
        if first and nit > 1:
            self._frames = self._stored_frames()
        while keep and self._frames and self._frames[-1]["nit"] >= nit:
            self._frames.pop()
        if keep:
            if len(self._frames) >= MOST_FRAMES - 1:
                self._frames = self._frames[::2]
            self._frames.append(self._present)
            self._schedule(now() - began)

    def _frame(self, search: Search) -> Arrays:
        tally, portrait = self.run.tally, search.portrait(self._asked)
        space, slots = self.run.problem.space, self._slots
        best = np.where(space.absent_slots(tally.point) | (not tally.found), np.nan, tally.point)
        frame = {
            "nit": np.array(tally.nit),
            "nfev": np.array(tally.nfev),
            "violation": portrait["violation"][self._columns],
            "value": self.run.problem.sign * portrait["value"][self._columns],
            "best": in_box(space, best[None], slots)[0],
        }
        spaced = self._columns[: len(self._cells)]
        if "spread" in portrait:
            frame["spread"] = portrait["spread"][spaced]
        if "probabilities" in portrait:
            self._bits = evenly(portrait["probabilities"].shape[1], MOST_BITS)
            probabilities = portrait["probabilities"][:, self._bits][spaced].astype(np.float32)
            frame["bits"], self._latest = probabilities.mean(axis=0), {"probabilities": probabilities}
        return frame

    def _schedule(self, seconds: float) -> None:
        """Space the frames so that all of them cost their share of the time that the run is sure to last."""
        run, tally = self.run, self.run.tally
        # A frame also breaks a fused window in two.
        self._frame_costs.append(2 * seconds + _WINDOW_COST if placement.fused(run) else 2 * seconds)
        cost = max(min(self._frame_costs), 1e-6)
        done, lasts = outcome.progress(self.queue).fraction or 1.0, tally.seconds
        if self._topology != "batch" and run.stop.target is None and tally.nfev > self._mark[0]:
            pace = (tally.seconds - self._mark[1] - cost) / (tally.nfev - self._mark[0])
            lasts = max(lasts, min(lasts, pace * tally.nfev) / done)
        self._mark = tally.nfev, tally.seconds
        affordable = (_FREE_SECONDS + _FRAME_SHARE * lasts) / cost
        frames = min(max(affordable, _FEWEST_FRAMES), 0.75 * MOST_FRAMES)
        # Even steps in the cube root of the share done; in its logarithm while that is the finer of the two.
        growth = min(3 / done ** (1 / 3), 2 * math.log(1 + tally.nit / done)) / frames
        self._due = tally.nfev + math.ceil(tally.nfev * growth)

    def _stored_frames(self) -> list[Arrays]:
        """The frames of the run that this one resumes. Without them the pictures start here."""
        with suppress(BadInput):
            stored = Scene.load(self.folder).frames
            shapes = {name: array.shape for name, array in self._present.items()}
            if {name: array.shape[1:] for name, array in stored.items()} == shapes:
                return _rows(stored)
        return []

    def save(self, result: Result) -> Scene:
        frames = self._frames
        if self._present:
            frames = [*(frame for frame in frames if frame["nit"] < self._present["nit"]), self._present]
        problem = self.run.problem
        scene = Scene.of(
            result,
            self._estimates,
            name=problem.job.name or result.method,
            sign=problem.sign,
            topology=self._topology,
            count=self.run.plan.count,
            cells=self._cells.tolist(),
            stretch=self._stretch.tolist(),
            boundaries=[place["first"] for place in self._places[1:] if "first" in place],
            variables=[problem.space.name_of(slot) for slot in self._slots.tolist()],
            bits=self._bits.tolist(),
            frames={name: np.array([frame[name] for frame in frames]) for name in self._present},
            latest=self._latest,
        )
        if not self._present and self.run.tally.nit:  # its search has yet to start afresh
            with suppress(BadInput):
                scene = replace(Scene.load(self.folder), nfev=scene.nfev, history=scene.history, tables=scene.tables)
        scene.tables += [self._job_table, *shard_tables(self._places)]
        if problem.job.objective.fit and self.run.tally.found:
            scene = with_fit(scene, problem.objective, self.run.tally.point)
        elif len(residuals := self.queue.standing().residuals):
            scene = with_residuals(scene, residuals)
        with suppress(RunError, OSError):  # the run matters more than its pictures
            scene.save(self.folder)
            write_front(self.folder, result)
        return scene


def _rows(columns: Arrays) -> list[Arrays]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def illustrate(result: Result, run: Run, recording: Recording | None) -> None:
    """At a run's end: save its recording, and give its result what `plot` draws."""
    if recording:
        result.set_scene(partial(replace, recording.save(result)))
    elif run.problem.job.objective.fit and run.tally.found:
        # Left until it is plotted: sampling a small fit takes as long as solving it.
        result.set_scene(partial(with_fit, Scene.of(result), run.problem.objective, run.tally.point))
    elif len(run.tally.residuals):
        result.set_scene(partial(with_residuals, Scene.of(result), run.tally.residuals))

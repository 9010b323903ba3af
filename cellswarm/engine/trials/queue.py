"""What both queues share: trials that belong to no generation, corrections, and starting the search afresh."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import Scored
from cellswarm.engine.state.tally import Tally
from cellswarm.engine.trials.kept_folders import KeptFolders
from cellswarm.engine.trials.logs import Chunk, Log, evaluations_in
from cellswarm.engine.trials.recounting import comparable, recount, recovered
from cellswarm.job import Stop
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.returned import most_residuals
from cellswarm.record.rows import Event, Row

Events = Iterable[tuple[int, Event | None, Row]]


class Points(NamedTuple):
    ids: Ints
    points: Array


class TrialQueue:
    """Every result is logged before it is used, and a replay of the log goes through the same steps."""

    def __init__(self, run: Run, log: Log) -> None:
        self.run, self.log = run, log
        self.save: Callable[[], None] = lambda: None
        """Writes a checkpoint. A replay cannot cross a restart of the search, so each is followed by one."""
        self.kept: KeptFolders | None = None
        self._miscounted = False

    def take(self, count: int) -> Points:
        """Hand out up to that many new trials."""
        raise NotImplementedError

    def handed_out(self) -> Points:
        """The trials that were taken and are not yet told."""
        opened = self.run.open
        points = np.array(list(opened.values())).reshape(len(opened), self.run.problem.space.size)
        return Points(np.array(list(opened), np.int64), points)

    def point_of(self, trial: int) -> Floats | None:
        """Of a trial that is handed out."""
        return self.run.open.get(trial)

    def tell(self, chunk: Chunk, event: Event = Event.TOLD) -> None:
        """Take results. With ADDED they are of new trials, and with AMENDED of trials that were told before."""
        if self.kept:
            self.kept.store(chunk)
        self.log.ended(event, chunk)
        self._use(chunk, event, self.log.position)
        if self._miscounted:
            self._recount()
        if self.kept:
            self.kept.prune(self.standing())

    def free_id(self) -> int:
        """For a trial that was measured unasked."""
        return self.run.mark.next_id

    def standing(self) -> Tally:
        """The tally of all that has been told."""
        return self.run.tally

    def told(self) -> int:
        """The `nfev` of `standing`, which for a large open batch takes far longer."""
        return self.run.tally.nfev

    def change_stop(self, stop: Stop) -> None:
        self.run.mark.ended = None
        self.run.set_stop(stop)

    def replay(self, events: Events) -> int:
        """Take up what was logged after the checkpoint. Returns how many rows were damaged."""
        damaged = 0
        for position, event, row in events:
            if event is None:
                damaged += 1
            elif event in (Event.PROPOSED, Event.HANDED_OUT):
                self._replay_handing_out(event, row, position)
            else:
                self._replay_result(Chunk(np.array([row.id]), row.point[None], evaluations_in([row])), event, position)
        if self._miscounted:
            self._recount()
        return damaged

    def refresh(self) -> None:
        """Start a stale search afresh, with all the run's trials as known ones."""
        if self.run.mark.stale:
            self.run.restart(recovered(self.run, self.log))
            self.save()

    def discard_search(self) -> None:
        self.run.mark.stale, self.run.search = True, None

    def _heed_noise(self) -> None:
        """A search that has found the objective to be noisy gives way to one that is made for noise."""
        run = self.run
        if run.search and run.search.noise:
            run.mark.noise = run.search.noise
            self.discard_search()

    def _use(self, chunk: Chunk, event: Event, position: int) -> None:
        raise NotImplementedError

    def _replay_handing_out(self, event: Event, row: Row, position: int) -> None:
        mark = self.run.mark
        if event is Event.HANDED_OUT and position > mark.position:
            self.run.open[row.id] = row.point
            mark.position, mark.next_id = position, max(mark.next_id, row.id + 1)

    def _replay_result(self, chunk: Chunk, event: Event, position: int) -> None:
        self._use(chunk, event, position)

    def _count_alone(self, chunk: Chunk, event: Event, position: int) -> Scored | None:
        """Count trials that belong to no generation. An amended one is counted anew with all the others."""
        run = self.run
        run.mark.position, run.mark.next_id = position, max(run.mark.next_id, int(chunk.ids.max()) + 1)
        evaluations = self._with_the_runs_labels(chunk.evaluations)
        if event is Event.AMENDED:
            self._miscounted, run.mark.ended, run.mark.recommended = True, None, []
            self.discard_search()
            return None
        for trial in chunk.ids.tolist():
            run.open.pop(trial, None)
        scored = Scored(run.problem, chunk.points, evaluations, chunk.ids)
        run.problem.weights = scored.weights
        if run.tally.add(scored, generations=False):
            self.log.holds_best(chunk, run.tally.trial)
        return scored

    def _with_the_runs_labels(self, evaluations: Evaluations) -> Evaluations:
        """The first constraints that the objective gives are the run's. A value without them is then a failure."""
        run, tally = self.run, self.run.tally
        labels = labels_after(tally, evaluations)
        if labels is not None:
            if list(labels) != tally.labels and (tally.found or run.problem.earlier or run.mark.restart_nfev):
                self._miscounted = True
                self.discard_search()
            tally.labels, tally.labelled = list(labels), True
            self.log.set_labels(tally.labels)
        if evaluations.residuals and (observations := most_residuals(evaluations)) > tally.observations:
            if tally.observations:  # the values so far were of too few residuals
                self._miscounted = True
                self.discard_search()
            tally.observations = observations
            self.log.set_observations(observations)
        return comparable(evaluations, tally)

    def _recount(self) -> None:
        self._miscounted = False
        recount(self.run, self.log)


def labels_after(tally: Tally, evaluations: Evaluations) -> tuple[str, ...] | None:
    """The run's constraints, if these evaluations settle or change them."""
    if tally.labelled and (tally.labels or not evaluations.labels):
        return None
    return evaluations.labels if np.isfinite(evaluations.responses[:, 0]).any() else None

"""The queue of a plan without a barrier: each result is used as it arrives, and the log keeps their order."""

from typing import cast

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.engine.state.known import KnownPoints
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import Scored
from cellswarm.engine.trials.logs import Chunk, Log
from cellswarm.engine.trials.queue import Points, TrialQueue
from cellswarm.engine.trials.recounting import comparable
from cellswarm.job import Stop
from cellswarm.method import Budget, Told
from cellswarm.plans.stream import StreamRunner
from cellswarm.record.rows import Event, Row

_MOST_FREE_ROUNDS = 1000  # of proposals that are all known


class StreamQueue(TrialQueue):
    """A checkpoint has the present tally, but the search as of its last snapshot. The log leads from there."""

    def __init__(self, run: Run, log: Log) -> None:
        super().__init__(run, log)
        self._replayed: dict[int, Floats] = {}
        """What a replay has proposed, and the log has yet to confirm."""
        self._asked: dict[int, Floats] = {}
        """What the search proposed for the open trials, before they were repaired."""

    @property
    def _search(self) -> StreamRunner:
        return cast(StreamRunner, self.run.begin())

    def take(self, count: int) -> Points:
        run, mark = self.run, self.run.mark
        count = max(0, min(count, run.evaluations_left - len(run.open)))
        if run.repair and not run.repair.possible:
            count = 0
        if count:
            self.refresh()
        call = {"count": count, "spent": run.tally.nfev + len(run.open)}
        proposed, following = self._propose(mark.next_id, **call) if count else ({}, mark.next_id)
        points = np.array(list(proposed.values())).reshape(len(proposed), run.problem.space.size)
        taken = Points(np.array(list(proposed), np.int64), points)
        if count:
            self.log.proposed(mark.next_id, call, *taken)
            run.open |= proposed
            mark.next_id, mark.position = following, self.log.position
        return taken

    def _propose(self, first: int, count: int, spent: int) -> tuple[dict[int, Floats], int]:
        """The new trials, and the next free id. A known point is answered at once, and its id stays unused."""
        search, known_points = self._search, self.run.known_points
        proposed: dict[int, Floats] = {}
        for _ in range(_MOST_FREE_ROUNDS):
            wanted = count - len(proposed)
            asked = search.propose(first, wanted, spent + len(proposed))
            points = self.run.repaired(asked)
            if self.run.repair:
                self._asked.update(enumerate(asked, first))
            for trial, point in enumerate(points, first):
                if known_points and (known := known_points.result_at(point)):
                    search.observe(trial, point, *self._as_asked(trial, *known))
                else:
                    proposed[trial] = point
            first += len(points)
            if len(points) < wanted or len(proposed) == count:
                break
        return proposed, first

    def _as_asked(self, trial: int, score: Floats, margins: Floats) -> tuple[Floats, Floats]:
        if (asked := self._asked.pop(trial, None)) is None:
            return score, margins
        told = self.run.as_asked(asked[None], Told(score[None], margins[None]))
        return told.scores[0], told.margins[0]

    def discard_search(self) -> None:
        super().discard_search()
        self._asked.clear()

    def change_stop(self, stop: Stop) -> None:
        super().change_stop(stop)
        if self.run.search:
            self._take_snapshot(self.run.mark.position, self.run.budget)

    def _take_snapshot(self, position: int, budget: Budget | None = None) -> None:
        """A replay begins here, so the points that were remembered before are forgotten."""
        self._search.take_snapshot(budget)
        self._asked.clear()
        self.run.mark.search_position, self.run.known_points = position, KnownPoints(self.run.problem)

    def _use(self, chunk: Chunk, event: Event, position: int) -> None:
        run = self.run
        if not run.mark.stale:
            run.begin()
        if position > run.mark.position or not self.log.position:
            rounds_before = run.tally.nfev // run.plan.count
            scored = self._count_alone(chunk, event, position)
            run.tally.nit += run.tally.nfev // run.plan.count - rounds_before
        else:  # the checkpoint's tally has counted it
            evaluations = comparable(chunk.evaluations, run.tally)
            scored = Scored(run.problem, chunk.points, evaluations, chunk.ids)
        if scored is None or run.mark.stale:
            return
        search = self._search
        for row, trial in enumerate(chunk.ids.tolist()):
            if event is not Event.TOLD:
                self._asked.pop(trial, None)
            score, margins = self._as_asked(trial, scored.scores[row], scored.responses[row, 1:])
            residuals = scored.evaluations.residuals.get(row)
            search.observe(trial, chunk.points[row], score, margins, residuals, moved=event is not Event.TOLD)
        run.known_points.remember(chunk.points, scored.scores, scored.responses[:, 1:])
        if search.snapshot_due:
            self._take_snapshot(position)
        self._heed_noise()

    def _replay_handing_out(self, event: Event, row: Row, position: int) -> None:
        mark = self.run.mark
        if not mark.stale and event is Event.PROPOSED:
            self._replayed, following = self._propose(row.id, **row.outputs)
            mark.next_id, mark.position = max(mark.next_id, following), max(mark.position, position)
        elif not mark.stale and not np.array_equal(self._replayed.pop(row.id, ()), row.point):
            self.discard_search()
        super()._replay_handing_out(event, row, position)

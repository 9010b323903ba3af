"""Times a run that leaves its shards open, to see whether Ray would end it sooner."""

import math

from cellswarm.engine import placement
from cellswarm.engine.advancing.batches import Batches
from cellswarm.engine.advancing.windows import Windows
from cellswarm.engine.advancing.work import Work
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.state.run import Run
from cellswarm.method import Procedure
from cellswarm.objectives.base import Compiled

TRIAL_SECONDS, RAY_TRIAL_SECONDS = 0.5, 3.0
WORK_PER_BLOCK = 0.001  # seconds in each generation: ten times an exchange
WORK_PER_WORKER = 0.01  # ten times a trip to the pool
START_SECONDS, WARM_START_SECONDS = 6.0, 2.0  # of Ray and its actors; of the actors alone


class Mover:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._pace_here = math.inf  # seconds per evaluation
        self._patience = 0.0  # seconds of the run that must pass before it moves
        self.start_trial()

    def start_trial(self, *, on_ray: bool = False) -> None:
        tally = self.run.tally
        self._nit, self._nfev, self._seconds = tally.nit, tally.nfev, tally.seconds
        self._end = tally.seconds + (RAY_TRIAL_SECONDS if on_ray else TRIAL_SECONDS)

    def trial_over(self) -> bool:
        return self.run.tally.seconds >= self._end

    def _pace(self) -> float:
        tally = self.run.tally
        return (tally.seconds - self._seconds) / (tally.nfev - self._nfev) if tally.nfev > self._nfev else math.inf

    def shards_that_pay(self, work: Work, cpus: int) -> int:
        """On how many of `cpus` the run would end sooner, by the trial so far; or 0."""
        run, tally = self.run, self.run.tally
        pace = shared = self._pace_here = self._pace()
        size = (tally.nfev - self._nfev) / (tally.nit - self._nit) if tally.nit > self._nit else 0
        if isinstance(work, Windows) and not placement.shardable(run):
            return 0
        if isinstance(work, Batches):  # a pool shares out the evaluations only
            shared = min(pace, work.evaluator.cost)
            if work.queue.batch and not size:
                pace, size = shared, len(work.queue.batch.points)
        least = WORK_PER_WORKER if isinstance(work, Batches) else WORK_PER_BLOCK
        shards = min(cpus, placement.most_shards(run), int(shared * size / least)) if size > 1 else 0
        if shards < 2:
            return 0
        left = min(
            run.evaluations_left,
            ((run.stop.generations or math.inf) - tally.nit) * size,
            ((run.stop.seconds or math.inf) - tally.seconds) / pace,
        )
        start = WARM_START_SECONDS if cluster.current() else START_SECONDS
        # A run that may end at any moment first shows that it is a long one.
        open_ended = run.stop.target is not None or (isinstance(run.plan, Procedure) and not run.budget.stated)
        if tally.seconds < self._patience or (open_ended and tally.seconds < 2 * start):
            return 0
        return shards if left * shared * (1 - 1 / min(shards, size)) > 1.5 * start else 0

    def regrets(self) -> bool:
        """Whether a move has made the run slower, as on a busy machine. Only a compiled objective's pace is steady."""
        moved = self._pace_here < math.inf
        if moved and isinstance(self.run.problem.objective, Compiled) and self._pace() > 1.1 * self._pace_here:
            self._patience = 10 * self.run.tally.seconds
            return True
        return False

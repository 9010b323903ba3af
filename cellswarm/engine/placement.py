"""How many shards a run gets. This decides its speed, never its answer."""

from cellswarm.engine import cluster
from cellswarm.engine.evaluators import Local, Pool
from cellswarm.engine.run import Run
from cellswarm.method import Cells
from cellswarm.objectives.base import Called, Compiled

_WORK_PER_SHARD = 0.01  # seconds in each generation; an exchange costs about a tenth of that
_TRIAL_SECONDS = 0.5
_START_SECONDS = 6.0  # of Ray and its actors
_GENES_IN_ONE_PROCESS = 100_000_000


def fused(run: Run) -> bool:
    return isinstance(run.plan, Cells) and isinstance(run.problem.objective, Compiled)


def shardable(run: Run) -> bool:
    """Whether shards hold blocks of cells. Otherwise they are a pool that evaluates."""
    return fused(run) and isinstance(run.plan, Cells) and run.plan.topology != "whole"


def most_shards(run: Run) -> int:
    """A block holds at least `radius` cells."""
    radius = run.plan.radius if shardable(run) and isinstance(run.plan, Cells) else 0
    return run.plan.count // max(1, radius)


def may_move(run: Run) -> bool:
    objective = run.problem.objective
    return run.problem.job.shards is None and (not isinstance(objective, Called) or objective.may_move)


def initial_shards(run: Run, address: str | None) -> int:
    shards = run.problem.job.shards
    if shards is None:
        sent_away = address and isinstance(run.problem.objective, Called)
        too_large = shardable(run) and run.plan.count * run.plan.coding.width > _GENES_IN_ONE_PROCESS
        shards = cluster.cpus() if sent_away or too_large else 0
    return min(shards, most_shards(run))


class Mover:
    """Times a run in this process, to see whether Ray would end it sooner."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._mark()

    def _mark(self) -> None:
        self._nit, self._nfev, self._seconds = self.run.tally.nit, self.run.tally.nfev, self.run.tally.seconds

    def shards_that_pay(self, evaluator: Local | Pool | None) -> int:
        run, tally = self.run, self.run.tally
        seconds, generations, evaluations = (
            tally.seconds - self._seconds,
            tally.nit - self._nit,
            tally.nfev - self._nfev,
        )
        if seconds < _TRIAL_SECONDS or not generations or (evaluator is None and not shardable(run)):
            return 0
        self._mark()
        # A pool shares out the evaluations only.
        work = min(seconds, evaluator.cost * evaluations) if evaluator else seconds
        shards = min(
            cluster.cpus(), most_shards(run), evaluations // generations, int(work / generations / _WORK_PER_SHARD)
        )
        left = min(
            run.evaluations_left * seconds / evaluations,
            ((run.stop.generations or 1e18) - tally.nit) * seconds / generations,
            (run.stop.seconds or 1e18) - tally.seconds,
        )
        return shards if shards > 1 and left * work / seconds * (1 - 1 / shards) > 1.5 * _START_SECONDS else 0

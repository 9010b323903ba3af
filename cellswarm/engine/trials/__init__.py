"""The queue of trials, which owns their ids and their log. The driver, `Optimizer` and the server all use it."""

from cellswarm.engine.state.run import Run
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Log, MemoryLog
from cellswarm.engine.trials.queue import TrialQueue
from cellswarm.engine.trials.stream import StreamQueue
from cellswarm.method import Stream
from cellswarm.objectives.base import Compiled


def queue_for(run: Run, log: Log) -> TrialQueue:
    return StreamQueue(run, log) if isinstance(run.plan, Stream) else GenerationQueue(run, log)


def keeps_trials(run: Run) -> bool:
    """A compiled objective's are kept only where their order is needed for a resume."""
    return isinstance(run.plan, Stream) or not isinstance(run.problem.objective, Compiled)


def queue_in_memory(run: Run) -> TrialQueue:
    return queue_for(run, MemoryLog(run.problem.constraints, run.problem.space.size) if keeps_trials(run) else Log())

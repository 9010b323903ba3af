"""Runs quick generations one after another, and counts them together, as the fused loop counts a window.

The queue takes over ten microseconds for a generation, which is more than a cheap function takes for a few points.
"""

import time
from typing import cast

import numpy as np

from cellswarm.arrays import Array
from cellswarm.engine.evaluators import Local, finished_before
from cellswarm.engine.halting import Halt
from cellswarm.engine.state.run import Run
from cellswarm.engine.state.scoring import with_formulas
from cellswarm.engine.trials.generations import GenerationQueue
from cellswarm.engine.trials.logs import Chunk
from cellswarm.method import Told
from cellswarm.objectives.base import Compiled, Evaluations
from cellswarm.objectives.returned import has_rows_apart
from cellswarm.plans.search import Stepwise
from cellswarm.scores import SUMMARY_WIDTH, VALUE, judge

QUICK_SECONDS = 0.001  # for the evaluations of a generation
_WINDOW_SECONDS, _MOST_GENERATIONS = 0.005, 512
_MOST_GENES = 20_000  # of a generation, past which copying them once more costs more than a window saves


def is_steady(run: Run) -> bool:
    """Whether a generation only needs scoring: the search gets the plain scores, and no stop is pending.

    A best value at the target may be infeasible, or wait to be measured again. Either can change in any generation.
    """
    tally, problem = run.tally, run.problem
    if run.known_points or run.repair or tally.growth or tally.observations or run.open or run.mark.stale:
        return False
    weights_settled = isinstance(problem.objective, Compiled) or problem.weights.are_settled(len(tally.labels))
    return weights_settled and tally.labelled and run.target < tally.score[0, VALUE] < np.inf


def advance(queue: GenerationQueue, evaluator: Local, halt: Halt, most_generations: int) -> Evaluations | None:
    """Run a window of a run that `is_steady`. It ends with any generation at which the run might stop.

    A generation that turns out slow, gives more than numbers, or is interrupted, is not told. What it gave is returned.
    """
    run, clock = queue.run, time.perf_counter
    problem, budget, search, nit = run.problem, run.budget, cast(Stepwise, run.begin()), run.tally.nit
    labels, formulas, sign, decode = tuple(run.tally.labels), problem.constraints, problem.sign, run.plan.coding.points
    weights, horizon, target = problem.weights.of_margins(len(labels)), run.horizon(), run.target
    most_rows = min(QUICK_SECONDS / evaluator.cost, _MOST_GENES / run.plan.coding.width)
    left = min(run.evaluations_left, run.patience_left())
    summaries = np.empty((min(most_generations, run.generations_allowed(), _MOST_GENERATIONS), SUMMARY_WIDTH))
    all_points: list[Array] = []
    all_responses: list[Array] = []
    started, deadline, seconds = time.time(), clock() + _WINDOW_SECONDS, 0.0
    try:
        for generation, summary in enumerate(summaries, nit):
            genomes = search.ask(horizon)
            rows = len(genomes)
            if rows > left or rows > most_rows or not rows:
                break
            points, began = decode(genomes), clock()
            evaluations = halt.interruptibly(evaluator.call, points, generation)
            ended = clock()
            if evaluations is None or halt.signals:
                return evaluator.stamped(finished_before(halt), ended - began)
            if ended - began > QUICK_SECONDS or evaluations.labels != labels or has_rows_apart(evaluations):
                return evaluator.stamped(evaluations, ended - began)
            all_points.append(points.copy())
            all_responses.append(evaluations.responses)
            responses, scores = with_formulas(formulas, points, evaluations.responses), np.empty((rows, 2))
            judge(responses, sign, weights, 0, scores, summary)
            seconds, left = seconds + (ended - began), left - rows
            budget.spent += rows
            search.tell(Told(scores, responses[:, 1:]))
            if not left or summary[VALUE] <= target or search.ended or search.noise or halt.reason or ended > deadline:
                break
    finally:
        if all_points:
            points = np.concatenate(all_points)
            together = Evaluations(np.concatenate(all_responses), labels, started=started, seconds=seconds)
            ids = np.arange(run.mark.next_id, run.mark.next_id + len(points))
            queue.count_window(Chunk(ids, points, together), summaries[: len(all_points)])
    return None

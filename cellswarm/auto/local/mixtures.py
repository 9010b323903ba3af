"""Which few shares to use: one quadratic model of all the shares, as in Scheffé's mixture designs, ranks every choice.

The pairs of ten ingredients take 55 evaluations to measure, where descents in all 120 triples would take thousands.
"""

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import MARGINS, ranking
from cellswarm.search.box import Box
from cellswarm.search.context import Asking, SearchContext

_MOST_TERMS, _POINTS_PER_TERM, _MOST_POINTS_PER_TERM = 1000, 1.2, 4
_CLIMBERS, _CLIMBS, _FIRST_STEP, _LAST_STEP = 256, 32, 0.3, 0.01
_PROBES, _MOST_ROUNDS, _PATIENCE = 8, 15, 4  # patterns in a round; rounds; rounds without a better point
_RIDGE = 1e-9


def is_worth_surveying(context: SearchContext) -> bool:
    terms = _terms(context.box)
    return context.box.has_sparse_shares and not context.noisy and terms <= min(_MOST_TERMS, context.left / 2)


def survey(context: SearchContext, count: int) -> Asking[Floats]:
    """Try the model's best point in each of its best patterns. Returns the best genomes of that many patterns."""
    box, probed, idle = context.box, set[bytes](), 0
    missing = round(_POINTS_PER_TERM * _terms(box)) - len(_data(context)[0])
    if missing > 0:
        yield from context.evaluate_genomes(_uneven(context, missing))
    for _ in range(_MOST_ROUNDS):
        genomes, outcomes = _data(context)
        if len(genomes) < 2 or idle == _PATIENCE:
            break
        before, proposed = context.best_score, _model_minima(context, genomes, outcomes)
        patterns = [box.pattern(genome).tobytes() for genome in proposed]
        rows = [0, *[row for row, pattern in enumerate(patterns) if pattern not in probed][:_PROBES]]
        probed.update(patterns[row] for row in rows)
        yield from context.evaluate_genomes(proposed[sorted(set(rows))])
        idle = idle + 1 if context.best_score is before else 0
    genomes = _data(context)[0]
    return genomes[_first_of_each_pattern(box, genomes)[:count]]


def _terms(box: Box) -> int:
    return box.size * (box.size + 1) // 2


def _uneven(context: SearchContext, count: int) -> Floats:
    """Uniform genes would give shares of about equal size."""
    box = context.box
    return box.genomes(box.low + context.rng.random((count, box.size)) ** np.where(box.of_shares, 3, 1))


def _data(context: SearchContext) -> tuple[Floats, Floats]:
    """The best evaluations that did not fail, best first, less a descent's near twins."""
    genomes, outcomes = context.evaluations()
    order = ranking(outcomes)
    order = order[np.isfinite(outcomes[order]).all(axis=1)]
    distinct = np.unique((genomes[order] / context.box.width).round(3), axis=0, return_index=True)[1]
    kept = order[np.sort(distinct)][: _MOST_POINTS_PER_TERM * _terms(context.box)]
    return genomes[kept], outcomes[kept]


def _model_minima(context: SearchContext, genomes: Floats, outcomes: Floats) -> Floats:
    """Many climbers descend on models of the value and the margins. The best of each pattern, best first."""
    box, rng = context.box, context.rng
    heights = outcomes[:, VALUE] - outcomes[:, VALUE].min()
    weights = 1 / (1 + heights / (np.median(heights) or 1.0))[:, None]
    design, middle = weights * _features(box, genomes), np.median(outcomes[:, VALUE:], axis=0)
    normal = design.T @ design + _RIDGE * len(design) * np.eye(design.shape[1])
    coefficients = np.linalg.solve(normal, design.T @ (weights * (outcomes[:, VALUE:] - middle)))

    def scores_of(candidates: Floats) -> Floats:
        predicted = _features(box, candidates) @ coefficients + middle
        return np.column_stack([np.maximum(predicted[:, MARGINS - VALUE :], 0).sum(axis=1), predicted[:, 0]])

    climbers = np.vstack([genomes[:1], box.exchanges(rng, genomes[0], _CLIMBERS // 2), _uneven(context, _CLIMBERS)])
    scores, may_exchange = scores_of(climbers), rng.random((len(climbers), 1)) < 0.3
    for step in np.geomspace(_FIRST_STEP, _LAST_STEP, _CLIMBS):
        moves = step * rng.standard_normal(climbers.shape) * (may_exchange | ~box.of_shares | (climbers > 0))
        tried = box.snapped(climbers + moves * box.width)
        new = scores_of(tried)
        is_tie = new[:, VIOLATION] == scores[:, VIOLATION]
        better = np.where(is_tie, new[:, VALUE] < scores[:, VALUE], new[:, VIOLATION] < scores[:, VIOLATION])
        climbers[better], scores[better] = tried[better], new[better]
    climbers = climbers[ranking(scores)]
    return climbers[_first_of_each_pattern(box, climbers)]


def _features(box: Box, genomes: Floats) -> Floats:
    points = np.column_stack([genomes / box.width - box.low, np.ones(len(genomes))])
    rows, columns = np.triu_indices(box.size + 1)
    return points[:, rows] * points[:, columns]


def _first_of_each_pattern(box: Box, genomes: Floats) -> Ints:
    return np.sort(np.unique(box.pattern(genomes), axis=0, return_index=True)[1])

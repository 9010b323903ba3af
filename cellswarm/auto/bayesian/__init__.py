"""For small budgets: each point is the one from which a Gaussian process expects the most improvement."""

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.auto.bayesian.constraint_models import ConstraintModels
from cellswarm.auto.bayesian.kriging import Kriging, distinct_rows, expected_improvement
from cellswarm.scores import VALUE, VIOLATION
from cellswarm.search.archive import ranking
from cellswarm.search.context import Asking, SearchContext

MOST_GENES, MOST_WITH_ABSENT = 20, 100
_MOST_POINTS = 120  # in the model, whose cost grows as their cube
_CANDIDATES = 120


class Models:
    """They are kept from point to point, since each fit starts from the lengths of the last."""

    def __init__(self, context: SearchContext) -> None:
        self.of_rank, self.of_constraints = Kriging(context.box.unordered, context.noisy), ConstraintModels(context)


def search_by_model(context: SearchContext, evaluations: int) -> Asking[None]:
    """Spend about that many evaluations."""
    models, end = Models(context), context.spent + evaluations
    while context.spent < end and not context.exhausted:
        chosen = promising_genomes(context, models, 1, np.empty((0, context.box.size)))
        yield from context.evaluate_genomes(chosen) if len(chosen) else context.explore(1)


def promising_genomes(context: SearchContext, models: Models, count: int, under_way: Floats) -> Floats:
    """Fit the model, and choose up to `count` genomes, apart from each other and from those under way."""
    width = context.box.width
    if context.constrained and not context.noisy and models.of_constraints.fit():
        model, (genomes, promise) = models.of_constraints.of_value, models.of_constraints.candidates()
    else:
        model, (points, values) = models.of_rank, _data(context)
        model.fit(points, values)
        means = model.predict(points)[0]
        leaders = points[means.argsort()[:4]]
        context.favourite = leaders[0]
        genomes, promise = _candidates(context, model, leaders, means.min())
    if not len(genomes):
        return genomes
    promise *= (1 - model.correlations(genomes / width, under_way[-_MOST_POINTS:] / width)).prod(axis=1)
    chosen = [promise.argmax()]
    for _ in range(1, count):
        promise *= 1 - model.correlations(genomes / width, genomes[chosen[-1:]] / width)[:, 0]
        chosen.append(promise.argmax())
    return genomes[chosen]


def _data(context: SearchContext) -> tuple[Floats, Floats]:
    """The best distinct evaluations, and their values, which are standardised on a scale that compresses bad ones."""
    genomes, outcomes = context.evaluations()
    order = ranking(outcomes)
    points = genomes[order] / context.box.width
    kept = distinct_rows(points)[:_MOST_POINTS]
    outcomes = outcomes[order[kept]]
    feasible = outcomes[:, VIOLATION] == 0
    heights = outcomes[feasible, VALUE] - outcomes[0, VALUE]
    typical = np.median(heights[heights > 0]) if heights.any() else 1.0
    values = np.log1p(np.minimum(heights / typical, 1e6))
    # Points that break constraints, and then failures, follow in their order.
    values = np.append(values, values.max(initial=0.0) + np.linspace(0.1, 1, len(outcomes) - len(values)))
    return points[kept], (values - values.mean()) / (values.std() or 1.0)


def _candidates(context: SearchContext, model: Kriging, leaders: Floats, lowest: float) -> tuple[Floats, Floats]:
    """Random genomes, which close in on the most promising so far, and the improvement expected of each."""
    box, rng = context.box, context.rng
    near = [box.around(rng, leader, _CANDIDATES // rank, 0.003) for rank, leader in enumerate(leaders, 1)]
    candidates = np.vstack([box.uniform(rng, _CANDIDATES), *near])
    genomes, promise = np.empty((0, box.size)), np.empty(0)
    for _ in range(4):
        fresh = box.genomes(candidates) if context.noisy else context.archive.unseen(box.genomes(candidates))
        means, deviations = model.predict(fresh / box.width)
        expected = expected_improvement((lowest - means) / deviations, deviations)
        genomes, promise = np.vstack([genomes, fresh]), np.append(promise, expected)
        if not len(genomes):
            break
        candidates = box.around(rng, genomes[promise.argmax()] / box.width, _CANDIDATES, 0.003)
    return genomes, promise

"""How `auto` begins, once its first points differ in value: the cheap bets that often settle a problem."""

from cellswarm.auto import axes, bayesian
from cellswarm.auto.descents import Descents
from cellswarm.auto.local import mixtures
from cellswarm.auto.starts import spans_decades
from cellswarm.scores import VIOLATION
from cellswarm.search.archive import ranking
from cellswarm.search.context import Asking, SearchContext, score_of
from cellswarm.search.gaussian import rates

_SMALL_BUDGET, _MODEST_BUDGET = 300, 1000
_MOST_MODELLED = 150


def first_points(context: SearchContext) -> int:
    return min(max(context.box.size // 2 + 2, 6), 20)


def open_search(context: SearchContext, descents: Descents) -> Asking[None]:
    modelled, context.favourite = modelled_evaluations(context), context.best
    yield from _recombine(context)
    if context.noisy:
        yield from bayesian.search_by_model(context, modelled)
        return
    if descents.allowance.suits_the_opening:
        yield from _open_on_models(context, descents, modelled)
        return
    if mixtures.is_worth_surveying(context):
        yield from descents.polish()
    if modelled:
        # A descent holds the discrete genes still, and could spend the budget on values at which nothing is feasible.
        if not len(context.box.discrete) or (context.constrained and context.best_score[VIOLATION] == 0):
            yield from descents.open()
        yield from bayesian.search_by_model(context, modelled)
    if not context.constrained:
        yield from _search_axes_of_a_sum(context)
    if descents.unpolished:
        yield from descents.open()
    if context.constrained and not len(context.box.discrete):
        yield from descents.open_widely()


def _open_on_models(context: SearchContext, descents: Descents, modelled: int) -> Asking[None]:
    """On a small budget, the Gaussian process then takes turns with descents."""
    if not context.constrained:
        yield from descents.scout()
        yield from _search_axes_of_a_sum(context)
    yield from descents.open()
    turn = context.box.size + 4
    for _ in range(modelled // (2 * turn)):
        before = score_of(context.best_score)
        yield from bayesian.search_by_model(context, turn)
        yield from descents.open() if score_of(context.best_score) < before else descents.step()
    if context.constrained or spans_decades(context):
        yield from descents.open_widely()
        yield from descents.polish()


def _search_axes_of_a_sum(context: SearchContext) -> Asking[None]:
    if (yield from axes.genes_add_up(context)):
        yield from axes.search_axes(context)


def modelled_evaluations(context: SearchContext) -> int:
    """A Gaussian process takes milliseconds per point, which is worth it only where evaluations are few."""
    budget = context.stated_budget
    if context.box.usual_size > bayesian.MOST_GENES or context.box.size > bayesian.MOST_WITH_ABSENT:
        return 0
    if budget and budget <= _SMALL_BUDGET:
        return _MOST_MODELLED
    return _MOST_MODELLED // 2 if len(context.box.discrete) and (budget or 0) <= _MODEST_BUDGET else 0


def _recombine(context: SearchContext) -> Asking[None]:
    """Try the weighted mean of the better points so far, as a generation of the correlated automata would."""
    genomes, outcomes = context.evaluations()
    order = ranking(outcomes)[: first_points(context)]
    if len(order) >= 4:
        weights = rates(context.box.size, len(order)).weights[: len(order) // 2]
        yield from context.evaluate((weights @ genomes[order[: len(weights)]] / context.box.width)[None])

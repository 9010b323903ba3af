"""How `auto` begins, once its first points differ in value: the cheap bets that often settle a problem."""

from cellswarm.auto import axes, bayesian
from cellswarm.auto.descents import Descents
from cellswarm.search.arena import Arena, Asking, ranking
from cellswarm.search.gaussian import rates

_SMALL_BUDGET, _MODEST_BUDGET = 300, 1000
_MOST_MODELLED = 150


def first_points(arena: Arena) -> int:
    return min(max(arena.box.size // 2 + 2, 6), 20)


def open_search(arena: Arena, descents: Descents) -> Asking[None]:
    modelled, arena.favourite = _modelled_evaluations(arena), arena.best
    yield from _recombine(arena)
    if arena.noisy:
        yield from bayesian.search_by_model(arena, modelled)
        return
    if modelled:
        if arena.constrained or not len(arena.box.discrete):
            yield from descents.open()
        yield from bayesian.search_by_model(arena, modelled)
    if not arena.constrained and (yield from axes.genes_add_up(arena)):
        yield from axes.search_axes(arena)
    if descents.unpolished:
        yield from descents.open()


def _modelled_evaluations(arena: Arena) -> int:
    """A Gaussian process takes milliseconds per point, which is worth it only where evaluations are few."""
    budget = arena.stated_budget
    if arena.box.size > bayesian.MOST_GENES:
        return 0
    if budget and budget <= _SMALL_BUDGET:
        return _MOST_MODELLED
    return _MOST_MODELLED // 2 if len(arena.box.discrete) and (budget or 0) <= _MODEST_BUDGET else 0


def _recombine(arena: Arena) -> Asking[None]:
    """Try the weighted mean of the better points so far, as a generation of the correlated automata would."""
    archive = arena.archive
    order = ranking(archive.outcomes[: archive.count])[: first_points(arena)]
    if len(order) >= 4:
        weights = rates(arena.box.size, len(order)).weights[: len(order) // 2]
        yield from arena.evaluate((weights @ archive.genomes[order[: len(weights)]] / arena.box.width)[None])

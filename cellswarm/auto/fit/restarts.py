"""Where a fit's next descent starts: anywhere, or at the leading fit with a few parameters replaced."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.auto.fit.differences import Differences, norm, row_norms
from cellswarm.auto.local.section import Section
from cellswarm.search.context import Asking, SearchContext
from cellswarm.search.state import Stateful

_SHARES = {"scan": 0.62, "hop": 0.08, "nearby": 0.07, "swap": 0.03, "anywhere": 0.2}
_CHOICE = 5  # points drawn anywhere, of which a descent takes the best
_MOST_DECADES = 6
_HORIZONS = 1 / 6, 0.4  # as shares of the residuals
_SCANNED_PER_GENE, _MOST_SCANNED, _MOST_REPLACED = 2.5, 64, 3
_MOST_NUMBERS = 10_000_000  # in the residuals of one scan
_MOST_SWAPPED = 50  # genes, among whose pairs one is chosen
_IDLE_EFFECT = 0.01  # as a share of the residuals' length


class Restart(NamedTuple):
    point: Floats
    residuals: Floats | None = None
    horizons: tuple[int, ...] = ()


class Lead(Stateful):
    """The best fit of the present round. Its value is infinite until the round has one."""

    saved = ("point", "residuals", "jacobian", "value")

    def __init__(self) -> None:
        self.point, self.residuals = np.empty(0), np.empty(0)
        self.jacobian: Floats = np.empty((0, 0))
        self.value = np.inf

    def idle_genes(self, context: SearchContext) -> Array:
        """The real genes that do next to nothing there, or lie on a bound: a term has dropped out."""
        section = Section(context, self.point)
        effects = row_norms(self.jacobian) * np.maximum(Differences(section).sizes(section.start), 1e-3)
        room = np.minimum(section.start - section.low, section.high - section.start)
        return (effects < _IDLE_EFFECT * norm(self.residuals)) | (room < 1e-12)


def restart(context: SearchContext, lead: Lead) -> Asking[Restart]:
    box, rng = context.box, context.rng
    kind = rng.choice(list(_SHARES), p=list(_SHARES.values())) if lead.value < np.inf else "anywhere"
    if kind == "scan":
        return (yield from _scanned(context, lead))
    if kind == "hop":
        replaced = rng.permutation(box.size) <= rng.integers((box.size + 1) // 2)
        replaced[box.reals] |= lead.idle_genes(context)
        return Restart(np.where(replaced, _drawn(context, 1)[0], lead.point))
    if kind == "nearby":
        return Restart(box.around(rng, lead.point, 1, 0.05)[0])
    if kind == "swap" and len(swapped := _swapped(context, lead.point)):
        return Restart(swapped[0])
    return (yield from _anywhere(context))


def _drawn(context: SearchContext, count: int) -> Floats:
    """Bounds are often generous by powers of ten, so many points are drawn toward zero."""
    box, rng = context.box, context.rng
    origin, decades = box.clipped(np.zeros(box.size)), _MOST_DECADES * rng.random((count, 1)) ** 2.5
    decades = np.where(box.log_scaled, 0.0, decades * rng.random((count, box.size)))
    return origin + (box.latin(rng, count) - origin) * 10**-decades


def _anywhere(context: SearchContext) -> Asking[Restart]:
    points = _drawn(context, _CHOICE)
    rows = yield from Differences(Section(context, context.best)).residuals_of_whole(points)
    counts = (int(share * rows.shape[1]) for share in _HORIZONS) if context.rng.random() < 0.6 else ()
    horizons = tuple(count for count in counts if count > context.box.size)
    lengths = row_norms(rows[:, : min(horizons, default=None)])
    best = np.where(np.isnan(lengths), np.inf, lengths).argmin()
    return Restart(points[best], rows[best], horizons)


def _scanned(context: SearchContext, lead: Lead) -> Asking[Restart]:
    """Of many changes to the lead, the one whose shape explains most of what the other genes cannot.

    This finds a missing peak or frequency at one evaluation per guess, although its height is still wrong.
    """
    section, idle = Section(context, lead.point), lead.idle_genes(context)
    differences, best, residuals, working = Differences(section), section.start, lead.residuals, lead.jacobian[~idle]
    count = max(4, min(int(_SCANNED_PER_GENE * len(best)), _MOST_SCANNED, _MOST_NUMBERS // len(residuals)))
    points = np.where(_replaced(context.rng, idle, count), _drawn(context, count)[:, context.box.reals], best)
    rows = yield from differences.residuals(points)
    changes = rows - residuals
    left_over, shapes = np.split(_unexplained(np.vstack([residuals, changes]), working), [1])
    merits = -(shapes @ left_over[0]) / (row_norms(shapes) + 0.01 * row_norms(changes) + 1e-6 * norm(left_over[0]))
    chosen = np.where(np.isnan(merits), -np.inf, merits).argmax()
    return Restart(section.whole(points)[chosen], rows[chosen])


def _replaced(rng: np.random.Generator, idle: Array, count: int) -> Array:
    """Which genes each of that many points replaces. The parameters of one term are usually listed together."""
    genes = np.arange(len(idle))
    neighbouring = (genes - rng.integers(len(idle), size=(count, 1))) % len(idle)
    scattered = rng.permuted(np.tile(genes, (count, 1)), axis=1)
    order = np.where(rng.random((count, 1)) < 0.7, neighbouring, scattered)
    few = order <= rng.integers(_MOST_REPLACED, size=(count, 1))
    if not idle.any():
        return few
    kinds = rng.random((count, 1))
    return (idle & (kinds < 0.7)) | (few & (kinds > 0.35))


def _unexplained(rows: Floats, slopes: Floats) -> Floats:
    """The part of each row that no combination of the slopes gives."""
    slopes = np.nan_to_num(slopes / row_norms(slopes)[:, None], posinf=0.0, neginf=0.0)
    _, singular, basis = np.linalg.svd(slopes, full_matrices=False)
    basis = basis[singular > 1e-6]
    return rows - rows @ basis.T @ basis


def _swapped(context: SearchContext, best: Floats) -> Floats:
    """The best point with the values of two genes exchanged, if any fit each other's bounds.

    A fit's terms are often alike, and a descent cannot make two of them trade places.
    """
    box = context.box
    genes = context.rng.permutation(box.size)[:_MOST_SWAPPED]
    placed = (best * box.width)[genes, None] / box.width[genes]  # row's value in column's place
    fits = (box.low[genes] < placed) & (placed < box.high[genes])
    pairs = np.argwhere(np.triu(fits & fits.T, 1))
    if not len(pairs):
        return np.empty((0, box.size))
    (one, other), point = context.rng.choice(pairs), best.copy()
    point[genes[one]], point[genes[other]] = placed[other, one], placed[one, other]
    return point[None]

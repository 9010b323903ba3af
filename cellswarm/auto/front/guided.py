"""Moves from a point of the front, chosen by what a local model expects them to gain."""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.spatial.distance import cdist

from cellswarm.arrays import Floats, Ints
from cellswarm.auto.front.archive import FrontArchive
from cellswarm.auto.front.gain import gains, with_point
from cellswarm.auto.front.model import LocalModel, neighbours_of
from cellswarm.scores import VALUE
from cellswarm.search.box import Box

_CANDIDATES = 48  # of each kind
_MOST_NEIGHBOURS, _MOST_INDICATORS = 120, 200
_NEIGHBOURS_PER_TERM = 1.4  # of a quadratic
_CORRECTING = 0.9  # the chance that a near miss of an equality is corrected
_FAR_OFF = 1e3  # in extents of the front
_DESCENT_STEPS, _MIXING = 8, 0.01
_TOWARD_CANDIDATE = 0.6  # the chance that a descent aims beyond the best candidate, and not at the anchor
_LEAST_MERIT = 0.5  # of a round's further proposals, as a share of the first one's
_INFEASIBLE = -1e6  # below every feasible candidate's merit


class Guided:
    """One round: a centre, a model around it, and the best of many candidates. `reach` scales its moves."""

    def __init__(self, archive: FrontArchive, box: Box, rng: np.random.Generator, reach: float) -> None:
        self._archive, self._box, self._rng = archive, box, rng
        self._anchor = archive.anchor(rng)
        centre, valid = archive.row_at(self._anchor, rng), archive.scores[:, VALUE] < np.inf
        self._equalities = archive.equalities()
        # No long move meets an equality at once, so one that was otherwise good is corrected.
        missed = archive.near_miss() if self._equalities.any() and rng.random() < _CORRECTING else None
        centre = centre if missed is None else missed
        genes, self._all_places = box.size, self._places(archive.points)
        count = min(
            max(int(_NEIGHBOURS_PER_TERM / 2 * (genes + 1) * (genes + 2)), 16), 6 * genes + 10, _MOST_NEIGHBOURS
        )
        self._rows = rows = neighbours_of(centre, self._all_places, np.flatnonzero(valid), count)
        self._centre, self._failed = archive.points[centre], np.flatnonzero(~valid)
        margins = archive.margins[rows]
        margins = margins / np.maximum(np.abs(margins).mean(axis=0), 1e-300)
        self._model = LocalModel(self._all_places[rows], np.hstack([archive.scaled(rows), margins]))
        self._caution = self._model.errors[archive.objectives :] * 10 ** rng.uniform(-3, 0)
        usual = self._model.distances[min(len(rows) - 1, genes // 2 + 2)] or 0.3
        self._step = min(reach * usual * 2 ** rng.uniform(-1, 1) / np.sqrt(genes), 1.0)
        """Per gene."""
        self._caution[self._equalities], self._corrects = 0.0, missed is not None
        if self._corrects:
            slopes = np.linalg.norm(self._model.slopes(self._all_places[centre])[archive.objectives :], axis=1)
            self._step = float(np.fmin(2 * (margins[0] / (slopes + 1e-300)).max(), 1.0))

    def proposals(self, count: int, awaited: list[Floats]) -> list[tuple[Floats, Floats]]:
        """Up to that many points, with their expected values. `awaited` are those of trials under way."""
        archive = self._archive
        front = archive.scaled(archive.front)
        for values in awaited if len(front) else ():
            front = with_point(front, (values - archive.best) / archive.extent)
        if self._equalities.any():
            return [self._along_equalities(front)]
        points, responses = self._judged(self._candidates())
        best = self._merits(responses, front).argmax()
        towards = responses[best, : archive.objectives] if self._rng.random() < _TOWARD_CANDIDATE else self._anchor
        descended = self._descended(points[best], towards)
        more_points, more_responses = self._judged(self._near(descended))
        points, responses = np.vstack([points, more_points]), np.vstack([responses, more_responses])
        found: list[tuple[Floats, Floats]] = []
        merits = self._merits(responses, front)
        first_merit = merits.max()
        shortlist = np.argsort(-merits, kind="stable")[: 8 * count]
        points, responses, merits = points[shortlist], responses[shortlist], merits[shortlist]
        while not found or (len(found) < count and merits.max() > max(0.0, _LEAST_MERIT * first_merit)):
            best = merits.argmax()
            values = responses[best, : archive.objectives]
            found.append((points[best], archive.best + archive.extent * values))
            if not len(front):
                break
            front = with_point(front, values)
            merits = self._merits(responses, front)
        return found

    def _along_equalities(self, front: Floats) -> tuple[Floats, Floats]:
        """Random candidates never meet an equality, so a descent goes toward an end, or from between two points."""
        archive, start = self._archive, self._centre
        if not self._corrects and len(front):
            rng, self._step = self._rng, 0.3 * 0.1 ** self._rng.random()  # corrections crowd the centre's neighbours
            if rng.random() < 0.5:
                end = np.full(archive.objectives, _FAR_OFF)
                end[self._anchor.argmin()] = -_FAR_OFF
                return self._descended(start, end), np.full(archive.objectives, np.nan)
            start = start + rng.random() * (archive.points[archive.row_at(archive.anchor(rng), rng)] - start)
        values = self._model.predict(self._places(start[None]))[0, : archive.objectives]
        return self._descended(start, values), archive.best + archive.extent * values

    def _places(self, points: Floats) -> Floats:
        """Where the model sees points. Each choice among three or more has an axis of its own, after the genes."""
        box = self._box
        choices = np.flatnonzero(box.unordered & (box.levels > 2))
        if not len(choices) or box.levels[choices].sum() > _MOST_INDICATORS:
            return points
        taken = np.rint(points[:, choices] * box.width[choices])
        indicators = [taken[:, [at]] == np.arange(box.levels[gene]) for at, gene in enumerate(choices)]
        places = np.hstack([points, *(0.5 * part for part in indicators)])
        places[:, choices] = 0.0
        return places

    def _front_mates(self, count: int) -> Floats:
        """Points of the front, most of them close to the centre."""
        archive = self._archive
        rows: Ints = archive.front if len(archive.front) > 2 else self._rows
        offsets = archive.points[rows] - self._centre
        order = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
        most = min(len(rows), 8 + len(rows) // 10)
        return archive.points[rows[order[self._rng.integers(most, size=count)]]]

    def _candidates(self) -> Floats:
        rng, box, count = self._rng, self._box, _CANDIDATES
        one, other = np.split(self._front_mates(2 * count), 2)
        between = one + rng.uniform(-0.4, 1.0, (count, 1)) * (other - one)
        steps = self._step * rng.standard_normal((count, box.size)) * rng.random((count, 1))
        few_genes = box.around(rng, self._centre, count // 2) - self._centre
        if not len(box.discrete):
            few_genes = few_genes.clip(-3 * self._step, 3 * self._step)
        return np.vstack([between, self._centre + steps, self._centre + few_genes])

    def _near(self, point: Floats) -> Floats:
        """The point, and others along the front from it."""
        rng, count = self._rng, _CANDIDATES // 2
        one, other = np.split(self._front_mates(2 * count), 2)
        return np.vstack([point, point + rng.random((count, 1)) * (one - other)])

    def _judged(self, points: Floats) -> tuple[Floats, Floats]:
        """The nearest valid points, and their expected responses; NaN for one that is old, or likely to fail."""
        box = self._box
        points = box.genomes(points) / box.width
        places = self._places(points)
        responses = self._model.predict(places)
        nearest = _nearest(places, self._all_places[self._rows])
        useless = nearest < 1e-14
        if len(self._failed):
            failures = self._all_places[self._failed]
            closest = np.argsort(_nearest(failures, self._all_places[self._rows[:1]]), kind="stable")[:50]
            useless |= _nearest(places, failures[closest]) < nearest
        responses[useless] = np.nan
        return points, responses

    def _merits(self, responses: Floats, front: Floats) -> Floats:
        count = self._archive.objectives
        breach = np.maximum(responses[:, count:] + self._caution / 2 - 1e-9, 0.0).sum(axis=1)
        merits = gains(responses[:, :count], front) if len(front) else -responses[:, :count].sum(axis=1)
        merits = np.where(breach > 0, _INFEASIBLE * (1 + breach), np.maximum(merits, _INFEASIBLE))
        return np.where(np.isnan(responses[:, 0]), -np.inf, merits)

    def _descended(self, start: Floats, anchor: Floats) -> Floats:
        """On the model, within a step of `start`: the feasible point whose values lie furthest below the anchor."""
        box, model, count, step = self._box, self._model, self._archive.objectives, self._step
        genes, place = np.flatnonzero(~box.unordered), self._places(start[None])[0]
        first, slopes = model.predict(place[None])[0], model.slopes(place)[:, genes]
        sizes = step * np.linalg.norm(slopes, axis=1)
        sizes[:count] = sizes[:count].max(initial=0.0)
        if not (len(genes) and np.isfinite(first).all() and 0 < sizes[0] < np.inf):
            return start
        sizes = np.maximum(sizes, 1e-6 * np.abs(first) + 1e-300)
        limits = np.append(anchor + (first[:count] - anchor).max(), -self._caution)
        is_objective = np.arange(len(first)) < count
        # A little of the other objectives joins each, or the descent would leave them wherever they are.
        mixing = np.eye(len(first)) + _MIXING * np.outer(is_objective, is_objective)

        def moved(unknowns: Floats) -> Floats:
            """The unknowns are the move in steps, and last the level of the objectives."""
            there = place.copy()
            there[genes] += step * unknowns[:-1]
            return there

        def room(unknowns: Floats) -> Floats:
            changes = mixing @ (model.predict(moved(unknowns)[None])[0] - first)
            return (limits - first - changes) / sizes + is_objective * unknowns[-1]

        def room_slopes(unknowns: Floats) -> Floats:
            by_gene = mixing @ model.slopes(moved(unknowns))[:, genes] * (-step / sizes[:, None])
            return np.hstack([by_gene, is_objective[:, None]])

        level = np.append(np.zeros(len(genes)), 1.0)
        low, high = (((side - start)[genes] / step).clip(-1, 1) for side in (box.low, box.high))
        found = minimize(
            lambda unknowns: unknowns[-1],
            np.zeros(len(level)),
            jac=lambda unknowns: level,
            method="SLSQP",
            bounds=Bounds(np.append(low, -np.inf), np.append(high, np.inf)),
            constraints={"type": "ineq", "fun": room, "jac": room_slopes},
            options={"maxiter": _DESCENT_STEPS, "ftol": 1e-9 if self._equalities.any() else 1e-4},
        )
        point = start.copy()
        point[genes] += step * np.nan_to_num(found.x[:-1])
        return point


def _nearest(places: Floats, others: Floats) -> Floats:
    """The squared distance from each place to the nearest of the others."""
    return cdist(places, others, "sqeuclidean").min(axis=1)

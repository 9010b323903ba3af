"""Each variable's share in how the value varies over the whole box.

A model is fitted to the trials, and Sobol's total effects are measured on it. A search crowds its trials
around the best point, where they say little about the box, so only trials that lie apart are used.
"""

import importlib
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.native.one_thread import on_one_thread
from cellswarm.pictures.sample import Sample, in_box
from cellswarm.space import CHOICE, DISCRETE, LOGARITHMIC, STEPPED, Slots, Space

MOST_VARIABLES = 40
_MOST_TRIALS, _MOST_CHOICES = 200, 30
_FEWEST_TRIALS, _TRIALS_PER_VARIABLE = 8, 2  # are added up
_NEAREST = 0.05  # two trials count as one if they are closer, in widths of the box
_LEAST_EXPLAINED = 0.6  # and more is asked of few trials, among which a model may be lucky
_DRAWS = 2048


class Importance(NamedTuple):
    shares: dict[str, float] = {}
    """The largest first. It is empty if the trials do not support any."""
    basis: str = ""
    """A sentence on what the shares rest on, or on why there are none."""


_measured_samples: WeakKeyDictionary[Sample, Importance] = WeakKeyDictionary()  # several pictures of a page ask


def importance_in(sample: Sample) -> Importance:
    if sample not in _measured_samples:
        _measured_samples[sample] = _importance(sample)
    return _measured_samples[sample]


def _importance(sample: Sample) -> Importance:
    if not sample:
        return Importance(basis="Only a function, a command or an external objective keeps its trials.")
    space = sample.space
    if space.orderings or space.shares:
        return Importance(basis="The elements of a permutation or of shares cannot change one at a time.")
    choices = space.levels[space.kinds == CHOICE]
    if space.genes > MOST_VARIABLES or choices.max(initial=0) > _MOST_CHOICES:
        return Importance(basis=f"It is measured for up to {MOST_VARIABLES} variables and {_MOST_CHOICES} choices.")
    features = _features(space, sample.points) if space.genes else sample.points[:, :0]
    apart, needed = _apart(features), _FEWEST_TRIALS + _TRIALS_PER_VARIABLE * features.shape[1]
    if len(apart) < needed:
        return Importance(basis=f"It needs {needed} trials that lie apart and gave a value, and has {len(apart)}.")
    columns = sample.values[apart].reshape(len(apart), -1).T  # one for each objective
    columns = columns / np.maximum(np.abs(columns).max(axis=1, keepdims=True), 5e-324)
    if not (varied := [(values - values.mean()) / values.std() for values in columns if values.std()]):
        return Importance(basis="The trials all have the same value.")

    importlib.import_module("scipy.linalg")  # so that its BLAS is held to one thread too
    measured = [on_one_thread(_measured, space, features[apart], values) for values in varied]
    explained = min(share for _, share in measured)
    if explained < _LEAST_EXPLAINED + features.shape[1] / len(apart):
        return Importance(basis=f"A model of {len(apart)} trials does not yet predict the value across the bounds.")
    shares = np.zeros(space.size)
    shares[space.free] = np.mean([effects / effects.sum() for effects, _ in measured], axis=0)
    listed = space.free if space.size > 2 * MOST_VARIABLES else range(space.size)
    named = {space.name_of(slot): float(shares[slot]) for slot in sorted(listed, key=lambda slot: -shares[slot])}
    return Importance(named, f"A model of {len(apart)} trials explains about {explained:.0%} of that variation.")


def _features(space: Space, points: Floats) -> Floats:
    """What the model is shown. Choices have no order, so each has a column of its own."""
    points = points.copy()
    space.blank_absent(points)
    shares = in_box(space, points, space.free)
    columns = [
        np.eye(levels)[points[:, slot].astype(int)] if kind == CHOICE and levels > 2 else shares[:, [gene]]
        for gene, (slot, kind, levels) in enumerate(zip(space.free, space.kinds, space.levels, strict=True))
    ]
    return np.hstack(columns)


def _apart(features: Floats) -> Ints:
    """Trials chosen one by one, each the furthest from those before it."""
    chosen: list[int] = []
    distances = np.full(len(features), np.inf)
    while len(chosen) < _MOST_TRIALS and distances.max(initial=0) > _NEAREST:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(features - features[chosen[-1]], axis=1))
    return np.array(chosen, np.int64)


class _Model(NamedTuple):
    predict: Callable[[Floats], Floats]
    left_out_errors: Floats
    """By how much it misses each trial when it is fitted without that one."""
    doubt: float = 0.0
    """The variance that it ascribes to its own predictions."""


def _measured(space: Space, features: Floats, values: Floats) -> tuple[Floats, float]:
    """Each gene's total effect on the better model, and the share of the value's variance that this explains."""
    from scipy.stats import qmc
    from sklearn.metrics import pairwise_distances_argmin

    draws = qmc.Sobol(2 * space.genes, seed=0).random(_DRAWS)
    first, second = (_drawn_points(space, half) for half in np.hsplit(draws, 2))
    box = _features(space, first)
    nearest = pairwise_distances_argmin(box, features)

    def unexplained(model: _Model) -> float:
        """A trial's error counts for as much of the box as lies nearest to it."""
        return max(model.doubt, float(np.mean(model.left_out_errors[nearest] ** 2)))

    model = min(_gaussian_process(features, values, box), _forest(features, values), key=unexplained)
    predicted = model.predict(box)
    # Jansen's estimate: how far the value moves when one gene alone is drawn again.
    redrawn = (_features(space, np.where(np.arange(space.size) == slot, second, first)) for slot in space.free)
    effects = np.array([np.mean((model.predict(points) - predicted) ** 2) for points in redrawn])
    return effects, float(predicted.var() / (predicted.var() + unexplained(model) + 1e-12))


def _gaussian_process(features: Floats, values: Floats, box: Floats) -> _Model:
    """It learns a smooth function from few trials."""
    from scipy.optimize import minimize
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def briefly(loss: Any, start: Floats, bounds: Floats) -> tuple[Floats, float]:
        found = minimize(loss, start, jac=True, bounds=bounds, options={"maxfun": 40, "ftol": 1e-4})
        return found.x, found.fun

    smooth = kernels.Matern(np.ones(features.shape[1]), (0.05, 100.0), nu=2.5)
    kernel = kernels.ConstantKernel(1.0, (0.1, 1e4)) * smooth + kernels.WhiteKernel(0.05, (1e-4, 2.0))
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # an idle variable ends at a bound
        process = GaussianProcessRegressor(kernel, optimizer=briefly).fit(features, values)
    errors = process.alpha_ / np.linalg.inv(process.kernel_(features)).diagonal()
    return _Model(process.predict, errors, float(np.mean(process.predict(box, return_std=True)[1] ** 2)))


def _forest(features: Floats, values: Floats) -> _Model:
    """It learns steps and plateaus."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(60, oob_score=True, random_state=0).fit(features, values)
    return _Model(forest.predict, values - forest.oob_prediction_)


def _drawn_points(space: Space, draws: Floats) -> Floats:
    """Points that are spread evenly over the box, from a number between 0 and 1 for each gene."""
    slots = Slots._make(column[space.free] for column in space.slots)
    genes = space.low + draws * (space.high - space.low)
    logarithmic = np.isin(slots.kind, LOGARITHMIC)
    genes[:, logarithmic] = np.exp(genes[:, logarithmic])
    genes = np.where(np.isin(slots.kind, DISCRETE), np.rint(genes), genes)
    stepped = (slots.origin + genes * slots.step) / slots.scale
    points = np.tile(space.slots.low, (len(draws), 1))
    points[:, space.free] = np.where(slots.kind == STEPPED, stepped, genes).clip(slots.low, slots.high)
    return points

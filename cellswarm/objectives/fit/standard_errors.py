"""Standard errors of a least-squares fit, from its Jacobian. Nothing here evaluates the model."""

from typing import NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.objectives.fit.derivatives import Jacobian

_USABLE_ERROR = 1e-2  # of a column of the Jacobian
_ABOVE_NOISE = 10  # how far a singular value must exceed what the Jacobian's errors could make of zero
_DEPENDENT = 1e-6  # a singular value of unit gradients below this means that they repeat each other
_HELD = 1e-9  # a unit gradient with a smaller component in the free directions cannot change
_UNDETERMINED = 1e-4  # a unit gradient with a larger component in the undetermined directions is undetermined
# A search ends close to a limit, not on it. A limit is reached if the gap is below both of these shares.
_SHARE_OF_ERROR, _SHARE_OF_BOX = 1e-3, 1e-5
_SHARE_OF_BOX_ALONE = 1e-9  # where there is no standard error to compare with


class Limits(NamedTuple):
    """The constraints at the best point, a row each."""

    margins: Floats
    """Negative where the constraint holds with room."""
    gradients: Floats
    equalities: Array
    """Which of them bind whatever their margin."""


class Uncertainty(NamedTuple):
    standard_errors: Floats
    """NaN for a parameter that the data do not determine, or that a bound or constraints pin."""
    correlations: Floats
    on_bound: Array
    residual_deviation: float
    undetermined: Array


def uncertainty_of(
    residuals: Floats,
    jacobian: Jacobian,
    parameters: Floats,
    bounds: tuple[Floats, Floats],
    limits: Limits | None = None,
    *,
    other_parameters: int = 0,
    absolute: bool = False,
) -> Uncertainty:
    """The parameters move only along the bounds and constraints that they have reached.

    `other_parameters` counts those that were fitted but have no derivative, such as whole numbers. With `absolute`
    the residuals are in units of known uncertainties, so their scatter does not scale the errors.
    """
    count, (low, high) = len(parameters), bounds
    margins, gradients = -np.minimum(parameters - low, high - parameters), np.eye(count)
    binding = np.zeros(count, bool)
    if limits is not None:
        margins, gradients = np.append(margins, limits.margins), np.vstack([gradients, limits.gradients])
        binding = np.append(binding, limits.equalities)

    def deviation_of(model: _LinearModel) -> float:
        freedom = len(residuals) - other_parameters - model.free_directions
        return float(np.sqrt(residuals @ residuals / freedom)) if freedom > 0 else np.nan

    def scatter_of(model: _LinearModel) -> float:
        return 1.0 if absolute else deviation_of(model)

    with np.errstate(all="ignore"):
        model = _LinearModel(jacobian, held=gradients[binding])
        errors = scatter_of(model) * np.linalg.norm(model.responses(gradients), axis=1)
        ranges = np.abs(gradients) @ (high - low)
        near = np.minimum(_SHARE_OF_ERROR * errors, _SHARE_OF_BOX * ranges)
        binding |= -margins <= np.where(np.isnan(near), _SHARE_OF_BOX_ALONE * ranges, near)
        # A search may drift onto a limit along a direction in which the fit does not change. That determines nothing.
        undetermined = model.leaves_open(np.eye(count))
        if binding[:count][undetermined].all():
            undetermined[:] = False
        if binding.any():
            model = _LinearModel(jacobian, held=gradients[binding])
        responses = model.responses(np.eye(count))
        responses[undetermined] = np.nan
        lengths = np.linalg.norm(responses, axis=1)
        correlations = responses @ responses.T / np.outer(lengths, lengths)
        undetermined |= model.leaves_open(np.eye(count))
    return Uncertainty(scatter_of(model) * lengths, correlations, binding[:count], deviation_of(model), undetermined)


class _LinearModel:
    """The fit near its best point, moving at right angles to the `held` gradients.

    It works in units in which each column of the Jacobian has length 1, so the parameters' own units do not matter.
    """

    def __init__(self, jacobian: Jacobian, held: Floats) -> None:
        lengths = np.linalg.norm(jacobian.matrix, axis=0)
        usable = (jacobian.errors < _USABLE_ERROR) & (lengths > 0) & np.isfinite(lengths)
        self.units = np.where(usable, 1 / lengths, 1.0)
        normals = _unit_rows(held * self.units)
        strengths, axes = _decomposed(normals)
        free = axes[strengths <= _DEPENDENT]
        singular, directions = _decomposed(np.where(usable, jacobian.matrix * self.units, 0.0) @ free.T)
        directions = directions @ free
        noise = np.abs(directions) @ np.where(usable, jacobian.errors, 0.0) + np.finfo(float).eps
        determined = singular > _ABOVE_NOISE * noise
        self.free, self.free_directions = free, len(free)
        self.undetermined = directions[~determined]
        self.spreads = directions[determined] / singular[determined, None]

    def responses(self, gradients: Floats) -> Floats:
        """How each linear function of the parameters responds to independent errors of size 1 in the data.

        Its row is NaN if it is held, or if the data do not determine it.
        """
        scaled = gradients * self.units
        unit = _unit_rows(scaled)
        held = np.linalg.norm(unit @ self.free.T, axis=1) < _HELD
        responses = np.column_stack([scaled @ self.spreads.T, np.zeros(len(scaled))])  # never without a column
        responses[held | self.leaves_open(gradients)] = np.nan
        return responses

    def leaves_open(self, gradients: Floats) -> Array:
        """Which linear functions of the parameters the data do not determine."""
        return np.linalg.norm(_unit_rows(gradients * self.units) @ self.undetermined.T, axis=1) > _UNDETERMINED


def _unit_rows(matrix: Floats) -> Floats:
    """A row of zeros stays one."""
    return np.nan_to_num(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))


def _decomposed(matrix: Floats) -> tuple[Floats, Floats]:
    """A singular value and a right singular vector, as a row, for each column, however few rows there are."""
    rows, columns = matrix.shape
    padded = np.vstack([matrix, np.zeros((max(0, columns - rows), columns))])
    _, singular, vectors = np.linalg.svd(padded, full_matrices=False)
    return singular, vectors

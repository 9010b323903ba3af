"""What a result says of a fit's uncertainty, in the user's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cellswarm.arrays import Floats, Ints
from cellswarm.objectives.fit.derivatives import Jacobian
from cellswarm.objectives.fit.standard_errors import Limits, Uncertainty, uncertainty_of
from cellswarm.record.result_data import finite
from cellswarm.space import Space

_MOST_CORRELATED = 200  # parameters; the table grows as their square


def real_slots(space: Space) -> Ints:
    return space.free[space.levels == 0]


def uncertainty_at(
    point: Floats, space: Space, residuals: Floats, jacobian: Jacobian, limits: Limits | None, *, absolute: bool = False
) -> Uncertainty:
    slots, absent = real_slots(space), space.absent_slots(point)
    bounds, others = (space.slots.low[slots], space.slots.high[slots]), (~absent[space.free[space.levels > 0]]).sum()
    # Shares keep their sum, and what is absent does not move.
    held = [(place.first <= slots) & (slots < place.span.stop) for place in space.shares]
    held += [slots == slot for slot in slots[absent[slots]]]
    if held:
        own = Limits(np.zeros(len(held)), np.array(held, float), np.ones(len(held), bool))
        limits = Limits(*map(np.concatenate, zip(limits, own, strict=True))) if limits else own
    return uncertainty_of(residuals, jacobian, point[slots], bounds, limits, other_parameters=others, absolute=absolute)


def limits_of(labels: Sequence[str], margins: Floats, gradients: Floats, widths: Floats) -> Limits:
    """An equality gives two neighbouring margins under one label.

    Their gradients are opposite, but for that of its tolerance, which must not count as a second constraint.
    """
    gradients, equalities = gradients.copy(), np.zeros(len(labels), bool)
    for index, label in enumerate(labels[:-1]):
        first, second = gradients[index], gradients[index + 1]
        opposite = np.linalg.norm((first + second) * widths) < 0.1 * np.linalg.norm(first * widths)
        if "==" in label and label == labels[index + 1] and opposite:
            equalities[index] = True
            gradients[index : index + 2] = (first - second) / 2
    return Limits(margins, gradients, equalities)


def details_of(uncertainty: Uncertainty, space: Space, point: Floats, observations: int) -> dict[str, Any]:
    """Each element of a vector has its own name, such as `b[2]`."""
    present = ~space.absent_slots(point)[real_slots(space)]
    names = [space.name_of(slot) for slot in real_slots(space)[present]]

    def by_name(numbers: Floats) -> dict[str, float | None]:
        return dict(zip(names, map(finite, numbers[present]), strict=True))

    details: dict[str, Any] = {
        "standard_errors": by_name(uncertainty.standard_errors),
        "on_bound": [names[index] for index in np.flatnonzero(uncertainty.on_bound[present])],
        "undetermined": [names[index] for index in np.flatnonzero(uncertainty.undetermined[present])],
        "residual_standard_deviation": finite(uncertainty.residual_deviation),
        "observations": observations,
    }
    if len(names) <= _MOST_CORRELATED:
        details["correlations"] = dict(
            zip(names, map(by_name, uncertainty.correlations[present].clip(-1, 1)), strict=True)
        )
    return details


def errors_like_x(uncertainty: Uncertainty, space: Space, point: Floats) -> dict[str, Any]:
    """The standard errors by variable, with a list for a vector. What is fixed or discrete has None."""
    errors = np.full(space.size, np.nan)
    errors[real_slots(space)] = uncertainty.standard_errors
    listed, present = list(map(finite, errors)), space.present(point)
    return {
        name: listed[place.first : place.first + place.size] if place.vector else listed[place.first]
        for name, place in space.places.items()
        if present.get(name, True)
    }

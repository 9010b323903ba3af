"""The details of a fit whose objective returned residuals, from the slopes that its search measured."""

from typing import Any

import numpy as np

from cellswarm.engine.state.run import Run
from cellswarm.engine.state.tally import Tally
from cellswarm.method import is_beside
from cellswarm.objectives.fit import details
from cellswarm.objectives.fit.derivatives import Jacobian
from cellswarm.space import LOG


def fit_details(run: Run, tally: Tally) -> dict[str, Any]:
    space, calibration = run.problem.space, run.search.calibration if run.search else None
    slots, slopes = details.real_slots(space), calibration.slopes if calibration else None
    # The best point may be one whose residuals the search has not seen: a known trial, or one of half a generation.
    genome = run.plan.coding.genomes_of(tally.point[None])[0] if space.structured else space.genes_of(tally.point)
    if not (calibration and slopes and is_beside(genome, calibration.genome, space.high - space.low)):
        return {"standard_errors": None, "correlations": None, "observations": tally.observations}
    residuals = calibration.residuals
    per_gene = np.where(space.slots.kind[slots] == LOG, tally.point[slots], 1.0)  # the parameter's change
    labels, widths = [*tally.labels, *run.problem.constraints.labels], (space.slots.high - space.slots.low)[slots]
    limits = details.limits_of(labels, slopes.margins, slopes.normals / per_gene, widths) if labels else None
    jacobian = Jacobian(slopes.jacobian / per_gene, slopes.errors)
    uncertainty = details.uncertainty_at(tally.point, space, residuals, jacobian, limits)
    found = details.details_of(uncertainty, space, tally.point, len(residuals))
    found["standard_errors"] = details.errors_like_x(uncertainty, space, tally.point)
    return found

"""A problem as Python arguments state it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cellswarm.api.bounds import Bits, plain, starts_of, variables_of
from cellswarm.api.constraints import functions_of, listed
from cellswarm.job import Job
from cellswarm.objectives.forms import Form, Named, Rows
from cellswarm.result import Result
from cellswarm.space import Space


class Statement:
    """`settings` are the job's other keys. Raises BadInput."""

    def __init__(self, bounds: Any, integrality: Any, x0: Any, constraints: Any, seed: Any, **settings: Any) -> None:
        constraints, starts = listed(constraints), starts_of(x0, bounds)
        self.job = Job.parse(
            plain(settings)
            | {
                "seed": int(seed.integers(2**31)) if isinstance(seed, np.random.Generator) else plain(seed),
                "variables": variables_of(bounds, integrality, starts),
                "start": starts,
                "constraints": [given for given in constraints if isinstance(given, str)],
            }
        )
        space, named = Space(self.job.variables), isinstance(bounds, Mapping)
        for start in self.job.start:
            space.point_of(start, "x0")
        # Bits are signed, so that 2 * x - 1 means what it says.
        self.form: Form = Named(space) if named else Rows(np.int64 if isinstance(bounds, Bits) else np.float64)
        self.constraints = functions_of(constraints, self.job.tolerance, None if named else space)

    def in_form(self, result: Result) -> Result:
        """The result, with its points as the function takes them."""
        if result.x is not None:
            result.x = self.form.of(result.x)
        for sample in result.failure_samples:
            sample.x = self.form.of(sample.x)
        return result

"""A problem as Python arguments state it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cellswarm.api.bounds import Bits, Permutation, plain, starts_of, variables_of
from cellswarm.api.choices import Labeller, with_labels
from cellswarm.api.constraints import KeptConstraints, functions_of, listed, wants_keeping
from cellswarm.api.jobs import PathLike, aligned
from cellswarm.arrays import Floats
from cellswarm.calling.answers import Constrained
from cellswarm.calling.function import Call
from cellswarm.coding import real_coding
from cellswarm.engine.state.run import Run
from cellswarm.files.inputs import Files
from cellswarm.files.working_folder import absolute
from cellswarm.job import Job
from cellswarm.objectives.base import Objective
from cellswarm.objectives.forms import Form, Named, Rows
from cellswarm.problem import Problem
from cellswarm.record.earlier import Earlier, read_earlier
from cellswarm.record.trials import Naming, Trials
from cellswarm.result import Result
from cellswarm.space import Space


class Statement:
    """`settings` are the job's other keys. Raises BadInput."""

    def __init__(
        self,
        bounds: Any,
        integrality: Any,
        x0: Any,
        constraints: Any,
        seed: Any,
        known: Any,
        out: PathLike | None,
        vectorized: bool = False,
        **settings: Any,
    ) -> None:
        self.out, self._folder = absolute(out) if out else None, absolute(".")
        bounds, self.objects = with_labels(bounds)
        self.labeller = Labeller(self.objects, bounds)
        self._known, self.vectorized = self.labeller.known(known), vectorized
        x0 = list(map(self.labeller.point, x0)) if isinstance(x0, list | tuple) else self.labeller.point(x0)
        self._earlier: Earlier | None = None
        constraints, starts = listed(constraints), starts_of(x0, bounds)
        job = Job.parse(
            plain(settings)
            | {
                "seed": int(seed.integers(2**31)) if isinstance(seed, np.random.Generator) else plain(seed),
                "variables": variables_of(bounds, integrality, starts),
                "start": starts,
                "constraints": [given for given in constraints if isinstance(given, str)],
            }
        )
        self.job = aligned(job, self.out)
        space, named = Space(self.job.variables), isinstance(bounds, Mapping)
        for start in self.job.start:
            space.point_of(start, "x0")
        # Bits are signed, so that 2 * x - 1 means what it says.
        rows = Rows(np.int64 if isinstance(bounds, Bits | Permutation) else np.float64)
        self.form: Form = Named(space, self.objects) if named else rows
        self.labelled_form: Form = Named(space) if named else rows
        """For a `Call`, which puts in the objects itself."""
        self.constraints = functions_of(
            constraints, self.job.tolerance, None if named else space, partial(self._probes, space)
        )
        given_functions = [given for given in constraints if not isinstance(given, str)]
        self._kept = [
            constraint
            for constraint, given in zip(self.constraints, given_functions, strict=True)
            if self.job.keep_feasible or wants_keeping(given)
        ]

    def _argument(self, point: Floats, form: Form | None = None) -> Any:
        """The point as the functions take it."""
        form = form or self.form
        return form.together(point[None]) if self.vectorized else form.each(point[None])[0]

    def _probes(self, space: Space) -> list[Any]:
        """The two far corners of the box and its middle, as a constraint function takes them."""
        genomes = np.array([space.low, (space.low + space.high) / 2, space.high])
        points = real_coding(space, np.empty((0, space.size))).points(genomes)
        return list(map(self._argument, points))

    def prepare(self, objective: Objective | None = None) -> Run:
        read_known = None if self._known is None else self._read_known
        kept = KeptConstraints(self._kept, self._argument) if self._kept else None
        return Run(Problem(aligned(self.job, self.out), self._folder, objective, read_known), kept)

    def _read_known(self, space: Space) -> Earlier:
        """Constraint functions are called anew, since they may have changed. It is read once: it may be an iterator."""
        if self._earlier is None:
            self._earlier = earlier = read_earlier(
                self._known, space, Files({}, self._folder), list(self.job.objectives)
            )
            for row in np.flatnonzero(earlier.valid).tolist() if self.constraints else ():
                earlier.slack[row] = self._with_constraints(earlier.slack[row], earlier.points[row])
        return self._earlier

    def _with_constraints(self, slack: dict[str, Any], point: Floats) -> dict[str, Any]:
        zero = [0.0] if self.vectorized else 0.0
        call = Call(lambda x: zero, (), self.constraints, self.vectorized, objects=self.objects)
        answer = call.answer(self._argument(point, self.labelled_form))
        answer = answer[0] if isinstance(answer, list) else answer
        if not isinstance(answer, Constrained):
            return {}
        sides: dict[str, list[float]] = {}
        for label, margin in zip(answer.labels, answer.margins, strict=True):
            sides.setdefault(label, []).append(-margin)
        return {label: amount for label, amount in slack.items() if label not in sides} | sides

    def naming(self, naming: Naming) -> Naming:
        return replace(naming, form=self.form.of)

    def in_form(self, result: Result) -> Result:
        """The result, with its points as the function takes them."""
        if result.x is not None:
            result.x = self.form.of(result.x)
        if result.details.get("standard_errors"):
            result.details |= self.form.of_uncertainty(result.details)
        for sample in result.failure_samples:
            sample.x = self.form.of(sample.x)
        if result.trials.naming:
            result.trials.naming = self.naming(result.trials.naming)
        if isinstance(result.front, Trials):
            result.front.naming = result.trials.naming
        return result

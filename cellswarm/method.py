"""What a method is: its options, what it supports, and a function from a problem to a plan for the engine."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from cellswarm.arrays import Array, Arrays, Floats, Genomes, Ints
from cellswarm.block import Block, keep_better, learn_nothing
from cellswarm.coding import Coding
from cellswarm.compiling import Kernel
from cellswarm.errors import BadInput
from cellswarm.problem import Problem
from cellswarm.settings import Settings
from cellswarm.space import BIT, CHOICE, LOG, LOG_INT, ORDERING, REAL, SHARE, STEPPED, among

PLAIN_KINDS = REAL, LOG, STEPPED, LOG_INT, CHOICE, BIT
EVERY_KIND = *PLAIN_KINDS, ORDERING, SHARE
_KIND_NAMES = {ORDERING: ", a permutation", SHARE: ", one of some shares"}


def _no_arrays(cells: int) -> Any:
    return ()


@dataclass(frozen=True, kw_only=True)
class Cells:
    """A plan in kernels, each called as `kernel(block, generation)`.

    A generation is propose, evaluate, accept, exchange, learn. In generation 0 the engine proposes: the job's
    starts, then uniform genomes. `propose` and `learn` may read the halos and GB, and write only the cell's own
    trial and model. `accept` writes the cell's own rows of genomes, scores, shared and model.
    """

    topology: Literal["ring", "swarm", "whole"]
    """What is exchanged: halos, GB, or nothing, because the cells stay in one block."""
    count: int
    radius: int = 0
    coding: Coding
    propose: Kernel
    accept: Kernel = keep_better
    learn: Kernel = learn_nothing
    settings: Any = ()
    model: Callable[[int], Any] = _no_arrays
    """The first model of that many cells."""
    scratch: Callable[[int], Any] = _no_arrays
    shared: int = 0
    """The number of columns of `block.shared`."""
    evaluations: int
    """The budget of a job that states none."""
    spread: Callable[[Block, Ints], Array] | None = None
    """For pictures: how widely each of these cells samples, as a share of the box."""
    probabilities: Callable[[Block, Ints], Array] | None = None
    """For pictures: a row per cell, of the probability that each bit is 1."""


class Told(NamedTuple):
    """The answer to a batch. Rows that failed, or that the budget cut off, score (inf, inf)."""

    scores: Floats
    margins: Floats
    """A column per inequality, at most 0 where it holds. No columns while every evaluation has failed."""


class Slopes(NamedTuple):
    """A fit's derivatives along its real genes, with a column for each."""

    genome: Floats
    residuals: Floats
    jacobian: Floats
    errors: Floats
    """The relative error of each column of the Jacobian."""
    normals: Floats
    """A row per margin."""
    margins: Floats


def is_beside(genome: Floats, other: Floats, widths: Floats) -> bool:
    """Whether a fit's slopes at one genome may stand in for those at the other."""
    return bool((np.abs(genome - other) <= 1e-3 * np.minimum(np.abs(other), widths) + 1e-12 * widths).all())


class Calibration(Protocol):
    """Reads the residuals that an objective returns. A Stepper or Proposer may have one, as its `calibration`."""

    genome: Genomes
    residuals: Floats
    """Those of the best point that it has received."""

    def receive(self, genome: Genomes, score: Floats, residuals: Floats) -> bool:
        """It is called before the search is told the score. Return whether a replay must repeat the call."""

    @property
    def slopes(self) -> Slopes | None:
        """Those at the best point, or so near it that they give its standard errors."""

    @property
    def wants_slopes(self) -> bool:
        """Whether it has yet to measure them. A run that has reached its target waits for that."""


@dataclass
class Budget:
    """Kept up to date for a procedure."""

    evaluations: int | None
    """None when only seconds or generations end the run. It grows if the run is extended."""
    spent: int = 0
    stated: bool = True
    """False when the job has no stop, and `evaluations` is the plan's own."""


class Stepper(Protocol):
    """A search written in Python, as a series of steps.

    It may have two more attributes, as may a Proposer: a `calibration`, and `noise`, which is the amount by which a
    repeated evaluation differed from the first. A wrapper passes both on.
    """

    def step(self) -> Generator[Genomes, Told, str | None]:
        """Yield batches, each a generation. Return None to go on, or why the search is over.

        Between steps all state is in the snapshot. A step that was cut off is replayed from what it was told.
        """

    def snapshot(self) -> Arrays:
        """A copy of the state."""

    def restore(self, arrays: Arrays) -> None: ...

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        """A genome to report instead of the best one seen, and its score, which its margins may follow."""


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """A plan that needs the whole population in one place. Its shards are a pool that evaluates."""

    create: Callable[[Budget], Stepper]
    count: int
    """The most workers that its batches can use."""
    coding: Coding
    evaluations: int
    remeasures: bool = False
    """Whether only its recommendation can reach a target, and no lucky draw."""
    swarm: bool = False
    """For pictures: its stepper runs a swarm of `count` particles, and has a `portrait` of them as a Search has."""


class Proposer(Protocol):
    """A search without a barrier. Its proposals follow from the seed and from the calls so far, in their order."""

    def propose(self, first: int, count: int) -> Genomes:
        """Genomes for the trials `first`, `first + 1` and so on, however many others are still open.

        There are `count` of them, unless the search has ended or no new point is left.
        """

    def observe(self, trial: int, genome: Genomes, score: Floats, margins: Floats) -> None:
        """Take a trial's result. `margins` is empty while every evaluation has failed.

        `genome` is what was evaluated, which a user may have changed. A trial that this object did not propose was
        measured unasked, or was proposed before `restore`.
        """

    @property
    def ended(self) -> str | None:
        """Why the search is over."""

    def snapshot(self) -> Arrays:
        """A copy of what is worth keeping. It may leave out steps under way.

        Now and then the engine goes on with a new object restored from it, so that a resume replays only from there.
        """

    def restore(self, arrays: Arrays) -> None: ...

    def recommendation(self) -> tuple[Genomes, Floats] | None:
        """As a Stepper's."""


@dataclass(frozen=True, kw_only=True)
class Stream:
    """A plan without generations, for a job with `workers`: each result is used as it arrives."""

    create: Callable[[Budget], Proposer]
    count: int
    """The job's workers."""
    coding: Coding
    evaluations: int
    remeasures: bool = False


Plan = Cells | Procedure | Stream


class Supports(NamedTuple):
    """What a method can do. A new feature is off by default, so that no older method claims it."""

    kinds: tuple[int, ...] = PLAIN_KINDS
    """The kinds of variable, from `cellswarm.space`. Only `real_coding` decodes permutations and shares."""
    many_choices: bool = True
    """A variable with three or more choices, which have no order."""
    all_bits: bool = True
    """A job whose variables are all bits."""
    no_barrier: bool = False
    """Whether it can plan a Stream for a job with `workers`. Otherwise they are a pool for its generations."""
    conditions: bool = False
    """Variables with `when`."""
    several_objectives: bool = False
    """Whether it searches for a front. Each row of scores then has every objective's value, from column 1 on."""

    def check(self, problem: Problem) -> None:
        """Raise BadInput if the problem needs anything else."""
        space = problem.space
        if problem.job.objectives and not self.several_objectives:
            raise BadInput("it takes one objective, and this job has several; use 'auto' or 'pareto-cla-ec'")
        if space.all_bits and not self.all_bits:
            raise BadInput("it searches numbers, and these variables are all bits; use 'auto', 'la-pso' or 'cla-ec'")
        foreign = space.free[~among(space.kinds, self.kinds)]
        if len(foreign):
            name, kind = space.name_of(foreign[0]), _KIND_NAMES.get(space.slots.kind[foreign[0]], "")
            raise BadInput(f"it cannot search a variable of the kind of {name!r}{kind}; use 'auto'")
        if space.conditions and not self.conditions:
            raise BadInput(f"it cannot search {next(iter(space.conditions))!r}, which has a `when`; use 'auto'")
        unordered = space.free[(space.kinds == CHOICE) & (space.levels > 2)]
        if len(unordered) and not self.many_choices:
            name = space.name_of(unordered[0])
            raise BadInput(f"it averages values, and the choices of {name!r} have no order; use 'auto'")


class Method(NamedTuple):
    """What an entry point in the group `cellswarm.methods` names."""

    options: type[Settings]
    plan: Callable[[Problem, Any], Plan]
    """Raises BadInput for a problem that the method cannot solve, if `supports` has not ruled it out."""
    supports: Supports = Supports()

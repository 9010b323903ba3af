"""A block of cells, and its part in each generation."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from cellswarm.arrays import Array, Arrays, Genomes, Ints
from cellswarm.block import Block, draw_uniform
from cellswarm.compiling import kernel
from cellswarm.method import Cells, Told
from cellswarm.native.addresses import entry_of
from cellswarm.native.memory import aligned, copy_row
from cellswarm.native.stopwatch import as_compiling
from cellswarm.plans.fused_loop import Trace, Window, exchange_alone, fuse
from cellswarm.plans.search import Diverged, Fused, Piece, Stepwise
from cellswarm.problem import Problem
from cellswarm.scores import VALUE, VIOLATION

PIECE_BYTES = 8 << 20


@kernel
def _first_trials(block: Block, starts: Genomes) -> None:
    for cell in range(len(block.trials)):
        if block.first + cell < len(starts):
            copy_row(starts, block.first + cell, block.trials, cell)
        else:
            draw_uniform(block, cell, 0)
        copy_row(block.trials, cell, block.genomes, block.halo + cell)


class _Entries(NamedTuple):
    exchange: Callable[[Block], None]
    propose: Callable[[Block, int], None]
    accept: Callable[[Block, int], None]
    learn: Callable[[Block, int], None]


class Shard(Stepwise, Fused):
    """The cells from `first` to `end`; by default, all."""

    def __init__(self, problem: Problem, plan: Cells, first: int = 0, end: int | None = None) -> None:
        self.problem, self.plan = problem, plan
        count = (plan.count if end is None else end) - first
        rows, leaders = count + 2 * plan.radius, int(plan.topology == "swarm")
        space, width, dtype = problem.space, plan.coding.width, plan.coding.dtype
        self.block = Block(
            genomes=aligned((rows, width), dtype),
            scores=np.full((rows, 1 + len(problem.signs)), np.inf),
            shared=aligned((rows, plan.shared)),
            trials=aligned((count, width), dtype),
            trial_scores=np.full((count, 1 + len(problem.signs)), np.inf),
            model=plan.model(count),
            best=np.zeros((leaders, width), dtype),
            best_score=np.full((leaders, 2), np.inf),
            settings=plan.settings,
            scratch=plan.scratch(count),
            low=aligned((space.genes,), fill=space.low),
            high=aligned((space.genes,), fill=space.high),
            horizon=np.ones(1, np.int64),
            seed=problem.seed,
            first=first,
            halo=plan.radius,
        )
        _first_trials(self.block, plan.coding.starts)
        self.generation = 0
        self.proposed = True

    def ask(self, horizon: int | None = None) -> Genomes:
        if horizon is not None:
            self.block.horizon[0] = horizon
        if not self.proposed:
            self._entries.propose(self.block, self.generation)
            self.proposed = True
        return self.block.trials

    def tell(self, told: Told) -> None:
        block, entries = self.block, self._entries
        block.trial_scores[:] = told.scores
        entries.accept(block, self.generation)
        entries.exchange(block)
        entries.learn(block, self.generation)
        self.generation += 1
        self.proposed = False

    @cached_property
    @as_compiling
    def _entries(self) -> _Entries:
        plan, block = self.plan, numba.typeof(self.block)
        own = (entry_of(each, (block, numba.int64)) for each in (plan.propose, plan.accept, plan.learn))
        return _Entries(entry_of(exchange_alone, (block,)), *own)

    @cached_property
    def loop(self) -> Callable[[Window, Trace, int, bool], int]:
        return fuse(self.problem, self.plan, self.block)

    def advance(self, window: Window) -> Trace:
        """Ask, evaluate and tell for a whole window, without Python in between."""
        trace = Trace.empty(window.generations, self.block.trials)
        return trace._replace(summaries=trace.summaries[: self.run(window, trace)])

    def run(self, window: Window, trace: Trace) -> int:
        self.block.horizon[0] = window.horizon
        steps = self.loop(window, trace, self.generation - window.start, self.proposed)
        self.generation, self.proposed = window.start + steps, False
        return steps

    def exchanged(self) -> Arrays:
        """The arrays that have halos, whose end rows go to the neighbouring blocks."""
        return {"genomes": self.block.genomes, "scores": self.block.scores, "shared": self.block.shared}

    def arrays(self) -> Arrays:
        """Views of the block's whole state, a row per cell. Halos and GB follow from it."""
        block = self.block
        own = slice(block.halo, block.halo + len(block.trials))
        arrays = {name: array[own] for name, array in self.exchanged().items()}
        arrays |= {"trials": block.trials, "trial_scores": block.trial_scores}
        names = getattr(block.model, "_fields", range(len(block.model)))
        return arrays | {f"model.{name}": array for name, array in zip(names, block.model, strict=True)}

    def pieces(self) -> Iterator[Piece]:
        for name, array in self.arrays().items():
            rows = max(1, PIECE_BYTES // max(1, array[0].nbytes))
            for row in range(0, len(array) if array.size else 0, rows):
                yield name, self.block.first + row, array[row : row + rows]

    def put(self, name: str, first: int, rows: Array) -> None:
        row = first - self.block.first
        array = self.arrays().get(name)
        if array is None or (array.shape[1:], array.dtype) != (rows.shape[1:], rows.dtype):
            raise Diverged
        array[row : row + len(rows)] = rows

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        for piece in pieces:
            self.put(*piece)
        self.generation, self.proposed = generation, proposed
        exchange_alone(self.block)

    def portrait(self, cells: Ints) -> Arrays:
        block, cells = self.block, cells - self.block.first
        scores = block.scores[block.halo + cells]
        portrait = {"violation": scores[:, VIOLATION], "value": scores[:, VALUE]}
        if self.problem.objective.names:  # the front is taken from the cells
            portrait |= {"genomes": block.genomes[block.halo + cells], "scores": scores}
        hooks = {"spread": self.plan.spread, "probabilities": self.plan.probabilities}
        return portrait | {name: hook(block, cells) for name, hook in hooks.items() if hook}

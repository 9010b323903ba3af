"""Blocks in Ray actors. A window of generations is submitted ahead, and the exchange goes from actor to actor."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Arrays, Ints
from cellswarm.engine.crew import Crew, gather
from cellswarm.engine.generations import Trace, Window
from cellswarm.engine.shard import PIECE_BYTES, Piece, Shard
from cellswarm.method import Cells
from cellswarm.problem import Problem
from cellswarm.scores import COUNT, VALUE, VIOLATION, best_row

_FEW_SHARDS = 2  # so few each elect GB for themselves, which saves a trip


class _Member(Shard):
    """A shard in its actor. Its messages are bytes, which Ray passes faster than arrays."""

    def __init__(self, problem: Problem, plan: Cells, first: int, end: int) -> None:
        super().__init__(problem, plan, first, end)
        self._unlearned = False
        self._alone = end - first == plan.count
        self.loop  # noqa: B018  # compiled now, not while the clock runs

    def step(self, window: Window | None, *messages: bytes) -> bytes:
        """Finish the last generation with the neighbours' messages, and run the next up to its exchange."""
        self.receive(*messages)
        if window:
            self._window, self._trace = window, Trace.empty(window.generations, self.block.trials)
        self.run(self._window, self._trace)
        self._unlearned = not self._alone
        return self.message()

    def finish(self, *messages: bytes) -> Trace:
        self.receive(*messages)
        return self._trace

    def message(self) -> bytes:
        """In a ring, the cells at both ends of the block; in a swarm, its best."""
        block, halo = self.block, self.block.halo
        if self.plan.topology == "swarm":
            leader = best_row(block.scores)
            return bytes(block.scores[leader].tobytes() + block.genomes[leader].tobytes())
        ends = slice(halo, 2 * halo), slice(-2 * halo, -halo)
        return b"".join(array[end].tobytes() for end in ends for array in (block.genomes, block.scores, block.shared))

    def elect(self, *messages: bytes) -> bytes:
        """GB, from each block's best. Of equals the first wins, which is the lowest cell."""
        return messages[best_row(np.array([np.frombuffer(message, count=2) for message in messages]))]

    def receive(self, *messages: bytes) -> None:
        block, halo = self.block, self.block.halo
        if messages and self.plan.topology == "swarm":
            _unpack(self.elect(*messages), block.best_score, block.best)
        elif messages:
            left, right = messages
            arrays = block.genomes, block.scores, block.shared
            _unpack(left[len(left) // 2 :], *(array[:halo] for array in arrays))
            _unpack(right, *(array[-halo:] for array in arrays))
        if self._unlearned:
            self.plan.learn(block, self.generation - 1)
            self._unlearned = False

    def set_clock(self, generation: int, proposed: bool) -> None:
        self.generation, self.proposed = generation, proposed

    def bundle(self, start: int) -> tuple[list[Piece], int]:
        """The pieces from `start` on that fit one message, and where the next bundle starts: 0 after the last."""
        pieces = list(self.pieces())[start:]
        count = max(1, int(np.searchsorted(np.cumsum([rows.nbytes for _, _, rows in pieces]), PIECE_BYTES)))
        return pieces[:count], start + count if count < len(pieces) else 0


def _unpack(message: bytes, *arrays: Array) -> None:
    offset = 0
    for array in arrays:
        array[:] = np.frombuffer(message, array.dtype, array.size, offset).reshape(array.shape)
        offset += array.nbytes


class Sharded:
    """What a lone Shard offers a run with a compiled objective, over several actors."""

    def __init__(self, problem: Problem, plan: Cells, shards: int, halted: Callable[[], bool]) -> None:
        self.plan = plan
        self.bounds = [plan.count * shard // shards for shard in range(shards + 1)]
        self.crew = Crew(partial(_Member, problem, plan), list(pairwise(self.bounds)), halted)
        self.members = range(shards)
        self.generation, self.proposed = 0, True
        """The blocks finish their window, so `generation` may be past the one that reached the target."""

    def places(self) -> list[dict[str, Any]]:
        spans = pairwise(self.bounds)
        return [
            place | {"first": first, "end": end} for place, (first, end) in zip(self.crew.places, spans, strict=True)
        ]

    def _deliveries(self, messages: list[Any]) -> list[tuple[Any, ...]]:
        """What each member takes from an exchange: its two neighbours' messages, or GB, elected once."""
        if self.plan.topology == "swarm":
            few = len(messages) <= _FEW_SHARDS
            return [tuple(messages) if few else (self.crew.call(0, "elect", *messages),)] * len(messages)
        return [(messages[member - 1], messages[(member + 1) % len(messages)]) for member in self.members]

    def advance(self, window: Window) -> Trace:
        call, self.proposed = self.crew.call, False
        if len(self.members) == 1:
            trace: Trace = gather(call(0, "advance", window))
            self.generation += len(trace.summaries)
            return trace._replace(summaries=trace.summaries.copy(), best=trace.best.copy(), failed=trace.failed.copy())
        self.generation += window.generations
        deliveries: list[tuple[Any, ...]] = [()] * len(self.members)
        for step in range(window.generations):
            begun = None if step else window
            deliveries = self._deliveries([call(member, "step", begun, *deliveries[member]) for member in self.members])
        return _merge(gather([call(member, "finish", *deliveries[member]) for member in self.members]), window.target)

    def pieces(self) -> Iterator[Piece]:
        for member in self.members:
            coming = self.crew.call(member, "bundle", 0)
            while coming:
                pieces, start = gather(coming)
                coming = start and self.crew.call(member, "bundle", start)
                yield from pieces

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        call, self.generation, self.proposed = self.crew.call, generation, proposed
        for name, first, rows in pieces:
            spans = [(max(low, first), min(high, first + len(rows))) for low, high in pairwise(self.bounds)]
            parts = [
                (member, low, rows[low - first : high - first])
                for member, (low, high) in enumerate(spans)
                if low < high
            ]
            gather([call(member, "put", name, low, part) for member, low, part in parts])
        gather([call(member, "set_clock", generation, proposed) for member in self.members])
        deliveries = self._deliveries([call(member, "message") for member in self.members])
        gather([call(member, "receive", *deliveries[member]) for member in self.members])

    def portrait(self, cells: Ints) -> Arrays:
        shares = np.split(cells, np.searchsorted(cells, self.bounds[1:-1]))
        parts = gather([self.crew.call(member, "portrait", share) for member, share in enumerate(shares) if len(share)])
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _merge(traces: list[Trace], target: float) -> Trace:
    """The trace that one block would have given: it ends with the generation that reached the target."""
    stacked = np.stack([trace.summaries for trace in traces], axis=1)
    leaders = [best_row(generation) for generation in stacked]
    summaries = stacked[np.arange(len(stacked)), leaders]
    summaries[:, COUNT:] = stacked[:, :, COUNT:].sum(axis=1)
    reached = np.flatnonzero((summaries[:, VIOLATION] == 0) & (summaries[:, VALUE] <= target))
    summaries = summaries[: reached[0] + 1] if len(reached) else summaries
    winner = traces[leaders[best_row(summaries)]]
    earliest = np.argmin([trace.failed_at for trace in traces], axis=0)
    failed = np.array([traces[member].failed[cause] for cause, member in enumerate(earliest)])
    failed_at = np.min([trace.failed_at for trace in traces], axis=0)
    return Trace(summaries, winner.best.copy(), winner.best_score, failed, failed_at)

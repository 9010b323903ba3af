"""Blocks in Ray actors. They exchange over wires of their own, or where they cannot, through Ray."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays, Ints
from cellswarm.engine.on_ray import ray_start
from cellswarm.engine.on_ray.actors import ActorGroup, gather
from cellswarm.engine.on_ray.shard_actor import ShardActor
from cellswarm.engine.on_ray.sockets import called_by
from cellswarm.method import Cells
from cellswarm.plans.fused_loop import Trace, Window
from cellswarm.plans.shard import Piece
from cellswarm.problem import Problem
from cellswarm.scores import COUNT, VALUE, VIOLATION, best_row

_FEW_SHARDS = 2  # so few each elect GB for themselves, which saves a trip


class Sharded:
    """What a lone Shard offers a run with a compiled objective, over several actors."""

    def __init__(self, problem: Problem, plan: Cells, shards: int, halted: Callable[[], bool]) -> None:
        self.plan = plan
        self.bounds = [plan.count * shard // shards for shard in range(shards + 1)]
        self.crew = ActorGroup(partial(ShardActor, problem, plan), list(pairwise(self.bounds)), halted)
        self.members = range(shards)
        self.generation, self.proposed = 0, True
        """The blocks finish their window, so `generation` may be past the one that reached the target."""
        try:
            self.wired = shards > 1 and not ray_start.uses_tls() and self._wire()
        except BaseException:
            self.crew.dismiss(reuse=False)
            raise

    def _wire(self) -> bool:
        call, members, secret = self.crew.call, self.members, secrets.token_bytes(32)
        doors = gather([call(member, "listen", self.crew.places[member]["host"], member) for member in members])
        peers = [called_by(member, len(members), self.plan.topology) for member in members]
        callers: dict[int | None, list[int]] = defaultdict(list)
        for member, peer in enumerate(peers):
            callers[peer].append(member)
        orders = ((secret, None if peer is None else doors[peer], callers[member]) for member, peer in enumerate(peers))
        if all(doors) and all(gather([call(member, "connect", *order) for member, order in enumerate(orders)])):
            return True
        gather([call(member, "close") for member in members])
        logging.getLogger("cellswarm").warning("the shards cannot reach each other, and exchange through Ray")
        return False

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
        traces = (
            [call(member, "advance_wired", window) for member in self.members] if self.wired else self._relay(window)
        )
        return _merge(gather(traces), window.target)

    def _relay(self, window: Window) -> list[Any]:
        """Submit the whole window ahead, each step taking the messages of the last as object references."""
        call = self.crew.call
        deliveries: list[tuple[Any, ...]] = [()] * len(self.members)
        for step in range(window.generations):
            begun = None if step else window
            deliveries = self._deliveries([call(member, "step", begun, *deliveries[member]) for member in self.members])
        return [call(member, "finish", *deliveries[member]) for member in self.members]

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

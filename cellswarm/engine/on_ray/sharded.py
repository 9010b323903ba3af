"""Blocks of cells in Ray actors. They exchange over sockets of their own, or where they cannot, through Ray."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from cellswarm.arrays import Arrays, Ints
from cellswarm.engine.on_ray import joining
from cellswarm.engine.on_ray.blocks import ActorGroup, BlockRooms
from cellswarm.engine.on_ray.shard_actor import ShardActor
from cellswarm.engine.on_ray.sockets import peer_to_call
from cellswarm.method import Cells
from cellswarm.plans.fused_loop import Trace, Window
from cellswarm.plans.search import Fused, Piece
from cellswarm.problem import Problem
from cellswarm.scores import COUNT, VALUE, VIOLATION, best_row

_FEW_SHARDS = 2  # up to this many, each shard picks the swarm's best for itself, which saves a trip


class Sharded(Fused):
    """To a run with a compiled objective it is like one Shard, but its cells are spread over several actors."""

    def __init__(self, problem: Problem, plan: Cells, owner: BlockRooms) -> None:
        rooms = owner.take()
        self.plan, shards = plan, len(rooms)
        self.bounds = [plan.count * shard // shards for shard in range(shards + 1)]
        self._group = ActorGroup(partial(ShardActor, problem, plan), list(pairwise(self.bounds)), owner, rooms)
        self._gather = self._group.gather
        self._shards = range(shards)
        self.generation, self.proposed = 0, True
        """The blocks finish their window, so `generation` may be past the one that reached the target."""
        try:
            self.direct = shards > 1 and not joining.uses_tls() and self._connect_directly()
            """Whether the shards exchange over their own sockets. Those are not encrypted."""
        except BaseException:
            self.close(reuse=False)
            raise

    def _connect_directly(self) -> bool:
        call, shards, secret = self._group.call, self._shards, secrets.token_bytes(32)
        addresses = self._gather([call(shard, "listen", self._group.places[shard]["host"], shard) for shard in shards])
        peers = [peer_to_call(shard, len(shards), self.plan.topology) for shard in shards]
        callers: dict[int | None, list[int]] = defaultdict(list)
        for shard, peer in enumerate(peers):
            callers[peer].append(shard)
        orders = (
            (secret, None if peer is None else addresses[peer], callers[shard]) for shard, peer in enumerate(peers)
        )
        if all(addresses) and all(self._gather([call(shard, "connect", *own) for shard, own in enumerate(orders)])):
            return True
        self._gather([call(shard, "close") for shard in shards])
        logging.getLogger("cellswarm").warning("the shards cannot reach each other, and exchange through Ray")
        return False

    def close(self, *, reuse: bool) -> None:
        self._group.close(reuse=reuse)

    def places(self) -> list[dict[str, Any]]:
        spans = pairwise(self.bounds)
        return [
            place | {"first": first, "end": end} for place, (first, end) in zip(self._group.places, spans, strict=True)
        ]

    def _deliveries(self, messages: list[Any]) -> list[tuple[Any, ...]]:
        """What each shard takes from an exchange: its two neighbours' messages, or the swarm's best."""
        if self.plan.topology == "swarm":
            few = len(messages) <= _FEW_SHARDS
            return [tuple(messages) if few else (self._group.call(0, "elect", *messages),)] * len(messages)
        return [(messages[shard - 1], messages[(shard + 1) % len(messages)]) for shard in self._shards]

    def advance(self, window: Window) -> Trace:
        call, self.proposed = self._group.call, False
        if len(self._shards) == 1:
            trace: Trace = self._gather(call(0, "advance", window))
            self.generation += len(trace.summaries)
            return trace._replace(summaries=trace.summaries.copy(), best=trace.best.copy(), failed=trace.failed.copy())
        self.generation += window.generations
        traces = (
            [call(shard, "advance_directly", window) for shard in self._shards] if self.direct else self._relay(window)
        )
        return _merge(self._gather(traces), window.target)

    def _relay(self, window: Window) -> list[Any]:
        """Submit the whole window ahead, each step taking the messages of the last as object references."""
        call = self._group.call
        deliveries: list[tuple[Any, ...]] = [()] * len(self._shards)
        for step in range(window.generations):
            begun = None if step else window
            deliveries = self._deliveries([call(shard, "step", begun, *deliveries[shard]) for shard in self._shards])
        return [call(shard, "finish", *deliveries[shard]) for shard in self._shards]

    def pieces(self) -> Iterator[Piece]:
        for shard in self._shards:
            coming = self._group.call(shard, "pieces_from", 0)
            while coming:  # the next message is on its way while this one is written
                pieces, start = self._gather(coming)
                coming = self._group.call(shard, "pieces_from", start) if start else None
                yield from pieces

    def load(self, pieces: Iterator[Piece], generation: int, proposed: bool) -> None:
        call, self.generation, self.proposed = self._group.call, generation, proposed
        for name, first, rows in pieces:
            spans = [(max(low, first), min(high, first + len(rows))) for low, high in pairwise(self.bounds)]
            parts = [
                (shard, low, rows[low - first : high - first]) for shard, (low, high) in enumerate(spans) if low < high
            ]
            self._gather([call(shard, "put", name, low, part) for shard, low, part in parts])
        self._gather([call(shard, "set_clock", generation, proposed) for shard in self._shards])
        deliveries = self._deliveries([call(shard, "message") for shard in self._shards])
        self._gather([call(shard, "receive", *deliveries[shard]) for shard in self._shards])

    def portrait(self, cells: Ints) -> Arrays:
        shares = np.split(cells, np.searchsorted(cells, self.bounds[1:-1]))
        parts = self._gather(
            [self._group.call(shard, "portrait", share) for shard, share in enumerate(shares) if len(share)]
        )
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
    failed = np.array([traces[shard].failed[cause] for cause, shard in enumerate(earliest)])
    failed_at = np.min([trace.failed_at for trace in traces], axis=0)
    return Trace(summaries, winner.best.copy(), winner.best_score, failed, failed_at)

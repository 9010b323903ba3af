"""A shard in its Ray actor: what it sends and takes at each exchange."""

from contextlib import suppress

import numpy as np

from cellswarm.arrays import Array
from cellswarm.engine.on_ray.sockets import Address, PeerSockets
from cellswarm.method import Cells
from cellswarm.plans.fused_loop import Trace, Window
from cellswarm.plans.search import Piece
from cellswarm.plans.shard import PIECE_BYTES, Shard
from cellswarm.problem import Problem
from cellswarm.scores import best_row


class ShardActor(Shard):
    """A shard that exchanges with others. Its messages are bytes, which Ray passes faster than arrays."""

    def __init__(self, problem: Problem, plan: Cells, first: int, end: int) -> None:
        super().__init__(problem, plan, first, end)
        self._must_learn = False
        self._sockets: PeerSockets | None = None
        self.loop  # noqa: B018  # compiled now, not while the clock runs

    def listen(self, host: str, shard: int) -> Address | None:
        with suppress(OSError):
            self._sockets = PeerSockets(host, shard)
        return self._sockets.address if self._sockets else None

    def connect(self, secret: bytes, address: Address | None, callers: list[int]) -> bool:
        assert self._sockets
        with suppress(OSError):
            self._sockets.connect(secret, address, callers)
            return True
        return False

    def close(self) -> None:
        if self._sockets:
            self._sockets.close()

    def advance_directly(self, window: Window) -> Trace:
        assert self._sockets
        elect = self.elect if self.plan.topology == "swarm" else None
        messages: tuple[bytes, ...] = ()
        for step in range(window.generations):
            messages = self._sockets.exchange(self.step(None if step else window, *messages), elect)
        return self.finish(*messages)

    def step(self, window: Window | None, *messages: bytes) -> bytes:
        """Finish the last generation with the neighbours' messages, and run the next up to its exchange."""
        self.receive(*messages)
        if window:
            self._window, self._trace = window, Trace.empty(window.generations, self.block.trials)
        self.run(self._window, self._trace)
        self._must_learn = True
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
        return b"".join(array[end].tobytes() for end in ends for array in self.exchanged().values())

    def elect(self, *messages: bytes) -> bytes:
        """The swarm's best, from each block's best. Of equals the first wins, which is the lowest cell."""
        if len(messages) == 1:
            return messages[0]
        return messages[best_row(np.array([np.frombuffer(message, count=2) for message in messages]))]

    def receive(self, *messages: bytes) -> None:
        block, halo = self.block, self.block.halo
        if messages and self.plan.topology == "swarm":
            _unpack(self.elect(*messages), block.best_score, block.best)
        elif messages:
            left, right = messages
            arrays = self.exchanged().values()
            _unpack(left[-sum(array[:halo].nbytes for array in arrays) :], *(array[:halo] for array in arrays))
            _unpack(right, *(array[-halo:] for array in arrays))
        if self._must_learn:
            self.plan.learn(block, self.generation - 1)
            self._must_learn = False

    def set_clock(self, generation: int, proposed: bool) -> None:
        self.generation, self.proposed = generation, proposed

    def pieces_from(self, start: int) -> tuple[list[Piece], int]:
        """The pieces from `start` on that fit one message, and where the next message starts: 0 after the last."""
        pieces = list(self.pieces())[start:]
        count = max(1, int(np.searchsorted(np.cumsum([rows.nbytes for _, _, rows in pieces]), PIECE_BYTES)))
        return pieces[:count], start + count if count < len(pieces) else 0


def _unpack(message: bytes, *arrays: Array) -> None:
    offset = 0
    for array in arrays:
        array[:] = np.frombuffer(message, array.dtype, array.size, offset).reshape(array.shape)
        offset += array.nbytes

"""Sockets from shard to shard, for the exchange. A message through Ray costs tens of times as much.

Messages are plain numbers, of a size that both ends know. A shard listens only until its peers have called.
"""

import os
import secrets
import select
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cellswarm.engine.on_ray.actors import WorkerLost

CONNECT_SECONDS = 10.0
# Waking takes a tenth of a millisecond and more, so a shard first polls, for a share of the time it has worked.
_AWAKE_SHARE, _AWAKE_SECONDS = 0.25, 0.005
Address = tuple[str, int]


def peer_to_call(shard: int, shards: int, topology: str) -> int | None:
    """In a ring, a shard calls the next one. In a swarm the connections form a tree, and it calls its parent."""
    if topology == "ring":
        return (shard + 1) % shards
    return _without_lowest_bit(shard) if shard else None


def _without_lowest_bit(number: int) -> int:
    """The parent in a binomial tree. Each branch of that tree holds adjacent shards, so ties keep their order."""
    return number & (number - 1)


class _Peer:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket, self._arrival = connection, select.poll()
        self._arrival.register(connection, select.POLLIN)

    def read(self, size: int, awake_until: float = 0.0) -> bytes:
        while time.monotonic() < awake_until and not self._arrival.poll(0):
            os.sched_yield()
        message = b""
        while len(message) < size:
            message += (part := self.socket.recv(size - len(message), socket.MSG_WAITALL))
            if not part:
                raise ConnectionError("its connection has closed")
        return message

    def send_without_waiting(self, message: memoryview) -> memoryview:
        """Return the part for which there was no room."""
        with suppress(BlockingIOError):
            return message[self.socket.send(message, socket.MSG_DONTWAIT) :]
        return message

    def send(self, message: bytes | memoryview) -> None:
        if len(message):
            self.socket.sendall(message)


_Read = Callable[[_Peer, int], bytes]


class PeerSockets:
    """One shard's connections. While it waits on a peer that is gone, the driver hears of the loss from Ray."""

    def __init__(self, host: str, shard: int) -> None:
        self._listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.address: Address = self._listener.getsockname()[:2]
        self._shard = shard
        self._exchanged = time.monotonic()
        self._called: list[_Peer] = []
        self._callers: dict[int, _Peer] = {}

    def connect(self, secret: bytes, address: Address | None, callers: list[int]) -> None:
        """Call one shard, and wait for the others' calls. Raises OSError if that fails."""
        deadline = time.monotonic() + CONNECT_SECONDS
        if address:
            self._called.append(_Peer(socket.create_connection(address, CONNECT_SECONDS)))
            self._called[0].send(secret + self._shard.to_bytes(4))
        with self._listener:
            while len(self._callers) < len(callers):
                self._listener.settimeout(max(deadline - time.monotonic(), 1e-3))
                self._admit(_Peer(self._listener.accept()[0]), secret)
        self._callers = {shard: self._callers[shard] for shard in callers}
        for peer in (*self._called, *self._callers.values()):
            peer.socket.settimeout(None)

    def _admit(self, peer: _Peer, secret: bytes) -> None:
        peer.socket.settimeout(CONNECT_SECONDS / 2)
        with suppress(OSError):
            greeting = peer.read(len(secret) + 4)
            if secrets.compare_digest(greeting[:-4], secret):
                self._callers[int.from_bytes(greeting[-4:])] = peer
                return
        peer.socket.close()

    def exchange(self, message: bytes, elect: Callable[..., bytes] | None) -> tuple[bytes, ...]:
        """Return the message that `elect` picks among all, or without it, the facing half of each neighbour's."""
        now = time.monotonic()
        read = partial(_Peer.read, awake_until=now + min(_AWAKE_SHARE * (now - self._exchanged), _AWAKE_SECONDS))
        try:
            return (self._reduce(message, elect, read),) if elect else self._swap_halves(memoryview(message), read)
        except OSError as error:
            raise WorkerLost(f"a shard was lost: {error}") from None
        finally:
            self._exchanged = time.monotonic()

    def _reduce(self, message: bytes, elect: Callable[..., bytes], read: _Read) -> bytes:
        message = elect(message, *(read(child, len(message)) for child in self._callers.values()))
        for parent in self._called:
            parent.send(message)
            message = read(parent, len(message))
        for child in reversed(self._callers.values()):
            child.send(message)
        return message

    def _swap_halves(self, message: memoryview, read: _Read) -> tuple[bytes, bytes]:
        [left], [right], half = self._callers.values(), self._called, len(message) // 2
        to_left, to_right = left.send_without_waiting(message[:half]), right.send_without_waiting(message[half:])
        # Neighbours take turns with what is left, or both would wait for ever to send.
        if self._shard % 2:
            from_left = read(left, half)
            right.send(to_right)
            from_right = read(right, half)
            left.send(to_left)
        else:
            right.send(to_right)
            from_left = read(left, half)
            left.send(to_left)
            from_right = read(right, half)
        return from_left, from_right

    def close(self) -> None:
        self._listener.close()
        for peer in (*self._called, *self._callers.values()):
            peer.socket.close()

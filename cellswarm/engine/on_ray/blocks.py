"""The actors that hold a run's blocks of cells, and the room that the run keeps for them."""

import logging
import time
from collections.abc import Callable
from typing import Any

from cellswarm.calling.pickling import pickled
from cellswarm.engine.halting import Halted
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import WorkerLost, cause_behind, end_actors, start_actor
from cellswarm.engine.on_ray.host import Host, Surroundings
from cellswarm.engine.on_ray.lookout import LOOK_SECONDS, Place
from cellswarm.engine.on_ray.reserving import Patience, Room, rooms_on

_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 1.0  # without a new grant, after which a run goes on with fewer shards than it wants


class BlockRooms:
    """At first all the `wanted` rooms or none. After a node is lost, those that can be had, and later the rest."""

    def __init__(self, wanted: int, halted: Callable[[], bool]) -> None:
        self.connection = cluster.current() or cluster.connect()
        self.halted = halted
        self._source = rooms_on(self.connection, wanted, None, together=True)
        self._wanted = wanted
        self._held: list[Room] = []
        self._in_use = 0
        self._lost: set[str] = set()
        self._next_look = self._last_grant = 0.0
        self.connection.users.add(self)

    def take(self) -> list[Room]:
        """Wait for room. Neighbouring blocks get the same node where they can."""
        patience = Patience(self._source)
        self._next_look = 0.0
        while True:
            self.look([])
            self._collect()
            if self._held and self._settled():
                break
            if self.halted():
                raise Halted
            if not self._held:
                patience.check()
            time.sleep(_POLL_SECONDS)
        self._in_use = len(self._held)
        if self._in_use < self._wanted:
            logging.getLogger("cellswarm").warning(
                "going on with %d of %d shards, until there is room for more", self._in_use, self._wanted
            )
        return sorted(self._held, key=lambda room: room.node or "")

    def has_grown(self) -> bool:
        if self._in_use == self._wanted:
            return False
        self._collect()
        return len(self._held) > self._in_use and self._settled()

    def _collect(self) -> None:
        if granted := self._source.take():
            self._held += granted
            self._last_grant = time.monotonic()

    def _settled(self) -> bool:
        return len(self._held) == self._wanted or time.monotonic() > self._last_grant + _SETTLE_SECONDS

    def look(self, places: list[Place]) -> set[str]:
        """Return the nodes that are lost, and give back what was reserved with them. Call it while waiting."""
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._lost = self._source.lost_nodes(places)
            broken = {
                reservation for room in self._held if room.node in self._lost for reservation in room.reservations
            }
            for room in [room for room in self._held if not broken.isdisjoint(room.reservations)]:
                self._held.remove(room)
                self._source.give_back(room)
        return self._lost

    def holds(self, rooms: list[Room]) -> bool:
        return set(rooms) <= set(self._held)

    def close(self) -> None:
        self.connection.users.discard(self)
        while self._held:
            self._source.give_back(self._held.pop())
        self._source.close()


class ActorGroup:
    """An actor in each of the `rooms`, which hosts `create(*arguments)` for one tuple of `arguments`."""

    def __init__(
        self, create: Callable[..., Any], arguments: list[tuple[Any, ...]], owner: BlockRooms, rooms: list[Room]
    ) -> None:
        import ray

        self._owner, self._rooms = owner, rooms
        self._actors: list[Any] = []
        self.places: list[Place] = []
        packed = ray.put(pickled(create))
        surroundings = Surroundings.here(embedded=True) if owner.connection.embedded else None
        try:
            for room in rooms:
                self._actors.append(start_actor(owner.connection, Host, **room.options))
            self.places = self.gather([actor.place.remote() for actor in self._actors], owner.halted)
            opening = zip(self._actors, arguments, strict=True)
            self.gather([actor.open.remote(packed, own, surroundings) for actor, own in opening], owner.halted)
        except BaseException:
            self.close(reuse=False)
            raise

    def call(self, index: int, name: str, *arguments: Any) -> Any:
        """Start a method of the object that an actor hosts, and return its object reference."""
        return self._actors[index].call.remote(name, *arguments)

    def gather(self, references: Any, halted: Callable[[], bool] = bool) -> Any:
        """`ray.get`, raising what the actor raised, or WorkerLost."""
        import ray

        while True:
            self._owner.look(self.places)
            if not self._owner.holds(self._rooms):
                raise WorkerLost("a shard was lost: its node has died, or does not answer")
            try:
                return ray.get(references, timeout=LOOK_SECONDS / 4)
            except ray.exceptions.GetTimeoutError:
                if halted():
                    raise Halted from None
            except ray.exceptions.RayError as error:
                raise cause_behind(error) from error

    def close(self, *, reuse: bool) -> None:
        actors, self._actors = [(Host, actor) for actor in self._actors], []
        end_actors(self._owner.connection, actors, reuse=reuse)

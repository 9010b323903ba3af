"""The one queue of work on Ray, for runs and studies. It follows the cluster, and repeats what is lost."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from cellswarm.calling.pickling import pickled
from cellswarm.engine.halting import Halted
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import MOST_LOSSES, WorkerLost, cause_behind, end_actors, start_actor
from cellswarm.engine.on_ray.host import ConcurrentHost, Host, Surroundings
from cellswarm.engine.on_ray.lookout import LOOK_SECONDS, Place
from cellswarm.engine.on_ray.reserving import Patience, Room, rooms_on
from cellswarm.job import Resources

_POLL_SECONDS = 0.2  # between looks for new room
_CLOSE_SECONDS = 10.0
_log = logging.getLogger("cellswarm")


@dataclass(eq=False)
class _Task:
    arguments: tuple[Any, ...]
    ahead: bool
    future: Future[Any] = field(default_factory=Future)


@dataclass(eq=False)
class _Actor:
    handle: Any
    kind: type[Host]
    room: Room
    watched: Place | None = None
    """Known once its process runs."""
    place: Place | None = None
    """Known once it has loaded the job."""
    tasks: list[_Task] = field(default_factory=list)
    awaited: bool = False
    """Whether a call of its `ended` is under way."""

    @property
    def free(self) -> int:
        return len(self.room.environments) - len(self.tasks)


class ActorQueue:
    """Up to `wanted` workers. It starts on those for which there is room, and a thread of its own adds the others.

    Each actor hosts `create(environments)`, with an environment for each of its workers. That object does a task in
    `work(*arguments)`. With `per_node`, the workers of a node share an actor, and `submit(*arguments)` gives a future.
    `moved`: the run came here by itself, so on a user's cluster too it keeps what it can of its surroundings.
    """

    def __init__(
        self,
        create: Callable[..., Any],
        wanted: int,
        resources: Resources | None,
        halted: Callable[[], bool] = bool,
        *,
        per_node: bool = False,
        moved: bool = False,
    ) -> None:
        import ray

        packed = pickled(create)
        self._connection = connection = cluster.current() or cluster.connect()
        self._rooms = rooms_on(connection, wanted, resources, per_node=per_node)
        follows = connection.embedded or (moved and not resources)
        self._surroundings = Surroundings.here(embedded=connection.embedded) if follows else None
        self._own_node = ray.get_runtime_context().get_node_id()
        self._create, self._wanted, self._moved = ray.put(packed), wanted, moved
        self.capacity = 0
        """The workers that exist now."""
        self._actors: list[_Actor] = []
        self._waiting: deque[_Task] = deque()
        self._events: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._losses, self._begun, self._closed = 0, False, False
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._manage, name="actor-queue", daemon=True)
        connection.users.add(self)
        try:
            self._thread.start()
            while not (self.capacity and all(actor.place for actor in self._actors)):
                self.check()
                if halted():
                    raise Halted
                time.sleep(0.005)
            self._begun = True
        except BaseException:
            self.close()
            raise

    def submit(self, *arguments: Any, ahead: bool = False) -> Future[Any]:
        """`ahead`: if no worker is free, the task waits at a busy one, which saves the time of a trip."""
        task = _Task(arguments, ahead)
        self._events.put(partial(self._waiting.append, task))
        return task.future

    def wait(self, futures: Collection[Future[Any]]) -> set[Future[Any]]:
        """Those that have ended, after a short wait for the first."""
        if not futures:
            time.sleep(_POLL_SECONDS)
        ended = wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done
        if not ended:
            self.check()
        return ended

    def check(self) -> None:
        """Raise what has ended the queue. The futures that are still open then never end."""
        if self._error:
            raise self._error

    def places(self) -> list[dict[str, Any]]:
        """The host, node and pid of each worker's actor."""
        return [actor.place for actor in self._actors if actor.place for _ in actor.room.environments]

    def close(self) -> None:
        """What is under way is killed."""
        if self._closed:
            return
        self._closed = True
        self._events.put(lambda: None)
        self._thread.join(_CLOSE_SECONDS)
        self._connection.users.discard(self)
        actors, self._actors = self._actors, []
        idle = [actor for actor in actors if actor.place and not actor.tasks and not self._error]
        end_actors(self._connection, [(actor.kind, actor.handle) for actor in actors if actor not in idle], reuse=False)
        end_actors(self._connection, [(actor.kind, actor.handle) for actor in idle], reuse=True)
        for actor in actors:
            self._rooms.give_back(actor.room)
        self._rooms.close()

    # The methods below run in the queue's own thread, which alone changes its state.

    def _manage(self) -> None:
        next_look = next_node_check = 0.0
        patience: Patience | None = None
        try:
            while not self._closed:
                if (now := time.monotonic()) >= next_node_check:
                    self._drop_lost_nodes()
                    next_node_check = now + LOOK_SECONDS
                if now >= next_look:
                    for room in self._rooms.take():
                        self._add_actor(room)
                    patience = None if self._actors else patience or Patience(self._rooms)
                    if patience:
                        patience.check()
                    next_look = now + _POLL_SECONDS
                with suppress(Empty):
                    self._events.get(timeout=_POLL_SECONDS)()
                for _ in range(self._events.qsize()):  # so that tasks which came together are sent together
                    self._events.get()()
                self._hand_out()
        except BaseException as error:
            self._error = error

    def _when_done(self, reference: Any, handle: Callable[[Future[Any]], object]) -> None:
        reference.future().add_done_callback(lambda reply: self._events.put(partial(handle, reply)))

    def _add_actor(self, room: Room) -> None:
        kind = ConcurrentHost if len(room.environments) > 1 else Host
        handle = start_actor(self._connection, kind, **room.options)
        actor = _Actor(handle, kind, room)
        self._actors = [*self._actors, actor]
        self._when_done(handle.place.remote(), partial(self._started, actor))
        if self._moved:
            handle.lift_thread_limit.remote()
        # Another machine has paths and programs of its own.
        surroundings = self._surroundings if room.node in (None, self._own_node) else None
        opening = handle.open.remote(self._create, (room.environments,), surroundings)
        self._when_done(opening, partial(self._opened, actor))

    def _started(self, actor: _Actor, reply: Future[Any]) -> None:
        if not reply.exception():
            actor.watched = reply.result()

    def _opened(self, actor: _Actor, reply: Future[Any]) -> None:
        if actor not in self._actors:
            return
        if not (error := reply.exception()):
            actor.place = reply.result()
            self.capacity += len(actor.room.environments)
        elif isinstance(cause := cause_behind(error), WorkerLost):
            self._lose(actor, cause)
        elif self._begun and self.capacity:  # a node that joins must not end a run that is doing well
            _log.warning("going on without some new workers: %s", cause)
        else:
            raise cause

    def _hand_out(self) -> None:
        bundles: dict[_Actor, dict[int, tuple[Any, ...]]] = defaultdict(dict)
        while self._waiting and self.capacity:
            actor = max((actor for actor in self._actors if actor.place), key=lambda actor: actor.free)
            if actor.free <= 0 and not self._waiting[0].ahead:
                break
            actor.tasks.append(task := self._waiting.popleft())
            if actor.kind is Host:
                self._when_done(actor.handle.call.remote("work", *task.arguments), partial(self._replied, actor, task))
            else:
                bundles[actor][id(task)] = task.arguments
        for actor, bundle in bundles.items():
            self._when_done(actor.handle.submit.remote(bundle), partial(self._answered, actor))
            self._await_ended(actor)

    def _await_ended(self, actor: _Actor) -> None:
        if actor.tasks and not actor.awaited:
            actor.awaited = True
            self._when_done(actor.handle.ended.remote(), partial(self._some_ended, actor))

    def _answered(self, actor: _Actor, reply: Future[Any]) -> bool:
        """Whether a call that runs none of the user's code has succeeded."""
        if actor in self._actors and (error := reply.exception()):
            if not isinstance(cause := cause_behind(error), WorkerLost):
                raise cause
            self._lose(actor, cause)
        return actor in self._actors

    def _some_ended(self, actor: _Actor, reply: Future[Any]) -> None:
        if self._answered(actor, reply):
            outcomes, actor.awaited = reply.result(), False
            for task in [task for task in actor.tasks if id(task) in outcomes]:
                self._settle(actor, task, outcomes[id(task)])
            self._await_ended(actor)

    def _replied(self, actor: _Actor, task: _Task, reply: Future[Any]) -> None:
        if task not in actor.tasks:
            return
        outcome = cause_behind(error) if (error := reply.exception()) else reply.result()
        if isinstance(outcome, WorkerLost):
            self._lose(actor, outcome)
        else:
            self._settle(actor, task, outcome)

    def _settle(self, actor: _Actor, task: _Task, outcome: Any) -> None:
        actor.tasks.remove(task)
        self._losses = 0
        if isinstance(outcome, BaseException):
            task.future.set_exception(outcome)
        else:
            task.future.set_result(outcome)

    def _drop_lost_nodes(self) -> None:
        lost = self._rooms.lost_nodes([actor.watched for actor in self._actors if actor.watched])
        for actor in self._actors:
            if actor.room.node in lost:
                self._lose(actor, WorkerLost(f"the node {actor.room.node} has died, or does not answer"))

    def _lose(self, actor: _Actor, loss: WorkerLost) -> None:
        """Its tasks go first to the workers that are left, and its room is asked for again."""
        self._actors = [other for other in self._actors if other is not actor]
        if actor.place:
            self.capacity -= len(actor.room.environments)
        for task in reversed(actor.tasks):
            task.ahead = False
            self._waiting.appendleft(task)
        actor.tasks = []
        end_actors(self._connection, [(actor.kind, actor.handle)], reuse=False)
        self._rooms.give_back(actor.room)
        self._losses += 1
        if self._losses > MOST_LOSSES * self._wanted:
            raise loss
        host = actor.place["host"] if actor.place else "a node"
        _log.warning("lost workers on %s; their work is done again", host)

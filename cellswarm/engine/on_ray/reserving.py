"""Room for shards and workers: on the embedded cluster by our own count, on a user's cluster by asking Ray."""

import logging
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from cellswarm.calling.resources import SETTING, THREAD_VARIABLES, environments_here, thread_variables
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import limits_memory, require_within_limit
from cellswarm.engine.on_ray.lookout import Lookout, Place, Sentry
from cellswarm.errors import BadInput, RunError
from cellswarm.job import Resources

PLACEMENT_SECONDS = 600.0  # time for a cloud to add a node
_QUIET_SECONDS = 20.0
_MOST_REQUESTS = 1000  # that wait in Ray at a time
_NODE_ID_LABEL = "ray.io/node-id"
_NODE_GROUP_LABEL = "ray.io/node-group"  # autoscalers give it to their nodes
_NO_NODE = ""  # Ray's name for the node of a reservation whose node has died


@dataclass(eq=False)
class Room:
    """For the workers of one actor."""

    environments: dict[int, dict[str, str]]
    """By the number of each worker, what it adds to its environment."""
    options: dict[str, Any] = field(default_factory=lambda: {"num_cpus": 0})
    """Ray's, for the actor."""
    node: str | None = None
    reservations: list[Any] = field(default_factory=list)


class EmbeddedRooms:
    """Our own cluster gives the workers asked for, even past its CPUs, unless `resources` sets a limit."""

    def __init__(self, wanted: int, resources: Resources | None, *, per_node: bool) -> None:
        workers = dict(enumerate(environments_here(resources, wanted)))
        self._free = [Room(workers)] if per_node else [Room({number: workers[number]}) for number in workers]
        self._sentry = Sentry(limits_memory())

    def take(self) -> list[Room]:
        taken, self._free = self._free, []
        return taken

    def give_back(self, room: Room) -> None:
        self._free.append(room)

    def lost_nodes(self, places: list[Place]) -> set[str]:
        require_within_limit(self._sentry.look([place["pid"] for place in places]))
        return set()

    def close(self) -> None:
        pass


class ClusterRooms:
    """Each worker has a placement group. Those that wait are what an autoscaler sees. They end with our process.

    `together`: at first the workers share one group, which Ray grants whole or not at all.
    """

    def __init__(self, wanted: int, resources: Resources | None, *, per_node: bool, together: bool) -> None:
        stated = resources or Resources()
        amounts = {"CPU": stated.cpus or 1, "GPU": stated.gpus, "memory": stated.memory}
        self._bundle = {name: float(amount) for name, amount in amounts.items() if amount}
        if resources:
            _refuse_what_never_fits(self._bundle)
        of_run = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
        self._environment = of_run | thread_variables(resources)
        # Ray tells only an actor which GPUs are its own.
        self._per_node = per_node and not stated.gpus
        self._unplaced = list(range(wanted))
        self._requested: dict[Any, Any] = {}
        self._granted: list[Any] = []
        self._group_size = wanted if together else 1
        self._lookout = Lookout()
        self._silent: set[str] = set()

    def take(self) -> list[Room]:
        """Ask for what is missing, and return what has been granted. Call it again and again."""
        import ray

        size = self._group_size
        while len(self._requested) < min(len(self._unplaced) // size - len(self._granted), _MOST_REQUESTS):
            # Ray would choose a node that is cut off, and then place nothing else until it has given up on that one.
            elsewhere = [{_NODE_ID_LABEL: f"!in({','.join(self._silent)})"}] * size if self._silent else None
            reservation = ray.util.placement_group([self._bundle] * size, bundle_label_selector=elsewhere)
            self._requested[reservation.ready()] = reservation
        if self._requested:
            ready = ray.wait(list(self._requested), num_returns=len(self._requested), timeout=0)[0]
            self._granted += [self._requested.pop(reference) for reference in ready]
            if ready and self._requested:  # more may follow, and those on one node should share an actor
                return []
        by_node = defaultdict(list)
        while self._granted:
            reservation, self._group_size = self._granted.pop(), 1
            for index, node in sorted(ray.util.placement_group_table(reservation)["bundles_to_node_id"].items()):
                by_node[node].append((reservation, index))
        if self._per_node:
            return [self._room(node, bundles) for node, bundles in by_node.items()]
        return [self._room(node, [one]) for node, bundles in by_node.items() for one in bundles]

    def _room(self, node: str, bundles: list[tuple[Any, int]]) -> Room:
        """A bundle is a placement group and an index in it. The actor runs in the first one."""
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        reservations = [reservation for reservation, _ in bundles]
        numbers, self._unplaced = self._unplaced[: len(bundles)], self._unplaced[len(bundles) :]
        strategy = PlacementGroupSchedulingStrategy(*bundles[0])
        options = {
            "num_cpus": self._bundle["CPU"],
            "num_gpus": self._bundle.get("GPU"),
            "scheduling_strategy": strategy,
        }
        return Room(dict.fromkeys(numbers, self._environment), options, node, reservations)

    def give_back(self, room: Room) -> None:
        _release(room.reservations)
        self._unplaced += room.environments

    def lost_nodes(self, places: list[Place]) -> set[str]:
        """Those that have died or do not answer. Call it once in LOOK_SECONDS, with the places of all actors."""
        import ray

        if (silent := self._lookout.silent_nodes(places)) != self._silent:
            _release(list(self._requested.values()))  # they name the nodes to avoid
            self._silent, self._requested = silent, {}
        return silent | {_NO_NODE} | {node["NodeID"] for node in ray.nodes() if not node["Alive"]}

    def shortage(self) -> tuple[str, bool]:
        """What the next grant waits for, and whether the cluster's present nodes are enough for it."""
        nodes = [node["Resources"] for node in _working_nodes() if node["NodeID"] not in self._silent]
        fitting = sum(min(node.get(name, 0) // amount for name, amount in self._bundle.items()) for node in nodes)
        needed = _in_words({name: amount * self._group_size for name, amount in self._bundle.items()})
        cpus = sum(node["CPU"] for node in nodes)
        return f"the run needs {needed}, and the cluster has {cpus:g} CPUs", fitting >= self._group_size

    def close(self) -> None:
        _release([*self._requested.values(), *self._granted])
        self._requested, self._granted = {}, []
        self._lookout.close()


Rooms = EmbeddedRooms | ClusterRooms


def rooms_on(
    connection: cluster.Connection,
    wanted: int,
    resources: Resources | None,
    *,
    per_node: bool = False,
    together: bool = False,
) -> Rooms:
    if connection.embedded:
        return EmbeddedRooms(wanted, resources, per_node=per_node)
    return ClusterRooms(wanted, resources, per_node=per_node, together=together)


class Patience:
    """Left to itself, Ray waits for a CPU for ever, and silently. It does not tell whether a cluster can grow."""

    def __init__(self, rooms: Rooms) -> None:
        self._rooms = rooms
        self._began = self._last_large_enough = time.monotonic()
        self._said: set[str] = set()

    def check(self) -> None:
        """Call it while the run has no room. It waits for busy CPUs without limit, but not for missing ones."""
        if isinstance(self._rooms, EmbeddedRooms):
            return
        now, (shortage, large_enough) = time.monotonic(), self._rooms.shortage()
        if large_enough:
            self._last_large_enough = now
            if now - self._began > _QUIET_SECONDS:
                self._say_once("busy", f"{shortage}; waiting until enough of them are free")
        elif now - self._last_large_enough > PLACEMENT_SECONDS:
            raise RunError(f"gave up after {PLACEMENT_SECONDS:g} s: {shortage}")
        else:
            waiting = f"waiting up to {PLACEMENT_SECONDS:g} s for more nodes, without which it cannot go on"
            self._say_once("too small", f"{shortage}; {waiting}")

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            logging.getLogger("cellswarm").warning("%s", message)


def _working_nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def _release(reservations: list[Any]) -> None:
    import ray

    for reservation in reservations:
        ray.util.remove_placement_group(reservation)


def _refuse_what_never_fits(bundle: dict[str, float]) -> None:
    """A cluster that has no working node yet, or has an autoscaler, may still get one that fits."""
    import ray

    nodes = [node["Resources"] for node in _working_nodes()]
    may_grow = any(_NODE_GROUP_LABEL in node["Labels"] for node in ray.nodes())
    fits = any(all(node.get(name, 0) >= amount for name, amount in bundle.items()) for node in nodes)
    if nodes and not fits and not may_grow:
        most = {name: max(node.get(name, 0) for node in nodes) for name in bundle}
        reason = f"no node of the cluster has {_in_words(bundle)}; the most on any node are {_in_words(most)}"
        raise BadInput(reason, SETTING)


def _in_words(amounts: dict[str, float]) -> str:
    return ", ".join(
        f"{amount / 1e9:.4g} GB of memory" if name == "memory" else f"{amount:g} {name}s"
        for name, amount in amounts.items()
    )

"""Room for a pool's workers: on the embedded cluster by our own count, on a user's cluster by asking Ray."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from cellswarm.calling.resources import SETTING, THREAD_VARIABLES, environments_here, thread_variables
from cellswarm.engine.on_ray import ray_start
from cellswarm.errors import BadInput
from cellswarm.job import Resources

_MOST_REQUESTS = 1000  # that wait in Ray at a time


@dataclass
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

    def take(self) -> list[Room]:
        taken, self._free = self._free, []
        return taken

    def give_back(self, room: Room) -> None:
        self._free.append(room)

    def dead_nodes(self) -> set[str]:
        return set()

    def close(self) -> None:
        pass


class ClusterRooms:
    """Each worker has a placement group. Those that wait are what an autoscaler sees. They end with our process."""

    def __init__(self, wanted: int, resources: Resources | None, *, per_node: bool) -> None:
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

    def take(self) -> list[Room]:
        """Ask for what is missing, and return what has been granted. Call it again and again."""
        import ray

        while len(self._requested) < min(len(self._unplaced) - len(self._granted), _MOST_REQUESTS):
            reservation = ray.util.placement_group([self._bundle])
            self._requested[reservation.ready()] = reservation
        if self._requested:
            ready = ray.wait(list(self._requested), num_returns=len(self._requested), timeout=0)[0]
            self._granted += [self._requested.pop(reference) for reference in ready]
            if ready and self._requested:  # more may follow, and those on one node should share an actor
                return []
        by_node = defaultdict(list)
        while self._granted:
            reservation = self._granted.pop()
            by_node[ray.util.placement_group_table(reservation)["bundles_to_node_id"][0]].append(reservation)
        if self._per_node:
            return [self._room(node, reservations) for node, reservations in by_node.items()]
        return [self._room(node, [one]) for node, reservations in by_node.items() for one in reservations]

    def _room(self, node: str, reservations: list[Any]) -> Room:
        from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

        numbers, self._unplaced = self._unplaced[: len(reservations)], self._unplaced[len(reservations) :]
        strategy = PlacementGroupSchedulingStrategy(reservations[0], placement_group_bundle_index=0)
        options = {
            "num_cpus": self._bundle["CPU"],
            "num_gpus": self._bundle.get("GPU"),
            "scheduling_strategy": strategy,
        }
        return Room(dict.fromkeys(numbers, self._environment), options, node, reservations)

    def give_back(self, room: Room) -> None:
        _release(room.reservations)
        self._unplaced += room.environments

    def dead_nodes(self) -> set[str]:
        import ray

        return {node["NodeID"] for node in ray.nodes() if not node["Alive"]}

    def close(self) -> None:
        _release([*self._requested.values(), *self._granted])
        self._requested, self._granted = {}, []


def _release(reservations: list[Any]) -> None:
    import ray

    for reservation in reservations:
        ray.util.remove_placement_group(reservation)


def _refuse_what_never_fits(bundle: dict[str, float]) -> None:
    """A cluster that has no working node yet, or has an autoscaler, may still get one that fits."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    fits = any(all(node.get(name, 0) >= amount for name, amount in bundle.items()) for node in nodes)
    if nodes and not fits and not ray_start.has_autoscaler():
        most = {name: max(node.get(name, 0) for node in nodes) for name in bundle}
        reason = f"no node of the cluster has {_in_words(bundle)}; the most on any node are {_in_words(most)}"
        raise BadInput(reason, SETTING)


def _in_words(amounts: dict[str, float]) -> str:
    return ", ".join(
        f"{amount / 1e9:.4g} GB of memory" if name == "memory" else f"{amount:g} {name}s"
        for name, amount in amounts.items()
    )

"""Points that a stage offers without waiting for all of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from cellswarm.arrays import Floats

Drawn = list[tuple[Floats, Any]]
"""Genomes, the most wanted first, each with a note that comes back with its result."""


class Arrival(NamedTuple):
    genome: Floats
    """What was evaluated, which a user may have changed."""
    note: Any
    outcome: Floats


class Offer:
    """`draw` is called whenever a worker is free and the points last drawn are used up.

    A stage keeps one offer over many steps, so a result that comes late counts in a later step. A point that was
    tried before is skipped, unless the offer `recalls`: then its earlier outcome arrives at no cost.
    """

    def __init__(self, draw: Callable[[], Drawn], *, recalls: bool = False) -> None:
        self.draw, self.recalls = draw, recalls
        self.arrivals: list[Arrival] = []
        self.awaited = 1
        self.open = 0

    @property
    def answered(self) -> bool:
        return len(self.arrivals) >= self.awaited

    def receive(self, note: Any, genome: Floats, outcome: Floats, *, changed: bool = False) -> None:
        self.arrivals.append(Arrival(genome, note, outcome))

"""A cell's neighbourhood on the ring, and selection within it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cellswarm.arrays import Floats, Ints
from cellswarm.compiling import kernel
from cellswarm.scores import better
from cellswarm.settings import Settings


class RingOptions(Settings):
    cells: Annotated[int, Field(ge=3)] = 47
    radius: Annotated[int, Field(ge=1, le=1000)] = 1
    selected: Annotated[int, Field(ge=1)] = 2

    @model_validator(mode="after")
    def _selected_fit(self) -> Self:
        if self.selected > 2 * self.radius + 1:
            raise ValueError(f"selected = {self.selected} is more than a neighbourhood's {2 * self.radius + 1} cells")
        return self


@kernel(inline=True)
def select(scores: Floats, centre: int, radius: int, chosen: Ints) -> None:
    """Fill `chosen` with the best rows around `centre`, best first. Of equals, the nearer wins, then the left."""
    if radius == 1:  # The usual case has no branch for the CPU to mispredict: comparisons count as 0 or 1.
        left_wins, right_wins = better(scores, centre - 1, scores, centre), better(scores, centre + 1, scores, centre)
        right_leads = better(scores, centre + 1, scores, centre - 1)
        left_rank, right_rank = 1 - left_wins + right_leads, 2 - right_wins - right_leads
        for rank in range(len(chosen)):
            chosen[rank] = centre - (rank == left_rank) + (rank == right_rank)
        return
    for seen in range(2 * radius + 1):
        row = centre + (seen // 2 if seen % 2 == 0 else -(seen + 1) // 2)  # the centre, 1 left, 1 right, 2 left, ...
        place = min(seen, len(chosen))
        while place > 0 and better(scores, row, scores, chosen[place - 1]):
            if place < len(chosen):
                chosen[place] = chosen[place - 1]
            place -= 1
        if place < len(chosen):
            chosen[place] = row

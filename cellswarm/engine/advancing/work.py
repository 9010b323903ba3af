"""What the driver needs of each way forward."""

from typing import Any, Protocol


class Work(Protocol):
    def advance(self, most_generations: int) -> bool:
        """Go on for a moment. Returns whether a generation has ended, or for a search without them, a trial."""

    def wind_down(self) -> None:
        """The run has stopped. Take the results that are about to arrive."""

    def places(self) -> list[dict[str, Any]]: ...

    def close(self, *, reuse: bool) -> None: ...

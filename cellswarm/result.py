"""What a run found, as Python users get it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cellswarm.record.result_data import ResultData
from cellswarm.record.trials import Trials
from cellswarm.record.wording import with_limits

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from cellswarm.pictures.scene import Scene


class Result(ResultData):
    """SciPy's names, and more. Read them as attributes or as keys."""

    _scene: "Callable[[], Scene] | None" = None
    _trials: Trials = Trials()
    _sign: float = 1.0

    @property
    def trials(self) -> Trials:
        """Every evaluation of a function, a command or an external objective."""
        return self._trials

    @trials.setter
    def trials(self, trials: Trials) -> None:
        self._trials = trials

    def keys(self) -> list[str]:
        return [*super().keys(), "trials"]

    def __repr__(self) -> str:
        shown = ["message", "success", "fun", "x", "nfev", "nit", "method", "seed", "shards", "seconds"]
        shown += [
            name
            for name in ("workers", "busy", "failures", "slack", "outputs", "files", "details", "notes")
            if self[name]
        ]
        texts = {name: self[name] for name in shown}
        if self.front is not None:
            texts["front"] = f"{len(self.front):,} points in {', '.join(self.objectives)}; x is the balanced one"
        if (limited := with_limits(self.outputs, self.slack)) != self.outputs:
            texts["outputs"] = ", ".join(f"{name} {output}" for name, output in limited.items())
        return "\n".join(f"{name:>8}: {text}" for name, text in texts.items())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from cellswarm.pictures.tables import as_html, result_tables

        # The classes keep a notebook from reading a user's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(as_html, result_tables(self)))}</div>'

    def set_sign(self, sign: float) -> None:
        """-1 tells `plot` that high values are the good ones."""
        self._sign = sign

    def set_scene(self, scene: "Callable[[], Scene]") -> None:
        """Give `plot` more to draw than the history."""
        self._scene = scene

    def importance(self) -> dict[str, float]:
        """Each variable's share in how the value varies between the bounds, the largest first. The shares sum to 1.

        It is empty where the trials are too few to support any; `plot("importance")` then says what is missing.
        """
        from cellswarm.pictures.sample import Sample
        from cellswarm.pictures.trials.importance import importance_in

        return importance_in(Sample(self.trials)).shares.copy()

    def plot(self, picture: str | None = None) -> "Figure":
        """A plotly figure: "convergence", or for a fit "fit", which is then the default.

        With several objectives the default is "front", and "growth" takes the place of "convergence".

        A run with trials has "importance", "slices", "parallel" and "timeline". One that was given `out` also has
        "variables" and, as its method allows, "ring", "stretch", "spread", "probabilities" and "bits".
        """
        from cellswarm.pictures.sample import Sample
        from cellswarm.pictures.scene import Scene
        from cellswarm.pictures.view import plot

        scene = self._scene() if self._scene else Scene.of(self, sign=self._sign)
        scene.trials = Sample(self.trials)
        return plot(scene, picture)

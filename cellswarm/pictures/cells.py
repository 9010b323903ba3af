"""The cells of a ring or the particles of a swarm, and their automata."""

from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Figure, Picture, axis, figure

_FEWEST_RANKED = 5
_SPREADING = " A bright patch that widens is a good genome spreading."
_POPULATIONS = {"ring": ("The ring", "cell"), "swarm": ("The swarm", "particle"), "whole": ("The population", "member")}


def ring(scene: Scene) -> Picture | None:
    if scene.topology not in _POPULATIONS or not _has_ranks(scene):
        return None
    title, member = _POPULATIONS[scene.topology]
    caption = f"Each row ranks the {member}s of one generation by fitness."
    if scene.topology == "ring" and not scene.stretch:
        caption += _SPREADING
    if len(scene.cells) < scene.count:
        caption += f" {len(scene.cells)} of {scene.count:,} {member}s are shown."
    if scene.boundaries:
        caption += " Dashed lines part the shards."
    return Picture(title, caption, _fitness(scene, scene.cells, slice(len(scene.cells)), member))


def stretch(scene: Scene) -> Picture | None:
    if not scene.stretch or not _has_ranks(scene):
        return None
    caption = f"{len(scene.stretch)} neighbours among {scene.count:,} cells, ranked by fitness in each row.{_SPREADING}"
    return Picture("The ring, close up", caption, _fitness(scene, scene.stretch, slice(len(scene.cells), None), "cell"))


def _has_ranks(scene: Scene) -> bool:
    """A ranking of very few members, or of equal ones, would be one block of colour."""
    if not scene.frames or scene.count < _FEWEST_RANKED:
        return False
    values = scene.frames["value"]
    return bool((np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)).any())


def _fitness(scene: Scene, cells: list[int], columns: slice, member: str) -> Figure:
    violations, values = scene.frames["violation"][:, columns], scene.frames["value"][:, columns]
    trace = style.heatmap(
        1 - _ranks(violations, scene.sign * values),
        style.FITNESS,
        ("worst", "best"),
        x=cells,
        customdata=values,
        hovertemplate=member + " %{x:,}<br>value %{customdata:.8~g}<extra></extra>",
    )
    dashes = {"color": style.BOUNDARY, "width": 2, "dash": "dash"}
    shapes = [
        {"type": "line", "x0": first - 0.5, "x1": first - 0.5, "yref": "paper", "y0": 0, "y1": 1, "line": dashes}
        for first in scene.boundaries
        if cells[0] < first <= cells[-1]
    ]
    return figure([trace], _index_axis(member), _generations_axis(scene), shapes=shapes)


def _ranks(violations: Floats, values: Floats) -> Floats:
    """In each row, the share of the others that score better. NaN for a cell that has only failed."""
    ranks = np.full(values.shape, np.nan)
    # Complex numbers sort by their real part and then by the imaginary one, as scores do.
    for rank, scores in zip(ranks, np.dstack([violations, values]).view(complex)[..., 0], strict=True):
        valid = np.isfinite(scores.imag)
        rank[valid] = np.searchsorted(np.sort(scores[valid]), scores[valid]) / max(1, valid.sum() - 1)
    return ranks


def _index_axis(title: str) -> dict[str, Any]:
    return axis(title, showgrid=False, tickformat=",d")


def _generations_axis(scene: Scene) -> dict[str, Any]:
    """A row per frame. Frames grow further apart, so the ticks name their generations."""
    generations = scene.frames["nit"]
    rows = np.unique(np.linspace(0, len(generations) - 1, 7).round().astype(int)).tolist()
    labels = [f"{generations[row]:,}" for row in rows]
    return axis("generation", autorange="reversed", showgrid=False, tickvals=rows, ticktext=labels)


def spread(scene: Scene) -> Picture | None:
    if "spread" not in scene.frames or not len(scene.history["fun"]):
        return None
    widths = np.where(scene.frames["spread"] > 0, scene.frames["spread"], np.nan)
    traces = style.band(scene.frames["nfev"], widths, "median")
    caption = "How widely the automata sample, as a share of the box. It shrinks as they agree."
    drawn = figure(
        traces,
        style.evaluations_axis(scene.nfev),
        axis("spread", type="log", minorloglabels="complete", nticks=6),
        showlegend=False,
    )
    return Picture("Spread of the automata", caption, drawn) if traces else None


def bits(scene: Scene) -> Picture | None:
    if "bits" not in scene.frames:
        return None
    caption = "The mean probability that each bit is drawn as 1. Grey bits are undecided."
    return Picture("Bits over time", caption, _probabilities(scene, scene.frames["bits"], _generations_axis(scene)))


def probabilities(scene: Scene) -> Picture | None:
    if not scene.latest:
        return None
    member = _POPULATIONS[scene.topology][1]
    rows = _index_axis(member) | {"autorange": "reversed"} | ({"dtick": 1} if scene.count < 10 else {})
    caption = f"The probability that each {member} draws each bit as 1, in the latest generation."
    drawn = _probabilities(scene, scene.latest["probabilities"], rows, y=scene.cells)
    return Picture("Bit probabilities", caption, drawn)


def _probabilities(scene: Scene, chances: Floats, yaxis: dict[str, Any], **trace: Any) -> Figure:
    hover = "bit %{x:,}: %{z:.3f}<extra></extra>"
    drawn = style.heatmap(chances, style.SHARE, ("0", "1"), x=scene.bits, hovertemplate=hover, **trace)
    return figure([drawn], _index_axis("bit"), yaxis)

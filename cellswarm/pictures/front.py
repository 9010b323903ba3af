"""The front of a job with several objectives, and how it grew."""

import math
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Figure, Picture, axis, evaluations_axis, figure, line, literal

_MOST_LINES = 200
_BALANCED = {"symbol": "diamond", "size": 13, "color": style.CONTRAST, "line": {"width": 1.5, "color": "white"}}
_COLOURS = style.scale(["#1fa98c", style.ACCENT, "#8d3fb0"])


def front(scene: Scene) -> Picture | None:
    if not scene.front:
        return None
    size, count = int(scene.front["size"]), len(scene.objectives)
    caption = f"The {size:,} feasible points that no other beats in every objective."
    if count > 3:
        return Picture(
            "Front", f"{caption} Each line is one of them, and the top of an axis is best.", _parallel(scene)
        )
    return Picture("Front", caption + (" The colour is the third objective." if count == 3 else ""), _scatter(scene))


def growth(scene: Scene) -> Picture | None:
    if not scene.front or not len(scene.history["fun"]):
        return None
    nfev = np.append(scene.history["nfev"], scene.nfev)
    volume = np.append(scene.history["fun"], scene.history["fun"][-1])
    trace = line(np.maximum(nfev, 1), volume, "hypervolume", width=2.25, color=style.CONTRAST)
    caption = "The share of the box around the present front that was dominated. A flat end means that it has settled."
    return Picture(
        "Growth of the front",
        caption,
        figure([trace], evaluations_axis(scene.nfev), axis("hypervolume", rangemode="tozero")),
    )


def _titles(scene: Scene) -> list[str]:
    return [f"{literal(name)} ({sense})" for name, sense in scene.objectives.items()]


def _hover(scene: Scene, label: str, values: Floats) -> str:
    named = (f"{literal(name)} {value:.6g}" for name, value in zip(scene.objectives, values, strict=True))
    return "<br>".join([label, *named])


def _scatter(scene: Scene) -> Figure:
    values, balanced, titles = scene.front["values"], scene.front["balanced"], _titles(scene)
    texts = [_hover(scene, f"trial {trial}", row) for trial, row in zip(scene.front["ids"], values, strict=True)]
    points: dict[str, Any] = style.dots(values[:, 0], values[:, 1], "front") | {"text": texts, "hoverinfo": "text"}
    points["marker"] |= {"size": 8 if len(values) < 150 else 5, "opacity": 0.85}
    if len(titles) == 3:
        bar = {"thickness": 8, "outlinewidth": 0, "title": {"text": titles[2], "side": "right"}}
        points["marker"] |= {"color": values[:, 2], "colorscale": _COLOURS, "colorbar": bar}
    marked = style.dots(balanced[:1], balanced[1:2], "balanced") | {"marker": _BALANCED}
    marked |= {"text": [_hover(scene, "balanced", balanced)], "hoverinfo": "text"}
    return figure([points, marked], axis(titles[0]), axis(titles[1]), showlegend=True)


def _parallel(scene: Scene) -> Figure:
    values, balanced = scene.front["values"], scene.front["balanced"]
    maximized = np.array([sense == "maximize" for sense in scene.objectives.values()])
    low, high = np.minimum(values.min(axis=0), balanced), np.maximum(values.max(axis=0), balanced)
    best, worst = np.where(maximized, high, low), np.where(maximized, low, high)
    places = np.arange(len(best))

    def heights(rows: Floats) -> Floats:
        """From 0 at the worst to 1 at the best. The differences of halves cannot overflow."""
        return np.divide(rows / 2 - worst / 2, best / 2 - worst / 2, out=np.ones_like(rows), where=best != worst)

    shown = heights(values[:: math.ceil(len(values) / _MOST_LINES)])
    lines = style.polylines(shown, "front", width=1, color="rgba(61,126,234,0.35)")
    marked = line(places, heights(balanced), "balanced", width=3, color=style.CONTRAST)
    marked |= {"text": _hover(scene, "balanced", balanced), "hoverinfo": "text"}
    ends: list[dict[str, Any]] = [
        {"x": place, "y": height, "text": f"{end[place]:.4g}", "showarrow": False, "yshift": shift}
        for height, end, shift in ((1, best, 10), (0, worst, -10))
        for place in places.tolist()
    ]
    names = [literal(name) for name in scene.objectives]
    xaxis = axis("", tickvals=places.tolist(), ticktext=names, range=[-0.3, len(names) - 0.7], showgrid=False)
    yaxis = axis("", range=[-0.1, 1.1], tickvals=[0, 1], ticktext=["worst", "best"], showgrid=False)
    stroke = {"color": style.MUTED, "width": 1}
    poles = [{"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "line": stroke} for at in places.tolist()]
    return figure(
        [lines | {"hoverinfo": "skip"}, marked], xaxis, yaxis, annotations=ends, shapes=poles, showlegend=True
    )

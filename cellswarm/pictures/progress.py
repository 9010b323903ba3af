"""How the best value and the best point moved."""

from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Picture, axis, evaluations_axis, figure, line, literal

_MOST_LINES = 4


def convergence(scene: Scene) -> Picture | None:
    if not len(scene.history["fun"]):
        return None
    caption, traces = "The best value found so far.", []
    if scene.frames:
        evenly = slice(len(scene.cells))
        values = np.where(scene.frames["violation"] == 0, scene.frames["value"], np.nan)[:, evenly]
        if scene.topology == "batch":
            traces = [style.dots(np.repeat(scene.frames["nfev"], values.shape[1]), values.ravel(), "trials")]
            caption += " The dots are a sample of the feasible trials."
        else:
            traces = style.band(scene.frames["nfev"], values, "median")
            caption += " The band holds the middle 80%."
    best = _best_lines(scene, "best", style.CONTRAST)
    yaxis = _value_axis(np.concatenate([trace["y"] for trace in best]))
    zeros = scene.history["nfev"][scene.history["fun"] == 0]
    if yaxis["type"] == "log" and len(zeros):
        caption += f" Evaluation {zeros[0]:,} gave exactly 0, which the scale cannot show."
    return Picture("Best value", caption, figure([*traces, *best], evaluations_axis(), yaxis))


def comparison(scenes: list[tuple[str, Scene]]) -> Picture | None:
    """Several runs, each with its name."""
    traces = [
        trace
        for number, (name, scene) in enumerate(scenes)
        for trace in _best_lines(scene, literal(name), style.SERIES[number % len(style.SERIES)])
    ]
    if not traces:
        return None
    yaxis = _value_axis(np.concatenate([trace["y"] for trace in traces]))
    caption = "Each job's best value so far. Click a name to hide its line."
    return Picture("Best value", caption, figure(traces, evaluations_axis(), yaxis, showlegend=True))


def _best_lines(scene: Scene, name: str, colour: str) -> list[dict[str, Any]]:
    """Steps up to the last evaluation: dotted until a point was feasible."""
    if not len(scene.history["fun"]):
        return []
    nfev, fun, feasible = (scene.history[column] for column in ("nfev", "fun", "feasible"))
    nfev, fun, feasible = np.append(nfev, scene.nfev), np.append(fun, fun[-1]), np.append(feasible, feasible[-1])
    parts = (~feasible, f"{name} (not feasible)", "dot"), (feasible, name, "solid")
    return [
        line(nfev[rows], fun[rows], label, shape="hv", width=2.25, color=colour, dash=dash)
        for rows, label, dash in parts
        if rows.any()
    ]


def _value_axis(values: Floats) -> dict[str, Any]:
    """Logarithmic where the values fall through powers of ten. Far worse values are left outside its range."""
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.min() < positive.max() / 100:
        return axis("value", type="log", minorloglabels="none", hoverformat=".10~g")
    low, high = float(values.min()), float(values.max())
    room = high - low
    limits = {"clipmin": low - room / 2, "clipmax": high + room / 2} if 0 < room < 1e300 else {}
    return axis("value", type="linear", hoverformat=".10~g", autorangeoptions=limits)


def variables(scene: Scene) -> Picture | None:
    if not scene.frames or not np.isfinite(scene.frames["best"]).any():
        return None
    nfev, shares, names = scene.frames["nfev"], scene.frames["best"].T, [literal(name) for name in scene.variables]
    caption = "Where each variable lies between its bounds. A flat end means that it has settled."
    if len(names) <= _MOST_LINES:
        traces = [line(nfev, share, name, shape="hv", width=1.75) for name, share in zip(names, shares, strict=True)]
        ticks = {"tickvals": [0, 0.5, 1], "ticktext": ["low", "middle", "high"], "hoverformat": ".1%"}
        drawn = figure(traces, evaluations_axis(), axis("", range=[-0.04, 1.04], **ticks), showlegend=True)
    else:
        hover = "%{y} at %{z:.1%} of its range<extra></extra>"
        edges = np.append(nfev, nfev[-1] * 1.05)
        trace = style.heatmap(shares, style.SHARE, ("low", "high"), x=edges, y=names, hovertemplate=hover)
        rows = axis("", type="category", autorange="reversed", showgrid=False)
        drawn = figure([trace], evaluations_axis() | {"showgrid": False}, rows)
    return Picture("Path of the best point", caption, drawn)

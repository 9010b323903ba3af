"""How the best value and the best point moved."""

from typing import Any

import numpy as np

from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Picture, axis, evaluations_axis, figure, line, literal, value_axis

_MOST_LINES = 4


def convergence(scene: Scene) -> Picture | None:
    if not len(scene.history["fun"]):
        return None
    caption, traces = "The best value found so far.", []
    if scene.noisy:
        caption = "The value of the best point. It worsens when new draws show that a point was only lucky."
    if scene.trials and scene.topology == "batch":
        feasible = scene.trials.feasible
        traces = [style.dots(scene.trials.ids[feasible] + 1, scene.trials.values[feasible], "trials")]
        caption += f" The dots are {'a sample of ' if scene.trials.is_partial else ''}the feasible trials."
    elif scene.frames and scene.count > 1:
        values = np.where(scene.frames["violation"] == 0, scene.frames["value"], np.nan)[:, : len(scene.cells)]
        if scene.topology == "batch":
            traces = [style.dots(np.repeat(scene.frames["nfev"], values.shape[1]), values.ravel(), "trials")]
            caption += " The dots are a sample of the feasible trials."
        else:
            traces = style.band(scene.frames["nfev"], values, "median")
            caption += " The band holds the middle 80%."
    best = _best_lines(scene, "best", style.CONTRAST)
    shown = [trace["y"] for trace in best] + [trace["y"] for trace in traces if scene.trials and scene.noisy]
    yaxis = value_axis(np.concatenate(shown))
    zeros = scene.history["nfev"][scene.history["fun"] == 0]
    if yaxis["type"] == "log" and len(zeros):
        caption += f" Evaluation {zeros[0]:,} gave exactly 0, which the scale cannot show."
    return Picture("Best value", caption, figure([*traces, *best], evaluations_axis(scene.nfev), yaxis))


def comparison(runs: list[tuple[str, str, Scene]]) -> Picture | None:
    """Several runs, each with its name and its colour. A dot marks where each ends."""
    traces = []
    for name, colour, scene in runs:
        if lines := _best_lines(scene, literal(name, 70), colour):
            end = line(lines[-1]["x"][-1:], lines[-1]["y"][-1:], literal(name, 70))
            end |= {"marker": {"color": colour, "size": 9}, "showlegend": False}
            traces += [trace | {"legendgroup": colour} for trace in (*lines, end)]
    if not traces:
        return None
    yaxis = value_axis(np.concatenate([trace["y"] for trace in traces]))
    xaxis = evaluations_axis(max(scene.nfev for *_, scene in runs))
    caption = "Each job's best value so far. Click a name to hide its line."
    return Picture("Best value", caption, figure(traces, xaxis, yaxis, showlegend=True))


def _best_lines(scene: Scene, name: str, colour: str) -> list[dict[str, Any]]:
    """Steps up to the last evaluation: dotted until a point was feasible."""
    if not len(scene.history["fun"]) or scene.objectives:  # each front has a scale of its own
        return []
    nfev, fun, feasible = (scene.history[column] for column in ("nfev", "fun", "feasible"))
    nfev, fun, feasible = np.append(nfev, scene.nfev), np.append(fun, fun[-1]), np.append(feasible, feasible[-1])
    parts = (~feasible, f"{name} (not feasible)", "dot"), (feasible, name, "solid")
    return [
        line(nfev[rows], fun[rows], label, shape="hv", width=2.25, color=colour, dash=dash)
        for rows, label, dash in parts
        if rows.any()
    ]


def variables(scene: Scene) -> Picture | None:
    if not scene.frames or not np.isfinite(scene.frames["best"]).any():
        return None
    nfev, shares, names = scene.frames["nfev"], scene.frames["best"].T, [literal(name) for name in scene.variables]
    caption = "Where each variable lies between its bounds. A flat end means that it has settled."
    across = evaluations_axis(scene.nfev)
    if len(names) <= _MOST_LINES:
        traces = [line(nfev, share, name, shape="hv", width=1.75) for name, share in zip(names, shares, strict=True)]
        ticks = {"tickvals": [0, 0.5, 1], "ticktext": ["low", "middle", "high"], "hoverformat": ".1%"}
        drawn = figure(traces, across, axis("", range=[-0.04, 1.04], **ticks), showlegend=True)
    else:
        hover = "%{y} at %{z:.1%} of its range<extra></extra>"
        edges = np.append(nfev, nfev[-1] * 1.05)
        trace = style.heatmap(shares, style.SHARE, ("low", "high"), x=edges, y=names, hovertemplate=hover)
        rows = axis("", type="category", autorange="reversed", showgrid=False)
        drawn = figure([trace], across | {"showgrid": False}, rows)
    return Picture("Path of the best point", caption, drawn)

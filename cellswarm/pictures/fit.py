"""A fit's data, curve and residuals."""

from dataclasses import replace
from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene, evenly
from cellswarm.pictures.style import Picture, axis, dots, figure, line, literal

MOST_ROWS, _CURVE_POINTS = 2000, 400
_PATTERN = " A pattern in the residuals is something that the model misses."


def with_fit(scene: Scene, objective: Any, point: Floats) -> Scene:
    """Add some rows of a Fit's data with the model's values, and the model's curve if it has one predictor."""
    columns = {name: column[evenly(len(column), MOST_ROWS)] for name, column in objective.columns.items()}
    arrays = dict(zip(("observed", "fitted"), objective.sides(point, columns), strict=True))
    if len(objective.predictors) == 1:
        (name,) = objective.predictors
        grid = np.linspace(objective.columns[name].min(), objective.columns[name].max(), _CURVE_POINTS)
        arrays |= {"x": columns[name], "curve_x": grid, "curve": objective.sides(point, {name: grid})[1]}
    return replace(scene, fit=arrays, fit_axes=[objective.left, *objective.predictors])


def with_residuals(scene: Scene, residuals: Floats) -> Scene:
    """Add some of the residuals that an objective returned at its best point."""
    rows = evenly(len(residuals), MOST_ROWS)
    return replace(scene, fit={"index": rows, "residuals": residuals[rows]})


def _residuals(scene: Scene) -> Picture:
    across, up = axis("position among the residuals"), axis("residual", zeroline=True, zerolinecolor=style.MUTED)
    drawn = figure([dots(scene.fit["index"], scene.fit["residuals"], "residual")], across, up)
    return Picture("The fit", "The residuals at the best point." + _PATTERN, drawn)


def fit(scene: Scene) -> Picture | None:
    if not scene.fit:
        return None
    if "residuals" in scene.fit:
        return _residuals(scene)
    observed, fitted, left = scene.fit["observed"], scene.fit["fitted"], literal(scene.fit_axes[0])
    if "curve" in scene.fit:
        x, across, curve = scene.fit["x"], literal(scene.fit_axes[1]), (scene.fit["curve_x"], scene.fit["curve"])
        caption = "The data and the best curve."
    else:
        ends = np.array([fitted.min(), fitted.max()])
        x, across, curve = fitted, f"fitted {left}", (ends, ends)
        caption = "Observed against fitted values: a perfect fit lies on the line."
    traces = [
        dots(x, observed, "data"),
        line(*curve, "model", color=style.CONTRAST, width=2.25),
        dots(x, observed - fitted, "residual") | {"yaxis": "y2", "showlegend": False},
    ]
    residuals = axis("residual", domain=[0, 0.26], zeroline=True, zerolinecolor=style.MUTED)
    drawn = figure(traces, axis(across, anchor="y2"), axis(left, domain=[0.32, 1]), yaxis2=residuals)
    return Picture("The fit", caption + _PATTERN, drawn)

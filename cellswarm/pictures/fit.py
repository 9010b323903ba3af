"""A fit's data, curve and residuals."""

from typing import Any

import numpy as np

from cellswarm.arrays import Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Picture, axis, figure, line, literal


def fit(scene: Scene) -> Picture | None:
    if not scene.fit:
        return None
    observed, fitted, left = scene.fit["observed"], scene.fit["fitted"], literal(scene.fit_axes[0])
    if "curve" in scene.fit:
        x, across, curve = scene.fit["x"], literal(scene.fit_axes[1]), (scene.fit["curve_x"], scene.fit["curve"])
        caption = "The data and the best curve."
    else:
        ends = np.array([fitted.min(), fitted.max()])
        x, across, curve = fitted, f"fitted {left}", (ends, ends)
        caption = "Observed against fitted values: a perfect fit lies on the line."
    traces = [
        _dots(x, observed, "data"),
        line(*curve, "model", color=style.CONTRAST, width=2.25),
        _dots(x, observed - fitted, "residual") | {"yaxis": "y2", "showlegend": False},
    ]
    residuals = axis("residual", domain=[0, 0.26], zeroline=True, zerolinecolor=style.MUTED)
    drawn = figure(traces, axis(across, anchor="y2"), axis(left, domain=[0.32, 1]), yaxis2=residuals)
    return Picture("The fit", caption + " A pattern in the residuals is something that the model misses.", drawn)


def _dots(x: Floats, y: Floats, name: str) -> dict[str, Any]:
    marker = {"color": style.ACCENT, "size": 6 if len(x) < 300 else 3, "opacity": 0.75}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": marker}

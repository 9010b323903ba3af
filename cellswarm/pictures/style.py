"""What the pictures share. A figure is a dict in plotly's schema, so drawing one does not import plotly."""

from typing import Any, NamedTuple

import numpy as np

from cellswarm.arrays import Array, Floats

# Chosen to read on a light page and on a dark one.
SERIES = ["#3d7eea", "#e8833a", "#1fa98c", "#d9548c", "#8d6ae0", "#b39b1d", "#35a7c9", "#d9534a"]
ACCENT, CONTRAST, MUTED, BAND, GRID = SERIES[0], SERIES[1], "#8a93a3", "rgba(61,126,234,0.16)", "rgba(138,147,163,0.2)"
# From worst to best. It stays dark for long, so that only the good cells shine.
FITNESS = ["#100f2e", "#171645", "#221d5e", "#342677", "#52308f", "#823a9b", "#c04c7c", "#f08a4b", "#fdeea0"]
FAINT, FAILED, EARLY_LATE = "rgba(138,147,163,0.28)", SERIES[7], ["#2f55b4", "#45c4e8"]
BOUNDARY = "#5ff0dc"
SHARE = ["#173a7a", "#4f8fe0", "#d5d9e0", "#f0a04b", "#b8420f"]

_MOST_ON_A_LINEAR_AXIS = 2000

# plotly reads tags, `%{…}` and, in a notebook, `$…$`. It also reads these entities.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "&<>%$"}

Figure = dict[str, Any]


class Picture(NamedTuple):
    title: str
    caption: str
    figure: Figure


def literal(text: str, most: int = 40) -> str:
    """A user's text as a label."""
    return (text if len(text) <= most else text[: most - 1] + "…").translate(_ENTITIES)


def axis(title: str, **settings: Any) -> dict[str, Any]:
    shared = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "e", "minexponent": 6}
    return {"title": {"text": title, "standoff": 8}, **shared, **settings}


def value_axis(values: Floats) -> dict[str, Any]:
    """Logarithmic where the values fall through powers of ten. Far worse values are left outside its range."""
    positive = values[values > 0]
    if values.min() >= 0 and len(positive) and positive.min() < positive.max() / 100:
        return axis("value", type="log", minorloglabels="none", hoverformat=".10~g")
    low, high = float(values.min()), float(values.max())
    room = high - low
    limits = {"clipmin": low - room / 2, "clipmax": high + room / 2} if 0 < room < 1e300 else {}
    return axis("value", type="linear", hoverformat=".10~g", autorangeoptions=limits)


def evaluations_axis(count: int) -> dict[str, Any]:
    """A long run changes fastest at its start, so its axis is logarithmic."""
    if count <= _MOST_ON_A_LINEAR_AXIS:
        return axis("evaluations", type="linear", rangemode="tozero", tickformat=",~g")
    return axis("evaluations", type="log", exponentformat="SI", minexponent=3, minorloglabels="none")


def figure(traces: list[dict[str, Any]], xaxis: dict[str, Any], yaxis: dict[str, Any], **layout: Any) -> Figure:
    shared = {
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": MUTED},
        "colorway": SERIES,
        "margin": {"l": 56, "r": 12, "t": 26, "b": 44},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": traces, "layout": {**shared, "xaxis": xaxis, "yaxis": yaxis, **layout}}


def line(x: Array, y: Array, name: str, **stroke: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines" if len(x) > 1 else "markers",
        "x": x,
        "y": y,
        "name": name,
        "line": stroke,
    }


def polylines(heights: Floats, name: str, **stroke: Any) -> dict[str, Any]:
    """Parallel coordinates, with a line for each row. Plotly's own need WebGL and `eval`, which our pages forbid."""
    count, axes = heights.shape
    apart = np.column_stack([heights, np.full(count, np.nan)])  # NaN parts each line from the next
    return line(np.tile(np.append(np.arange(axes), np.nan), count), apart.ravel(), name, **stroke)


def dots(x: Array, y: Array, name: str) -> dict[str, Any]:
    marker = {"color": ACCENT, "size": 6 if len(x) < 150 else 4, "opacity": 0.7}
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": marker}


def band(x: Array, samples: Floats, name: str) -> list[dict[str, Any]]:
    """The median of each row's finite samples, within their middle four fifths."""
    finite = np.isfinite(samples)
    kept = finite.any(axis=1)
    if not kept.any():
        return []
    # np.nanquantile would loop over the rows in Python, in the server's process.
    ordered = np.sort(np.where(finite, samples, np.inf)[kept])
    places = np.outer(finite[kept].sum(axis=1) - 1, [0.1, 0.5, 0.9]).round().astype(int)
    low, median, high = np.take_along_axis(ordered, places, axis=1).T
    edge = {"showlegend": False, "hoverinfo": "skip", "mode": "lines"}
    return [
        line(x[kept], low, "", width=0) | edge,
        line(x[kept], high, "", width=0) | edge | {"fill": "tonexty", "fillcolor": BAND},
        line(x[kept], median, name, width=1.25, color=ACCENT),
    ]


def series_colour(number: int) -> str:
    """Past the chosen colours, hues at the golden angle, which never repeat."""
    if number < len(SERIES):
        return SERIES[number]
    return f"hsl({number * 137.508 % 360:.0f}, 55%, {(40, 52, 64)[number % 3]}%)"


def scale(colours: list[str]) -> list[list[Any]]:
    return [[index / (len(colours) - 1), colour] for index, colour in enumerate(colours)]


def heatmap(z: Array, colours: list[str], ends: tuple[str, str], **trace: Any) -> dict[str, Any]:
    """`z` runs from 0 to 1, and `ends` names those two."""
    bar = {"thickness": 8, "outlinewidth": 0, "tickvals": [0, 1], "ticktext": list(ends), "xpad": 4}
    fixed = {"type": "heatmap", "zmin": 0, "zmax": 1, "hoverongaps": False}
    return {**fixed, "z": z.astype(np.float32), "colorscale": scale(colours), "colorbar": bar, **trace}

"""Which variables matter, and where their good values lie."""

import math
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats, Ints
from cellswarm.pictures import style
from cellswarm.pictures.sample import Sample, in_box
from cellswarm.pictures.scene import Scene, evenly
from cellswarm.pictures.style import Picture, axis, figure, literal
from cellswarm.pictures.trials.importance import importance_in
from cellswarm.space import LOGARITHMIC, Space

_MOST_BARS, _MOST_PANELS, _MOST_AXES, _MOST_LINES, _MOST_LABELS = 20, 9, 10, 300, 12
_ROW_GAP, _LINES_PER_AXIS = 0.26, 20


def importance(scene: Scene) -> Picture | None:
    found = importance_in(scene.trials)
    if not found.shares:
        return None
    names, shares = list(found.shares)[:_MOST_BARS], np.array(list(found.shares.values())[:_MOST_BARS])
    bars = {"type": "bar", "orientation": "h", "x": shares, "marker": {"color": style.ACCENT}, "hoverinfo": "skip"}
    labels = {"text": [f"{share:.0%}" for share in shares], "textposition": "outside", "cliponaxis": False}
    rows = axis("", showgrid=False, autorange="reversed", ticklabelstandoff=8, **_ticks(names))
    across = axis("share", tickformat=".0%", range=[0, 1.12 * shares[0]])
    drawn = figure([bars | labels], across, rows, height=100 + 28 * len(names), bargap=0.35)
    caption = f"Each variable's share in how the value varies between the bounds, also jointly. {found.basis}"
    return Picture("Importance", caption, drawn)


def slices(scene: Scene) -> Picture | None:
    """A panel per variable. They share the axis of the value."""
    sample = scene.trials
    if not _has_points(sample):
        return None
    slots, best = _slots_by_importance(sample)[:_MOST_PANELS], _ranking(scene)[:1]
    columns = 2 if len(slots) == 4 else min(3, len(slots))
    rows = math.ceil(len(slots) / columns)
    tall = rows - _ROW_GAP  # the last row has no gap below it
    values = style.value_axis(sample.values)
    traces, axes = [], {}
    for panel, slot in enumerate(slots):
        row, column = divmod(panel, columns)
        number = panel + 1 if panel else ""  # plotly's axes are x, x2, x3 and on
        x, y = f"x{number}", f"y{number}"
        top = 1 - row / tall
        across, up = [(column + 0.04) / columns, (column + 0.96) / columns], [max(0, top - (1 - _ROW_GAP) / tall), top]
        axes[f"xaxis{number}"] = _variable_axis(sample.space, slot) | {"domain": across, "anchor": y}
        axes[f"yaxis{number}"] = values | {"domain": up, "anchor": x} | ({"matches": "y"} if panel else {})
        if column:
            axes[f"yaxis{number}"] |= {"showticklabels": False, "title": {"text": ""}}
        traces += [trace | {"xaxis": x, "yaxis": y, "showlegend": not panel} for trace in _dots(sample, slot, best)]
    drawn = figure(traces, axes.pop("xaxis"), axes.pop("yaxis"), height=60 + 220 * rows, showlegend=True, **axes)
    caption = "A dot is a trial, darker the earlier it ran. The other variables change too, which scatters the dots."
    return Picture("Value against each variable", caption + _omissions(sample, len(slots)), drawn)


def _dots(sample: Sample, slot: int, best: Ints) -> list[dict[str, Any]]:
    def trace(rows: Array, name: str, **marker: Any) -> dict[str, Any]:
        dots = style.dots(sample.present_points[rows, slot], sample.values[rows], name)
        hover = "trial %{customdata:,}<br>%{x:.6~g} gave %{y:.8~g}<extra></extra>"
        return dots | {"marker": dots["marker"] | marker, "customdata": sample.ids[rows], "hovertemplate": hover}

    traces = [
        trace(~sample.feasible, "not feasible", color=style.MUTED, symbol="x-thin-open", opacity=0.5),
        trace(sample.feasible, "trials", color=sample.ids[sample.feasible], colorscale=style.scale(style.EARLY_LATE)),
        trace(best, _name_of_best(sample), color=style.CONTRAST, size=11, symbol="diamond", opacity=1),
    ]
    return [trace for trace in traces if len(trace["x"])]


def _variable_axis(space: Space, slot: int) -> dict[str, Any]:
    name = literal(space.name_of(slot), 24)
    if choices := _choices(space, slot):
        return axis(name, range=[-0.5, len(choices) - 0.5], showgrid=False, **_ticks(choices, _MOST_LABELS))
    if space.slots.kind[slot] in LOGARITHMIC:
        return axis(name, type="log", minorloglabels="none", nticks=4, minexponent=3)
    return axis(name, type="linear", nticks=6)


def parallel(scene: Scene) -> Picture | None:
    sample = scene.trials
    if not _has_points(sample) or sample.space.genes < 2:
        return None
    slots, ranking = _slots_by_importance(sample)[:_MOST_AXES], _ranking(scene)
    heights = np.column_stack([in_box(sample.space, sample.present_points[ranking], slots), np.zeros(len(ranking))])
    # The best trials are often near copies of one. Of those that would share a line, only the best is drawn.
    cells = np.nan_to_num(heights[:, :-1] * _LINES_PER_AXIS, nan=-1).round()
    distinct = np.sort(np.unique(cells, axis=0, return_index=True)[1])
    shown = distinct[evenly(len(distinct), _MOST_LINES)]
    # The last axis is the rank, since a few bad values would squeeze all the others together.
    heights[shown, -1] = np.linspace(1, 0, len(shown))
    tenth = math.ceil(len(shown) / 10)
    groups = [
        (shown[tenth:], "others", {"color": style.FAINT, "width": 1}),
        (shown[:tenth], "best tenth", {"color": style.ACCENT, "width": 1.25}),
        (shown[:1], _name_of_best(sample), {"color": style.CONTRAST, "width": 3}),
    ]
    traces = [_polylines(heights[rows], sample.ids[ranking[rows]], name, stroke) for rows, name, stroke in groups]
    marks = [*(_marks(sample.space, slot) for slot in slots), [(0.0, "worst"), (1.0, "best")]]
    annotations = [
        {"x": place, "y": height, "text": literal(text, 14), "showarrow": False, "font": {"size": 11}}
        | {"yshift": -10 if height == 0 else 10, "xanchor": "right" if place == len(slots) else "left"}
        for place, marked in enumerate(marks)
        for height, text in marked
    ]
    names = _ticks([*map(sample.space.name_of, slots), "value"])
    across = axis("", range=[-0.25, len(slots) + 0.25], gridcolor=style.MUTED, **names)
    drawn = figure(traces, across, axis("", visible=False, range=[-0.09, 1.09]), annotations=annotations, height=380)
    drawn["layout"]["margin"]["l"] = 12
    caption = "A line is a trial. Where the best ones bunch, the variable must be set well; where they spread, less so."
    return Picture("Parallel coordinates", caption + _omissions(sample, len(slots)), drawn)


def _polylines(heights: Floats, ids: Ints, name: str, stroke: dict[str, Any]) -> dict[str, Any]:
    """Each line names its trial, at each axis and at the gap before the next line."""
    trials = np.repeat(ids, heights.shape[1] + 1)
    hover = {"customdata": trials, "hovertemplate": "trial %{customdata:,}<extra></extra>"}
    return style.polylines(heights, name, **stroke) | hover


def _marks(space: Space, slot: int) -> list[tuple[float, str]]:
    """The labels on a variable's axis, each with its height."""
    choices = _choices(space, slot)
    if 1 < len(choices) <= _MOST_LABELS:
        return [(index / (len(choices) - 1), choice) for index, choice in enumerate(choices)]
    low, high = (choices[0], choices[-1]) if choices else (f"{space.slots.low[slot]:g}", f"{space.slots.high[slot]:g}")
    return [(0.0, low), (1.0, high)]


def _name_of_best(sample: Sample) -> str:
    return "best of the sample" if sample.is_partial else "best"


def _has_points(sample: Sample) -> bool:
    return bool(sample and len(sample.ids) > 1 and sample.space.genes)


def _ranking(scene: Scene) -> Ints:
    """The sample's trials from the best to the worst."""
    return np.lexsort((scene.sign * scene.trials.values, ~scene.trials.feasible))


def _slots_by_importance(sample: Sample) -> list[int]:
    space, shares = sample.space, importance_in(sample).shares
    if not shares:
        return list(space.free[: max(_MOST_AXES, _MOST_PANELS)].tolist())
    return sorted(space.free.tolist(), key=lambda slot: -shares[space.name_of(slot)])


def _choices(space: Space, slot: int) -> list[str]:
    _, place = space.variable_at(slot)
    return [str(choice) for choice in place.variable.offered or ()]


def _ticks(labels: list[str], most: int = _MOST_BARS) -> dict[str, Any]:
    places = list(range(0, len(labels), math.ceil(len(labels) / most)))
    return {"tickvals": places, "ticktext": [literal(labels[place], 24) for place in places]}


def _omissions(sample: Sample, variables: int) -> str:
    notes = [f" {variables} of {sample.space.genes:,} variables are shown."] if variables < sample.space.genes else []
    if sample.is_partial:
        notes.append(f" The trials are a sample of {len(sample.source):,}.")
    return "".join(notes)

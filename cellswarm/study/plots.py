"""A study's plots: curves along a numeric axis where there is one, else box plots.

They are drawn with matplotlib, because plotly, which draws a run's pictures, needs a browser to write a PNG file.
"""

import io
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cellswarm.pictures.style import SERIES
from cellswarm.study.design import Study, describe
from cellswarm.study.summary import Sample, grouped

_MARKERS = "osD^vPX"
_LOG_FROM = 50  # the ratio of the largest value to the least, from which a scale is logarithmic


def plots(study: Study, samples: list[Sample]) -> Iterator[tuple[str, bytes]]:
    """A PNG file's name and content for each combination of the axes that no plot spans."""
    along, names = _numeric_axis(study), set()
    for number, group in enumerate(grouped(samples, [study.compare, along]), 1):
        fixed = {axis: label for axis, label in group[0].case.labels.items() if axis not in (study.compare, along)}
        figure = _curves(group, study.compare, along) if along else _boxes(group, study.compare)
        title = ", ".join(filter(None, [study.name, describe(fixed), f"{len(group[0].records)} runs each"]))
        figure.suptitle(_literal(title, 120))
        name = re.sub(r"[^\w.]+", "-", "-".join(map(str, [study.name, *fixed.values()]))).lower()[:60]
        if name in names:
            name += f"~{number}"
        names.add(name)
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=110)
        yield f"{name}.png", content.getvalue()


def _numeric_axis(study: Study) -> str | None:
    for axis in reversed(study.axes):
        labels = {case.labels[axis] for case in study.cases}
        if axis != study.compare and len(labels) > 1 and not any(isinstance(label, str) for label in labels):
            return axis
    return None


def _curves(samples: list[Sample], compare: str, along: str) -> Figure:
    figure, measure = Figure(figsize=(14, 4.6), layout="constrained"), _measure(samples)
    panels = dict(zip(("mean", "median", "nfev_to_best"), figure.subplots(1, 3), strict=True))
    titles = f"mean {measure}", f"median {measure}, with quartiles", "mean evaluations to the best"
    curves = [sorted(curve, key=lambda sample: sample.case.labels[along]) for curve in grouped(samples, [along])]
    drawn: dict[str, list[float]] = {name: [] for name in panels}
    for index, curve in enumerate(curves):
        x, rows = [sample.case.labels[along] for sample in curve], [sample.statistics() for sample in curve]
        colour, marker = SERIES[index % len(SERIES)], _MARKERS[index % len(_MARKERS)]
        for name, panel in panels.items():
            panel.plot(x, [row[name] for row in rows], color=colour, marker=marker, markersize=4)
            drawn[name] += [row[name] for row in rows]
        quartiles = [[row[name] for row in rows] for name in ("q1", "q3")]
        panels["median"].fill_between(x, *quartiles, color=colour, alpha=0.15, linewidth=0)
        drawn["median"] += quartiles[0] + quartiles[1]
    for (name, panel), title in zip(panels.items(), titles, strict=True):
        panel.set_xlabel(_literal(along, 40))
        if 0 < _LOG_FROM * float(x[0]) < float(x[-1]):
            panel.set_xscale("log")
        else:
            panel.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=type(x[0]) is int))
        _label_values(panel, title, drawn[name] if name != "nfev_to_best" else [])
    labels = [_literal(curve[0].case.labels[compare], 40) for curve in curves]
    figure.legend(panels["mean"].lines, labels, title=_literal(compare, 40), loc="outside right center")
    return figure


def _boxes(samples: list[Sample], compare: str) -> Figure:
    figure = Figure(figsize=(min(30, max(10, 2.4 * len(samples))), 4.6), layout="constrained")
    values = [sample.values[np.isfinite(sample.values)] for sample in samples]
    efforts = [sample.figures("nfev_to_best") for sample in samples]
    labels = [_box_label(sample, compare) for sample in samples]
    panels = figure.subplots(1, 2)
    for panel, columns in zip(panels, (values, efforts), strict=True):
        panel.boxplot(columns, whis=(0, 100), medianprops={"color": "black", "linewidth": 2})
        for index, column in enumerate(columns):
            x = index + 1 + np.linspace(-0.15, 0.15, len(column))
            panel.plot(x, column, ".", color=SERIES[index % len(SERIES)], alpha=0.7)
        panel.set_xticks(range(1, len(labels) + 1), labels)
        panel.set_xlabel(_literal(compare, 40))
    _label_values(panels[0], _measure(samples), np.concatenate(values))
    _label_values(panels[1], "evaluations to the best", [])
    return figure


def _box_label(sample: Sample, compare: str) -> str:
    label = _literal(sample.case.labels[compare], 14)
    return f"{label}\n({sample.failed} failed)" if sample.failed else label


def _measure(samples: list[Sample]) -> str:
    measures = {sample.measure for sample in samples}
    return measures.pop() if len(measures) == 1 else "gap, or best value"


def _label_values(panel: Any, title: str, values: Any) -> None:
    """Values that span orders of magnitude get a log scale; if one is 0, the scale ends in a linear step."""
    panel.set_ylabel(title)
    panel.grid(alpha=0.3)
    values = np.array(values)[np.isfinite(values)]
    positive = values[values > 0]
    if len(positive) and values.min() >= 0 and positive.max() > _LOG_FROM * positive.min():
        if values.min() > 0:
            panel.set_yscale("log")
        else:
            least = 10 ** np.floor(np.log10(max(positive.min(), 1e-300)))
            panel.set_yscale("symlog", linthresh=least, linscale=max(1, np.log10(positive.max() / least) / 8))
            panel.set_ylim(-0.2 * least, 2 * positive.max())
            panel.locator_params("y", numticks=9)


def _literal(text: object, width: int) -> str:
    """matplotlib reads what stands between dollar signs as TeX."""
    return textwrap.fill(str(text), width, max_lines=4).replace("$", r"\$")

"""Who evaluated what, and when."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from cellswarm.arrays import Array, Floats
from cellswarm.pictures import style
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Picture, axis, figure, literal
from cellswarm.record.trial import OK, Trial

_UNITS = ("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)
_MOST_LABELS = 32
_SHORTEST_PAUSE, _TRIALS_PER_PAUSE = 2.0, 10  # in seconds, and in the times of a usual trial
_CLOCK_ERROR = 1e-3  # seconds by which a worker's trials may seem to overlap


def timeline(scene: Scene) -> Picture | None:
    trials = [trial for trial in scene.trials.latest() if trial.started and trial.seconds] if scene.trials else []
    if not trials:
        return None
    starts = np.array([trial.started.timestamp() for trial in trials if trial.started])
    starts, lengths = starts - starts.min(), np.array([trial.seconds for trial in trials], float)
    starts, pauses = _without_pauses(starts, lengths)
    span = (starts + lengths).max()
    unit, seconds = next((unit for unit in _UNITS if span >= 3 * unit[1]), _UNITS[-1])
    names, lanes = _lanes(trials, starts.tolist())
    ids, gave_value = np.array([trial.id for trial in trials]), np.array([trial.status == OK for trial in trials])

    def bars(rows: Array, name: str, colour: str) -> dict[str, Any]:
        places = {"base": (starts[rows] / seconds).tolist(), "x": lengths[rows] / seconds, "y": np.array(lanes)[rows]}
        text = "trial %{customdata[0]:,}<br>%{customdata[1]:.3~g} s<extra></extra>"
        hover = {"customdata": np.column_stack([ids, lengths])[rows], "hovertemplate": text}
        # Neighbours differ in shade, so that one trial can be told from the next.
        marker = {"color": colour, "opacity": np.where(_is_odd_in_lane(lanes)[rows], 0.6, 0.95)}
        return {"type": "bar", "orientation": "h", "name": name, "marker": marker} | places | hover

    kinds = (gave_value, "gave a value", style.ACCENT), (~gave_value, "failed", style.FAILED)
    busy = np.bincount(lanes, lengths) / span
    labelled = list(range(0, len(names), math.ceil(len(names) / _MOST_LABELS)))
    labels = [f"{literal(names[lane], 28)} · {busy[lane]:.0%}" for lane in labelled]
    rows = axis("", autorange="reversed", showgrid=False, tickvals=labelled, ticktext=labels, ticklabelstandoff=8)
    dashed = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": style.CONTRAST, "dash": "dash"}}
    shapes = [dashed | {"x0": pause / seconds, "x1": pause / seconds} for pause in pauses[-_MOST_LABELS:]]
    layout = {"barmode": "overlay", "bargap": 0.25, "showlegend": True, "height": 110 + min(26 * len(names), 640)}
    drawn = figure([bars(*kind) for kind in kinds if kind[0].any()], axis(unit), rows, shapes=shapes, **layout)
    caption = f"A bar is a trial. The workers were busy for {busy.mean():.0%} of this time, each as its label says."
    if pauses:
        caption += " A dashed line stands for a pause of the whole run, which is not counted."
    if len(trials) < len(scene.trials.source):
        caption += f" The last {len(trials):,} trials that ended are shown."
    return Picture("Timeline", caption, drawn)


def _without_pauses(starts: Floats, lengths: Floats) -> tuple[Floats, list[float]]:
    """The starts on a clock that stops while nobody works for long, and the times at which it stopped."""
    order = np.argsort(starts)
    gaps = np.append(0.0, starts[order][1:] - np.maximum.accumulate((starts + lengths)[order])[:-1])
    is_pause = gaps > max(_SHORTEST_PAUSE, _TRIALS_PER_PAUSE * float(np.median(lengths)))
    moved = starts.copy()
    moved[order] -= np.cumsum(np.where(is_pause, gaps, 0.0))
    return moved, moved[order][is_pause].tolist()


def _lanes(trials: list[Trial], starts: list[float]) -> tuple[list[str], list[int]]:
    """The name of each row, and each trial's row. A worker with several trials at once has a row for each."""
    ends_by_worker: dict[str, list[float]] = defaultdict(list)
    places: dict[int, tuple[str, int]] = {}
    for index in np.argsort(starts, kind="stable").tolist():
        trial, start = trials[index], starts[index]
        ends = ends_by_worker[trial.worker]
        free = next((row for row, end in enumerate(ends) if end <= start + _CLOCK_ERROR), len(ends))
        if free == len(ends):
            ends.append(start)
        ends[free] = start + (trial.seconds or 0)
        places[index] = trial.worker, free
    rows = {place: row for row, place in enumerate(sorted(set(places.values())))}
    names = [
        f"{worker or 'client'} {number + 1}" if len(ends_by_worker[worker]) > 1 else worker or "client"
        for worker, number in rows
    ]
    return names, [rows[places[index]] for index in range(len(trials))]


def _is_odd_in_lane(lanes: list[int]) -> Array:
    counts: dict[int, int] = defaultdict(int)
    odd = []
    for lane in lanes:
        odd.append(counts[lane] % 2 == 1)
        counts[lane] += 1
    return np.array(odd)

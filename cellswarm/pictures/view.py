"""A scene as its pictures: for a browser as JSON or as a report, and for a notebook as plotly figures."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from cellswarm.arrays import Array
from cellswarm.errors import BadInput, RunError, unknown
from cellswarm.pictures import cells, fit, front, progress
from cellswarm.pictures.scene import Scene
from cellswarm.pictures.style import Picture
from cellswarm.pictures.tables import Table
from cellswarm.pictures.trials import variables, workers
from cellswarm.pictures.trials.importance import importance_in

_STATIC = Path(__file__).parent / "static"
# The strictest Content-Security-Policy that plotly.js allows: it writes inline styles, and heatmaps as images.
POLICY = (
    "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'"
)

# The sections of the dashboard, with their pictures in order. Each gives None for a run that it does not suit.
SECTIONS: dict[str, dict[str, Callable[[Scene], Picture | None]]] = {
    "overview": {
        "front": front.front,
        "growth": front.growth,
        "fit": fit.fit,
        "stretch": cells.stretch,
        "ring": cells.ring,
        "convergence": progress.convergence,
        "spread": cells.spread,
        "probabilities": cells.probabilities,
        "bits": cells.bits,
        "variables": progress.variables,
    },
    "variables": {"importance": variables.importance, "slices": variables.slices, "parallel": variables.parallel},
    "workers": {"timeline": workers.timeline},
}
PICTURES = {key: painter for painters in SECTIONS.values() for key, painter in painters.items()}
_OF_A_FRONT = "front", "growth", "importance", "timeline"  # the others rank points by one value


def draw(scene: Scene, keys: Iterable[str] = PICTURES) -> dict[str, Picture]:
    pictures = {}
    for key in keys:
        with suppress(RunError):  # damaged trials cost only the pictures that read them
            if picture := _picture(scene, key):
                pictures[key] = picture
    return pictures


def _picture(scene: Scene, key: str) -> Picture | None:
    return PICTURES[key](scene) if key in _OF_A_FRONT or not scene.objectives else None


def plot(scene: Scene, key: str | None) -> Any:
    """One picture as a plotly figure; by default the front or the fit, or else the convergence."""
    from plotly.graph_objects import Figure

    key = key or ("front" if scene.objectives else "fit" if scene.fit else "convergence")
    if key not in PICTURES:
        raise BadInput(unknown("picture", key, PICTURES))
    if picture := _picture(scene, key):
        return Figure(picture.figure).update_layout(title=picture.title, template="none", margin_t=80)
    if key == "importance":
        raise BadInput(f"this run shows no importance. {importance_in(scene.trials).basis}")
    if not (pictures := draw(scene)):
        raise BadInput("there is nothing to plot: this result has no history of values")
    hint = "" if scene.frames or scene.objectives else "; a run records its cells only when it is given `out`"
    raise BadInput(f"this run has no picture {key!r}, only {', '.join(pictures)}{hint}")


def as_json(pictures: dict[str, Picture], tables: list[Table], **more: Any) -> str:
    """What static/view.js shows."""
    listed = [{"key": key, **picture._asdict()} for key, picture in pictures.items()]
    return json.dumps({"pictures": listed, "tables": tables, **more}, default=_typed_array, allow_nan=False)


def _typed_array(array: Array) -> dict[str, str]:
    """plotly's binary form, which is compact and holds NaN. It has no 64-bit integers."""
    dtype = "f4" if array.dtype == "f4" else "f8"
    data = b64encode(array.astype(f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "bdata": data, "shape": ",".join(map(str, array.shape))}


def plotly_script() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def _allowed(script: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def report(scene: Scene) -> bytes:
    """One HTML page that needs no other file and can make no request."""
    library, script, sheet = (
        path.read_text(encoding="utf-8") for path in (plotly_script(), _STATIC / "view.js", _STATIC / "view.css")
    )
    script += 'show(document.getElementById("view"), JSON.parse(document.getElementById("data").textContent));'
    policy = f"{POLICY}; script-src {_allowed(library)} {_allowed(script)}"
    data = as_json(draw(scene), scene.tables).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{escape(scene.name)} · cellswarm</title>
<style>{sheet}</style>
<main><p class="muted">cellswarm report</p><h1>{escape(scene.name)}</h1><div id="view"></div></main>
<script type="application/json" id="data">{data}</script>
<script>{library}</script>
<script type="module">{script}</script>
</html>
""".encode(errors="replace")

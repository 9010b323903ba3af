"""The two papers' experiments, as study files, and Table II beside our figures."""

from pathlib import Path

import numpy as np

from cellswarm.errors import BadInput, unknown
from cellswarm.study.summary import Sample, grouped
from cellswarm.study.tables import Rows

STUDIES = {"ccla-ec": ["cells", "table-2", "large-ring"], "la-pso": ["experiment-1", "experiment-2"]}

# Table II of "Continuous CLA-EC": the means of F1 to F7. We read those of F5 as gaps to its minimum.
PRINTED = {
    "ccla-ec": [9.8606e-9, 3.0792e-9, -40.0, -1.8206, 8.7565e-4, 1.0040e-6, 1.8337e-6],
    "cla-ec": [0.00987, 9.9565e-4, -40.0, 10.2014, 0.0345, 3.2977, 3.6357],
    "gac": [0.0122, 1.9370e-4, -32.9030, -1.2790, 1.2354, 0.9017, 0.04724],
}


def study_files(source: str | Path) -> list[Path]:
    """Those of a paper, by its name, or the one that `source` is."""
    if source in STUDIES:
        return [Path(__file__).with_name(f"{name}.toml") for name in STUDIES[str(source)]]
    if not Path(source).suffix and not Path(source).is_file():
        raise BadInput(unknown("study", str(source), STUDIES))
    return [Path(source)]


def comparisons(source: str | Path, samples: dict[str, list[Sample]]) -> dict[str, Rows]:
    """Tables of what a paper printed beside what was measured."""
    if source != "ccla-ec":
        return {}
    rows: Rows = []
    for function, group in enumerate(grouped(samples["table-2"], ["method"])):
        name = f"F{function + 1}"
        row: dict[str, object] = {"function": name if group[0].case.optimum is None else f"{name} (gap)"}
        noise_free: dict[str, object] = {"function": f"{name} without its noise"}
        for sample in group:
            method = str(sample.case.labels["method"])
            if method in PRINTED:
                row[f"{method} printed"], noise_free[f"{method} printed"] = PRINTED[method][function], None
            row[method] = float(np.mean(sample.values))
            if "noise_free" in sample.records[0]:
                noise_free[method] = sample.mean_of("noise_free")
        rows += [row, noise_free] if len(noise_free) == len(row) else [row]
    return {"Table II: means at 400,000 evaluations, beside the printed ones": rows}

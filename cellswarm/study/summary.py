"""The statistics of each case, and the rank test between cases that differ only in the compared axis."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu

from cellswarm.arrays import Floats
from cellswarm.study.design import Case, Study
from cellswarm.study.runs import Record


@dataclass(frozen=True)
class Sample:
    """A case's runs."""

    case: Case
    records: list[Record]

    @property
    def values(self) -> Floats:
        """Each run's best value, or its gap to the optimum. A run that did not succeed has the worst of values."""
        worst = self.case.problem.sign * np.inf
        values = np.array([record["fun"] if record["success"] else worst for record in self.records])
        return values if self.case.optimum is None else self.case.problem.sign * (values - self.case.optimum)

    @property
    def sign(self) -> float:
        """1 where less of `values` is better, else -1."""
        return self.case.problem.sign if self.case.optimum is None else 1.0

    @property
    def measure(self) -> str:
        return "best value" if self.case.optimum is None else f"gap to {self.case.optimum:.6g}"

    @property
    def failed(self) -> int:
        return sum(not record["success"] for record in self.records)

    def figures(self, name: str) -> Floats:
        """A column of the runs that succeeded."""
        return np.array([record[name] for record in self.records if record["success"]], float)

    def mean_of(self, name: str) -> float:
        figures = self.figures(name)
        return float(figures.mean()) if len(figures) else np.nan

    def statistics(self) -> dict[str, Any]:
        values = self.values
        good = values[np.isfinite(values)]
        q1, q3 = self.sign * np.quantile(self.sign * values, [0.25, 0.75], method="nearest")
        return {
            "measure": self.measure,
            "runs": len(values),
            "succeeded": len(good),
            "mean": float(good.mean()) if len(good) else np.nan,
            "median": float(np.median(values)),
            "std": float(good.std(ddof=1)) if len(good) > 1 else np.nan,
            "q1": float(min(q1, q3)),
            "q3": float(max(q1, q3)),
            "nfev_to_best": self.mean_of("nfev_to_best"),
        }


def grouped(samples: Iterable[Sample], apart_from: Iterable[str | None]) -> list[list[Sample]]:
    """Samples whose cases differ only in those axes."""
    groups, free = defaultdict(list), set(apart_from)
    for sample in samples:
        groups[tuple(label for axis, label in sample.case.labels.items() if axis not in free)].append(sample)
    return list(groups.values())


def summarise(study: Study, samples: list[Sample]) -> list[dict[str, Any]]:
    """A row per case. `p` is Mann and Whitney's two-sided test against the case of the group that ranks first."""
    rows = []
    for group in grouped(samples, [study.compare]):
        losses = [sample.sign * sample.values for sample in group]
        keys = [(np.median(loss), np.mean(loss)) for loss in losses]
        leader = losses[keys.index(min(keys))]
        for sample, loss, key in zip(group, losses, keys, strict=True):
            rank = 1 + sum(other < key for other in keys)
            rows.append(sample.case.labels | sample.statistics() | {"rank": rank, "p": _p_value(loss, leader)})
    return rows


def _p_value(loss: Floats, leader: Floats) -> float:
    if loss is leader:
        return np.nan
    all_tied = len(np.unique([*loss, *leader])) == 1
    return 1.0 if all_tied else float(mannwhitneyu(loss, leader).pvalue)

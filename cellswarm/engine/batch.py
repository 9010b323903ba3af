"""One generation's evaluations, as they come in."""

import numpy as np

from cellswarm.arrays import Array, Ints
from cellswarm.objectives.base import Evaluations
from cellswarm.objectives.returned import FAILED_MARGIN, conformed


class Batch:
    def __init__(self, points: Array, labels: tuple[str, ...] = ()) -> None:
        """`labels` are the objective's constraints, if they are known by now."""
        self.points, self.labels = points, labels
        self.done = np.zeros(len(points), bool)
        self.responses = np.full((len(points), 1 + len(labels)), FAILED_MARGIN)
        self.messages: dict[int, str] = {}

    def add(self, rows: Ints, evaluations: Evaluations) -> None:
        responses, labels, messages = conformed(evaluations, self.labels or evaluations.labels)[:3]
        if labels != self.labels and np.isfinite(responses[:, 0]).any():
            self.labels = labels
            self.responses = np.hstack([self.responses, np.full((len(self.points), len(labels)), FAILED_MARGIN)])
        width = min(responses.shape[1], self.responses.shape[1])
        self.responses[rows, :width] = responses[:, :width]
        self.messages.update({int(rows[row]): message for row, message in messages.items()})
        self.done[rows] = True

    def evaluations(self) -> Evaluations:
        return Evaluations(self.responses, self.labels, self.messages)

    def finished_part(self) -> tuple[Array, Evaluations]:
        rows = np.flatnonzero(self.done).tolist()
        messages = {index: self.messages[row] for index, row in enumerate(rows) if row in self.messages}
        return self.points[rows], Evaluations(self.responses[rows], self.labels, messages)

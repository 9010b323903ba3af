"""Sorting and filtering a log's trials."""

from contextlib import closing

import numpy as np
import pytest

from cellswarm.errors import BadInput
from cellswarm.record.rows import Event, Row
from cellswarm.record.sqlite_log import SqliteLog
from cellswarm.record.trial_index import MOST_TRIALS, Condition, TrialIndex

HEADER = {"variables": {"a": [0, 1], "mesh": {"choices": ["fine", "Coarse"]}}, "formulas": [], "labels": []}


@pytest.fixture
def log(tmp_path):
    with closing(SqliteLog(tmp_path / "trials.sqlite", HEADER)) as log:
        yield log


def told(trial, value, mesh=0, **outputs):
    return Event.TOLD, Row(trial, np.array([0.5, mesh]), "nan" if value is None else "ok", value, outputs=outputs)


def chosen(index, sort="id", *conditions, descending=False):
    return index.select([Condition(*parts) for parts in conditions], sort, descending=descending).tolist()


def test_it_follows_new_amended_and_open_trials(log):
    index = TrialIndex()
    log.append(
        [told(0, 3.0, gain=9), told(1, None, 1), (Event.HANDED_OUT, Row(2, np.zeros(2))), told(4, 1.0, gain="x")]
    )
    index.catch_up(log)
    assert (chosen(index, "fun"), chosen(index, "fun", descending=True)) == ([4, 0, 1, 2], [0, 4, 1, 2])
    assert chosen(index, "mesh") == [1, 0, 2, 4]
    assert chosen(index, "id", ("status", "=", "open")) == [2]
    assert chosen(index, "id", ("outputs.gain", ">=", "9"), ("mesh", "!=", "coarse")) == [0]
    log.append([told(2, 2.0, late=1), told(0, 0.5)])
    index.catch_up(log)
    assert chosen(index, "fun") == [0, 4, 2, 1]
    assert (chosen(index, "id", ("outputs.gain", ">=", "9")), chosen(index, "id", ("outputs.late", "=", "1"))) == (
        [],
        [2],
    )
    with pytest.raises(BadInput, match="'many' is not a number"):
        chosen(index, "id", ("fun", "<=", "many"))


def test_it_orders_thousands_and_refuses_more_than_its_limit(log):
    values, index = np.random.default_rng(1).normal(size=5000), TrialIndex()
    log.append(told(trial, value) for trial, value in enumerate(values.tolist()))
    index.catch_up(log)
    assert chosen(index, "fun", ("fun", "<=", "0")) == np.argsort(values)[: (values <= 0).sum()].tolist()
    log.append([told(MOST_TRIALS, 0.0)])
    with pytest.raises(BadInput, match="download them as CSV"):
        index.catch_up(log)

"""The problems whose runs are in released.zip."""

import numpy as np

import cellswarm

RING = {"name": "ccla-ec", "cells": 10}
# By name: the arguments of minimize, and after how many calls its process died.
RUNS = {
    "finished": ({"evaluations": 120}, None),
    "finished-ring": ({"evaluations": 95, "method": RING}, None),
    "converged": ({}, None),
    "noisy": ({"evaluations": 200, "noisy": True}, None),
    "killed": ({"evaluations": 200}, 30),
    "killed-late": ({"evaluations": 4000}, 1500),
    "killed-ring": ({"evaluations": 200, "method": RING}, 47),
    "killed-at-once": ({"evaluations": 200, "method": RING}, 4),
}
_FORMULA = {"objective": {"formula": "(a - 0.3)**2 + abs(b)"}, "variables": {"a": [-1, 1], "b": [-1, 1]}, "seed": 1}
SERVED = {
    "formula": _FORMULA | {"shards": 0},
    "formula-ring": _FORMULA | {"method": RING, "shards": 0, "stop": {"evaluations": 500}},
}
_EXTERNAL = _FORMULA | {"objective": {"external": True}, "stop": {"evaluations": 60}}
# By name: the job, and how many trials were told before the server was killed.
EXTERNAL = {
    "external": (_EXTERNAL, 3),
    "external-between": (_EXTERNAL, 6),
    "external-ring": (_EXTERNAL | {"method": RING}, 24),
    "external-ring-between": (_EXTERNAL | {"method": RING}, 20),
}
STUDY = """seeds = 3
job = { objective = { benchmark = "sphere", dimensions = 2 }, method = "ccla-ec", stop.evaluations = 200 }
"""


def bowl(x):
    return float((x[0] - 0.3) ** 2 + 3 * (x[1] + 0.2) ** 2 + np.sin(5 * x[0] * x[1]) / 10)


def minimize(name, fun=bowl, **changes):
    return cellswarm.minimize(fun, [(-1, 1)] * 2, seed=1, **RUNS[name][0] | changes)

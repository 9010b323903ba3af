"""The body of POST /jobs, as the API docs show it."""

_JOBS = {
    "formula": {
        "name": "can",
        "objective": {"formula": "2*pi*r**2 + 2*pi*r*h"},
        "variables": {"r": [1, 10], "h": [1, 20]},
        "constraints": ["pi*r**2*h >= 330"],
        "stop": {"evaluations": 20_000},
    },
    "benchmark on two shards": {
        "objective": {"benchmark": "rastrigin", "dimensions": 30},
        "method": {"name": "ccla-ec", "cells": 47},
        "shards": 2,
        "seed": 1,
        "stop": {"generations": 500},
    },
    "fit to a carried file": {
        "objective": {"fit": "y = a*exp(-k*t)", "data": "decay.csv"},
        "variables": {"a": [0, 100], "k": [0, 5]},
        "files": {"decay.csv": "t,y\n0,10.1\n1,6.0\n2,3.7\n3,2.2\n"},
    },
    "ask and tell": {
        "objective": {"external": True},
        "variables": {"rate": {"low": 1e-5, "high": 1, "log": True}, "solver": {"choices": ["cg", "gmres"]}},
        "stop": {"evaluations": 100},
    },
}

JOB_BODY = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/Job"},
            "examples": {title: {"value": job} for title, job in _JOBS.items()},
        },
    },
}

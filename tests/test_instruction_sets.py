"""A CPU's instruction set changes the speed, and never the answer."""

import numpy as np
import pytest

import cellswarm
from benchmarks.instruction_sets import on_cpu
from benchmarks.throughput import FORMULAS
from cellswarm.lanes import REGISTER_OF_DOUBLES
from cellswarm.lanes.strip_type import HAS_AVX512


def answers():
    typed = {"formula": f"{FORMULAS['rosenbrock']} + {FORMULAS['griewank']} + {FORMULAS['ackley']}"}
    results = [
        cellswarm.run(
            {"objective": typed, "variables": {"x": {"low": -2, "high": 2, "size": size}}, "method": method}
            | {"stop": {"evaluations": 1000}, "seed": 1},
            shards=0,
        )
        for method in ("pso", "adaptive-cla-ec")
        for size in (3, 21, 70)
    ]
    return REGISTER_OF_DOUBLES, np.concatenate([[result.fun, *result.x["x"]] for result in results])


@pytest.mark.skipif(not HAS_AVX512, reason="this CPU has no wider vectors to do without")
def test_avx2_gives_the_bits_that_avx512_gives():
    (wide, expected), (narrow, limited) = answers(), on_cpu("avx2", answers)
    assert (wide, narrow) == (8, 4)
    assert limited.tolist() == expected.tolist()

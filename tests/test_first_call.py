"""With an empty cache, only small kernels are compiled before a user's code is first called."""

import pytest

from benchmarks.starting import first_call


@pytest.mark.parametrize(
    ("problem", "command", "workers", "kernels"),
    [
        ("reals", False, None, set()),
        ("mixed, kept feasible", True, 4, {"_decode_reals"}),
        ("bits, constrained", False, 4, {"_decode_reals", "begin_all"}),
        ("permutation", True, 4, {"_decode_keys", "_first_trials", "draw_uniform"}),
        ("three of six shares", False, None, {"_decode_keys", "_choose_support", "_project", "_shift"}),
    ],
)
def test_little_is_compiled_before_the_first_call(problem, command, workers, kernels):
    assert first_call(problem, command=command, workers=workers).kernels == kernels

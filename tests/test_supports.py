"""What methods declare that they support: the refusals that follow, and the table in the docs."""

from pathlib import Path

import pytest

import cellswarm
from cellswarm.job import Job
from cellswarm.method import Method, Stream, Supports
from cellswarm.problem import Problem
from cellswarm.registry import load_method, method_names, plan_method
from cellswarm.space import BIT, LOG, LOG_INT, ORDERING, REAL, SHARE, STEPPED

WHOLE = {"type": "int", "low": 1, "high": 9}
NUMBERS = {"a": [0, 1], "b": WHOLE, "c": WHOLE | {"log": True}, "d": {"low": 1, "high": 9, "log": True}}
# The variables of a job for each column of the table, but the last two.
COLUMNS = [NUMBERS, {"a": [0, 1], "b": {"type": "bit"}}, {"a": {"type": "bit"}}, {"a": {"choices": [1, 2, 3]}}]
COLUMNS += [
    {"a": [0, 1], "b": WHOLE | {"when": "a > 0.5"}},
    {"a": [0, 1], "b": {"type": "permutation", "size": 6}},
    {"a": [0, 1], "b": {"type": "shares", "size": 3}},
]


def problem_of(variables, **settings):
    return Problem(Job.parse({"objective": {"formula": "a"}, "variables": variables} | settings), None)


def documented():
    page = (Path(__file__).parents[1] / "docs" / "methods.md").read_text()
    section = page.partition("## What each method supports")[2].partition("\n## ")[0]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]
    return {name.strip("`"): [cell == "yes" for cell in cells] for name, *cells in rows}


def declared(supports):
    numbers, bits = {REAL, LOG, STEPPED, LOG_INT} <= set(supports.kinds), BIT in supports.kinds
    structures = [supports.conditions, ORDERING in supports.kinds, SHARE in supports.kinds]
    abilities = [supports.several_objectives, supports.no_barrier]
    return [numbers, bits, supports.all_bits, supports.many_choices, *structures, *abilities]


def test_the_table_lists_what_each_of_our_methods_declares():
    methods = {name: load_method(name) for name in method_names()}
    ours = [name for name in methods if methods[name].plan.__module__.startswith(("cellswarm", "cellular", "swarm"))]
    assert documented() == {name: declared(methods[name].supports) for name in ours}


@pytest.mark.parametrize("name", method_names())
def test_a_method_plans_what_it_declares_and_refuses_the_rest_by_name(name):
    *kinds, _, no_barrier = declared(load_method(name).supports)
    streams = []
    for variables, supported in zip(COLUMNS, kinds, strict=True):
        if supported:
            streams.append(isinstance(plan_method(problem_of(variables, workers=4), name, {}), Stream))
            assert not isinstance(plan_method(problem_of(variables), name, {}), Stream)
        else:
            with pytest.raises(cellswarm.BadInput, match=f"{name}: .*use 'auto'"):
                plan_method(problem_of(variables), name, {})
    assert any(streams) == no_barrier


def test_a_kind_that_is_not_declared_is_refused_with_the_variables_name():
    with pytest.raises(cellswarm.BadInput, match="kind of 'b'"):
        Supports(kinds=(REAL,)).check(problem_of(NUMBERS))


def test_a_method_that_declares_nothing_takes_the_plain_variables_and_keeps_its_barrier():
    options, plan, _ = load_method("pso")
    assert declared(Method(options, plan).supports) == [True, True, True, True, False, False, False, False, False]

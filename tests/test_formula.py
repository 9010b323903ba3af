import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellswarm
from cellswarm.engine.state.scoring import evaluate_compiled, with_formulas
from cellswarm.job import Job
from cellswarm.objectives.formula.functions import FUNCTIONS
from cellswarm.objectives.formula.instructions import Op
from cellswarm.problem import Problem

VARIABLES = {"a": [-3, 3], "b": [-3, 3], "x": {"low": -3, "high": 3, "size": 5}}
A = {"a": [-3, 3]}
POINTS = np.random.default_rng(1).uniform(-3, 3, (300, 7))
PYTHON = vars(math) | {"sign": lambda v: (v > 0) - (v < 0), "ln": math.log, "pow": pow}
PYTHON |= {name: PYTHON["a" + name[3:]] for name in FUNCTIONS if name.startswith("arc")}


def values(formula, points=POINTS, variables=VARIABLES):
    problem = Problem(Job.parse({"objective": {"formula": formula}, "variables": variables}), None)
    return evaluate_compiled(problem, np.array(points, float), 0).responses[:, 0]


def in_python(formula, point):
    a, b, *x = point.tolist()
    try:
        return float(eval(formula, PYTHON | {"a": a, "b": b, "x": x}))
    except (ArithmeticError, ValueError, TypeError):
        return math.nan


def assert_as_python(formula, points=POINTS, tolerance=1e-12):
    expected = np.array([in_python(formula, point) for point in points])
    defined = np.isfinite(expected)
    np.testing.assert_allclose(values(formula, points)[defined], expected[defined], rtol=tolerance, atol=tolerance)
    return defined


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_agrees_with_python_and_fails_where_it_raises(name):
    formula = f"{name}({'a, b' if FUNCTIONS[name].arguments[-1] == 2 else 'a'})"
    defined = assert_as_python(formula)
    assert defined.any()
    assert not np.isfinite(values(formula)[~defined]).any()


@pytest.mark.parametrize(
    "formula",
    [
        "sum(100*(x[i+1] - x[i]**2)**2 + (1 - x[i])**2 for i in range(len(x) - 1))",
        "1 + sum(v**2 for v in x)/4000 - prod(cos(v/sqrt(i + 1)) for i, v in enumerate(x))",
        "sum(sum(x[j] for j in range(i + 1))**2 for i in range(5))",
        "sum(1/(x[i] - x[j])**2 for i in range(5) for j in range(i + 1, 5))",
        "sum(x[i]*x[j] for i in range(5) for j in range(5) if i != j and (i + j) % 2)",
        "sum((x[i] - sum(x)/5)**2 for i in range(5))",
        "sum(x[i+1] if i < 4 else a for i in range(5))",
        "sum([3, 1, 4, 1, 5][i] * x[i] for i in range(4, -1, -2)) + x[-1]",
        "sum(u*v for u, v in zip(x[1:], x[:-1])) + max(x[1:3]) - min(abs(v) for v in x)",
        "sum([v for v in x]) + sum([a, b, 2]) + max(a, b, 1) + sum(v for v in x[3:1]) + prod(a for i in range(0))",
        "sum(sin(a*i)*x[i % 5] for i in range(700))",
        "sum(max(x[j]*i for j in range(i % 5 + 1)) for i in range(300))",
        "(a if -1 < a <= b else b) + (a > 0 and b) + (a < 0 or b) + (not a > b)",
        "a // 0.1 + a % -0.7 + 2**a + a**-2 + a**7 + -a**2 + 1/3",
        "pi + e",
        "abs(a)**0.5 + b**-3 + (a - 1)*(a - 1) - (b*2 - b*2) + (3*b - (a + b)*a)",
        "sum(prod(1 + v/(j + 1) for j in range(600)) for v in x) + prod(1 + a/(j + 9) for j in range(600))",
    ],
)
def test_formulas_agree_with_python(formula):
    assert assert_as_python(formula).all()


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_our_own_functions_are_within_two_units_of_the_last_place_everywhere(name):
    random = np.random.default_rng(1)
    edges = [0.0, 1.0, 5e-324, 2.0**-1022, 709.78, 709.79, 745.13, 745.14, 1e6, 1e300, np.inf, np.nan]
    sizes = [10 ** random.uniform(-323, 308, 20_000), random.uniform(0, 750, 50_000), 1 + random.normal(0, 0.1, 9000)]
    x = np.concatenate([edges, *sizes, random.uniform(0, 1e6, 9000), np.arange(0, 636_000, 37) * np.pi / 2])
    x = np.append(x, -x)
    with np.errstate(all="ignore"):
        expected, ours = getattr(np, name)(x.astype(np.longdouble)).astype(float), values(f"{name}(a)", x[:, None], A)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(ours[~finite], expected[~finite])
    assert (np.abs(ours[finite] - expected[finite]) <= 2 * np.spacing(np.abs(expected[finite]))).all()


def test_values_that_users_know_are_exact():
    known = {"exp(a)": (0, 1), "log(a)": (1, 0), "log(e * a)": (1, 1), "cos(pi * a)": (2, 1), "sin(pi * a)": (-0.5, -1)}
    assert {formula: (a, values(formula, [[a]], A)[0]) for formula, (a, _) in known.items()} == known


OPERATORS = ["+", "-", "*", "/", "<", ">=", "==", "and", "or"]


def expressions():
    leaves = st.sampled_from(["a", "b", "x[0]", "x[-1]", "x[i]", "i", "2.0", "0.5", "0.0", "3.0"])

    def grow(parts):
        return st.one_of(
            st.builds("({} {} {})".format, parts, st.sampled_from(OPERATORS), parts),
            st.builds("{}({})".format, st.sampled_from(["-", "abs", "sqrt", "floor"]), parts),
            st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), parts, parts),
            st.builds("({} if {} else {})".format, parts, parts, parts),
            st.builds("({})**2".format, parts),
            st.builds("{}({} for i in range(i % 3 + 1))".format, st.sampled_from(["sum", "prod", "max"]), parts),
        )

    return st.recursive(leaves, grow, max_leaves=12).map("max({} for i in range(1, 4))".format)


@given(expressions())
@settings(max_examples=300)
def test_random_formulas_agree_with_python(formula):
    assert_as_python(formula, POINTS[:9], 1e-9)


def polynomials():
    def grow(parts):
        return st.one_of(
            st.builds("({} {} {})".format, parts, st.sampled_from("+-*"), parts),
            st.builds("({0} * {0})".format, parts),
            st.builds("(-{})".format, parts),
        )

    return st.recursive(st.sampled_from(["a", "b", "x[0]", "0.1", "-7.3", "0.0"]), grow, max_leaves=9)


@given(polynomials())
@settings(max_examples=300)
def test_merged_arithmetic_rounds_as_python_does(formula):
    assert values(formula, POINTS[:9]).tolist() == [in_python(formula, point) for point in POINTS[:9]]


@pytest.mark.parametrize("size", [2, 9, 30, 255, 300, 1030])
@pytest.mark.parametrize(
    "formula",
    [
        "sum(100*(x[i+1] - x[i]**2)**2 + (i - x[i])**2 * a for i in range(len(x) - 1))",
        "prod(1 + cos(v/(i + 1))/9 for i, v in enumerate(x)) + sum(x) - sum(x[1:])",
        "max(x[i] * x[-1 - i] + x[i + 1] for i in range(len(x) - 1)) + sum([3, 4][int(v > 0)] for v in x)",
    ],
)
def test_slices_that_are_read_in_place_give_what_a_lone_point_gives(formula, size):
    variables = VARIABLES | {"x": {"low": -3, "high": 3, "size": size}}
    points = np.random.default_rng(size).uniform(-3, 3, (70, 2 + size))
    together = values(formula, points, variables)
    assert together[::23] == pytest.approx([in_python(formula, point) for point in points[::23]], rel=1e-11)
    assert together[::23].tolist() == [values(formula, [point], variables)[0] for point in points[::23]]


def test_a_constant_reads_no_numbers_of_an_earlier_stage():
    """A slice that is read in place ends with the points, so a longer stage would read past them."""
    formula = "sum(v*v for v in x) + sum(1/(a + i) for i in range(500))"
    program = Problem(Job.parse({"objective": {"formula": formula}, "variables": VARIABLES}), None).objective.data
    [line] = np.flatnonzero(program.code[:, 0] == Op.CONSTANT)
    assert program.code[line, 2:].tolist() == [line] * 3
    assert assert_as_python(formula, POINTS[:20]).all()


def assert_stand_in_agrees(formula):
    job = Job.parse({"objective": {"external": True}, "variables": VARIABLES, "constraints": [f"({formula}) <= 1"]})
    formulas, nothing = Problem(job, None).constraints, np.empty((len(POINTS), 0))
    interpreted, compiled = (with_formulas(each, POINTS, nothing) for each in (formulas.stand_in, formulas))
    np.testing.assert_allclose(interpreted, compiled, rtol=1e-12, atol=1e-12)
    return formulas


@given(expressions())
@settings(max_examples=200)
def test_the_interpreter_agrees_with_the_machine(formula):
    assert_stand_in_agrees(formula)


@pytest.mark.parametrize(
    "formula",
    [
        "sum(i * x[i] for i in range(5)) + prod(x)",
        "max(sum(x[j] * a for j in range(i + 1)) for i in range(5))",
        "min(log(v) for v in x) + log10(b) + tanh(a) + a**b",
        "sum(x[4 - i] ** 2 * sum(x) for i in range(5)) % 3",
    ],
)
def test_the_interpreter_does_loops_and_functions(formula):
    formulas = assert_stand_in_agrees(formula)
    assert formulas.stand_in.kernel is not formulas.kernel


TOKENS = (
    "a x i 1 0 -1 1e999 2.5 'c' ( ) [ ] , : . + - * ** // % ^ < == = if else for in range sum min len zip not ` # é"
)


@given(st.lists(st.sampled_from(TOKENS.split()), max_size=14).map(" ".join) | st.text(max_size=20))
@settings(max_examples=1500)
def test_any_text_gives_a_value_or_a_clear_error(formula):
    try:
        assert values(formula, POINTS[:2]).shape == (2,)
    except cellswarm.BadInput as error:
        assert error.field == "objective.formula"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("a + bb", "unknown name 'bb'; did you mean 'b'? (at column 5"),
        ("a +\n  sqr(b)", "unknown function 'sqr'; did you mean 'sqrt'? (at line 2, column 3"),
        ("a^2", "write a power with **"),
        ("a + * b", "invalid syntax (at column 5"),
        ("a # note\n + b", "'#' has no meaning"),
        ("sum(x[i+1] for i in range(5))", "index 5 is outside 0 to 4"),
        ("x[a]", "cannot depend on a variable"),
        ("x[0.5]", "a whole number"),
        ("x + 1", "take one element"),
        ("__import__('os').getpid()", "not part of the formula language"),
        ("a.real", "not part of the formula language"),
        ("sum(a for i in range(10**12))", "more than 10,000,000 operations"),
        ("sum(a for i in range(9999) for j in range(9999))", "more than 10,000,000 operations"),
        ("-" * 5000 + "a", "nested too deeply"),
        ("a+" * 150_000 + "a", "longer than 200,000"),
    ],
    ids=lambda text: text[:30],
)
def test_errors_name_the_cause_and_the_place(formula, words):
    with pytest.raises(cellswarm.BadInput, match="objective.formula") as raised:
        values(formula)
    assert words in str(raised.value)


def test_a_nan_is_not_lost_in_a_comparison():
    for formula in ("1 if sqrt(a) > 0 else 2", "max(0, log(a))", "min(sqrt(v) for v in x)", "sqrt(a)**0"):
        assert np.isnan(values(formula, -np.ones((1, 7)))).all()


def test_a_spelled_out_sum_of_2000_terms():
    formula = " + ".join(f"{i}*v{i}" for i in range(2000))
    assert values(formula, np.ones((1, 2000)), {f"v{i}": [0, 1] for i in range(2000)}) == sum(range(2000))


def test_a_value_does_not_depend_on_the_batch():
    formula = "sum(sin(x[i % 5] * i) for i in range(90))"
    assert values(formula).tolist() == [values(formula, [point])[0] for point in POINTS]


def test_choices_and_awkward_names():
    variables = {"lambda": [0, 9], "µ": [0, 9], "flow rate": [0, 9], "n": {"choices": [4, 8]}}
    variables["solver"] = {"choices": ["cg", "gm res"]}
    formula = "lambda + 10*µ + 100*`flow rate` + 1000*n + (0.5 if solver == 'gm res' else 0)"
    assert values(formula, [[1, 2, 3, 1, 1], [1, 2, 3, 0, 0]], variables).tolist() == [8321.5, 4321]


@pytest.mark.parametrize(
    ("constraint", "best"),
    [("n >= 2.5", 3), ("n > 3", 4), ("5 <= n <= 7", 5), ("2*n == 12", 6), ("sum(n for i in range(3)) >= 20", 7)],
)
def test_constraints(constraint, best):
    job = {"objective": {"formula": "n"}, "variables": {"n": {"type": "int", "low": 0, "high": 9}}, "seed": 1}
    result = cellswarm.run(job | {"constraints": [constraint], "method": "adaptive-cla-ec"})
    assert result.x == {"n": best}
    assert result.slack[constraint] >= 0

"""minimize, maximize, fit and pareto."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from cellswarm.api.jobs import PathLike
from cellswarm.api.passed import jitted
from cellswarm.api.passed.fingerprint import fingerprints
from cellswarm.api.passed.sending import packed
from cellswarm.api.statement import Statement
from cellswarm.api.watching import Watch, log
from cellswarm.calling.answers import Task, shown
from cellswarm.calling.function import Call
from cellswarm.engine.driver import Driver
from cellswarm.engine.on_ray import cluster
from cellswarm.engine.on_ray.actors import WorkerLost
from cellswarm.errors import BadInput, RunError
from cellswarm.job import ObjectiveSettings
from cellswarm.objectives.base import Compiled, Objective
from cellswarm.objectives.python import PASSED_IN
from cellswarm.objectives.user_code import UserCode
from cellswarm.result import Result

_DOCSTRING = """Find the x within `bounds` that {sense}s `fun(x, *args)`.

    >>> {sense}(lambda x: x[0], [(2, 5)], method="adaptive-cla-ec", evaluations=2000, seed=1).fun
    {best}

    fun: returns a number, or {{"fun": number, "constraints": list or dict, "outputs": dict}}. NaN, infinity or an
        exception is a failure, which ranks last. A numba-compiled function runs inside the compiled loop.
    bounds: (low, high) pairs or SciPy's Bounds, for a float array; Bits(n), for an array of 0 and 1;
        Permutation(n), for an array of 0 to n - 1; or a dict like a job's [variables], for a dict, where a choice
        may be any object. The result's x has the same form.
    method: a name, or a dict of "name" and the method's options.
    evaluations, generations, seconds, target: the first one reached ends the run.
    patience: so do that many evaluations without a better point.
    seed: fixes the result. Left out, it is drawn and reported.
    shards, address: evaluate in that many Ray workers, or on that cluster. Left out: in this process.
    workers: keep that many evaluations under way, and use each result as it arrives. It excludes `shards`.
    x0: a point to start from, or several.
    known: earlier trials, which cost nothing: a result's trials, a run's folder, a CSV file, or dicts of x and fun.
    value: a formula over the outputs and the variables, which replaces "fun".
    constraints: formulas such as "x[0] + x[1] <= 1", functions that are at most 0 where x is feasible, or
        SciPy's constraints. A formula may name outputs. An equality holds within `tolerance`.
    keep_feasible: never call `fun` where a constraint on x alone is broken, as SciPy's flag does for its constraint.
    integrality: which elements of x are whole numbers.
    vectorized: `fun` and constraint functions take a row per candidate, and return a row for each.
    noisy: `fun` does not repeat its values. Left out: `auto` finds out.
    timeout: seconds for one call, which then runs in a child process.
    resources: what one call has to itself, as in {{"cpus": 4, "gpus": 1, "memory": "8 GB"}}. It runs in a child too.
    callback: called after each generation with the result so far, or as SciPy's callback(xk). It ends the run
        by returning True or raising StopIteration.
    out: a folder to keep the run in. The same call resumes it.

    Bad arguments raise ValueError. Ctrl-C returns the best point so far.
    """


_FIT_DOCSTRING = """Find the x within `bounds` at which the residuals `fun(x, *args)` have the least sum of squares.

    >>> fit(lambda x: [x[0] - 1, x[0] - 3], [(0, 5)], seed=1).details["standard_errors"].round(4).tolist()
    [1.0]

    fun: returns an array of residuals, or {"residuals": array, "constraints": list or dict, "outputs": dict}.

    The other arguments are those of `minimize`. The result's `details` has "standard_errors", in the form of x,
    and "correlations". Their evaluations are part of the budget.
    """


def _optimizer(name: str, sense: Any, docstring: str):  # type: ignore[no-untyped-def]  # inferred, so that editors show the arguments
    def optimize(
        fun: Callable[..., Any],
        bounds: Any,
        *,
        method: str | dict[str, Any] = "auto",
        evaluations: int | None = None,
        generations: int | None = None,
        seconds: float | None = None,
        target: float | None = None,
        patience: int | None = None,
        seed: int | None = None,
        shards: int | None = None,
        workers: int | None = None,
        address: str | None = None,
        x0: Any = None,
        known: Any = None,
        args: Any = (),
        value: str | dict[str, str] | None = None,
        constraints: Any = (),
        keep_feasible: bool = False,
        integrality: Any = None,
        vectorized: bool = False,
        noisy: bool | None = None,
        timeout: float | None = None,
        resources: dict[str, Any] | None = None,
        callback: Callable[..., Any] | None = None,
        out: PathLike | None = None,
        tolerance: float = 1e-6,
    ) -> Result:
        if not callable(fun):
            raise BadInput(f"expected a function, but got {shown(fun)}", "fun")
        timeout = ObjectiveSettings.parse({"python": PASSED_IN, "timeout": timeout}).timeout
        beside = {"resources": resources, "value": value}
        statement = Statement(
            *(bounds, integrality, x0, constraints, seed, known, out, bool(vectorized)),
            objective={"python": PASSED_IN} | {name: given for name, given in beside.items() if given},
            sense=sense,
            method=method,
            stop={
                "evaluations": evaluations,
                "generations": generations,
                "seconds": seconds,
                "target": target,
                "patience": patience,
            },
            keep_feasible=keep_feasible,
            # The function may have side effects, so it stays here unless the caller says otherwise.
            shards=0 if shards is None and not (address or timeout or workers) else shards,
            workers=workers,
            noisy=noisy,
            tolerance=tolerance,
        )
        args = () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)
        call = Call(fun, args, statement.constraints, bool(vectorized), name == "fit", statement.objects)
        execute = partial(_execute, call, statement, Watch(statement, callback), address)
        needs_python = timeout or workers or resources or value or statement.job.objectives
        if not needs_python and (compiled := jitted.compiled(call, statement.form)):
            try:
                return execute(compiled)
            except WorkerLost:
                log.warning("The compiled function keeps crashing its shards; it now runs in child processes.")
        return execute(_called(call, statement, address, timeout))

    optimize.__name__ = optimize.__qualname__ = name
    optimize.__doc__ = docstring
    return optimize


minimize = _optimizer("minimize", "minimize", _DOCSTRING.format(sense="minimize", best=2.0))
maximize = _optimizer("maximize", "maximize", _DOCSTRING.format(sense="maximize", best=5.0))
fit = _optimizer("fit", "minimize", _FIT_DOCSTRING)


def pareto(
    fun: Callable[..., Any], bounds: Any, *, sense: Sequence[str] | Mapping[str, str], **settings: Any
) -> Result:
    """Find the front of `fun(x, *args)`: the feasible points that no other beats in every objective.

    >>> result = pareto(lambda x: [x[0], x[0]], [(1, 3)], integrality=[True], sense=["minimize", "maximize"], seed=1)
    >>> [trial.fun for trial in result.front], result.fun
    ([[1.0, 1.0], [2.0, 2.0], [3.0, 3.0]], [2.0, 2.0])

    fun: returns a value for each objective, in a list or under "fun". With names, that may be a dict of them.
    sense: "minimize" or "maximize" for each of 2 to 6 objectives, in a list, or in a dict by their names.

    The other arguments are those of `minimize`, except `target` and `noisy`. The result's x and `fun` are a balanced
    point of its `front`.
    """
    if isinstance(sense, str) or sense is None:
        raise BadInput('give one for each objective, as in ["minimize", "maximize"]', "sense")
    result: Result = _optimizer("pareto", sense, "")(fun, bounds, **settings)
    return result


def _called(call: Call, statement: Statement, address: str | None, timeout: float | None) -> UserCode:
    task: Task | bytes = call
    if timeout or statement.job.shards != 0:
        task = packed(jitted.as_task(call, statement.form), call.args, with_modules=cluster.is_elsewhere(address))
    return UserCode(
        task=task, form=statement.labelled_form, timeout=timeout, vectorized=call.vectorized, may_move=bool(timeout)
    )


def _execute(call: Call, statement: Statement, watch: Watch, address: str | None, objective: Objective) -> Result:
    objective.fingerprints = partial(fingerprints, call)
    run = statement.prepare(objective)
    driver = Driver(run, address=address, out=statement.out, watch=watch, every_generation=watch.calls_back)
    try:
        result = statement.in_form(driver.execute_for_program())
    except (BadInput, RunError) as error:
        error.result = error.result and statement.in_form(error.result)
        raise
    if isinstance(objective, Compiled):
        jitted.explain_exception(result, call)
    watch.show_first_failure(result)
    if result.stopped == "interrupted":
        log.warning("Interrupted after %s evaluations; the result is the best point so far.", f"{result.nfev:,}")
    return result

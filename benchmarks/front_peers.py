"""Other optimizers of several objectives, with their defaults. Their runs are stored beside the project's data."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.common import DATA
from benchmarks.front_problems import Recorder
from cellswarm.arrays import Floats

STORE = DATA / "fronts"
SEED = 1


def _pymoo(name: str, recorder: Recorder) -> None:
    from pymoo.algorithms.moo import moead, nsga2, sms
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    case = recorder.case

    class Wrapped(Problem):
        def _evaluate(self, points: Floats, out: dict) -> None:
            out["F"], out["G"] = np.split(recorder(points), [case.objectives], axis=1)

    problem = Wrapped(len(case.low), case.objectives, case.constraints, xl=case.low, xu=case.high)
    directions = get_reference_directions("uniform", case.objectives, n_partitions=99 if case.objectives == 2 else 12)
    algorithm = {"nsga2": nsga2.NSGA2, "sms": sms.SMSEMOA, "moead": partial(moead.MOEAD, directions)}[name]()
    minimize(problem, algorithm, ("n_eval", recorder.budget), seed=SEED)


def _mode(recorder: Recorder) -> None:
    from fcmaes.modecpp import MODE_C
    from scipy.optimize import Bounds

    case = recorder.case
    search = MODE_C(case.objectives, case.constraints, Bounds(case.low, case.high), rg=np.random.default_rng(SEED))
    while not recorder.done:
        search.tell(np.nan_to_num(recorder(search.ask()), nan=1e99, posinf=1e99))


def _optuna(sampler: str, recorder: Recorder) -> None:
    import optuna

    case = recorder.case

    def objective(trial: optuna.Trial) -> list[float]:
        point = [trial.suggest_float(f"x{i}", *ends) for i, ends in enumerate(zip(case.low, case.high, strict=True))]
        values, margins = np.split(recorder(np.array(point))[0], [case.objectives])
        trial.set_user_attr("margins", margins.tolist())
        return values.tolist()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    margins = (lambda trial: trial.user_attrs["margins"]) if case.constraints else None
    chosen = getattr(optuna.samplers, sampler)(seed=SEED, constraints_func=margins)
    optuna.create_study(directions=["minimize"] * case.objectives, sampler=chosen).optimize(objective, recorder.budget)


Optimizer = Callable[[Recorder], None]
EVOLUTIONARY: dict[str, Optimizer] = {
    "NSGA-II": partial(_pymoo, "nsga2"),
    "SMS-EMOA": partial(_pymoo, "sms"),
    "MOEA/D": partial(_pymoo, "moead"),
    "MODE": _mode,
}
BAYESIAN: dict[str, Optimizer] = {"TPE": partial(_optuna, "TPESampler"), "GP": partial(_optuna, "GPSampler")}


def run_of(peer: str, problem: str, budget: int) -> Floats | None:
    """Its values, which are measured if the store lacks them. pymoo's MOEA/D takes no constraints."""
    path = STORE / f"{peer.replace('/', '')}-{problem}-{budget}.npy"
    if not path.exists():
        recorder = Recorder(problem, budget)
        if peer == "MOEA/D" and recorder.case.constraints:
            return None
        with warnings.catch_warnings(action="ignore"):
            (EVOLUTIONARY | BAYESIAN)[peer](recorder)
        STORE.mkdir(parents=True, exist_ok=True)
        np.save(path, recorder.values())
    return np.load(path)

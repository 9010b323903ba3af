"""Problems with conditional variables: scikit-learn models on the data sets that it ships, and trees of bowls."""

import warnings
from functools import cache, partial

import numpy as np


def log(low, high, when=None, **more):
    return {"low": low, "high": high, "log": True} | more | ({"when": when} if when else {})


def whole(low, high, when):
    return {"type": "int", "low": low, "high": high, "when": when}


def choice(choices, when):
    return {"choices": choices, "when": when}


CLASSIFIERS = {
    "scaler": {"choices": ["none", "standard", "minmax"]},
    "model": {"choices": ["svc", "tree", "knn", "ridge"]},
    "C": log(1e-3, 1e3, "model == 'svc'"),
    "kernel": choice(["rbf", "poly", "sigmoid"], "model == 'svc'"),
    "gamma": log(1e-5, 10, "model == 'svc'"),
    "degree": whole(2, 4, "kernel == 'poly'"),
    "max_depth": whole(1, 12, "model == 'tree'"),
    "min_samples_leaf": log(1, 40, "model == 'tree'", type="int"),
    "n_neighbors": log(1, 50, "model == 'knn'", type="int"),
    "weights": choice(["uniform", "distance"], "model == 'knn'"),
    "alpha": log(1e-4, 1e4, "model == 'ridge'"),
}
REGRESSORS = {
    "model": {"choices": ["svr", "tree", "knn", "net", "kernel ridge"]},
    "C": log(1e-2, 1e3, "model == 'svr'"),
    "epsilon": log(1e-3, 1, "model == 'svr'"),
    "gamma": log(1e-4, 10, "model in ['svr', 'kernel ridge']"),
    "alpha": log(1e-5, 10, "model in ['net', 'kernel ridge']"),
    "l1_ratio": {"low": 0.01, "high": 1, "when": "model == 'net'"},
    "max_depth": whole(1, 12, "model == 'tree'"),
    "min_samples_leaf": log(1, 40, "model == 'tree'", type="int"),
    "n_neighbors": log(1, 50, "model == 'knn'", type="int"),
    "weights": choice(["uniform", "distance"], "model == 'knn'"),
}


@cache
def _data(name):
    """At most 360 rows in random order, so that a trial takes milliseconds."""
    from sklearn import datasets

    if name.startswith("friedman"):
        features, target = getattr(datasets, f"make_{name}")(240, noise=0.1, random_state=0)
    else:
        features, target = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "diabetes" or name.startswith("friedman"):
        features, target = ((part - part.mean(axis=0)) / part.std(axis=0) for part in (features, target))
    rows = np.random.default_rng(0).permutation(len(target))[:360]
    return features[rows], target[rows]


def validation_error(name, x):
    """Over three folds: the share of wrong classes, or the mean square error."""
    from sklearn import config_context, kernel_ridge, linear_model, neighbors, preprocessing, svm, tree

    classifies, settings = "scaler" in x, {key: value for key, value in x.items() if key not in ("model", "scaler")}
    model = {
        "svc": partial(svm.SVC, max_iter=2000),
        "svr": partial(svm.SVR, max_iter=2000),
        "tree": partial(tree.DecisionTreeClassifier if classifies else tree.DecisionTreeRegressor, random_state=0),
        "knn": neighbors.KNeighborsClassifier if classifies else neighbors.KNeighborsRegressor,
        "ridge": linear_model.RidgeClassifier,
        "net": linear_model.ElasticNet,
        "kernel ridge": partial(kernel_ridge.KernelRidge, kernel="rbf"),
    }[x["model"]](**settings)
    features, target = _data(name)
    scale = {"standard": preprocessing.scale, "minmax": preprocessing.minmax_scale}.get(x.get("scaler"), np.asarray)
    features, predicted, folds = scale(features), np.empty(len(target)), np.arange(len(target)) % 3
    with warnings.catch_warnings(action="ignore"), config_context(skip_parameter_validation=True):
        for held_out in (folds == fold for fold in range(3)):
            try:
                predicted[held_out] = model.fit(features[~held_out], target[~held_out]).predict(features[held_out])
            except ValueError:  # a polynomial kernel overflows on data that are not scaled
                return np.nan
    return float(np.mean(predicted != target if classifies else (predicted - target) ** 2))


def tree_of_bowls(seed):
    """Four branches, half of which branch again. Each has a height, and a skewed bowl over its own variables."""
    random = np.random.default_rng(seed)
    variables, heights, bowls = {"shared": [0, 1]}, {}, {"shared": (random.random(), 0.3)}

    def branch(name, options, when):
        variables[name] = choice(options, when) if when else {"choices": options}
        for option in options:
            heights[name, option] = 0.3 * random.random()
            for index in range(random.integers(1, 4 if when is None else 3)):
                variables[f"{option}_{index}"] = {"low": 0, "high": 1, "when": f"{name} == '{option}'"}
                bowls[f"{option}_{index}"] = random.uniform(0.1, 0.9), 10 ** random.uniform(-0.7, 0.7)
            if when is None and random.random() < 0.5:
                branch(f"{option}_kind", [f"{option}1", f"{option}2"], f"{name} == '{option}'")

    def value(x):
        offsets = np.array([(x[name] - centre) * size**0.5 for name, (centre, size) in bowls.items() if name in x])
        bowl = (offsets**2 * np.where(offsets > 0, 2, 0.5)).sum() + 0.3 * offsets.sum() ** 2
        return float(sum(heights.get(pair, 0) for pair in x.items()) + np.log1p(bowl))

    branch("kind", list("abcd"), None)
    return value, variables


def with_models(*names):
    regressions = ("diabetes", "friedman1", "friedman2", "friedman3")
    return {
        name: (partial(validation_error, name), REGRESSORS if name in regressions else CLASSIFIERS) for name in names
    }


def by_tpe(function, variables, seed, trials=100):
    """The values of Optuna's trials. It is told of each variable only where that is present."""
    import optuna

    from cellswarm.job import Variable

    def objective(trial):
        x = {}
        for name, variable in ((name, Variable.parse(given)) for name, given in variables.items()):
            if variable.when and not eval(variable.when, dict.fromkeys(variables) | x):
                continue
            if variable.choices:
                x[name] = trial.suggest_categorical(name, variable.choices)
            elif variable.type == "int":
                x[name] = trial.suggest_int(name, int(variable.low), int(variable.high), log=variable.log)
            else:
                x[name] = trial.suggest_float(name, variable.low, variable.high, log=variable.log)
        return function(x)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, trials)
    return [np.inf if trial.value is None else trial.value for trial in study.trials]

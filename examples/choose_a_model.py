"""Choose a scikit-learn model together with its own parameters."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cellswarm

VARIABLES = {
    "scaler": {"choices": [None, StandardScaler(), MinMaxScaler()]},
    "model": {"choices": [SVC, DecisionTreeClassifier, KNeighborsClassifier]},
    "C": {"low": 1e-2, "high": 1e3, "log": True, "when": "model == 'SVC'"},
    "kernel": {"choices": ["rbf", "sigmoid"], "when": "model == 'SVC'"},
    "gamma": {"low": 1e-4, "high": 10, "log": True, "when": "kernel == 'rbf'"},
    "max_depth": {"choices": [2, 4, 8, None], "when": "model == 'DecisionTreeClassifier'"},
    "random_state": {"choices": [0], "when": "model == 'DecisionTreeClassifier'"},
    "n_neighbors": {"type": "int", "low": 1, "high": 30, "when": "model == 'KNeighborsClassifier'"},
}


def choose():
    features, classes = load_wine(return_X_y=True)

    def accuracy(x):
        scaler, model = x.pop("scaler"), x.pop("model")  # what is left in x belongs to that model
        return cross_val_score(make_pipeline(scaler, model(**x)), features, classes, cv=3).mean()

    return cellswarm.maximize(accuracy, VARIABLES, evaluations=40, seed=1)


if __name__ == "__main__":
    print(choose())

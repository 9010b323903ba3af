"""Choose the columns that a scikit-learn model should see. Of 20, only the first 4 carry a signal."""

import numpy as np
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split

import cellswarm

PRICE_PER_COLUMN = 0.002


def select():
    columns, target = make_regression(400, 20, n_informative=4, noise=5, shuffle=False, random_state=3)
    train, test, train_target, test_target = train_test_split(columns, target, random_state=1)

    def score(bits):
        used = bits == 1
        # With no column at all, scikit-learn raises. That point just ranks last.
        model = Ridge().fit(train[:, used], train_target)
        return model.score(test[:, used], test_target) - PRICE_PER_COLUMN * used.sum()

    return cellswarm.maximize(score, cellswarm.Bits(20), evaluations=800, seed=1)


if __name__ == "__main__":
    result = select()
    print(result)
    print(" columns:", np.flatnonzero(result.x).tolist())

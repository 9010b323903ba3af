"""Recover the rates of an epidemic (an SIR model) from noisy counts of the infected."""

import numpy as np
from scipy.integrate import odeint

import cellswarm

DAYS = np.arange(0.0, 60.0, 2.0)
TRUTH = {"infection": 0.45, "recovery": 0.12, "first_cases": 2e-4}


def infected(rates):
    def change(state, day):
        susceptible, ill = state
        infections = rates["infection"] * susceptible * ill
        return -infections, infections - rates["recovery"] * ill

    return odeint(change, [1 - rates["first_cases"], rates["first_cases"]], DAYS)[:, 1]


def residuals(rates, observed):
    return infected(rates) - observed


def calibrate():
    observed = infected(TRUTH) + np.random.default_rng(1).normal(0, 0.002, len(DAYS))
    # A log scale suits what is known only to an order of magnitude.
    bounds = {
        "infection": {"low": 0.01, "high": 5, "log": True},
        "recovery": {"low": 0.01, "high": 5, "log": True},
        "first_cases": {"low": 1e-6, "high": 1e-2, "log": True},
    }
    return cellswarm.fit(residuals, bounds, args=(observed,), seed=1)


if __name__ == "__main__":
    result = calibrate()
    print(f"{result.message}, after {result.nfev:,} solves")
    for name, error in result.details["standard_errors"].items():
        print(f"{name} = {result.x[name]:.4g} ± {error:.2g} (the truth is {TRUTH[name]})")

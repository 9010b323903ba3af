"""Order 15 jobs for a line of three machines, and set the oven's speed, so that lateness and energy cost the least."""

import numpy as np

import cellswarm

JOBS = 15
_random = np.random.default_rng(1)
HOURS = _random.integers(1, 10, (JOBS, 3))  # of cutting, baking and packing
DUE = _random.integers(15, 80, JOBS)
ENERGY_PRICE = 10


def cost(x):
    free_at, lateness = [0.0, 0.0, 0.0], 0.0
    for job in x["order"]:
        done = 0.0
        for machine, hours in enumerate(HOURS[job] / [1, x["speed"], 1]):
            free_at[machine] = done = max(done, free_at[machine]) + hours
        lateness += max(done - DUE[job], 0)
    return {"fun": lateness + ENERGY_PRICE * x["speed"] ** 2, "outputs": {"lateness": lateness}}


def schedule():
    return cellswarm.minimize(cost, {"order": cellswarm.Permutation(JOBS), "speed": [0.5, 2]}, evaluations=4000, seed=1)


if __name__ == "__main__":
    print(schedule())

"""The methods that a user would pick instead, and the one score for all of them."""

import time

import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize

# Predictions that a learned set is scored on, by number of objectives.
PREDICTIONS = {2: 20_000, 3: 80_000}
MANY_OBJECTIVES_PREDICTIONS = 10_000


def timed(run, *args, **kwargs):
    start = time.process_time()
    return run(*args, **kwargs), time.process_time() - start


def nsga2_archive(problem, n_eval, seed):
    """Every row that NSGA-II evaluates, which is stronger than its last population."""
    seen = []
    minimize(
        problem,
        NSGA2(pop_size=100),
        ("n_eval", n_eval),
        seed=seed,
        callback=lambda algorithm: seen.append(algorithm.off.get("X")),
    )
    return np.concatenate(seen)


def predictions(result):
    """Evenly spread answers of a learned set; none if nothing was feasible."""
    learned = result.pareto_set
    if learned is None:
        return np.empty((0, result.problem.n_var))
    n = PREDICTIONS.get(learned.n_obj, MANY_OBJECTIVES_PREDICTIONS)
    return learned.predict(learned.even_weights(n))


def front_of(problem, X):
    """The objectives of the feasible, non-dominated rows."""
    if not len(X):
        return np.empty((0, problem.n_obj))
    with np.errstate(all="ignore"):
        F, G, H = problem.evaluate(np.unique(X, axis=0), return_values_of=["F", "G", "H"])
    F = F[np.isfinite(F).all(1) & (G <= 0).all(1) & (np.abs(H) <= 1e-4).all(1)]
    return moocore.filter_dominated(F) if len(F) else F


def hypervolumes(fronts, reference_front=None):
    """Each front's hypervolume up to 1.1, scaled by `reference_front` or by the best of all."""
    if reference_front is None:
        union = np.concatenate(fronts)
        if not len(union):
            return [0.0] * len(fronts)
        reference_front = moocore.filter_dominated(union)
    ideal, size = reference_front.min(0), np.ptp(reference_front, axis=0)
    size[size == 0] = 1
    reference = np.full(len(ideal), 1.1)
    return [
        moocore.hypervolume((F - ideal) / size, ref=reference) if len(F) else 0.0 for F in fronts
    ]

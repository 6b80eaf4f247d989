"""Problems with fronts in closed form, and the scores that the tests share."""

import moocore
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.optimize import minimize

from pymoo_psl import PSLAlgorithm

seeds = st.integers(0, 10_000)


def quick(examples):
    """The settings of a seeded property-based test."""
    return settings(derandomize=True, deadline=None, max_examples=examples)


class Plain(Problem):
    """What a user writes: NumPy, no gradients and no known front. It counts its rows."""

    def __init__(self, f, n_var, n_obj=2, xl=0.0, xu=1.0, g=None, h=None, **kwargs):
        probe = np.full((1, n_var), 0.5)
        n_ieq, n_eq = (0 if c is None else len(c(probe)) for c in (g, h))
        super().__init__(n_var, n_obj, n_ieq, n_eq, xl=xl, xu=xu, **kwargs)
        self.parts, self.rows = {"F": f, "G": g, "H": h}, 0

    def _evaluate(self, x, out, *args, **kwargs):
        self.rows += len(x)
        x = np.asarray(x, dtype=float)
        out.update({key: np.column_stack(f(x)) for key, f in self.parts.items() if f is not None})


def root(x):
    """The front f1 = 1 - sqrt(f0), where all variables but the first are at their lower bound."""
    g = 1 + 9 * x[:, 1:].mean(1)
    return [x[:, 0], g * (1 - np.sqrt(x[:, 0] / g))]


class OneAtATime(ElementwiseProblem):
    """`root` for a pool, whose workers import this file alone."""

    def __init__(self, **kwargs):
        super().__init__(n_var=12, n_obj=2, xl=0, xu=1, **kwargs)

    def _evaluate(self, x, out):
        out["F"] = [values[0] for values in root(x[None])]


def bowls(x):
    """The front sqrt(f0) + sqrt(f1) = 1, where all variables are equal and in [0, 1]."""
    return [(x**2).mean(1), ((x - 1) ** 2).mean(1)]


def octant(n_obj):
    """The unit sphere's positive part, where the variables after the angles are 0.5."""

    def objectives(x):
        angles, radius = x[:, : n_obj - 1] * np.pi / 2, 1 + ((x[:, n_obj - 1 :] - 0.5) ** 2).sum(1)
        cosines = np.cumprod(np.c_[radius, np.cos(angles)], axis=1)
        return list((cosines * np.c_[np.sin(angles), np.ones(len(x))]).T)

    return objectives


# Hypervolumes up to 1.1 of the whole fronts.
ROOT, BOWLS, QUARTER_CIRCLE = 1.21 - 1 / 3, 1.21 - 1 / 6, 1.21 - np.pi / 4


def learn(problem, termination=None, seed=1, **settings):
    return minimize(problem, PSLAlgorithm(**settings), termination, seed=seed)


def learn_cheaply(problem, termination=None, seed=1, **settings):
    """Without models, whatever the budget."""
    return learn(problem, termination, seed, costly=False, **settings)


def answers(result, n=20_001):
    return result.pareto_set.predict(result.pareto_set.even_weights(n))


def feasible_objectives(problem, X):
    F, G, H = problem.evaluate(X, return_values_of=["F", "G", "H"])
    return F[np.isfinite(F).all(1) & (G <= 0).all(1) & (np.abs(H) <= 1e-4).all(1)]


def gap(F, best):
    """Per cent of the hypervolume `best` that scaled objectives miss."""
    F = np.column_stack(F) if isinstance(F, list) else F
    return 100 * (1 - moocore.hypervolume(F, ref=np.full(F.shape[1], 1.1)) / best)


def nsga2_rows(problem, n_eval):
    """Every row that NSGA-II evaluates."""
    seen = []
    callback = lambda algorithm: seen.append(algorithm.off.get("X"))  # noqa: E731
    minimize(problem, NSGA2(100), ("n_eval", n_eval), seed=1, callback=callback)
    return np.concatenate(seen)


def shared_hypervolumes(*fronts):
    """Each front's hypervolume, scaled by the best rows of them all."""
    best = moocore.filter_dominated(np.concatenate(fronts))
    low, size = best.min(0), np.ptp(best, axis=0)
    return [moocore.hypervolume((F - low) / size, ref=np.full(len(low), 1.1)) for F in fronts]


def poor_share(problem, pareto_set):
    """The share of random weights whose answer is infeasible, or clearly dominated by another."""
    weights = np.random.default_rng(0).dirichlet(np.ones(problem.n_obj), 1000)
    asked, rivals = (
        feasible_objectives(problem, pareto_set.predict(w)) / (pareto_set.nadir - pareto_set.ideal)
        for w in (weights, pareto_set.even_weights(3000))
    )
    good = sum(not ((rivals <= F).all(1) & (rivals < F - 0.01).any(1)).any() for F in asked)
    return 1 - good / len(weights)

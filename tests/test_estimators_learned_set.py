"""PSLAlgorithm on the estimators' problems, against their exact Pareto sets."""

import numpy as np
import pytest
from pymoo.indicators.hv import HV
from pymoo.optimize import minimize
from pymoo.util.ref_dirs import get_reference_directions
from scipy.spatial.distance import cdist

from pymoo_psl import PSLAlgorithm
from pymoo_psl.estimators import (
    DirectRegressor,
    FairRegressor,
    TwoStageRegressor,
    make_sparse_tasks,
)


def lattice(n_obj, n_partitions):
    return get_reference_directions("das-dennis", n_obj, n_partitions=n_partitions)


def fit_tasks(model, n_tasks=2):
    tasks = make_sparse_tasks(20, 2, 30, 100, n_tasks=n_tasks, seed=0)
    X = tasks.X * np.logspace(-2, 2, 20) + 10  # Raw units, as users have them.
    return model.fit(X, tasks.y, task=tasks.task), X


def learn(model):
    return minimize(model.problem(), PSLAlgorithm(), seed=1).pareto_set


def hypervolume_share(F, exact):
    ideal, span = exact.min(axis=0), np.ptp(exact, axis=0)
    volume = HV(ref_point=np.full(exact.shape[1], 1.1))
    return volume((F - ideal) / span) / volume((exact - ideal) / span)


def test_the_two_stage_set_follows_the_closed_form():
    model, X = fit_tasks(TwoStageRegressor())
    learned, weights = learn(model).sample(200), lattice(2, 999)
    assert hypervolume_share(learned.F, model.objectives(weights)) > 0.99

    curve = model.predict(X, weights)
    distances = cdist(model.problem().predict(X, learned.X), curve)
    length = np.linalg.norm(curve[0] - curve[-1])
    assert distances.min(axis=1).max() < 0.05 * length  # On the curve.
    assert distances.min(axis=0).max() < 0.1 * length  # All along it.


def test_the_set_of_three_tasks_has_the_volume_of_the_closed_form():
    model, _ = fit_tasks(TwoStageRegressor(), n_tasks=3)
    exact = model.objectives(lattice(3, 30))
    assert hypervolume_share(learn(model).sample(len(exact)).F, exact) > 0.98


def test_the_direct_set_has_the_volume_of_the_lasso_fits():
    model, _ = fit_tasks(DirectRegressor(alpha=0.1))
    exact = model.objectives(lattice(2, 199))
    assert hypervolume_share(learn(model).sample(len(exact)).F, exact) > 0.98


def test_the_lowest_risk_under_a_limit_on_unfairness_is_that_of_the_closed_form():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=400)
    X = rng.normal(size=(400, 10)) + np.outer(group, np.linspace(1, 0, 10))
    y = np.where(np.arange(400) < 80, X[:, 0] + rng.normal(0, 0.5, 400), np.nan)
    model = FairRegressor().fit(X, y, sensitive_features=group)
    best = learn(model).best(minimize="risk", limits={"unfairness": 0.01})

    predicted = model.problem().predict(X, best.X)
    gap = predicted[group == 1].mean() - predicted[group == 0].mean()
    assert gap**2 / 4 <= 0.01 + 1e-12
    # Along the exact front, the roots of risk and unfairness trade off linearly.
    most_risk, most_unfairness = model.objectives(np.eye(2)).max(axis=0)
    exact = most_risk * (1 - np.sqrt(0.01 / most_unfairness)) ** 2
    assert best.F[0] == pytest.approx(exact, rel=0.02)

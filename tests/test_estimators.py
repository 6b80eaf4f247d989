"""The estimators' mathematics, against closed forms and independent implementations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from sklearn.covariance import OAS, EmpiricalCovariance, ledoit_wolf
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from pymoo_psl.estimators import (
    DirectRegressor,
    FairRegressor,
    SparseRegressor,
    TwoStageRegressor,
    make_sparse_tasks,
)

pytestmark = pytest.mark.filterwarnings("error")

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32 - 1)
PAIRS = np.linspace([0.0, 1.0], [1.0, 0.0], 5)
every_estimator = pytest.mark.parametrize(
    "kind", [TwoStageRegressor, DirectRegressor, FairRegressor]
)


def draw(seed, n_tasks=2, d=6, labeled=30, unlabeled=30, noise=0.5):
    """Tasks that differ in covariance, mean, intercept and their one non-zero coefficient."""
    rng = np.random.default_rng(seed)
    rows, labels = [], []
    for position in range(n_tasks):
        X = rng.normal(size=(labeled + unlabeled, d)) @ rng.normal(size=(d, d)) / d**0.5
        X += 0.5 * rng.normal(size=X.shape) + 0.5 * rng.normal(size=d)
        y = X[:, position % d] + rng.normal() + noise * rng.normal(size=len(X))
        y[labeled:] = np.nan
        rows.append(X)
        labels.append(y)
    return np.vstack(rows), np.concatenate(labels), np.arange(n_tasks).repeat(labeled + unlabeled)


def fit(model, X, y, member):
    name = "sensitive_features" if isinstance(model, FairRegressor) else "task"
    return model.fit(X, y, **{name: member})


def plain(kind):
    return kind(LinearRegression(), EmpiricalCovariance())


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def least_squares_fit(X, y):
    """The predictions, for all rows, of least squares on the labeled ones."""
    labeled = ~np.isnan(y)
    return with_ones(X) @ np.linalg.lstsq(with_ones(X[labeled]), y[labeled])[0]


def solutions_of(model, X, weights):
    level = model.predict(X.mean(axis=0, keepdims=True), weights)
    return np.hstack([model.coef(weights), level])


def simplex(seed, n_tasks, n):
    """The corners, and random weights that crowd towards the edges."""
    inner = np.random.default_rng(seed).dirichlet(np.full(n_tasks, 0.3), n)
    return np.vstack([np.eye(n_tasks), inner])


@quick
@given(seeds, st.integers(2, 4), st.integers(1, 6))
def test_two_stages_equal_weighted_least_squares_on_imputed_labels(seed, n_tasks, d):
    X, y, task = draw(seed, n_tasks, d)
    imputed = np.concatenate(
        [least_squares_fit(X[task == k], y[task == k]) for k in range(n_tasks)]
    )
    model = fit(plain(TwoStageRegressor), X, y, task)
    for weights in simplex(seed, n_tasks, 2):
        expected = LinearRegression().fit(X, imputed, sample_weight=weights[task])
        errors = ((expected.predict(X) - imputed) ** 2).reshape(n_tasks, -1).mean(axis=1)
        assert_allclose(model.coef(weights), expected.coef_, atol=1e-6)
        assert_allclose(model.intercept(weights), expected.intercept_, atol=1e-6)
        assert_allclose(model.objectives(weights), errors, atol=1e-5)


def test_the_default_covariance_is_ledoit_wolf_on_standardised_columns():
    X, y, task = draw(0)
    matrices, pulls = [], []
    for rows, labels in ((X[task == k], y[task == k]) for k in range(2)):
        mean, std = rows.mean(axis=0), rows.std(axis=0)
        matrix = np.outer(np.append(mean, 1), np.append(mean, 1))
        matrix[:-1, :-1] += ledoit_wolf(rows / std)[0] * np.outer(std, std)
        matrices.append(matrix)
        pulls.append(matrix @ np.linalg.lstsq(with_ones(rows[:30]), labels[:30])[0])
    expected = np.linalg.solve(matrices[0] + 3 * matrices[1], pulls[0] + 3 * pulls[1])
    assert_allclose(
        fit(TwoStageRegressor(LinearRegression()), X, y, task).coef([1, 3]), expected[:-1]
    )


@quick
@given(seeds, st.floats(0, 1))
def test_the_fair_model_is_a_rank_one_correction_of_stage_one(seed, risk_weight):
    X, y, group = draw(seed)
    model = fit(plain(FairRegressor), X, y, group)
    weights, c = [risk_weight, 1 - risk_weight], (1 - risk_weight) / 4
    unconstrained = least_squares_fit(X, y)
    beta = LinearRegression().fit(X, unconstrained).coef_
    delta = X[group == 1].mean(axis=0) - X[group == 0].mean(axis=0)
    v = np.linalg.solve(np.cov(X.T, bias=True), delta)
    expected = beta - v * c * (delta @ beta) / (risk_weight + c * delta @ v)
    assert_allclose(model.coef(weights), expected, atol=1e-9)

    predicted = model.predict(X, weights)
    gap = predicted[group == 1].mean() - predicted[group == 0].mean()
    risk = np.mean((predicted - unconstrained) ** 2)
    assert_allclose(predicted.mean(), unconstrained.mean(), atol=1e-9)
    assert_allclose(model.objectives(weights), [risk, gap**2 / 4], atol=1e-9)


def test_a_two_class_target_gets_useful_scores_with_equal_group_means():
    X, _, group = draw(1, labeled=200, unlabeled=0)
    y = X[:, 0] > np.median(X[:, 0])
    free, fair = fit(FairRegressor(), X, y, group).predict(X, [[1, 0], [0, 1]])
    assert np.mean((free > 0.5) == y) > 0.9
    assert abs(free[group == 0].mean() - free[group == 1].mean()) > 0.05
    assert_allclose(fair[group == 0].mean(), fair[group == 1].mean())
    assert_allclose(fair.mean(), y.mean())


@quick
@given(seeds, st.integers(2, 3), st.floats(0.01, 1))
def test_the_direct_fit_meets_the_optimality_conditions_of_its_problem(seed, n_tasks, alpha):
    X, y, task = draw(seed, n_tasks)
    y[:10] = np.nan  # Tasks of different sizes.
    model = fit(DirectRegressor(alpha), X, y, task)
    weights = simplex(seed, n_tasks, 1)[-1]
    (solution,) = solutions_of(model, X, weights[None])
    F, dF = model.problem().evaluate(solution, return_values_of=["F", "dF"])

    squares = (model.predict(X, weights) - y) ** 2
    errors = np.nanmean(squares.reshape(n_tasks, -1), axis=1)
    assert_allclose(F, errors + alpha * X.std(axis=0) @ np.abs(solution[:-1]))
    allowed = np.append(alpha * X.std(axis=0), 0) * (solution == 0)
    assert (np.abs(weights @ dF) <= allowed + 1e-5).all()


def test_the_cross_validated_penalty_is_the_one_in_the_problem():
    X, y, task = draw(0)
    tuned = fit(DirectRegressor(), X, y, task)
    fixed = fit(DirectRegressor(tuned.alpha_), X, y, task)
    assert_allclose(tuned.coef([1, 1]), fixed.coef([1, 1]), atol=1e-3)
    assert_allclose(tuned.objectives([1, 1]), fixed.objectives([1, 1]), rtol=1e-3)


def test_two_stages_beat_direct_regularisation_on_sparse_tasks_in_high_dimensions():
    tasks = make_sparse_tasks(80, 2, 40, 500, seed=0)
    two_stage = tasks.error_of(TwoStageRegressor(), PAIRS)
    assert two_stage < tasks.error_of(DirectRegressor(), PAIRS) / 3


def test_a_fixed_design_has_the_true_covariance_and_the_true_pareto_set():
    tasks = make_sparse_tasks(8, 2, 12, 12, n_tasks=3, fixed_design=True, seed=0)
    assert_allclose(np.cov(tasks.X[tasks.task == 1].T, bias=True), tasks.covariances[1])
    assert np.count_nonzero(tasks.coefs, axis=1).tolist() == [2, 2, 2]
    noiseless, weights = (tasks.X * tasks.coefs[tasks.task]).sum(axis=1), np.array([1, 2, 5])
    expected = LinearRegression().fit(tasks.X, noiseless, sample_weight=weights[tasks.task])
    assert_allclose(tasks.coef(weights), expected.coef_)


def test_impossible_synthetic_tasks_are_refused():
    with pytest.raises(ValueError, match=r"`n_informative` is 5\. Pass 1 to 3"):
        make_sparse_tasks(3, 5)
    with pytest.raises(ValueError, match="too few for a fixed design"):
        make_sparse_tasks(fixed_design=True)


@every_estimator
def test_predictions_do_not_depend_on_units_or_origins(kind):
    X, y, member = draw(2)
    moved = (X + 1000) * np.logspace(-6, 6, 6)
    expected = fit(kind(), X, y, member).predict(X, PAIRS)
    found = fit(kind(), moved, 1e5 * y + 1e9, member).predict(moved, PAIRS)
    assert_allclose((found - 1e9) / 1e5, expected, atol=1e-6)


@every_estimator
def test_predictions_are_the_coefficients_and_the_intercept(kind):
    X, y, member = draw(0)
    model = fit(kind(), X, y, member)
    predicted = model.predict(X, PAIRS)
    assert_allclose(predicted, model.coef(PAIRS) @ X.T + model.intercept(PAIRS)[:, None])
    assert_allclose(model.predict(X, 8 * PAIRS[1]), predicted[1])


@every_estimator
def test_a_constant_column_changes_nothing(kind):
    X, y, member = draw(0)
    padded = np.column_stack([np.full(len(X), 0.1), X])
    model = fit(kind(), padded, y, member)
    assert_allclose(model.coef(PAIRS)[:, 1:], fit(kind(), X, y, member).coef(PAIRS), atol=1e-12)
    assert not model.coef(PAIRS)[:, 0].any()
    assert model.problem().variable_names[0] == "x1"


@pytest.mark.parametrize(
    ("kind", "n_tasks"), [(TwoStageRegressor, 2), (TwoStageRegressor, 3), (FairRegressor, 2)]
)
def test_a_duplicated_column_leaves_unpenalised_predictions_as_they_are(kind, n_tasks):
    X, y, member = draw(0, n_tasks)
    doubled, weights = np.column_stack([X, X[:, 0]]), simplex(0, n_tasks, 3)
    expected = fit(plain(kind), X, y, member).predict(X, weights)
    assert_allclose(fit(plain(kind), doubled, y, member).predict(doubled, weights), expected)


@every_estimator
def test_the_defaults_barely_notice_a_duplicated_column(kind):
    X, y, member = draw(0, labeled=100)
    doubled = np.column_stack([X, X[:, 0]])
    expected = fit(kind(), X, y, member).predict(X, PAIRS)
    found = fit(kind(), doubled, y, member).predict(doubled, PAIRS)
    assert np.std(found - expected) < 0.05 * np.nanstd(y)


@every_estimator
def test_a_constant_target_is_predicted_as_it_is(kind):
    X, y, member = draw(0)
    model = fit(kind(), X, 0 * y + 3, member)
    assert_allclose(model.predict(X, PAIRS), 3)
    assert (model.problem().xl < model.problem().xu).all()


@pytest.mark.parametrize("n_tasks", [2, 3])
def test_a_task_without_weight_still_decides_what_the_others_leave_open(n_tasks):
    X, y, task = draw(0, n_tasks)
    X = np.column_stack([X, task == 1])
    model = fit(plain(TwoStageRegressor), X, y, task)
    predicted = model.predict(X, np.eye(n_tasks)[0])
    first, second = (least_squares_fit(X[task == k], y[task == k]) for k in range(2))
    assert_allclose(predicted[task == 0], first, atol=1e-6)
    assert_allclose(predicted[task == 1].mean(), second.mean(), atol=1e-4)


def test_three_tasks_with_a_flat_direction_warn_that_their_bounds_are_wide():
    X, y, task = draw(0, 3)
    X = np.column_stack([X, task == 1])
    model = fit(TwoStageRegressor(), X, y, task)
    with pytest.warns(UserWarning, match="bounds are very wide"):
        problem = model.problem()
    solutions = solutions_of(model, X, simplex(0, 3, 20))
    assert ((problem.xl < solutions) & (solutions < problem.xu)).all()


def test_stage_one_may_be_a_pipeline_or_a_search():
    X, y, task = draw(0)
    search = GridSearchCV(make_pipeline(MinMaxScaler(), Ridge()), {"ridge__alpha": [1e-9]}, cv=2)
    expected = fit(TwoStageRegressor(LinearRegression(), OAS()), X, y, task).coef(PAIRS)
    assert_allclose(
        fit(TwoStageRegressor(search, OAS()), X, y, task).coef(PAIRS), expected, atol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "n_tasks"),
    [
        (TwoStageRegressor(), 2),
        (TwoStageRegressor(), 4),
        (FairRegressor(), 2),
        (DirectRegressor(0.1), 2),
        (DirectRegressor(0.5), 3),
    ],
    ids=str,
)
@settings(quick, max_examples=6)
@given(seed=seeds, d=st.integers(1, 15), labeled=st.integers(5, 20))
def test_the_bounds_are_finite_and_contain_the_pareto_set(model, n_tasks, seed, d, labeled):
    X, y, member = draw(seed, n_tasks, d, labeled)
    X = X * np.logspace(-3, 3, d)
    problem = fit(model, X, y, member).problem()
    solutions = solutions_of(model, X, simplex(seed, n_tasks, 15))
    assert np.isfinite([problem.xl, problem.xu]).all()
    assert ((problem.xl < solutions) & (solutions < problem.xu)).all()


@every_estimator
def test_the_bounds_follow_the_unit_of_each_column(kind):
    X, y, member = draw(0)
    units = np.logspace(-3, 3, 6)
    bounds, scaled = (fit(kind(), rows, y, member).problem().bounds() for rows in (X, X * units))
    assert_allclose(scaled * np.append(units, 1), bounds, rtol=1e-6)


@every_estimator
def test_gradients_match_differences(kind):
    problem = fit(kind(), *draw(0)).problem()
    points = np.random.default_rng(0).uniform(problem.xl, problem.xu, (3, problem.n_var))
    expected = [approx_fprime(point, problem.evaluate, 1e-7) for point in points]
    assert_allclose(problem.evaluate(points, return_values_of=["dF"]), expected, atol=1e-4)


@every_estimator
def test_a_problem_turns_solutions_into_models_even_after_another_fit(kind):
    X, y, member = draw(0)
    model = fit(kind(), X, y, member)
    problem, solutions = model.problem(), solutions_of(model, X, PAIRS)
    coef, intercept = model.coef(PAIRS), model.intercept(PAIRS)
    fit(model, *draw(1, d=3))
    assert_allclose(problem.coef(solutions), coef)
    assert_allclose(problem.intercept(solutions), intercept)
    assert_allclose(problem.predict(X, solutions[2]), X @ coef[2] + intercept[2])


@quick
@given(seeds)
def test_the_sparse_regressor_recovers_noiseless_coefficients_from_fewer_rows_than_columns(seed):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(50, 100)), np.zeros(100)
    coef[rng.choice(100, 3, replace=False)] = [2, -1, 1]
    model = SparseRegressor().fit(X, X @ coef + 5)
    assert_allclose(model.coef_, coef, atol=1e-8)
    assert_allclose(model.intercept_, 5)


def test_the_sparse_regressor_passes_the_checks_of_scikit_learn():
    results = check_estimator(SparseRegressor(), on_skip=None, on_fail=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []

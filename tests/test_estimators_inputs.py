"""scikit-learn's conventions, and the errors that bad input gets."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from test_estimators import PAIRS, draw, every_estimator, fit

from pymoo_psl.estimators import DirectRegressor, FairRegressor, TwoStageRegressor

task_estimators = pytest.mark.parametrize("kind", [TwoStageRegressor, DirectRegressor])


@pytest.fixture
def table():
    X, y, member = draw(0, d=3)
    sites = pd.Series(np.array(["south", "north"])[member], name="site")
    return pd.DataFrame(X, columns=["age", "dose", "mass"]), pd.Series(y, name="cost"), sites


@pytest.mark.parametrize(
    "model", [TwoStageRegressor(Ridge(3)), FairRegressor(Ridge(3)), DirectRegressor(0.2)], ids=str
)
def test_clones_and_pickles_give_the_same_answers(model, table):
    expected = fit(model, *table).predict(table[0], PAIRS)
    for twin in (fit(clone(model), *table), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict(table[0], PAIRS), expected)
    problem = model.problem()
    restored = pickle.loads(pickle.dumps(problem))
    assert_array_equal(restored.evaluate(problem.xu), problem.evaluate(problem.xu))


def test_nested_parameters_reach_stage_one(table):
    model = TwoStageRegressor(Ridge()).set_params(regressor__alpha=1e12)
    assert model.get_params()["regressor__alpha"] == 1e12
    assert_allclose(fit(model, *table).coef([1, 0]), 0, atol=1e-6)
    assert not hasattr(model.regressor, "coef_")


def test_it_can_end_a_pipeline(table):
    X, y, site = table
    pipeline = make_pipeline(StandardScaler(), TwoStageRegressor())
    pipeline.fit(X, y, twostageregressor__task=site)
    expected = fit(TwoStageRegressor(), *table).predict(X, [1, 2])
    assert_allclose(pipeline.predict(X, weights=[1, 2]), expected)


@every_estimator
def test_fitting_leaves_its_arguments_unchanged(kind):
    arguments = draw(0)
    fit(kind(), *arguments).coef(PAIRS)
    for used, fresh in zip(arguments, draw(0), strict=True):
        assert_array_equal(used, fresh)


@task_estimators
def test_weights_follow_the_sorted_task_labels(kind, table):
    model = fit(kind(), *table)
    assert model.tasks_ == ["north", "south"]
    assert [name.split()[-1] for name in model.problem().objective_names] == model.tasks_
    assert model.coef([[1, 0], [0, 1]]).argmax(axis=1).tolist() == [1, 0]


@every_estimator
def test_data_frames_keep_their_names_and_may_use_nullable_types(kind, table):
    X, y, site = table
    model = fit(kind(), X.convert_dtypes(), y.convert_dtypes(), site.astype("category"))
    expected = fit(kind(), X.to_numpy(), y.tolist(), site.tolist())
    assert_allclose(model.coef(PAIRS), expected.coef(PAIRS), atol=1e-12)
    assert model.problem().variable_names == ["age", "dose", "mass", "prediction at the mean row"]
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[["dose", "age", "mass"]], [1, 1])


@every_estimator
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y, s: (X.assign(dose=X.dose.mask(X.index == 7)), y, s), "'dose'.*NaN.*row 7"),
        (lambda X, y, s: (X.assign(mass=np.inf).to_numpy(), y, s), "'x2'.*infinity"),
        (lambda X, y, s: (X.assign(town=s), y, s), "'town' of `X` is not numeric"),
        (lambda X, y, s: (0 * X, y, s), "Every column of `X` is constant"),
        (lambda X, y, s: (X, y[1:], s), r"'cost'\) has shape \(119,\), but `X` has 120 rows"),
        (lambda X, y, s: (X, y, s[1:]), r"'site'\) has shape \(119,\), but `X` has 120 rows"),
        (lambda X, y, s: (X, s, s), "`y`.*not numeric.*0 and 1 for two classes"),
        (lambda X, y, s: (X, y.fillna(np.inf), s), "infinite in row 30"),
        (lambda X, y, s: (X, y * np.nan, s), "too few labels: 0 of"),
        (lambda X, y, s: (X, y, s.mask(s.index == 3)), "'site'.*missing in row 3"),
        (lambda X, y, s: (X, y, s.astype("string").mask(s.index == 3)), "missing in row 3"),
        (lambda X, y, s: (X, y, [1, *s[1:]]), "labels of one type"),
    ],
)
def test_bad_data_is_named(kind, spoil, message, table):
    with pytest.raises(ValueError, match=message):
        fit(kind(), *spoil(*table))


@task_estimators
def test_bad_tasks_are_named(kind, table):
    X, y, site = table
    with pytest.raises(ValueError, match="Task 'south' has too few labels: 4 of its 60 rows"):
        fit(kind(), X, y.mask(y.index < 26), site)
    with pytest.raises(ValueError, match=r"only the value 'south'.*two or more tasks"):
        fit(kind(), X[:60], y[:60], site[:60])


@pytest.mark.parametrize("n_groups", [1, 3, 120])
def test_the_sensitive_feature_needs_two_groups(n_groups, table):
    X, y, _ = table
    with pytest.raises(ValueError, match=f"'band'.*exactly two groups, but has {n_groups}: 0"):
        fit(FairRegressor(), X, y, pd.Series(X.index % n_groups, name="band"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TwoStageRegressor(DecisionTreeRegressor()), "Pass a linear scikit-learn regressor"),
        (FairRegressor(LogisticRegression()), "Pass a linear scikit-learn regressor"),
        (TwoStageRegressor("lasso"), "'lasso' does not"),
        (TwoStageRegressor(covariance="sample"), "such as EmpiricalCovariance"),
        (DirectRegressor(0), "`alpha` is 0. Pass a positive number"),
    ],
)
def test_bad_settings_are_named(model, message, table):
    with pytest.raises(ValueError, match=message):
        fit(model, *table)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2, 3], r"shape \(3,\), but there are 2 objectives: risk, unfairness"),
        (0.5, r"Pass shape \(2,\) or \(k, 2\)"),
        ([[1, 1], [2, -1]], r"non-negative.*\[2.0, -1.0\]"),
        ([0, 0], "not all zero"),
        ([np.nan, 1], "finite"),
    ],
)
def test_bad_weights_are_named(weights, message, table):
    with pytest.raises(ValueError, match=message):
        fit(FairRegressor(Ridge()), *table).coef(weights)


def test_weights_are_not_taken_for_a_solution(table):
    with pytest.raises(ValueError, match=r"shape \(2,\), but the problem has 4 variables"):
        fit(FairRegressor(Ridge()), *table).problem().predict(table[0], [1, 1])


@every_estimator
def test_queries_need_a_fit(kind):
    with pytest.raises(NotFittedError):
        kind().coef([1, 1])
    with pytest.raises(NotFittedError):
        kind().problem()


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_import_names_the_missing_extra():
    run = run_python("import sys; sys.modules['sklearn'] = None; import pymoo_psl.estimators")
    assert 'pip install "pymoo-psl[estimators]"' in run.stderr


def test_the_import_does_not_load_torch():
    run = run_python("import sys, pymoo_psl.estimators; print('torch' in sys.modules)")
    assert run.stdout.strip() == "False"

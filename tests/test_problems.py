import functools
import pickle
import subprocess
import sys

import autograd
import moocore
import numpy as np
import pymoo.gradient
import pymoo.problems
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from scipy.optimize import minimize as scipy_minimize

from pymoo_psl.problems import PROBLEMS, get_problem

every_problem = pytest.mark.parametrize("name", PROBLEMS)
shared_problem = functools.cache(get_problem)


def random_rows(problem, n, seed=0):
    return np.random.default_rng(seed).uniform(problem.xl, problem.xu, (n, problem.n_var))


@pytest.mark.parametrize("name", ["zdt1", "zdt2"])
@pytest.mark.parametrize("n_var", [2, 5, 30])
def test_zdt_equals_pymoos(name, n_var):
    ours, theirs = get_problem(name, n_var=n_var), pymoo.problems.get_problem(name, n_var=n_var)
    X = random_rows(ours, 20)
    np.testing.assert_allclose(ours.evaluate(X), theirs.evaluate(X))


@pytest.mark.parametrize(
    ("name", "x", "f"),
    [
        ("vlmop1", [4] * 5, [4, 1]),
        ("vlmop2", [0] * 5, [1 - 1 / np.e] * 2),
        ("re21", [1, 2, 2.25, 2], [200 * (5.5 + 8**0.5), 0.03 + 2**0.5 / 900]),
        ("re24", [1, 2], [241, 2250 / 700 - 1 + 1]),
        ("re24", [4, 50], [6004, 0]),
        ("re37", [0, 0, 0, 0], [0.692, 0.153, 0.370]),
        ("re37", [1, 0, 0, 1], [0.9033, 0.0612, 0.795]),
        ("re37", [1, 1, 1, 1], [0.20514, 0.8774, 0.2838]),
    ],
)
def test_values_that_can_be_checked_by_hand(name, x, f):
    np.testing.assert_allclose(get_problem(name).evaluate(np.array(x)), f)


@pytest.mark.parametrize("name", ["lqr2", "lqr3"])
def test_regulator_cost_is_the_discounted_sum_over_time(name):
    problem = get_problem(name)
    gains = random_rows(problem, 1)[0]
    prices = np.where(np.eye(problem.n_obj), 0.9, 0.1)
    squared_state, cost = np.full(problem.n_var, 100.0), 0
    for step in range(400):
        cost += 0.9**step * (prices @ squared_state + (1 - prices) @ (gains**2 * squared_state + 1))
        squared_state = (1 + gains) ** 2 * squared_state + 1
    np.testing.assert_allclose(problem.evaluate(gains), cost / 100)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in PROBLEMS] + [("zdt1", {"n_var": 40}), ("vlmop1", {"n_var": 40})],
)
@settings(derandomize=True, max_examples=5, deadline=None)
@given(seed=st.integers(0, 1000))
def test_own_and_traced_gradients_match_differences(name, options, seed):
    problem = get_problem(name, **options)
    X = np.vstack([random_rows(problem, 6, seed), problem.xl + 0.03 * (problem.xu - problem.xl)])
    steps = 1e-7 * np.eye(problem.n_var)
    differences = [(problem.evaluate(X + h) - problem.evaluate(X - h)) / 2e-7 for h in steps]
    F, dF = problem.evaluate(X, return_values_of=["F", "dF"])
    np.testing.assert_array_equal(F, problem.evaluate(X))
    np.testing.assert_allclose(dF, np.stack(differences, axis=2), rtol=1e-4, atol=1e-7)

    pymoo.gradient.activate("autograd")
    try:
        traced = autograd.jacobian(lambda X: problem.do(X, ["F"])["F"].sum(axis=0))(X)
    finally:
        pymoo.gradient.deactivate()
    np.testing.assert_allclose(dF, traced.transpose(1, 0, 2), atol=1e-12)


@pytest.mark.parametrize("n_var", [5, 1000])
def test_gradients_cost_one_evaluation_and_leave_the_backend_alone(n_var):
    backends = []

    class Watched(PROBLEMS["zdt1"]):
        def _evaluate(self, *args, **kwargs):
            super()._evaluate(*args, **kwargs)
            backends.append(pymoo.gradient.active_backend)

    dF = Watched(n_var).evaluate(np.full((3, n_var), 0.5), return_values_of=["dF"])
    assert backends == ["numpy"]
    np.testing.assert_array_equal(dF[0, 0], np.eye(n_var)[0])


@pytest.mark.parametrize(
    ("name", "residual"),
    [
        ("zdt1", lambda a, b: np.sqrt(a) + b - 1),
        ("zdt2", lambda a, b: a**2 + b - 1),
        ("vlmop1", lambda a, b: np.sqrt(a) + np.sqrt(b) - 1),
        ("vlmop2", lambda a, b: np.sqrt(-np.log1p(-a)) + np.sqrt(-np.log1p(-b)) - 2),
    ],
)
def test_fronts_match_their_closed_forms_and_are_evenly_spaced(name, residual):
    front = get_problem(name, n_var=3).pareto_front(n_pareto_points=200)
    gaps = np.linalg.norm(np.diff(front, axis=0), axis=1)
    assert front.shape == (200, 2)
    np.testing.assert_allclose(residual(*front.T), 0, atol=1e-7)
    np.testing.assert_allclose(front.min(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(gaps, gaps.mean(), rtol=0.05)


@every_problem
def test_front_is_the_non_dominated_image_of_solutions_in_the_box(name):
    problem = shared_problem(name)
    X, front = problem.pareto_set(), problem.pareto_front()
    assert ((problem.xl <= X) & (problem.xu >= X)).all()
    assert moocore.is_nondominated(front).all()
    np.testing.assert_allclose(np.sort(problem.evaluate(X), axis=0), np.sort(front, axis=0))


@every_problem
def test_local_search_cannot_improve_the_front(name):
    problem = shared_problem(name)
    X, extent = problem.pareto_set(), np.ptp(problem.pareto_front(), axis=0)
    for x in X[:: len(X) // 12]:
        f = problem.evaluate(x)

        def gains(z, f=f):
            return (f - problem.evaluate(z[:-1])) / extent

        found = scipy_minimize(
            lambda z: -z[-1],
            np.append(x, 0),
            bounds=[*zip(problem.xl, problem.xu, strict=True), (0, 1)],
            constraints={"type": "ineq", "fun": lambda z: gains(z) - z[-1]},
        )
        assert gains(found.x).min() < (1e-3 if name == "re37" else 1e-7)


@every_problem
def test_front_covers_what_nsga2_finds_on_a_pickled_copy(name):
    problem = shared_problem(name)
    front = problem.pareto_front()
    found = minimize(pickle.loads(pickle.dumps(problem)), NSGA2(40), ("n_gen", 20), seed=1).F
    extent = np.ptp(front, axis=0)
    lead = moocore.epsilon_additive(front / extent, ref=found / extent)
    assert lead < (0.001 if problem.n_obj == 2 else 0.015)


@pytest.mark.parametrize("name", ["re21", "re24", "re37", "lqr2", "lqr3"])
def test_designs_name_every_objective_and_variable(name):
    problem = get_problem(name)
    assert len(set(problem.objective_names)) == problem.n_obj
    assert len(set(problem.variable_names)) == problem.n_var


def test_problems_and_indicators_import_no_torch():
    code = "import sys, pymoo_psl.problems, pymoo_psl.indicators; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: get_problem("zdt9"), "'zdt9'.*zdt1, zdt2, vlmop1.*lqr3"),
        (lambda: get_problem("re21", n_var=3), "no option 'n_var'"),
        (lambda: get_problem("zdt1", size=3), "no option 'size'. It takes n_var"),
        (lambda: get_problem("zdt1", n_var=1), "`n_var` is 1.*at least 2"),
        (lambda: get_problem("zdt1").pareto_front(0), "`n_pareto_points` is 0"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

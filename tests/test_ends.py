"""A front keeps both of its ends, whatever the units, the box and the shape."""

import numpy as np
import pytest
from scipy.optimize import linprog
from support import Plain, learn


def assert_ends(problem, learned, ends):
    """`ends` holds the true objectives of the solutions that are best in each objective."""
    found = problem.evaluate(learned.predict(np.eye(2)), return_values_of=["F"])
    assert (np.abs(found - ends) < 0.005 * np.ptp(ends, axis=0)).all(), (found, ends)


@pytest.mark.parametrize("seed", range(24))
def test_two_bowls_in_any_units_and_box(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 7)
    centres, shapes = rng.normal(size=(2, n)), rng.normal(size=(2, n, n)) / 3 + np.eye(n)
    unit, power = 10 ** rng.uniform(-4, 4, n), rng.choice([1, 1, 1.5])
    origin, factor = unit * rng.choice([0, 30, -1000], n), 10 ** rng.uniform(-6, 6, 2)
    shift = factor * rng.choice([0, -50, 1e3], 2)
    margins = 10 ** (rng.uniform(0, rng.choice([1, 4, 10]), (2, n)) * (rng.random(n) < 0.7))

    def f(x):
        apart = ((x - origin) / unit)[None] - centres[:, None]
        return list(((apart @ shapes) ** 2).sum(2) ** power * factor[:, None] + shift[:, None])

    xl, xu = origin + unit * np.array([centres.min(0) - margins[0], centres.max(0) + margins[1]])
    problem = Plain(f, n, 2, xl, xu)
    ends = np.column_stack(f(origin + unit * centres))
    assert_ends(problem, learn(problem, seed=seed).pareto_set, ends)


@pytest.mark.parametrize("decades", [4, 8, 14])
@pytest.mark.parametrize("flip", [1, -1])
def test_an_objective_that_spans_decades_keeps_its_tail(decades, flip):
    def f(x):
        return [5 + 20 * x[:, 0] + ((x[:, 1:] - 0.4) ** 2).sum(1), 10 ** (-decades * x[:, 0])][
            ::flip
        ]

    problem = Plain(f, 3)
    learned = learn(problem, seed=decades).pareto_set
    assert learned.ideal[::flip][1] == pytest.approx(10.0**-decades, rel=0.05)
    assert_ends(
        problem, learned, np.column_stack(f(np.array([[0, 0.4, 0.4], [1, 0.4, 0.4]])))[::flip]
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_linear_plan_in_real_units(seed):
    rng = np.random.default_rng(seed)
    most = 10 ** rng.uniform(4, 7, 8)
    costs = rng.normal(size=(2, 8)) * [[1], [1000]]
    inequality, equality = rng.normal(size=(2, 8))
    bound, target = np.array([inequality, equality]) @ (most * rng.uniform(0.3, 0.7, 8))
    problem = Plain(
        lambda x: list(costs @ x.T),
        8,
        xl=0 * most,
        xu=most,
        g=lambda x: [x @ inequality - bound],
        h=lambda x: [x @ equality - target],
    )
    box = np.column_stack([0 * most, most])
    ends = [linprog(c, [inequality], [bound], [equality], [target], box).x for c in costs]
    assert_ends(problem, learn(problem, seed=seed).pareto_set, ends @ costs.T)


@pytest.mark.parametrize("width", [1e5, 1e9])
def test_a_small_feasible_region_in_a_generous_box(width):
    problem = Plain(
        lambda x: list(x.T), 2, 2, -width, width, g=lambda x: [((x - 7) ** 2).sum(1) - 1]
    )
    assert_ends(problem, learn(problem).pareto_set, np.array([[6, 7], [7, 6]]))


@pytest.mark.parametrize("seed", range(3))
def test_constraints_lead_the_search_where_nothing_is_simulated(seed):
    def g(x):
        return [((x - 0.6) ** 2).sum(1) - 0.04]

    problem = Plain(lambda x: list(np.where(g(x)[0] > 0, np.nan, x.T[:2])), 7, g=g)
    ends = np.array([[0.4, 0.6], [0.6, 0.4]])
    assert_ends(problem, learn(problem, seed=seed).pareto_set, ends)

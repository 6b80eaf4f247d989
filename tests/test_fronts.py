"""The default settings learn fronts of every shape."""

import moocore
import numpy as np
import pytest
from pymoo.problems import get_problem as pymoo_problem
from support import (
    BOWLS,
    QUARTER_CIRCLE,
    ROOT,
    Plain,
    answers,
    bowls,
    feasible_objectives,
    gap,
    learn,
    nsga2_rows,
    octant,
    poor_share,
    root,
    shared_hypervolumes,
)

from pymoo_psl import FrontWarning, get_problem


@pytest.mark.parametrize(
    ("f", "box", "best"),
    [(root, (0, 1), ROOT), (bowls, (-3, 4), BOWLS), (octant(2), (0, 1), QUARTER_CIRCLE)],
)
def test_two_objectives_reach_the_sampling_floor(f, box, best):
    result = learn(Plain(f, 6, 2, *box))
    assert gap(f(answers(result)), best) < 0.006
    assert len(result.X) >= 100
    assert moocore.is_nondominated(result.F).all()
    np.testing.assert_allclose(result.F, np.column_stack(f(result.X)), atol=1e-12)


def test_three_objectives_reach_the_sampling_floor():
    problem = Plain(octant(3), 6, 3)
    result = learn(problem)
    assert gap(octant(3)(answers(result, 80_000)), 1.1**3 - np.pi / 6) < 0.27
    assert poor_share(problem, result.pareto_set) <= 0.002


@pytest.mark.parametrize("n_obj", [5, 10])
def test_many_objectives_land_on_the_front(n_obj):
    f = octant(n_obj)
    result = learn(Plain(f, n_obj + 3, n_obj), ("n_eval", 30_000))
    F = np.column_stack(f(answers(result, 1000)))
    assert np.quantile(np.linalg.norm(F, axis=1), 0.95) < 1.01
    np.testing.assert_allclose(result.pareto_set.nadir, 1, atol=0.01)


@pytest.mark.parametrize(
    "problem", [get_problem("re37"), get_problem("lqr3"), pymoo_problem("dtlz2")]
)
def test_a_unit_weight_gives_that_objectives_best(problem):
    learned = learn(problem).pareto_set
    front = problem.pareto_front() if problem.n_var < 10 else np.eye(3)
    best = np.diag(problem.evaluate(learned.predict(np.eye(3))))
    assert (best - front.min(0) < 0.01 * np.ptp(front, axis=0)).all()


def test_a_larger_weight_makes_its_objective_smaller():
    problem = get_problem("re37")
    learned, shares = learn(problem).pareto_set, np.linspace(0, 1, 11)
    for i in range(3):
        weights = np.where(np.arange(3) == i, shares[:, None], (1 - shares[:, None]) / 2)
        values = problem.evaluate(learned.predict(weights))[:, i]
        assert (np.diff(values) < 0.01).all()
        assert values[0] - values[-1] > 0.3


@pytest.mark.parametrize(("name", "pieces"), [("zdt3", 5), ("dtlz7", 4), ("tnk", 3)])
def test_holes_give_no_poor_answers(name, pieces):
    problem = pymoo_problem(name)
    learned = learn(problem).pareto_set
    assert poor_share(problem, learned) <= 0.002
    assert pieces <= learned.report().n_pieces <= pieces + 2 * (name == "tnk")


def test_local_optima_are_left_behind():
    problem = pymoo_problem("zdt4")
    assert gap(problem.evaluate(answers(learn(problem))), ROOT) < 0.005


def test_a_curve_among_three_objectives_is_followed():
    def f(x):
        return [*bowls(x), 2 * bowls(x)[0]]

    X = answers(learn(Plain(f, 4, 3, -2, 3)), 5000)
    assert gap(bowls(X), BOWLS) < 0.05


def test_a_kink_along_the_whole_set_is_followed():
    def f(x):
        away = np.abs(x[:, 1] - x[:, 0] ** 2) + (x[:, 2] - 0.3) ** 2
        return [x[:, 0] + away, 1 - np.sqrt(x[:, 0]) + away]

    assert gap(f(answers(learn(Plain(f, 3)))), ROOT) < 0.01


def test_inequalities_hold_exactly_and_cost_little():
    problem = Plain(lambda x: list(x.T), 2, xu=2.0, g=lambda x: [1 - (x**2).sum(1)])
    result = learn(problem)
    assert (result.G <= 0).all()
    assert gap(feasible_objectives(problem, answers(result)), QUARTER_CIRCLE) < 0.03
    assert poor_share(problem, result.pareto_set) <= 0.002


@pytest.mark.parametrize("seed", range(5))
def test_equalities_hold_by_pymoos_rule(seed):
    problem = Plain(
        lambda x: list(x.T[:2]),
        3,
        xu=2.0,
        h=lambda x: [x[:, 0] ** 2 + x[:, 1] ** 2 - 1, x[:, 2] - x[:, 0] * x[:, 1]],
    )
    result = learn(problem, seed=seed)
    assert len(feasible_objectives(problem, result.X)) == len(result.X) >= 100
    assert gap(feasible_objectives(problem, answers(result)), QUARTER_CIRCLE) < 0.05


def test_hundreds_of_constraints_are_met():
    angles = np.linspace(0, np.pi / 2, 200)
    tangents = np.c_[np.cos(angles), np.sin(angles)]
    problem = Plain(lambda x: list(x.T), 2, g=lambda x: list(tangents @ (1 - x.T) - 1))
    assert gap(feasible_objectives(problem, answers(learn(problem))), 0.21 + np.pi / 4) < 0.01


@pytest.mark.parametrize(
    ("xl", "xu"), [(None, None), (-5.0, None), (None, 500.0), (np.array([-np.inf, 0, -9]), np.inf)]
)
def test_variables_need_no_bounds(xl, xu):
    def f(x):
        return bowls((x - 40) / 7)

    assert gap(f(answers(learn(Plain(f, 3, 2, xl, xu)))), BOWLS) < 0.005


def test_a_box_far_too_wide_does_no_harm():
    assert gap(bowls(answers(learn(Plain(bowls, 3, 2, -1e4, 1e4)))), BOWLS) < 0.005


def test_equal_bounds_fix_a_variable():
    X = answers(learn(Plain(root, 4, 2, np.zeros(4), np.array([1, 0, 1, 0.0]))))
    assert not X[:, [1, 3]].any()
    assert gap(root(X), ROOT) < 0.004


@pytest.mark.parametrize(
    "second", [lambda d: 3 * d + 1, lambda d: 0 * d + 5, np.sqrt, lambda d: 0 * d]
)
def test_objectives_that_do_not_conflict_give_one_point(second):
    def f(x):
        distance = ((x - 0.3) ** 2).sum(1)
        return [distance, second(distance)]

    with pytest.warns(FrontWarning, match="single point"):
        result = learn(Plain(f, 3))
    np.testing.assert_allclose(result.X, [[0.3] * 3], atol=1e-3)
    np.testing.assert_allclose(answers(result, 5), [[0.3] * 3] * 5, atol=1e-3)


def test_different_bowls_with_one_minimum_give_one_point():
    def f(x):
        return [((x - 0.3) ** 2) @ [1, 5, 20], ((x - 0.3) ** 2) @ [9, 1, 0.1]]

    with pytest.warns(FrontWarning, match="single point"):
        np.testing.assert_allclose(learn(Plain(f, 3)).X, [[0.3] * 3], atol=1e-3)


def test_a_constant_objective_leaves_the_front_of_the_others():
    result = learn(Plain(lambda x: [*root(x), 0 * x[:, 0] + 7], 4, 3))
    assert gap(root(answers(result, 5000)), ROOT) < 0.05


def with_total_violation(problem):
    def f(x):
        F, G = problem.evaluate(x)
        return [*F.T, np.maximum(G, 0).sum(1)]

    return Plain(f, problem.n_var, problem.n_obj + 1, problem.xl, problem.xu)


@pytest.mark.parametrize("name", ["carside", "welded_beam", "osy"])
def test_the_unit_weight_of_a_total_violation_gives_zero(name):
    problem = with_total_violation(pymoo_problem(name))
    learned = learn(problem, ("n_eval", 25_000)).pareto_set
    assert problem.evaluate(learned.predict(np.eye(problem.n_obj)[-1]))[-1] == 0


def test_four_objectives_beat_nsga2_and_every_row_evaluated():
    problem, seen = with_total_violation(pymoo_problem("carside")), []
    theirs = problem.evaluate(nsga2_rows(problem, 25_000))
    problem.callback = lambda X, out: seen.append(out["F"])
    result = learn(problem, ("n_eval", 25_000))
    evaluated = moocore.filter_dominated(np.concatenate(seen))
    ours = problem.evaluate(answers(result, 10_000))
    ours, *others = shared_hypervolumes(ours, moocore.filter_dominated(theirs), evaluated)
    assert ours >= max(others)


@pytest.mark.parametrize("worst", [[0.25, None], {0: 0.25}, {"f0": 0.25}])
def test_a_region_of_interest_gets_all_the_effort(worst):
    result = learn(Plain(root, 5), worst=worst)
    F = np.column_stack(root(answers(result)))
    assert F[:, 0].max() <= 0.25
    assert gap((F - [0, 0.5]) / [0.25, 0.5], ROOT) < 0.004


def test_many_variables_need_few_rows_with_exact_gradients():
    problem = pymoo_problem("zdt1", n_var=3000)
    result = learn(problem)
    assert gap(problem.evaluate(answers(result, 2000)), ROOT) < 0.04
    assert result.algorithm.evaluator.n_eval < 3 * problem.n_var


@pytest.mark.parametrize(("f", "box", "best"), [(root, (0, 1), ROOT), (bowls, (-1, 2), BOWLS)])
def test_many_variables_without_gradients_probe_a_subspace(f, box, best):
    # Full probes would take this budget for a single step of the final round's nodes.
    result = learn(Plain(f, 400, 2, *box), ("n_eval", 25_000))
    assert result.gradient_route == "differences"
    assert gap(f(answers(result, 2000)), best) < 0.5


@pytest.mark.parametrize("name", ["hv2", "tche", "epo"])
def test_every_scalarization_that_can_be_aimed_gives_the_same_set(name):
    weights = np.linspace([0, 1], [1, 0], 101)
    ours, default = (
        learn(Plain(bowls, 4, 2, -1, 2), scalarization=s).pareto_set.predict(weights)
        for s in (name, "hv1")
    )
    np.testing.assert_allclose(bowls(ours), bowls(default), atol=1e-3)


def test_a_front_that_is_a_ring_is_learned_whole():
    def ring(x):
        return [np.cos(2 * np.pi * (x[:, 0] + k / 3)) + x[:, 1] ** 2 for k in range(3)]

    F = np.column_stack(ring(answers(learn(Plain(ring, 2, 3)), 500)))
    np.testing.assert_allclose(F.min(0), -1, atol=1e-3)
    assert np.median(F.sum(1)) < 1e-3

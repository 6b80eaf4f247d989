"""Each solver by itself, on goals whose optima are known."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numbers_only import Function
from scipy.optimize import linprog
from scipy.optimize import minimize as scipy_minimize
from scipy.stats import special_ortho_group
from support import bowls, quick, seeds

from pymoo_psl.core.points import Tangents
from pymoo_psl.core.scale import Scale
from pymoo_psl.scalarizations import Linear
from pymoo_psl.solvers.adaptive import Adaptive
from pymoo_psl.solvers.base import Job
from pymoo_psl.solvers.cutting_planes import CuttingPlanes
from pymoo_psl.solvers.evolution import offspring, ranked, survivors
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.interpolant import Interpolant
from pymoo_psl.solvers.regression import Regression
from pymoo_psl.solvers.sqp.curvature import DenseCurvature, LimitedCurvature
from pymoo_psl.solvers.sqp.descent import SQP
from pymoo_psl.solvers.sqp.programme import solve_step, solved

WEIGHTS = np.array([[0.2, 0.8], [0.5, 0.5], [0.7, 0.3]])


def job_for(function, steps, weights=WEIGHTS, start=0.9):
    """Weighted sums of the objectives as they are, with no tilt."""
    domain, k = function.domain, len(weights)
    corners, margins = np.zeros((k, 2), dtype=bool), np.zeros((k, len(domain.room)))
    goals, scale = Goals(Linear(), weights, corners, margins), Scale(np.zeros(2), np.ones(2), 0.0)
    starts = np.full((k, domain.n_var), start)
    return Job(starts, goals, domain, scale, steps, np.full(k, 1e-8), 0.01)


def adaptive(job):
    return Adaptive(job, 12, 0.3, np.random.default_rng(0))


def cutting_planes(job):
    none = Tangents.at(job.starts[:0], job.domain.n_out)
    return CuttingPlanes(job, none, np.random.default_rng(0))


every_solver = pytest.mark.parametrize("solver", [SQP, adaptive, cutting_planes])


@every_solver
def test_a_weighted_sum_of_bowls_is_least_at_the_second_weight(solver):
    function = Function(bowls, 3, xl=-1.0, xu=2.0)
    best = function.solve(solver(job_for(function, 80))).best
    X = function.domain.space.to_raw(best.Z)
    np.testing.assert_allclose(X, np.tile(WEIGHTS[:, 1:], 3), atol=0.01)
    np.testing.assert_array_equal(best.Y, function.values(best.Z))


@every_solver
def test_bounds_and_constraints_hold(solver):
    function = Function(lambda x: [*bowls(x), 0.6 - x[:, 0]], 2, xu=[1.0, 0.4])
    best = function.solve(solver(job_for(function, 80, start=0.1))).best
    expected = np.column_stack([WEIGHTS[:, 1].clip(min=0.6), WEIGHTS[:, 1].clip(max=0.4)])
    assert best.feasible.all()
    np.testing.assert_allclose(function.domain.space.to_raw(best.Z), expected, atol=0.02)
    assert (np.vstack(function.seen) <= [1, 0.4]).all()


@every_solver
def test_rows_that_fail_do_not_stop_the_others(solver):
    function = Function(lambda x: list(np.where(x[:, 0] < 0.45, np.nan, bowls(x))), 2)
    solver = function.solve(solver(job_for(function, 80)))
    np.testing.assert_allclose(solver.best.Z[0], 0.8, atol=0.01)
    assert solver.best.evaluated.all()


@every_solver
def test_asking_twice_and_pickling_change_nothing(solver):
    function = Function(bowls, 3)
    plain, copied = function.solve(solver(job_for(function, 6))), solver(job_for(function, 6))
    while copied.ask():
        copied = pickle.loads(pickle.dumps(copied))
        copied.tell(function.reply(copied.ask()))
    np.testing.assert_array_equal(copied.best.Z, plain.best.Z)


@every_solver
def test_winding_up_needs_no_more_gradients(solver):
    function = Function(bowls, 3)
    solver = solver(job_for(function, 50))
    solver.tell(function.reply(solver.ask()))
    solver.wind_up()
    function.seen.clear()
    function.solve(solver)
    assert len(function.seen) <= 1


def rotated(f, n_var):
    rotation = special_ortho_group.rvs(n_var, random_state=0)
    return Function(lambda x: [f((x - 0.4) @ rotation)] * 2, n_var)


def test_the_adaptive_strategy_sees_through_steps_that_stop_descent():
    function = rotated(lambda y: np.floor(50 * np.abs(y)) @ np.arange(1, 6), 5)
    assert function.solve(adaptive(job_for(function, 60))).best_level.max() == 0
    assert function.solve(SQP(job_for(function, 60))).best_level.min() > 10


def test_cutting_planes_solve_a_minimax_fit_as_a_linear_programme_does():
    A = np.cos(np.outer(np.linspace(0, 3, 40), np.arange(6)))
    b, ones = np.abs(np.linspace(-1, 0.6, 40)), np.ones((80, 1))
    function = Function(lambda x: [np.abs(x @ A.T - b).max(1)] * 2, 6, xl=-1.0)
    least = linprog(np.eye(7)[-1], np.c_[np.r_[A, -A], -ones], np.r_[b, -b], bounds=(-1, 1)).fun
    found = function.solve(cutting_planes(job_for(function, 80, WEIGHTS[:1]))).best_level[0]
    assert least <= found < 1.01 * least


# The quadratic programme


@quick(60)
@given(seeds, st.integers(1, 4), st.integers(0, 4), st.integers(1, 6), st.sampled_from([0.3, 1e3]))
def test_the_programme_agrees_with_slsqp_under_dense_curvature(seed, n_planes, n_limits, n, width):
    rng = np.random.default_rng(seed)
    A, c = rng.normal(size=(n_planes + n_limits, n)), -rng.random(n_planes + n_limits)
    root, is_plane = rng.normal(size=(n, n)), np.arange(len(c)) < n_planes
    B, curvature = root @ root.T + 0.3 * np.eye(n), DenseCurvature(1, n)
    curvature.H[0] = np.linalg.inv(B)
    low, high = width * rng.random((2, 1, n)) * (rng.random((2, 1, n)) < 0.8) * [[[-1]], [[1]]]
    d = solve_step(A[None], c[None], n_planes, low, high, curvature.reduced, np.eye(1, len(c)))[0]
    expected = scipy_minimize(
        lambda z: z[-1] + z[:-1] @ B @ z[:-1] / 2,
        np.zeros(n + 1),
        method="SLSQP",
        bounds=[*zip(low[0], high[0], strict=True), (None, None)],
        constraints={"type": "ineq", "fun": lambda z: z[-1] * is_plane - c - A @ z[:-1]},
        options={"ftol": 1e-14},
    )
    np.testing.assert_allclose(d[0], expected.x[:-1], atol=1e-5)


def test_one_singular_system_does_not_spoil_the_others():
    systems = np.array([[[2.0, 0], [0, 4]], [[1, 1], [1, 1]], [[np.nan, 0], [0, 0]]])
    np.testing.assert_allclose(
        solved(systems, np.ones((3, 2, 1)))[:2, :, 0], [[0.5, 0.25], [0.5] * 2]
    )


@quick(20)
@given(seeds, st.sampled_from([DenseCurvature, LimitedCurvature]))
def test_curvature_estimates_meet_the_secant_condition(seed, kind):
    rng, rows, curvature = np.random.default_rng(seed), np.array([0, 2]), kind(3, 5)
    curvature.reset(np.arange(3), np.ones(3))
    for _ in range(3):
        s = rng.normal(size=(2, 5))
        y = s * rng.uniform(0.5, 2, 5)
        curvature.update(rows, s, y, np.ones(2))
        np.testing.assert_allclose(curvature.times(rows, y[:, None])[:, 0], s)
    np.testing.assert_allclose(curvature.times(np.array([1]), np.eye(5)[None])[0], np.eye(5))


# The population's operators


def mixed_space(f):
    kinds = {"discrete": np.array([0, 1, 1], bool), "unordered": np.array([0, 0, 1], bool)}
    return Function(f, 3, xu=[1.0, 9, 3], **kinds)


@quick(10)
@given(seeds)
def test_children_are_allowed_rows(seed):
    space, rng = mixed_space(bowls).domain.space, np.random.default_rng(seed)
    assert space.allows(offspring(space.sample(10, rng), 200, space, rng)).all()


def test_rank_comes_before_crowding_and_crowding_keeps_the_ends():
    F = np.array([[5, 5], [0, 4], [1.9, 2.1], [2, 2], [4, 0], [2.1, 1.9]])
    assert set(ranked(F, 4)) == {1, 2, 4, 5}
    assert ranked(F, 6)[-1] == 0


def test_feasible_rows_survive_first_and_failed_ones_never():
    function = Function(lambda x: list(np.where(x[:, 0] == 0, np.nan, [*x.T, 0.5 - x[:, 0]])), 2)
    points = function.points([[0, 0], [0.1, 0], [0.4, 0], [0.9, 0.9]])
    assert survivors(points, 4, function.state().data).Z[:, 0].tolist() == [0.9, 0.4, 0.1]


def test_a_beaten_discrete_choice_survives_among_variations_of_a_better_one():
    function = mixed_space(lambda x: [x[:, 0] + x[:, 1], 1 - x[:, 0] + x[:, 1]])
    points = function.points([*np.outer(np.linspace(0, 1, 20), [1, 0, 0]), [0.5, 1, 0]])
    assert survivors(points, 10, function.state().data).Z[:, 1].sum() == 1


def test_the_regression_recovers_products_and_the_effects_of_labels():
    effects = np.array([3, -1, 7, 0])
    function = mixed_space(lambda x: [x[:, 0] * x[:, 1], effects[x[:, 2].astype(int)] + x[:, 1]])
    space, rng = function.domain.space, np.random.default_rng(0)
    model, Z = Regression(function.points(space.sample(80, rng)), space), space.sample(20, rng)
    np.testing.assert_allclose(model.predict(Z), function.values(Z), atol=1e-5)


def test_an_end_may_fall_any_number_of_ranges_below_the_known_front():
    function = Function(lambda x: np.array(bowls(x)) - 1e7, 3, xl=-1.0, xu=2.0)
    job = job_for(function, 30, WEIGHTS[:2])
    job.goals.corners[:] = np.eye(2)
    X = function.domain.space.to_raw(function.solve(SQP(job)).best.Z)
    np.testing.assert_allclose(X, [[0, 0, 0], [1, 1, 1]], atol=0.02)


@quick(10)
@given(seeds)
def test_the_interpolant_recovers_a_quadratic_on_a_thin_slanted_cloud(seed):
    rng = np.random.default_rng(seed)
    white, form = rng.standard_normal((120, 4)), rng.standard_normal((4, 4))
    steps = white * [1, 0.5, 0.2, 0.1] @ special_ortho_group.rvs(4, random_state=rng) / 1000
    changes = (white @ form[0] + (white @ form * white).sum(1))[:, None]
    errors = Interpolant(steps[:80], changes[:80]).predict(steps[80:]) - changes[80:]
    assert np.median(np.abs(errors)) < 0.02 * changes.std()

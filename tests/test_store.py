"""The store of evaluations, and the space that they lie in."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from numbers_only import Function
from support import Plain, bowls, learn, octant, quick, seeds

from pymoo_psl.core import data as store
from pymoo_psl.core.dominance import dominated_by, gained, volume
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.space import Space


def with_a_hole(x):
    return list(np.where(x[:, 0] > 0.9, np.nan, [x[:, 0], 1 - x[:, 0] + x[:, 1], 0.2 - x[:, 0]]))


def test_dominated_infeasible_and_failed_rows_and_probes_are_all_kept():
    function = Function(with_a_hole, 2)
    data, rows = function.state().data, function.points([[0.5, 0], [0.5, 1], [0, 0], [1, 0]])
    probe = function.points([[0.3, 0]])
    data.record(Request(rows.Z), Reply(rows.Y, probes=(probe.Z, probe.Y)))
    np.testing.assert_array_equal(data.rows.Y, rows.joined(probe).Y)
    assert data.updated().best.Z.tolist() == [[0.5, 0]]


@quick(20)
@given(seeds)
def test_the_best_rows_are_the_feasible_ones_that_none_dominates_in_any_order(seed):
    function, rng = Function(with_a_hole, 2), np.random.default_rng(seed)
    data, rows = function.state().data, function.points(rng.integers(0, 21, (90, 2)) / 20)
    for part in np.array_split(np.arange(90), rng.integers(1, 9)):
        data.add(rows[part])
        data.update()
    F = {tuple(f) for f in rows.F[rows.feasible].round(9)}
    expected = {f for f in F if not any(g != f and g[0] <= f[0] and g[1] <= f[1] for g in F)}
    assert set(map(tuple, data.best.F.round(9))) == expected
    np.testing.assert_allclose(data.scale.ideal, np.min(list(expected), axis=0))


def test_while_nothing_is_feasible_the_closest_row_is_known():
    function = Function(with_a_hole, 2)
    data = function.state().data
    data.add(function.points([[0, 0], [0.15, 1], [1, 1], [0.1, 0]]))
    assert not len(data.best)
    assert data.closest.Z.tolist() == [[0.15, 1]]


def test_rows_of_round_numbers_are_told_apart():
    grid = np.indices((256, 256)).reshape(2, -1).T * 1.0
    points = Points(grid, grid, 2)
    assert among(points, points[::2]).tolist() == [True, False] * 2**15


def test_a_row_outside_the_bounds_is_kept_but_never_best():
    function = Function(bowls, 1)
    data, rows = function.state().data, function.points([[0.2], [0.7]])
    rows.Z[0] = -3
    data.add_known(rows)
    assert (len(data.rows), data.updated().best.Z.tolist()) == (2, [[0.7]])


def test_the_oldest_rows_are_forgotten_but_not_the_best(monkeypatch):
    monkeypatch.setattr(store, "MOST_NUMBERS", 400)
    function = Function(lambda x: list(x.T), 2)
    data = function.state().data
    for level in np.linspace(0, 1, 30):
        data.add(function.points(np.full((10, 2), level)))
    assert len(data.rows) == 100
    assert data.rows.Z.min() > 0.6
    assert data.updated().best.Z.tolist() == [[0, 0]]


def test_a_default_run_adds_under_200_megabytes():
    tracemalloc.start()
    result = learn(Plain(octant(3), 40, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.algorithm.evaluator.n_eval > 100_000
    assert peak < 200e6


def test_a_discrete_space_knows_what_is_new_and_when_nothing_is():
    function = Function(bowls, 2, xu=2.0, discrete=np.ones(2, bool))
    data, Z = function.state().data, function.domain.space.every_row()
    data.add(function.points(Z[:7]))
    np.testing.assert_array_equal(data.unseen(np.tile(Z, (2, 1))), Z[7:])
    assert not data.exhausted
    data.add(function.points(Z[7:]))
    assert data.exhausted


@pytest.mark.parametrize(("n_obj", "error"), [(2, 1e-12), (4, 1e-12), (6, 0.1)])
def test_the_volume_of_one_row_is_its_box(n_obj, error):
    assert volume(np.full((1, n_obj), 0.3)) == pytest.approx(0.8**n_obj, rel=error)


def test_a_gain_is_the_share_of_the_joint_volume_that_is_new():
    assert gained(np.array([[0.1, 0.6]]), np.array([[0.6, 0.1]])) == pytest.approx(1 / 3)


@quick(20)
@given(seeds)
def test_dominance_agrees_with_its_definition(seed):
    rng = np.random.default_rng(seed)
    n_obj = rng.integers(2, 7)
    F, rivals = rng.dirichlet(np.ones(n_obj), (2, 30)) * [[[1]], [[0.8]]]
    np.testing.assert_array_equal(dominated_by(F, rivals), (rivals <= F[:, None]).all(2).any(1))


# The space

XL, XU = np.array([-3, 1e-6, 2, 0, 5.0]), np.array([8, 1e3, 11, 3, 5.0])
SPACE = Space.of(XL, XU, np.array([0, 0, 1, 1, 0], bool), np.arange(5) == 3, logarithms=True)


@quick(20)
@given(seeds)
def test_every_move_gives_allowed_rows_that_survive_a_round_trip(seed):
    rng = np.random.default_rng(seed)
    Z = SPACE.sample(40, rng)
    for moved in Z, SPACE.mutate(Z, rng), SPACE.neighbours(Z, Z, rng), SPACE.snap(3 * Z - 1):
        X = SPACE.to_raw(moved)
        assert ((X >= XL) & (X <= XU)).all()
        assert (X[:, 2:] == X[:, 2:].round()).all()
        np.testing.assert_allclose(SPACE.to_unit(X), moved, atol=1e-12)


def test_a_sample_gives_each_whole_value_its_share_and_reaches_every_decade():
    X = SPACE.to_raw(SPACE.sample(200, np.random.default_rng(0)))
    assert np.unique(X[:, 2], return_counts=True)[1].tolist() == [20] * 10
    assert set(np.floor(np.log10(X[:, 1]))) == set(range(-6, 3))


def test_a_neighbour_differs_in_one_discrete_variable_and_cannot_be_blended():
    rng = np.random.default_rng(0)
    Z = SPACE.sample(100, rng)
    neighbours = SPACE.neighbours(Z, Z, rng)
    assert ((neighbours != Z) == SPACE.discrete).sum(1).tolist() == [3] * 100
    assert not SPACE.can_blend(Z, neighbours).any()


def test_whole_steps_stop_at_the_bounds():
    Z = SPACE.to_unit(np.array([[0, 1, 10, 2, 5.0]]))
    steps = np.outer([-3, 1, 4], [0, 0, 1, 0])
    assert SPACE.to_raw(SPACE.stepped(Z, steps))[:, 2].tolist() == [7, 11, 11]

"""The front under construction: which links hold, and what merging and pruning keep."""

import numpy as np
import pytest
from numbers_only import Function

from pymoo_psl.core.scale import Scale
from pymoo_psl.front.graph import Front, distinct
from pymoo_psl.front.merging import completed, with_gains
from pymoo_psl.front.pruning import beaten_by_links, pruned
from pymoo_psl.model.spread import farthest_points

UNIT = Scale(np.zeros(2), np.ones(2))
ALONG = np.linspace(0, 1, 11)


def line(x):
    """The front f0 + f1 = 1, where the second variable is zero."""
    return [x[:, 0] + x[:, 1], 1 - x[:, 0] + x[:, 1]]


def linked(function, along=ALONG):
    front = Front.of(function.points(np.outer(along, [1, 0])))
    while len(pairs := front.unchecked_pairs(UNIT, bridging=True)):
        middles = function.points(front.nodes.Z[pairs].mean(1))
        front = front.with_checked(pairs, middles, UNIT, np.zeros(function.domain.n_out))
    return front


def spans(front, pairs):
    return sorted(np.sort(front.nodes.Z[pairs, 0]).round(9).tolist())


def inside(x):
    return np.abs(x[:, 0] - 0.45) < 0.03


@pytest.mark.parametrize(
    "f",
    [
        lambda x: [*line(x), inside(x) - 0.5],
        lambda x: list(np.where(inside(x), np.nan, line(x))),
        lambda x: list(line(x) + 0.2 * inside(x)),
    ],
    ids=["infeasible", "failed", "dominated"],
)
def test_only_the_link_across_a_bad_middle_fails(f):
    front = linked(Function(f, 2))
    assert spans(front, front.pairs[~front.holds]) == [[0.4, 0.5]]
    assert len(front.links) == 9


def test_a_long_gap_is_bridged_by_new_nodes():
    front = linked(Function(line, 2), [0, 1])
    assert front.nodes.Z[:, 0].tolist() != [0, 1]
    assert np.diff(spans(front, front.links)).sum() == 1
    assert front.lengths(front.links, UNIT).max() <= 0.2


def test_dropping_a_node_drops_its_links_and_renumbers_the_rest():
    front = linked(Function(line, 2)).only(ALONG != 0.5)
    assert spans(front, front.links) == [
        [a / 10, (a + 1) / 10] for a in range(10) if a not in (4, 5)
    ]
    np.testing.assert_allclose(front.middles.Z, front.nodes.Z[front.pairs].mean(1))


def test_the_table_of_a_curve_has_every_middle():
    nodes, links = linked(Function(line, 2)).table(UNIT)
    np.testing.assert_allclose(np.sort(nodes.Z[:, 0]), np.linspace(0, 1, 21))
    np.testing.assert_allclose(np.ptp(nodes.Z[links, 0], axis=1), 0.05)


def test_halving_takes_the_largest_link_first():
    front = linked(Function(line, 2), [0, 0.02, 0.12, 0.16]).halved(UNIT, 1)
    assert front.nodes.Z[-1, 0] == pytest.approx(0.07)


def test_margins_cover_the_bend_of_a_constraint():
    front = linked(Function(lambda x: [*line(x), -1 - x[:, 0] ** 2], 2))
    spacing = front.lengths(front.links, UNIT).mean()
    bend = 0.05**2
    assert (front.margins(UNIT, spacing) > bend).all()
    assert (front.margins(UNIT, spacing) < 3 * bend).all()


def test_distinct_rows_are_the_best_of_their_cells():
    assert sorted(distinct(np.array([[0.15, 0.15], [0.12, 0.11], [0.5, 0.1]]), 0.1)) == [1, 2]


def with_rows(function, front, Z):
    data = function.state().data
    data.add(front.nodes.joined(function.points(Z)))
    return data.updated()


def test_a_row_that_beats_a_node_replaces_it_and_one_between_nodes_gains_nothing():
    function = Function(line, 2)
    Z = np.column_stack([ALONG, 0.04 * (ALONG == 0.5)])
    front = Front.of(function.points(Z))
    assert with_gains(front, with_rows(function, front, [[0.25, 0]]), 0.14)[1] == 0
    merged, gain = with_gains(front, with_rows(function, front, [[0.5, 0]]), 0.14)
    assert not merged.nodes.Z[:, 1].any()
    assert gain == pytest.approx((0.1**2 - 0.06**2) / (1.21 - 0.55))


def test_completing_adds_only_the_rows_that_the_links_do_not_match():
    function = Function(lambda x: list(line(x) - 1.5 * x[:, 1]), 2)
    front = linked(function)
    front = completed(front, with_rows(function, front, [[0.25, 0], [0.75, 0.06]]), 0.14)
    assert front.nodes.Z[11:].tolist() == [[0.75, 0.06]]


def test_pruning_drops_a_node_that_only_the_inside_of_a_link_dominates():
    function, scale = Function(lambda x: list(x.T), 3, 3), Scale(np.zeros(3), np.ones(3))
    nodes = function.points([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.35, 0.8, 0.05], [0.3, 0.3, 0.4]])
    front = Front.of(nodes, np.array([[0, 1], [1, 2], [0, 2]]))
    assert beaten_by_links(front, nodes.F[3:], scale, 0.0).tolist() == [True, False]
    np.testing.assert_array_equal(pruned(front, scale).nodes.Z, nodes.Z[[0, 1, 2, 4]])


def test_twin_extremes_do_not_cut_a_spread_short():
    F = np.vstack([[[0, 1e-9, 1], [1e-9, 0, 1]], np.random.default_rng(0).uniform(0.1, 1, (50, 3))])
    assert len(set(farthest_points(F, 20))) == 20

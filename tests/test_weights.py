"""What weights choose, on made-up fronts with holes, floors and ties."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.model.mesh import neighbouring_pairs
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import lattice_cells
from pymoo_psl.model.weights import positions_of, weights_for

fronts = given(
    seed=st.integers(0, 10**6), n_obj=st.sampled_from([2, 3, 3, 4, 5, 9]), count=st.integers(1, 150)
)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def made_up(seed, n_obj, count, beaten=False):
    """A network whose solutions are their own scaled objectives."""
    rng = np.random.default_rng(seed)
    points = rng.dirichlet(np.ones(n_obj), count)
    points *= (rng.random(points.shape) > rng.choice([0, 0.3])) | (points >= points.max(1)[:, None])
    F = (points / points.sum(1, keepdims=True)) ** rng.choice([0.5, 1, 3], n_obj)
    F[:, 0] = np.round(F[:, 0], rng.choice([1, 15]))
    F = F + 0.05 * rng.random(F.shape) if beaten else F[non_dominated(F)]
    F = (F - F.min(0)) / np.ptp(F, axis=0).clip(1e-300)
    pairs = neighbouring_pairs(positions_of(F))
    links = pairs[rng.random(len(pairs)) < rng.choice([0, 0.7, 1])]
    zeros, ones = np.zeros(n_obj), np.ones(n_obj)
    return Network(F, links, F, (), zeros, ones, zeros, ones), rng


@pytest.mark.parametrize("beaten", [False, True])
@quick
@fronts
def test_more_weight_never_makes_an_objective_worse(beaten, seed, n_obj, count):
    network, rng = made_up(seed, n_obj, count, beaten)
    for objective in rng.integers(n_obj, size=8):
        others = rng.dirichlet(np.ones(n_obj)) * (rng.random(n_obj) < 0.8)
        others[objective - 1] += 0.01
        path = np.tile(others, (200, 1))
        path[:, objective] = np.r_[0, np.geomspace(1e-3, 1e3, 199)]
        assert np.diff(network.predict(path)[:, objective]).max() < 1e-7


@quick
@fronts
def test_no_point_of_a_link_has_a_larger_level_than_the_answer(seed, n_obj, count):
    network, rng = made_up(seed, max(n_obj, 3), count)
    F, weights = network.F, rng.dirichlet(np.ones(network.F.shape[1]), 20)
    along = np.linspace(0, 1, 21)[:, None, None]
    rivals = np.vstack(
        [F, *((1 - along) * F[network.links[:, 0]] + along * F[network.links[:, 1]])]
    )

    def level(F, weights):
        return np.where(F > 1e-9, (1 - F) / weights, np.inf).min(-1)

    best = level(rivals, weights[:, None]).max(1)
    assert (level(network.predict(weights), weights) >= best * (1 - 1e-6) - 1e-9).all()


@quick
@fronts
def test_a_solutions_own_weights_give_it_back(seed, n_obj, count):
    network, _ = made_up(seed, n_obj, count)
    network = Network(**vars(network) | {"links": network.links[:0]})
    np.testing.assert_array_equal(network.predict(weights_for(network.F)), network.F)


@pytest.mark.parametrize("n_obj", [2, 3, 4, 9])
def test_a_unit_weight_gives_the_best_value(n_obj):
    for seed in range(10):
        answers = made_up(seed, n_obj, 80)[0].predict(np.eye(n_obj))
        np.testing.assert_allclose(answers.diagonal(), 0, atol=1e-9)


def test_a_lattice_over_huge_positions_is_found_in_time():
    positions = 1e25 + 1e10 * np.random.default_rng(0).random((50, 4))
    with np.errstate(invalid="ignore"):
        assert len(lattice_cells(positions, 10)[1]) > 0

"""Seeded property-based tests of whole runs and of their parts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BOWLS, ROOT, Plain, answers, bowls, gap, learn, octant, quick, root, seeds


@quick(25)
@given(seeds, st.sampled_from([(root, 0, 1, ROOT), (bowls, -1, 2, BOWLS)]))
def test_units_and_order_of_objectives_and_variables_do_not_matter(seed, case):
    (f, low, high, best), rng = case, np.random.default_rng(seed)
    factor, order = 10 ** rng.uniform(-6, 6, 2), rng.permutation(2)
    shift = factor * rng.choice([0, -50, 1e4], 2)
    unit = rng.choice([-1, 1], 5) * 10 ** rng.uniform(-4, 4, 5)
    origin, shuffle = unit * rng.uniform(-20, 20, 5), rng.permutation(5)

    def original(x):
        return f(((x - origin) / unit).clip(low, high)[:, shuffle])

    ends = np.sort([origin + low * unit, origin + high * unit], axis=0)
    problem = Plain(
        lambda x: list((np.transpose(original(x)) * factor + shift).T[order]), 5, 2, *ends
    )
    assert gap(original(answers(learn(problem, seed=seed))), best) < 0.0035


@pytest.fixture(scope="module")
def learned():
    return learn(Plain(octant(3), 5, 3, 0.1, 0.7), ("n_eval", 4000)).pareto_set


@quick(50)
@given(st.lists(st.floats(0, 1e300), min_size=3, max_size=3).filter(any))
def test_predictions_are_in_bounds_and_depend_only_on_ratios(learned, weights):
    x = learned.predict(weights)
    assert ((x >= 0.1) & (x <= 0.7)).all()
    np.testing.assert_allclose(learned.predict([np.divide(weights, max(weights))])[0], x)


@quick(20)
@given(st.integers(1, 9000))
def test_even_weights_are_as_many_as_asked_and_on_the_simplex(learned, n):
    weights = learned.even_weights(n)
    assert weights.shape == (n, 3)
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(1), 1)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import linprog
from scipy.stats import entropy

from pymoo_psl.scalarizations.epo_programme import BALANCED_BELOW, FLOOR, epo_coefficients


def grams(gradients):
    return gradients @ gradients.transpose(0, 2, 1)


def programme(f, w, C):
    """One row's gain, and its least rates by objective, in the paper's own sets."""
    f, w, m = np.maximum(f, FLOOR), np.maximum(w, FLOOR), len(f)
    shares = w * f / (w @ f)
    imbalance = entropy(shares, np.ones(m))
    if imbalance <= BALANCED_BELOW:
        return C.sum(axis=0), dict.fromkeys(range(m), 0.0)
    rates = C @ (w / w.min() / m * (np.log(m * shares) - imbalance))
    falling = {j for j in range(m) if rates[j] > 0}
    least = {j: rates[j] if falling else 0.0 for j in set(range(m)) - falling}
    return rates, least | {j: 0.0 for j in range(m) if shares[j] == shares.max()}


def assert_solves(f, w, C, alpha):
    """`alpha` is feasible, and gains as much as linprog's answer, on the scale of its step."""
    gain, least = programme(f, w, C)
    length = np.sqrt(np.diag(C))
    step = alpha @ length
    assert alpha.min() >= 0
    assert alpha.sum() == pytest.approx(1)
    for j, rate in least.items():
        assert C[j] @ alpha >= rate - 3e-6 * step * length[j]

    # HiGHS has absolute tolerances, so it gets variables and rows of order one.
    unit = np.divide(step or 1.0, length, out=np.ones(len(f)), where=length > 0)
    rows = [j for j in least if length[j] > 0]
    size = length[rows] * (step or 1.0)
    gain_size = np.abs(gain * unit).max() or 1.0
    reference = linprog(
        -gain * unit / gain_size,
        A_ub=-C[rows] * unit / size[:, None],
        b_ub=-np.array([least[j] for j in rows]) / size,
        A_eq=[unit],
        b_eq=[1],
    )
    assert reference.success
    assert gain @ alpha / gain_size >= -reference.fun - 1e-5


@pytest.mark.parametrize("mode", ["balance", "descent"])
@pytest.mark.parametrize("ratio", [1, 1e8])
@pytest.mark.parametrize(("m", "n_var"), [(2, 1), (2, 5), (3, 2), (3, 5), (5, 8), (12, 15)])
def test_matches_linprog(m, n_var, ratio, mode):
    rng = np.random.default_rng(m + n_var)
    k = 25
    weights = rng.dirichlet(np.ones(m), k)
    F = rng.random((k, m)) if mode == "balance" else 1 / weights
    lengths = rng.permuted(np.tile(np.geomspace(1, ratio, m), (k, 1)), axis=1)
    gram = grams(rng.normal(size=(k, m, n_var)) * lengths[:, :, None])
    for row in zip(F, weights, gram, epo_coefficients(F, weights, gram), strict=True):
        assert_solves(*row)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(data=st.data(), m=st.integers(2, 6))
def test_matches_linprog_with_ties_and_zeros(data, m):
    def whole_numbers(shape, low):
        return data.draw(arrays(int, shape, elements=st.integers(low, 2))).astype(float)

    F, weights = whole_numbers((1, m), 0), whole_numbers((1, m), 0)
    gram = grams(whole_numbers((1, m, 3), -2))
    weights[0, 0] += 1
    weights /= weights.sum()
    # Shares that tie, or rates that cancel, would leave the programme itself to rounding.
    F *= 1 + np.sqrt(np.arange(m) + 2) / 10
    assert_solves(F[0], weights[0], gram[0], epo_coefficients(F, weights, gram)[0])


@pytest.mark.parametrize("ratio", [1, 1e8])
def test_a_balanced_pareto_optimal_point_stays(ratio):
    alpha = epo_coefficients([[1, 1]], [[0.5, 0.5]], grams(np.array([[[ratio], [-1.0]]])))
    np.testing.assert_allclose(alpha[0], np.array([1, ratio]) / (1 + ratio), rtol=1e-5)


def test_descent_ends_where_the_weighted_objectives_are_equal():
    weights = np.array([[0.5, 0.5], [0.8, 0.2], [0.1, 0.9], [1, 0], [0, 1]])
    centres = np.array([[0.0, 0.0], [1.0, 0.0]])
    X = np.tile([0.3, 0.7], (len(weights), 1))
    for rate in np.geomspace(0.1, 0.002, 400):
        offsets = X[:, None] - centres
        alpha = epo_coefficients((offsets**2).sum(axis=2), weights, grams(2 * offsets))
        X -= rate * (alpha[:, :, None] * 2 * offsets).sum(axis=1)
    roots = np.sqrt(weights)
    np.testing.assert_allclose(X[:, 0], roots[:, 1] / roots.sum(axis=1), atol=0.01)
    np.testing.assert_allclose(X[:, 1], 0, atol=0.01)


def test_a_failed_row_gets_its_weights_and_leaves_the_others_alone():
    F = np.array([[1, 0.1], [np.nan, 1], [1, 1]])
    gram = np.array([np.eye(2), np.eye(2), np.full((2, 2), np.inf)])
    alpha = epo_coefficients(F, np.tile([0.4, 0.6], (3, 1)), gram)
    np.testing.assert_allclose(alpha, [[1, 0], [0.4, 0.6], [0.4, 0.6]])


def test_mismatched_shapes_are_named():
    with pytest.raises(ValueError, match=r"\(4, 2\), \(4, 3\) and \(4, 2, 2\)"):
        epo_coefficients(np.ones((4, 2)), np.ones((4, 3)), np.ones((4, 2, 2)))

import math

import moocore
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymoo_psl.indicators import angular_range, hypervolume, igd_plus, polar_hypervolume, sparsity

STAIRS = np.array([[0.0, 1.0], [0.5, 0.5], [1.0, 0.0]])
every_indicator = pytest.mark.parametrize(
    "indicator",
    [
        angular_range,
        sparsity,
        lambda F: hypervolume(F, [2, 2]),
        lambda F: polar_hypervolume(F, [2, 2], n_samples=100),
        lambda F: igd_plus(F, STAIRS - 0.1),
    ],
    ids=["range", "sparsity", "hypervolume", "polar", "igd_plus"],
)


def sphere(n, m, seed=0):
    F = np.abs(np.random.default_rng(seed).normal(size=(n, m)))
    return F / np.linalg.norm(F, axis=1, keepdims=True)


def test_values_that_can_be_checked_by_hand():
    assert hypervolume(STAIRS, [2, 2]) == pytest.approx(3.25)
    assert igd_plus([[0.5, 0.5]], STAIRS) == pytest.approx(1 / 3)
    assert sparsity(STAIRS) == pytest.approx(4 * 0.25 / 2)
    assert angular_range(STAIRS) == pytest.approx(math.pi / 2)
    assert angular_range(STAIRS, centre=[2, 2]) == pytest.approx(math.atan(2) - math.atan(0.5))
    assert angular_range([[-1, 1], [1, 1], [1, 0]]) == pytest.approx(3 * math.pi / 4)


@pytest.mark.parametrize("spans", [(0.3, 0.9), (0.9, 0.3), (0.5, 0.2, 0.7)])
def test_range_is_the_smallest_span_of_the_polar_angles(spans):
    F = np.ones((5, 1))
    for span in spans:
        angle = np.linspace(0.4, 0.4 + span, 5)[:, None]
        F = np.hstack([F * np.sin(angle), np.cos(angle)])
    F *= np.arange(1, 6)[:, None]
    assert angular_range(F) == pytest.approx(min(spans))
    assert angular_range(9 - F, centre=np.full(F.shape[1], 9)) == pytest.approx(min(spans))


def test_undefined_angles_add_no_range():
    assert angular_range([[0, 0], [1, 1]]) == 0
    assert angular_range([[0, 0, 1], [1, 1, 0]]) == 0


def test_one_point_has_no_range_and_no_gaps():
    assert angular_range([1, 2]) == sparsity([1, 2]) == 0


@pytest.mark.parametrize("m", [2, 3, 4, 5, 7])
def test_polar_hypervolume_is_the_hypervolume(m):
    F, ref_point = sphere(30, m), np.full(m, 1.1)
    exact = moocore.hypervolume(F, ref=ref_point)
    value, bound = polar_hypervolume(F, ref_point)
    assert value == pytest.approx(exact, rel=0.01)
    assert abs(value - exact) < bound < 0.2 * exact


@settings(derandomize=True, max_examples=40, deadline=None)
@given(m=st.integers(2, 5), n=st.integers(1, 20), seed=st.integers(0, 999), power=st.integers(0, 8))
def test_the_bound_holds_at_any_scale_and_is_no_looser_than_the_papers(m, n, seed, power):
    scale = np.geomspace(1, 10.0**power, m)
    F, ref_point = np.vstack([sphere(n, m, seed), 2 * np.eye(m)]) * scale, 1.1 * scale
    value, bound = polar_hypervolume(F, ref_point, 2000, seed, confidence=0.999)
    ball = math.pi ** (m / 2) / 2**m / math.gamma(m / 2 + 1)
    papers = ball * (ref_point.max() * m**0.5) ** m * math.sqrt(math.log(2000) / 4000)
    assert abs(value - moocore.hypervolume(F, ref=ref_point)) <= bound <= papers * (1 + 1e-9)


def test_the_bound_of_a_unit_square_is_hoeffdings():
    _, bound = polar_hypervolume([0, 0], [1, 1], n_samples=400)
    assert 2 * math.exp(-2 * 400 * (bound / (math.pi / 2)) ** 2) == pytest.approx(0.05)


def test_the_seed_decides_the_estimate():
    first, again, other = (polar_hypervolume(STAIRS, [2, 2], 100, seed)[0] for seed in (1, 1, 2))
    assert first == again != other


@every_indicator
def test_failed_rows_and_order_change_nothing(indicator):
    F = np.vstack([[np.nan, 0], STAIRS[::-1], [-np.inf, 1]])
    before = F.copy()
    assert indicator(F) == pytest.approx(indicator(STAIRS))
    np.testing.assert_array_equal(F, before)


@every_indicator
@pytest.mark.parametrize("F", [None, [], np.empty((0, 2)), [[np.nan, 1]]])
def test_an_empty_set_is_refused(indicator, F):
    with pytest.raises(ValueError, match="no finite row"):
        indicator(F)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hypervolume(STAIRS, [2, 2, 2]), "`ref_point` is .* 2 objectives"),
        (lambda: hypervolume(STAIRS, [-1, -1]), "wrong side"),
        (lambda: polar_hypervolume(STAIRS, [2, np.nan]), "one finite number per objective"),
        (lambda: polar_hypervolume(STAIRS, [2, 0]), "wrong side"),
        (lambda: polar_hypervolume(STAIRS, [2, 2], n_samples=0), "`n_samples` is 0"),
        (lambda: polar_hypervolume(STAIRS, [2, 2], confidence=95), "`confidence` is 95"),
        (lambda: angular_range(STAIRS, centre=[0]), "`centre` is"),
        (lambda: igd_plus(STAIRS, np.eye(3)), "`front` has 3 objectives"),
        (lambda: sparsity(np.ones((4, 1))), r"shape \(4, 1\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

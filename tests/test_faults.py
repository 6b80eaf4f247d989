"""Simulations fail, round and add noise."""

import numpy as np
import pytest
from support import BOWLS, ROOT, Plain, answers, bowls, gap, learn, nsga2_rows, root

from pymoo_psl import FrontWarning, get_problem
from pymoo_psl.scalarizations import HV1

TRUSS = get_problem("re21")


def truss_gap(X):
    front = TRUSS.pareto_front()
    low, size = front.min(0), np.ptp(front, axis=0)
    # The front has about 0.889147 below 1.1; what its sampled points leave out is far under 0.1%.
    best = 1 - gap((front - low) / size, 1) / 100
    return gap((TRUSS.evaluate(X) - low) / size, best)


def failing_truss(fails, marker, columns=slice(None)):
    def f(x):
        F, failed = TRUSS.evaluate(x), fails(x)
        F[failed, columns] = marker
        f.count += failed.sum()
        return list(F.T)

    f.count = 0
    return Plain(f, 4, 2, TRUSS.xl, TRUSS.xu), f


@pytest.mark.parametrize("marker", [np.nan, np.inf, -np.inf, 1e12, 999_999_999, 2**31 - 1])
@pytest.mark.parametrize("columns", [slice(None), 0])
def test_one_failure_in_ten_is_counted_and_survived(marker, columns):
    rng = np.random.default_rng(0)
    problem, f = failing_truss(lambda x: rng.random(len(x)) < 0.1, marker, columns)
    result = learn(problem)
    assert result.pareto_set.report().n_failed == f.count
    np.testing.assert_allclose(result.F, TRUSS.evaluate(result.X))
    assert truss_gap(answers(result)) < 0.1


@pytest.mark.parametrize("marker", [np.nan, 1e12])
@pytest.mark.parametrize("edge", [2.5, 1.5])
def test_a_failing_region_is_avoided(marker, edge):
    problem, f = failing_truss(lambda x: x[:, 2] > edge, marker)
    result = learn(problem)
    assert result.pareto_set.report().n_failed == f.count > 0
    assert truss_gap(answers(result)) < 0.1


def test_a_failing_region_across_the_front_is_a_hole():
    def f(x):
        return [np.where(np.abs(x[:, 0] - 0.5) < 0.1, np.nan, values) for values in root(x)]

    learned = learn(Plain(f, 4)).pareto_set
    X = learned.predict(np.linspace([0, 1], [1, 0], 2000))
    assert 0.1 <= np.abs(X[:, 0] - 0.5).min() < 0.105
    assert learned.report().n_pieces == 2


@pytest.mark.parametrize("marker", [np.nan, np.inf, 1e12])
@pytest.mark.parametrize("budget", [None, ("n_eval", 300), ("n_gen", 6)])
def test_if_every_evaluation_fails_the_error_says_so(marker, budget):
    with pytest.raises(ValueError, match="evaluations failed"):
        learn(failing_truss(lambda x: x[:, 0] > 0, marker)[0], budget)


def test_large_round_values_that_are_real_are_kept():
    result = learn(Plain(lambda x: [1e12 * values for values in root(x)], 4))
    assert result.pareto_set.report().n_failed == 0
    np.testing.assert_allclose(result.pareto_set.nadir, 1e12)


def six_digits(F, rng):
    return np.array([[float(f"{value:.6g}") for value in row] for row in F])


SPOILERS = {
    "six digits": six_digits,
    "three decimals": lambda F, rng: np.round(F, 3),
    "float32": lambda F, rng: np.float32(F),
    "noise": lambda F, rng: F * (1 + 1e-3 * rng.standard_normal(np.shape(F))),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize(("f", "box", "best"), [(root, (0, 1), ROOT), (bowls, (-1, 2), BOWLS)])
def test_rounding_and_noise_leave_the_front_better_than_nsga2s(spoiler, f, box, best):
    rng = np.random.default_rng(0)
    problem = Plain(lambda x: list(SPOILERS[spoiler](f(x), rng)), 5, 2, *box)
    result = learn(problem, ("n_eval", 10_000))
    assert result.pareto_set.difference_step > 1e-5
    assert gap(f(answers(result)), best) <= gap(f(nsga2_rows(problem, 10_000)), best)


@pytest.mark.parametrize("marker", [9999, -9999, np.finfo(np.float32).max])
def test_other_usual_markers_count_as_failures(marker):
    def f(x):
        first, second = root(x)
        return [np.where(x[:, 1] > 0.6, marker, first), second]

    assert gap(root(answers(learn(Plain(f, 4)))), ROOT) < 0.004


@pytest.mark.parametrize(
    ("settings", "point"),
    [
        ({"scalarization": HV1(reference=[-1, 2])}, "reference"),
        ({"ideal": [0.5, 0]}, "ideal"),
        ({"nadir": [-1, 1]}, "nadir"),
    ],
)
def test_a_point_that_proves_wrong_is_named_and_the_result_is_kept(settings, point):
    with pytest.warns(FrontWarning, match=f"{point} point.*wrong side"):
        result = learn(Plain(bowls, 3, 2, -1, 2), ("n_eval", 2000), **settings)
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)))

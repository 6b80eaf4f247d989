"""The models' numbers, against scikit-learn, differences and brute force."""

import moocore
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.surrogate import Surrogate
from pymoo_psl.surrogate.fitting import Evidence
from pymoo_psl.surrogate.gain import LOGISTIC_SCALE, Region
from pymoo_psl.surrogate.kernel import Kernel
from pymoo_psl.surrogate.local import Neighbourhood
from pymoo_psl.surrogate.process import Process
from pymoo_psl.surrogate.sites import Sites

ORDERED = np.zeros(3, dtype=bool)


def wavy(Z):
    return np.sin(3 * Z[:, 0]) + Z[:, 1] ** 2 * Z[:, 2]


@pytest.mark.parametrize("seed", range(4))
def test_the_process_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    Z, new, nuggets = rng.random((30, 3)), rng.random((20, 3)), 10 ** rng.uniform(-4, -2, 30)
    lengths, (rough, fineness) = rng.uniform(0.2, 2, 3), rng.uniform(0.3, 3, 2)
    ours = Process.of(Kernel(lengths, rough, fineness, ORDERED), Z, wavy(Z), nuggets)
    kernel = RBF(lengths) + ConstantKernel(rough) * Matern(lengths / fineness, nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=nuggets, optimizer=None)
    theirs.fit(Z, (wavy(Z) - ours.level) / ours.scale)
    mean, covariance = theirs.predict(new, return_cov=True)
    expected = ours.level + ours.scale * mean, ours.scale * np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(ours.predict(new), expected, atol=1e-7)
    np.testing.assert_allclose(ours.covariance(new), covariance, atol=1e-7)

    def likelihood(level, scale):
        theirs.fit(Z, (wavy(Z) - level) / scale)
        return theirs.log_marginal_likelihood_value_ - len(Z) * np.log(scale)

    for shift, factor in (0.02, 1), (-0.02, 1), (0, 1.02), (0, 0.98):
        other = likelihood(ours.level + shift, ours.scale * factor)
        assert other < likelihood(ours.level, ours.scale)


def test_left_out_errors_are_those_of_fitting_without_the_row():
    Z, kernel = np.random.default_rng(0).random((15, 3)), Kernel(np.ones(3), 0.5, 2, ORDERED)
    process = Process.of(kernel, Z, wavy(Z), np.full(15, 1e-4))
    K, t = kernel(Z, Z) + 1e-4 * np.eye(15), wavy(Z) - process.level
    assert process.left_out()[0][0] == pytest.approx(
        t[0] - K[0, 1:] @ np.linalg.solve(K[1:, 1:], t[1:])
    )


@pytest.mark.parametrize("noisy", [False, True])
def test_the_gradient_of_the_settings_loss_matches_differences(noisy):
    rng = np.random.default_rng(0)
    Z = np.column_stack([rng.random((25, 2)), rng.integers(3, size=25) / 2])
    repeats = noisy * rng.integers(3, size=25).astype(float)
    labels = np.array([False, False, True])
    evidence = Evidence(
        Z, wavy(Z), labels, -1, 0.5, 1 / (1 + repeats), repeats, repeats / 99, noisy
    )
    settings = evidence.fresh_starts()[0] + rng.normal(0, 0.3, 10)
    settings[-1] = 0.0  # labels have no order to bend
    differences = approx_fprime(settings, lambda x: evidence.loss(x)[0], 1e-6)
    np.testing.assert_allclose(evidence.loss(settings)[1][:-1], differences[:-1], atol=2e-3)


def test_the_gradient_of_a_cautious_prediction_matches_differences():
    Z = np.random.default_rng(0).random((15, 3))
    surrogate = Surrogate.fit(Z, np.column_stack([wavy(Z), np.exp(5 * Z[:, 0] * Z[:, 1])]), 2)
    z, sds = np.array([0.3, 0.6, 0.5]), np.array([1.0, -2.0])
    differences = approx_fprime(z, lambda z: surrogate.cautious(z[None], sds).Y[0], 1e-5)
    jacobian = surrogate.cautious(z[None], sds, gradients=True).jacobian[0]
    np.testing.assert_allclose(jacobian, differences, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("n_obj", [2, 3, 4, 6])
def test_the_expected_gain_is_the_mean_hypervolume_gain(n_obj):
    rng, reference = np.random.default_rng(n_obj), np.full(n_obj, 1.2)
    F = rng.dirichlet(np.ones(n_obj), 8)
    region = Region.undominated(F[1:], np.full(n_obj, -np.inf), reference).split(F[0])[0]
    mean, error = np.full((1, n_obj), 0.9 / n_obj), np.full((1, n_obj), 0.05)
    draws = rng.logistic(mean, LOGISTIC_SCALE * error, (3000, n_obj))
    volumes = [moocore.hypervolume(np.vstack([F, draw]), ref=reference) for draw in draws]
    gain = np.mean(volumes) - moocore.hypervolume(F, ref=reference)
    assert region.expected_gain(mean, error)[0] == pytest.approx(gain, rel=0.06)


def test_a_simple_output_keeps_a_small_model_that_stays_right():
    Z = np.random.default_rng(0).random((150, 3))
    Y = np.column_stack([Z.sum(1), np.abs(np.sin(9 * Z)).sum(1)])
    surrogate = Surrogate.fit(Z[:20], Y[:20], 2).updated(Z, Y)
    assert len(surrogate.models[0].Z) < len(Z) / 2 < len(surrogate.models[1].Z)
    np.testing.assert_allclose(surrogate.predict(Z)[0][:, 0], Y[:, 0], atol=1e-3)


def test_values_that_explode_spoil_no_prediction_of_the_others():
    Z = np.random.default_rng(0).random((200, 2))
    y = 1 + Z[:, 1] + np.exp(150 * (Z[:, 0] - 0.5))
    surrogate = Surrogate.fit(Z[:80], np.column_stack([y, 1 - Z[:, 0]])[:80], 2)
    tame = Z[:, 0] < 0.3
    assert np.median(np.abs(surrogate.predict(Z[tame])[0][:, 0] - y[tame])) < 0.2


def test_repeats_measure_the_noise_but_rounding_is_none():
    rng = np.random.default_rng(0)
    Z = np.tile(rng.random((60, 2)), (10, 1))
    active = np.tile(np.r_[rng.random(12), np.zeros(48)], 10) + rng.normal(0, 1e-13, 600)
    sites = Sites.of(Z, np.column_stack([Z[:, 0] + rng.normal(0, 0.1, 600), active]))
    assert sites.noise == pytest.approx([0.1, 0], rel=0.1, abs=0)


def test_a_neighbourhood_of_a_rugged_function_is_modelled_closely():
    def f(Z):
        return np.column_stack([np.sin(25 * Z).sum(1) + 1e3 * ((Z - 0.5) ** 4).sum(1), Z[:, 0]])

    rng, centre, space = (
        np.random.default_rng(0),
        np.full(3, 0.5),
        Space.of(np.zeros(3), np.ones(3)),
    )
    Z = np.vstack([rng.random((60, 3)), rng.normal(centre, 0.02, (30, 3))])
    near = Neighbourhood.around(centre, Points(Z, f(Z), 2), space)
    assert np.abs(near.rows.Z - centre).max() < 0.15
    assert (near.space.lower > 0.4).all()
    assert (near.space.upper < 0.6).all()
    unseen = rng.normal(centre, 0.01, (100, 3))
    assert np.abs(near.surrogate.predict(unseen)[0] - f(unseen)).mean() < 0.01 * np.ptp(f(unseen))

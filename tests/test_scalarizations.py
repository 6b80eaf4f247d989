import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BOWLS, QUARTER_CIRCLE, Plain, answers, bowls, gap, learn, octant

from pymoo_psl import PSLAlgorithm
from pymoo_psl.scalarizations import HV1, HV2, SCALARIZATIONS, SmoothTchebycheff, Tchebycheff

AIMED = ["hv1", "hv2", "tche", "epo"]


def loss(scalarization, F, weights):
    return scalarization(torch.tensor(F), torch.tensor(weights)).numpy()


@pytest.mark.parametrize(
    ("scalarization", "expected"),
    [
        (HV1(), -((1.1 / 0.8) ** 2)),
        (HV1(reference=(0.1, 2)), 0.1 / 0.6),
        (HV2(), (0.5 / 0.8) ** 2),
        (Tchebycheff(), 0.4),
        (SCALARIZATIONS["ls"], 0.52),
        (SmoothTchebycheff(0.1), 0.1 * np.log(np.exp(1.2) + np.exp(4))),
    ],
)
def test_losses_match_their_formulas(scalarization, expected):
    assert loss(scalarization, [[0.2, 0.5]], [[0.6, 0.8]]) == pytest.approx([expected], rel=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(sorted(SCALARIZATIONS)), st.integers(2, 6), st.integers(0, 999))
def test_loss_is_monotone_in_each_objective_and_level_orders_like_it(name, n_obj, seed):
    rng, scalarization = np.random.default_rng(seed), SCALARIZATIONS[name]
    F, weights = 2 * rng.random((20, n_obj)), np.tile(rng.dirichlet(np.ones(n_obj)), (20, 1))
    losses = loss(scalarization, F, weights)
    assert (loss(scalarization, F + rng.random(F.shape), weights) >= losses).all()
    assert (np.diff(losses[scalarization.level(F, weights).argsort()]) >= 0).all()


@pytest.mark.parametrize("name", AIMED)
def test_an_aimed_loss_is_least_at_its_target(name):
    front, scalarization = (
        np.column_stack(bowls(np.linspace(0.1, 0.9, 81)[:, None])),
        SCALARIZATIONS[name],
    )
    weights = np.tile(scalarization.aim(front[[20]]), (81, 1))
    assert loss(scalarization, front, weights).argmin() == 20


@pytest.mark.parametrize("scalarization", [*SCALARIZATIONS, lambda F, w: (w * F).amax(1)])
def test_weights_mean_the_same_under_every_loss(scalarization):
    result = learn(Plain(bowls, 4, 2, -1, 2), scalarization=scalarization)
    assert gap(bowls(answers(result)), BOWLS) < 0.05
    # f1 - f0 = 1 - 2x must be 1 - w1 / w0 = 2 / 3.
    np.testing.assert_allclose(result.pareto_set.predict([3, 1]).mean(), 1 / 6, atol=0.02)


@pytest.mark.parametrize(
    ("scalarization", "reaches"),
    [
        *((name, True) for name in AIMED),
        (SmoothTchebycheff(0.01), True),
        (lambda F, w: (w * F).amax(1), True),
        ("ls", False),
        (SmoothTchebycheff(100), False),
        (lambda F, w: (w * F).sum(1), False),
    ],
)
def test_sums_miss_a_concave_front_and_maxima_reach_it(scalarization, reaches):
    missed = gap(
        octant(2)(answers(learn(Plain(octant(2), 4), scalarization=scalarization))), QUARTER_CIRCLE
    )
    assert missed < 0.5 if reaches else missed > 40


def test_a_users_loss_decides_what_is_learned():
    result = learn(Plain(bowls, 3, 2, -1, 2), scalarization=lambda F, w: ((w + 1) * F).sum(1))
    # The weights' ratio now runs from 1/2 to 2, which are least at x = 1/3 and 2/3.
    np.testing.assert_allclose([result.X.min(), result.X.max()], [1 / 3, 2 / 3], atol=0.01)


def test_clipping_limits_the_steps():
    gaps = [
        gap(
            bowls(
                answers(learn(Plain(bowls, 8, 2, -9, 9), ("n_gen", 25), scalarization=HV2(clip)))
            ),
            BOWLS,
        )
        for clip in (4.0, 1e-4)
    ]
    assert gaps[0] < 0.1 < gaps[1]


def test_given_scales_and_reference_points_are_in_the_users_units():
    problem = Plain(lambda x: [100 * values + 5 for values in bowls(x)], 3, 2, -1, 2)
    result = learn(problem, scalarization=HV1(reference=[150, 150]), ideal=[5, 5], nadir=[105, 105])
    assert gap(bowls(answers(result)), BOWLS) < 0.003


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scalarization": HV1(reference=[2, 2, 2])}, "reference point.*2 objectives"),
        ({"ideal": [0]}, "ideal point.*2 objectives"),
        ({"ideal": [1, 0], "nadir": [0, 1]}, "ideal point.*wrong side"),
        ({"scalarization": lambda F, w: (F * w).sum()}, "one loss per row"),
    ],
)
def test_bad_points_and_losses_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        learn(Plain(bowls, 3, 2, -1, 2), **settings)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PSLAlgorithm("hv3"), "Unknown scalarization 'hv3'.*'hv1', 'hv2', 'tche'"),
        (lambda: HV1(offset=-1), "wrong side"),
        (lambda: HV2(clip=0), "`clip` is 0"),
        (lambda: SmoothTchebycheff(-1), "`smoothing` is -1"),
    ],
)
def test_bad_settings_are_refused_at_once(build, message):
    with pytest.raises(ValueError, match=message):
        build()

"""Each phase of the default plan by itself, the sizes of its rounds, and the plan's order."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numbers_only import Function
from scipy.stats import special_ortho_group
from support import BOWLS, bowls, gap

from pymoo_psl.core.budget import Budget
from pymoo_psl.phases.calibrate import Calibrate
from pymoo_psl.phases.ending import Complete, Fill, Settle, UseUp
from pymoo_psl.phases.ends import SolveEnds
from pymoo_psl.phases.evolve import Evolve, Screen, Shift, Vary
from pymoo_psl.phases.explore import Explore
from pymoo_psl.phases.hop import Hop
from pymoo_psl.phases.interpolate import Interpolate
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.refine import Refine
from pymoo_psl.phases.review import Review
from pymoo_psl.phases.sample import Sample
from pymoo_psl.phases.schedule import Schedule
from pymoo_psl.phases.searches import Adapt, Cut, Descend
from pymoo_psl.phases.solve import SolveRound
from pymoo_psl.phases.spending import next_round
from pymoo_psl.phases.state import Stage
from pymoo_psl.phases.zoom import Zoom
from pymoo_psl.plans.default import DefaultTraining, next_phases


def two_bowls(n_var=4):
    return Function(bowls, n_var, xl=-1.0, xu=2.0)


def sampled(function):
    function.run(state := function.state(), Sample(), Settle())
    return state


def after_a_round(function, state=None):
    state = state or sampled(function)
    function.run(state, Explore(), Calibrate())
    function.run(state, SolveRound(next_round(state, Budget())), Link(), Review())
    return state


def lag(points):
    """How far rows of `bowls` are behind their front."""
    return np.sqrt(points.F).sum(1) - 1


def test_sampling_goes_on_until_a_row_does_not_fail():
    function = Function(lambda x: list(np.where(x.max(1) < 0.2, bowls(x), np.nan)), 3)
    state = sampled(function)
    assert state.stage is Stage.SOLVED
    assert len(state.data.best)
    assert state.data.rows.failed[:-50].all()


def test_sampling_gives_up_when_every_row_fails():
    function = Function(lambda x: [np.nan * x[:, 0]] * 2, 3)
    assert function.run(state := function.state(), Sample()) == 1000
    assert next_phases(state, Budget()) == []


def test_the_users_starts_come_first():
    function = two_bowls()
    state = function.state()
    state.task = replace(state.task, starts=np.full((1, 4), 0.5))
    assert Sample().ask(state, Budget()).Z[0].tolist() == [0.5] * 4


@pytest.mark.parametrize("search", [Evolve, Adapt, Descend, Cut])
def test_each_search_closes_in_on_the_front(search):
    function = two_bowls(8)
    state = sampled(function)
    assert lag(state.data.best).min() > 0.2
    function.run(state, search(), Settle())
    assert lag(state.data.best).min() < (0.15 if search is Evolve else 0.01)


@pytest.mark.parametrize(
    "phase", [Evolve, Screen, Shift, Vary, Interpolate, Adapt, Descend, Cut, Explore, Refine, Fill]
)
@pytest.mark.parametrize("rows", [0, 7, 130])
def test_no_phase_exceeds_its_budget(phase, rows):
    function = two_bowls()
    assert function.run(after_a_round(function), phase(), rows=rows, may_stop=False) <= rows


def test_shifts_extend_a_front_along_a_slanted_valley():
    function = Function(lambda x: list(bowls(x) + 100 * x.std(1)), 6)
    state = function.state()
    state.add_known(function.points(np.outer(np.linspace(0.4, 0.6, 20), np.ones(6))))
    function.run(state, Settle(), Shift(), Settle())
    assert np.ptp(state.data.best.Z) > 0.5


def test_interpolating_beats_plain_evolution_in_a_slanted_valley():
    gaps = {}
    for search in Evolve, Interpolate:
        function = Function(lambda x: list(bowls(x) + 100 * x.var(1)), 6)
        function.run(state := sampled(function), Evolve(), Settle())
        function.run(state, search(), Settle(), rows=500)
        gaps[search] = gap(state.data.best.F, BOWLS)
    assert gaps[Interpolate] < gaps[Evolve] / 3


def test_screening_beats_plain_evolution_where_effects_add_up():
    values, found = np.random.default_rng(0).normal(size=40), {}
    for search in Evolve, Screen:
        function = Function(lambda x: [x @ values] * 2, 40, discrete=np.ones(40, bool))
        function.run(state := sampled(function), search(), Settle(), rows=300)
        found[search] = state.data.best.F[0, 0]
    assert found[Screen] == pytest.approx(values.clip(max=0).sum())
    assert found[Screen] < found[Evolve]


def test_hops_follow_a_valley_in_which_no_single_change_gains():
    def f(x):
        away = 50 * (x[:, 2] - x[:, 1]) ** 2 + 0.05 * (x[:, 1] - 7) ** 2
        return [x[:, 0] / 10 + away, 1 - x[:, 0] / 10 + away]

    function = Function(f, 3, xu=10.0, discrete=np.arange(3) == 1)
    state = function.state()
    state.add_known(function.points([[0, 0.2, 0.2], [1, 0.2, 0.2]]))
    function.run(state, Settle(), *(Hop() for _ in range(8)))
    assert np.median(function.domain.space.to_raw(state.data.best.Z)[:, 1]) == 7


def test_variations_find_a_better_ripple_and_keep_the_counts():
    def f(x):
        ripples = 0.3 * (1 - np.cos(2 * np.pi * x[:, 1])) + 0.05 * (x[:, 1] - 4) ** 2
        return [x[:, 0] + ripples, 10 - x[:, 0] + ripples]

    function = Function(f, 2, xu=10.0, discrete=np.arange(2) == 0)
    state = function.state()
    state.add_known(function.points([[0.2, 0.7], [0.8, 0.7]]))
    function.run(state, Settle(), Vary(), Vary(), Settle())
    X = function.domain.space.to_raw(state.data.best.Z)
    np.testing.assert_allclose(X[X[:, 0].argsort()], [[2, 4], [8, 4]], atol=0.1)


def test_calibration_is_asked_for_once():
    function = two_bowls()
    state = sampled(function)
    assert Calibrate().ask(state, Budget()).calibrate
    assert Calibrate().ask(state, Budget()) is None


def test_a_round_puts_linked_nodes_on_the_front_from_end_to_end():
    state = after_a_round(two_bowls())
    front = state.front
    assert lag(front.nodes).max() < 1e-3
    assert front.nodes.F.min(0).max() < 1e-6
    assert len(front.links) == len(front.nodes) - 1 >= 11
    assert state.convex
    assert not state.schedule.rough


def test_linking_twice_costs_nothing():
    function = two_bowls()
    assert function.run(after_a_round(function), Link()) == 0


@pytest.mark.parametrize("coupled", [False, True])
def test_the_review_tells_rotated_ripples_from_separable_ones(coupled):
    """Its 25 swaps catch about every other rotation, and must never raise a false alarm."""

    def verdicts(seed):
        rotation = special_ortho_group.rvs(8, random_state=seed) if coupled else np.eye(8)

        def f(x):
            return list(bowls(x) + (np.sin(3 * x @ rotation + seed) ** 2).sum(1))

        state = after_a_round(Function(f, 8, xl=-1.0, xu=2.0))
        return state.convex, state.coupled

    n_convex, n_coupled = np.sum([verdicts(seed) for seed in range(16)], axis=0)
    assert n_convex == 0
    assert n_coupled >= 4 if coupled else n_coupled == 0


def test_a_smooth_front_gets_only_a_short_look():
    function = two_bowls()
    state = after_a_round(function)
    assert 0 < function.run(state, Explore()) <= 800
    assert state.converged


def test_the_end_of_a_long_tail_is_solved():
    function = Function(lambda x: [x[:, 0], np.exp(-20 * x[:, 0]) + x[:, 1]], 2)
    state = after_a_round(function)
    assert state.data.best.F[:, 0].max() < 0.9
    function.run(state, SolveEnds())
    assert state.data.best.F[:, 0].max() > 0.995


def test_refining_finds_a_crease():
    function = Function(lambda x: [x[:, 0], np.maximum(1 - 3 * x[:, 0], 0.2 - x[:, 0] / 5)], 1)
    state = after_a_round(function)
    before = np.abs(state.front.nodes.Z - 2 / 7).min()
    function.run(state, *(phase() for _ in range(4) for phase in (Refine, Link)))
    assert np.abs(state.front.nodes.Z - 2 / 7).min() < before / 2


def test_a_box_far_too_wide_shrinks_around_the_solutions():
    function = Function(bowls, 2, xl=-1e7, xu=1e7)
    state = sampled(function)
    state.task = replace(state.task, zooms=True)
    function.run(after_a_round(function, state), Zoom())
    assert state.stage is Stage.NEW
    assert (state.domain.space.width < 1e3).all()


def test_the_ending_fills_a_coarse_front_and_spends_the_rest():
    function = two_bowls()
    state = after_a_round(function)
    ending = Settle(), Link(), Fill(), Complete(), Link(), UseUp()
    assert function.run(state, *ending, rows=400, may_stop=False) == 400
    assert len(state.front.table(state.data.scale)[0]) >= 100
    assert state.stage is Stage.DONE


@pytest.mark.parametrize("rows", [300, 3000, 30_000, np.inf])
def test_rounds_grow_and_fit_their_budget(rows):
    function, sizes = two_bowls(), []
    schedule = Schedule(function.domain)
    while size := schedule.next_round(Budget(rows), function.conditions, np.zeros(2), False):
        assert size.rows <= rows
        schedule.record(size, 4, 0, False)
        rows, sizes = rows - 5 * 4 * size.nodes, [*sizes, size.nodes]
    assert sizes == sorted(sizes)
    assert (sizes[-1] == 240) == (rows > 10_000)


def test_a_training_pickles_between_any_ask_and_tell():
    function = Function(lambda x: [*bowls(x), 0.1 - x[:, 0]], 3)
    plain = function.train(DefaultTraining(function.task(), np.random.default_rng(1)), 2000)
    training = DefaultTraining(function.task(), np.random.default_rng(1))
    while training.ask(Budget(2000 - training.state.rows, may_stop=False), function.conditions):
        training.outcome()
        training = pickle.loads(pickle.dumps(training))
        training.tell(function.reply(training.request))
    np.testing.assert_array_equal(training.outcome().front.nodes.Z, plain.front.nodes.Z)
    assert gap(plain.front.nodes.F, BOWLS) < 2

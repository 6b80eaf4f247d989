"""Small budgets: the models choose the rows and carry the set."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from support import (
    BOWLS,
    ROOT,
    Plain,
    answers,
    bowls,
    feasible_objectives,
    gap,
    learn,
    octant,
    root,
)

from pymoo_psl import ParetoSet, PSLAlgorithm
from pymoo_psl.core.points import Points
from pymoo_psl.front.graph import Front
from pymoo_psl.plans.costly_set import better_of
from pymoo_psl.surrogate.hull import failure_risk
from pymoo_psl.surrogate.sites import is_among

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::pymoo_psl.FrontWarning")


class Recorded(Plain):
    """Keeps each batch that it is given."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.batches = []

    def _evaluate(self, x, out, *args, **kwargs):
        self.batches.append(np.array(x, dtype=float))
        super()._evaluate(x, out)


def learn_from(problem, n_eval, **settings):
    return learn(problem, ("n_eval", n_eval), gradients="differences", **settings)


def wide_bowls(**kwargs):
    return Recorded(bowls, 3, 2, -1.0, 2.0, **kwargs)


@pytest.fixture(scope="module")
def run():
    problem = wide_bowls()
    result = learn_from(problem, 50)
    return np.concatenate(problem.batches), result


def test_the_set_is_far_closer_than_the_rows(run):
    rows, result = run
    assert gap(bowls(answers(result)), BOWLS) < 0.05 < 0.5 < gap(bowls(rows), BOWLS) < 5


def test_the_result_holds_only_evaluated_rows_and_none_was_paid_twice(run):
    rows, result = run
    assert len(np.unique(rows, axis=0)) == len(rows) == 50
    assert np.abs(result.X[:, None] - rows).max(2).min(1).max() < 1e-12
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)), atol=1e-12)
    assert not result.F_error.any()


def test_predictions_are_marked_and_their_errors_cover_the_truth(run, tmp_path):
    run[1].pareto_set.save(tmp_path / "set.npz")
    table = ParetoSet.load(tmp_path / "set.npz").table()
    predicted, misses = table.sources == "model", np.abs(table.F - np.transpose(bowls(table.X)))
    assert 0 < predicted.sum() < len(table)
    assert (table.F_error[predicted] > 0).all()
    assert (misses[predicted] < 3 * table.F_error[predicted]).mean() > 0.95
    assert misses[~predicted].max() < 1e-12


def test_a_query_confirms_its_answer_with_a_few_evaluations(run):
    pareto_set = pickle.loads(pickle.dumps(run[1].pareto_set))
    guess, sure = (pareto_set.best(1, {0: 0.25}, max_eval=cap) for cap in (0, None))
    assert (guess.source, guess.n_eval) == ("model", 0)
    assert sure.source == "problem"
    assert 1 <= sure.n_eval <= 6
    for answer in guess, sure:
        f0, f1 = bowls(answer.X[None])
        assert f0 <= 0.25
        assert f1 == pytest.approx(0.25, abs=2e-3)


def test_a_query_off_the_front_is_proposed_by_the_models(run):
    answer = pickle.loads(pickle.dumps(run[1].pareto_set)).best(0, {"x0": (1.5, None)})
    np.testing.assert_allclose(answer.X, [1.5, 0, 0], atol=0.05)
    assert answer.source == "problem"


def rippled(x):
    return [f + 0.1 * np.sin(23 * x + i).mean(1) for i, f in enumerate(bowls(x))]


def test_the_report_tells_good_models_from_poor_ones(run):
    good, poor = run[1].pareto_set.report(), learn_from(Plain(rippled, 4), 40).pareto_set.report()
    assert max(good.model_errors.values()) < 1e-3 < 1e-2 < min(poor.model_errors.values()) < 0.3
    assert "on unseen rows" in str(poor)
    assert poor.more_budget_helps
    assert not good.more_budget_helps


@pytest.mark.parametrize(("n_var", "n_eval"), [(1, 3), (2, 4), (5, 7), (5, 13), (150, 152)])
def test_any_budget_from_two_more_than_the_variables_is_spent_exactly(n_var, n_eval):
    problem = Plain(bowls, n_var)
    assert len(learn_from(problem, n_eval).pareto_set.table(5)) > 0
    assert problem.rows == n_eval


def test_a_smaller_budget_is_refused():
    with pytest.raises(ValueError, match=r"least that will do is \('n_eval', 7\)"):
        learn_from(Plain(bowls, 5), 6)


def test_answers_keep_to_a_curved_constraint():
    problem = Plain(lambda x: list(x.T), 2, g=lambda x: [1 - (x**2).sum(1)])
    F = feasible_objectives(problem, answers(learn_from(problem, 35), 2001))
    assert len(F) == 2001
    assert gap(F, 1.21 - np.pi / 4) < 0.3


def test_answers_keep_to_an_equality():
    problem = Plain(bowls, 3, h=lambda x: [x[:, 0] - x[:, 1] ** 2])
    X = answers(learn_from(problem, 50), 501)
    assert len(feasible_objectives(problem, X)) >= 0.99 * len(X)
    assert gap(bowls(X), BOWLS) < 3


def test_a_feasible_island_is_found_where_its_constraint_is_flat_outside():
    def island(x):
        return [np.minimum(((x - 0.8) ** 2).sum(1), 0.04) - 0.01]

    assert learn_from(Plain(lambda x: list(x.T), 2, g=island), 60).pareto_set is not None


def test_a_sloping_constraint_leads_to_its_small_feasible_region():
    def ball(x):  # a 3,000th of the box
        return [np.linalg.norm(x - 0.5, axis=1) - 1]

    assert learn_from(Plain(bowls, 5, 2, -3.0, 4.0, g=ball), 30).pareto_set is not None


@pytest.mark.parametrize("simulated", [False, True])
def test_answers_keep_out_of_where_rows_have_no_values(simulated):
    def holed(x):
        return [np.where(x[:, 0] > 0.7, np.nan, f) for f in bowls(x)]

    problem = Plain(holed, 2, g=(lambda x: [x[:, 0] - 0.7]) if simulated else None)
    F = feasible_objectives(problem, answers(learn_from(problem, 45), 1001))
    assert len(F) > 990
    assert gap(F, BOWLS) < 7  # the hole alone costs 3%


def test_the_risk_of_failure_is_the_share_of_the_way_from_the_hull_to_a_failed_row():
    Z = np.array([[0, 0], [0.5, 0], [0.5, 1], [0, 1], [0.9, 0.1]])
    rows = Points(Z, np.where(Z[:, :1] > 0.6, np.nan, Z), 2)
    risk = failure_risk(np.array([[0.3, 0.5], [0.6, 0.8], [-0.2, 0.5]]), rows)
    np.testing.assert_allclose(risk, [0, 0.25, 0], atol=1e-6)


def test_models_replace_an_evaluated_front_only_by_a_lead_of_the_size_of_their_errors():
    training = learn_from(wide_bowls(), 40).algorithm.driver.training
    fine, sharp = training.outcome(), training.view.surrogate
    unlinked = replace(fine, front=Front.of(fine.front.nodes))  # about 0.1% behind
    blunt = replace(sharp, models=tuple(replace(model, error=0.015) for model in sharp.models))
    assert better_of(unlinked, fine, sharp) is fine
    assert better_of(unlinked, fine, blunt) is unlinked


def test_useless_models_answer_with_evaluated_rows_only():
    problem = Recorded(lambda x: list(np.sin(1e4 * np.array(bowls(x)))), 8)
    result = learn_from(problem, 40)
    assert is_among(answers(result, 200), np.vstack(problem.batches)).all()


def test_worst_keeps_the_set_within_it():
    F = np.column_stack(bowls(answers(learn_from(wide_bowls(), 35, worst=[0.3, 0.6]), 501)))
    assert F.max(0) == pytest.approx([0.3, 0.6], abs=0.01)
    assert (F.max(0) <= [0.3, 0.6]).all()


@pytest.mark.parametrize("n_obj", [3, 6])
def test_many_objectives_get_answers_near_the_front(n_obj):
    result = learn_from(Plain(octant(n_obj), n_obj + 1, n_obj), 80, batch_size=8)
    radii = np.linalg.norm(octant(n_obj)(answers(result, 500)), axis=0)
    assert np.median(radii) < 1.05


@pytest.mark.parametrize("seed", [907, 910, 913])
def test_objectives_that_tie_on_a_floor_do_not_spoil_the_models(seed):
    problem = get_problem("dtlz2", n_var=6)
    F = problem.evaluate(answers(learn_from(problem, 100, seed=seed), 500))
    assert np.median(np.linalg.norm(F, axis=1)) < 1.02
    assert F.min(1).max() > 0.5


@pytest.mark.parametrize("seed", [1103, 1111])
def test_a_short_first_piece_does_not_trap_the_models(seed):
    result = learn_from(get_problem("zdt3", n_var=6), 100, seed=seed)
    assert result.F[:, 0].max() > 0.8


def test_dozens_of_variables_need_few_rows():
    assert gap(root(answers(learn_from(Plain(root, 30), 100, batch_size=10), 2001)), ROOT) < 2


def test_known_rows_outside_the_bounds_inform_but_are_no_answers():
    X = np.random.default_rng(0).uniform(-1, 2, (60, 3))
    X = X[((X < 0.2) | (X > 0.8)).any(1)]
    known = Population.new(X=X, F=np.column_stack(bowls(X)))
    result = learn_from(Plain(bowls, 3, 2, 0.2, 0.8), 5, evaluated=known)
    for rows in result.X, result.pareto_set.table().X, answers(result, 101):
        assert np.abs(rows - 0.5).max() <= 0.3 + 1e-12
    assert np.ptp(answers(result, 101), axis=1).max() < 0.03


def test_poor_models_lose_nothing_of_a_warm_start():
    starts = np.column_stack([np.linspace(0, 1, 40) ** 2, np.zeros((40, 3))])
    problem = get_problem("zdt4", n_var=4)
    result = learn_from(problem, 160, sampling=starts, batch_size=20)
    assert gap(problem.evaluate(answers(result)), ROOT) <= gap(problem.evaluate(starts), ROOT)


class Beam(Problem):
    """The best `count` is 3 and the best `grade` is "b", all along the front of `t`."""

    def __init__(self, t=None):
        variables = {"count": Integer(bounds=(0, 6)), "grade": Choice(options=list("abc"))}
        super().__init__(vars=variables | {"t": t or Real(bounds=(0, 1))}, n_obj=2)
        self.seen = []

    def _evaluate(self, rows, out, *args, **kwargs):
        self.seen += [tuple(row.values()) for row in rows]
        cost = np.array([0.05 * (x["count"] - 3) ** 2 + 0.2 * (x["grade"] != "b") for x in rows])
        t = np.array([x["t"] for x in rows], dtype=float)
        out["F"] = np.column_stack([t**2 + cost, (1 - t) ** 2 + cost])


def test_mixed_variables_get_the_right_choices():
    problem = Beam()
    X = answers(learn(problem, ("n_eval", 50)), 2001)
    assert len(set(problem.seen)) == 50
    assert gap(problem.evaluate(X), BOWLS) < 0.2


def test_a_small_space_is_exhausted_without_a_repeat():
    problem = Beam(Binary())
    result = learn(problem, ("n_eval", 100))
    assert len(set(problem.seen)) == len(problem.seen) == 42
    assert sorted(result.F.tolist()) == [[0, 1], [1, 0]]


def test_a_solution_that_was_evaluated_is_not_shown_as_predicted():
    problem = Recorded(root, 3)
    table = learn_from(problem, 30).pareto_set.table()
    was_evaluated = (table.X[:, None] == np.concatenate(problem.batches)).all(2).any(1)
    assert was_evaluated.any()
    assert (table.sources[was_evaluated] != "model").all()


def test_batches_are_full_and_cost_little():
    problem = wide_bowls()
    result = learn_from(problem, 48, batch_size=8)
    assert [len(batch) for batch in problem.batches] == [8] * 6
    assert gap(bowls(answers(result)), BOWLS) < 0.1


def test_a_batch_as_large_as_the_budget_still_leaves_rows_to_the_models():
    problem = wide_bowls()
    learn_from(problem, 40, batch_size=100)
    assert [len(batch) for batch in problem.batches] == [10] * 4


def test_results_may_come_late_partly_or_never():
    problem, rng, out = wide_bowls(), np.random.default_rng(0), []
    algorithm = PSLAlgorithm(batch_size=4).setup(problem, termination=("n_eval", 60), seed=1)
    while algorithm.has_next():
        asked = algorithm.ask()
        algorithm.evaluator.eval(problem, asked)
        out += [one for one in asked if rng.random() > 0.1]
        rng.shuffle(out)
        if back := out[2:]:
            algorithm.tell(Population.create(*back))
        out = out[:2]
    rows = np.concatenate(problem.batches)
    assert len(np.unique(rows, axis=0)) == len(rows) <= 60
    assert gap(bowls(answers(algorithm.result())), BOWLS) < 0.2


def test_pickling_and_looking_leave_the_course_of_a_run_unchanged():
    whole = learn_from(wide_bowls(), 24, batch_size=4)
    algorithm = PSLAlgorithm(gradients="differences", batch_size=4)
    algorithm.setup(wide_bowls(), termination=("n_eval", 24), seed=1)
    while algorithm.has_next():
        algorithm.next()
        if algorithm.n_gen == 4:
            assert algorithm.pareto_set is not None
        algorithm = pickle.loads(pickle.dumps(algorithm))
    np.testing.assert_array_equal(answers(algorithm.result(), 99), answers(whole, 99))


def test_costly_needs_no_budget():
    problem = wide_bowls()
    result = minimize(problem, PSLAlgorithm(costly=True, batch_size=10), seed=1)
    assert problem.rows == 100
    assert gap(bowls(answers(result)), BOWLS) < 0.05


def test_accurate_models_hand_a_larger_budget_over():
    problem, activities = wide_bowls(), []
    algorithm = PSLAlgorithm(callback=lambda a: activities.append(a.driver.activity))
    result = minimize(problem, algorithm, ("n_eval", 1500), seed=1)
    modelled = [len(b) for b, a in zip(problem.batches, activities, strict=False) if a == "model"]
    assert 100 < sum(modelled) < 200
    assert problem.rows == 1500
    assert gap(bowls(answers(result)), BOWLS) < 0.02

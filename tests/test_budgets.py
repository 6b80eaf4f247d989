import time

import numpy as np
import pytest
from pymoo.optimize import minimize
from pymoo.problems import get_problem as pymoo_problem
from pymoo.termination import get_termination
from pymoo.termination.collection import TerminationCollection
from pymoo.termination.default import DefaultMultiObjectiveTermination
from support import BOWLS, ROOT, Plain, answers, bowls, gap, learn, learn_cheaply, octant, root

from pymoo_psl import FrontWarning, PSLAlgorithm

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")


@pytest.mark.parametrize("budget", [200, 333, 1000, 2501, 9999])
@pytest.mark.parametrize("f", [root, octant(3)])
def test_every_row_counts_and_the_budget_is_spent_exactly(f, budget):
    problem = Plain(f, 10, len(f(np.zeros((1, 10)))))
    result = (learn if budget < 300 else learn_cheaply)(problem, ("n_eval", budget))
    assert problem.rows == result.algorithm.evaluator.n_eval == budget
    assert result.pareto_set.report().n_eval == budget


def test_rows_count_on_an_exact_route_too():
    problem, rows = pymoo_problem("zdt1"), []
    evaluate = problem._evaluate
    problem._evaluate = lambda x, out: (rows.append(len(x)), evaluate(x, out))
    result = learn(problem, ("n_eval", 1500))
    assert result.gradient_route == "autograd"
    assert sum(rows) == result.algorithm.evaluator.n_eval == 1500


@pytest.mark.parametrize(("f", "box", "best"), [(root, (0, 1), ROOT), (bowls, (-2, 3), BOWLS)])
@pytest.mark.parametrize("seed", range(3))
def test_a_thousand_evaluations_suffice_for_ten_variables(f, box, best, seed):
    result = (learn_cheaply if seed else learn)(Plain(f, 10, 2, *box), ("n_eval", 1000), seed)
    assert gap(f(answers(result)), best) < 1
    assert len(result.X) >= 100


@pytest.mark.parametrize(
    ("n_gen", "most"), [(5, 20), (10, 1), (20, 0.02), (50, 0.01), (200, 0.004)]
)
def test_a_generation_budget_is_used_in_full(n_gen, most):
    calls = []
    result = minimize(
        Plain(root, 5), PSLAlgorithm(), ("n_gen", n_gen), seed=1, callback=calls.append
    )
    assert len(calls) == n_gen == result.algorithm.n_gen - 1
    assert gap(root(answers(result)), ROOT) < most


def test_a_time_budget_is_planned_from_the_cost_of_a_row(monkeypatch):
    problem = Plain(root, 5)
    monkeypatch.setattr(time, "time", lambda: 1.0 + problem.rows)  # a second per row
    result = learn(problem, ("time", "01:00:00"))
    assert 2700 < problem.rows <= 3600
    assert gap(root(answers(result)), ROOT) < 0.01


@pytest.mark.parametrize(
    "termination",
    [
        DefaultMultiObjectiveTermination(n_max_evals=3000),
        TerminationCollection(get_termination("n_gen", 999), get_termination("n_eval", 3000)),
    ],
)
def test_limits_inside_other_terminations_hold(termination):
    problem = Plain(root, 5)
    result = learn(problem, termination)
    assert problem.rows <= 3000
    assert gap(root(answers(result)), ROOT) < 0.05


@pytest.mark.parametrize(("budget", "least"), [(("n_eval", 11), 12), (("n_gen", 2), 5)])
def test_a_budget_too_small_is_refused_with_the_least_that_does(budget, least):
    problem = Plain(root, 10)
    with pytest.raises(ValueError, match=f"too small.*'{budget[0]}', {least}"):
        learn(problem, budget)
    assert problem.rows == 0
    assert learn(problem, (budget[0], least)).pareto_set is not None


@pytest.mark.parametrize(
    ("kind", "totals", "costly"),
    [
        ("n_eval", (500, 1500, 6000), False),
        ("n_gen", (8, 24, 90), False),
        ("n_eval", (20, 80, 30_000), None),
    ],
)
def test_a_finished_run_extends_twice_and_improves(kind, totals, costly):
    problem, gaps = Plain(octant(3), 6, 3), []
    algorithm = PSLAlgorithm(costly=costly).setup(problem, termination=(kind, totals[0]), seed=1)
    for total in totals:
        algorithm.termination = get_termination(kind, total)
        result = minimize(problem, algorithm, copy_algorithm=False)
        assert total == {"n_eval": problem.rows, "n_gen": algorithm.n_gen - 1}[kind]
        gaps.append(gap(octant(3)(answers(result)), 1.1**3 - np.pi / 6))
    assert gaps[0] > gaps[1] > gaps[2]


@pytest.mark.parametrize("as_given", [lambda result: result.pop, lambda result: result.X])
def test_a_warm_start_keeps_what_an_earlier_run_found(as_given):
    problem = pymoo_problem("zdt4")
    warm = learn(problem, ("n_eval", 1000), sampling=as_given(learn(problem)))
    cold = learn(problem, ("n_eval", 1000))
    assert gap(problem.evaluate(answers(warm)), ROOT) < 0.1 < gap(cold.F, ROOT)


@pytest.mark.parametrize("name", ["zdt4", "dtlz3", "mw1", "ctp4", "kursawe"])
def test_a_run_that_met_several_optima_never_calls_more_budget_useless(name):
    assert learn(pymoo_problem(name), ("n_eval", 12_000)).pareto_set.report().more_budget_helps


def test_a_run_that_is_far_from_converged_says_so():
    with pytest.warns(FrontWarning, match="not converged|single point"):
        result = learn_cheaply(pymoo_problem("dtlz3"), ("n_eval", 1500))
    assert result.pareto_set.report().more_budget_helps


@pytest.mark.filterwarnings("error")
def test_a_converged_run_warns_of_nothing():
    assert not learn(Plain(root, 5)).pareto_set.report().more_budget_helps

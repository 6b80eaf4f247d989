"""Ask and tell, with results that come back changed, late, partly or never."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination
from pymoo.optimize import minimize
from pymoo.problems import get_problem as pymoo_problem
from support import BOWLS, Plain, answers, bowls, gap, learn, nsga2_rows

from pymoo_psl import PSLAlgorithm

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")


def started(termination=("n_eval", 1200), **settings):
    problem = Problem(n_var=3, n_obj=2, xl=-2, xu=3)
    return PSLAlgorithm(costly=False, **settings).setup(problem, termination=termination, seed=1)


def evaluated(rows):
    return rows.set("F", np.column_stack(bowls(rows.get("X"))))


def finished(algorithm, change=lambda rows: rows):
    while algorithm.has_next():
        algorithm.tell(infills=evaluated(change(algorithm.ask())))
    return checked(algorithm.result())


def checked(result):
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)), atol=1e-12)
    return result


def shuffled(rows):
    return rows[np.random.default_rng(0).permutation(len(rows))]


@pytest.mark.parametrize(
    "change",
    [
        shuffled,
        lambda rows: Population.new(X=shuffled(rows).get("X")),
        lambda rows: rows.set("X", shuffled(rows).get("X")),
    ],
)
def test_the_order_of_told_rows_does_not_matter(change):
    assert finished(started(), change).X.tobytes() == finished(started()).X.tobytes()


@pytest.mark.parametrize("anew", [False, True])
@pytest.mark.parametrize(
    ("rounded", "most"),
    [(np.float32, 0.1), (lambda X: X.round(3), 0.2), (lambda X: np.round(4 * X) / 4, 4.8)],
)
def test_a_rounded_row_is_the_design(rounded, most, anew):
    """The best rows on the grid of quarters leave a gap of 4.74%."""

    def change(rows):
        X = rounded(rows.get("X")).astype(float)
        return shuffled(Population.new(X=X) if anew else rows.set("X", X))

    result = finished(started(("n_eval", 3000)), change)
    np.testing.assert_array_equal(result.X, rounded(result.X))
    assert gap(bowls(answers(result)), BOWLS) < most


@pytest.mark.parametrize("anew", [False, True])
def test_rows_that_were_never_asked_for_are_refused_and_nothing_is_lost(anew):
    algorithm = started()
    rows = algorithm.ask()
    X = rows.get("X")
    X[-1] = 1.000_001 - X[-1] + 4
    foreign = Population.new(X=X) if anew else pickle.loads(pickle.dumps(rows)).set("X", X)
    with pytest.raises(ValueError, match="never asked for"):
        algorithm.tell(infills=evaluated(foreign))
    algorithm.tell(infills=evaluated(rows))
    assert finished(algorithm).X.tobytes() == finished(started()).X.tobytes()


def test_rows_told_one_by_one_or_twice_give_the_same_run():
    algorithm, whole = started(("n_gen", 14)), started(("n_gen", 14))
    expected = finished(whole).X
    while algorithm.has_next():
        rows = algorithm.ask()
        algorithm.tell(infills=evaluated(rows[:1])[0])
        evaluated(rows[: len(rows) // 2 + 1])
        algorithm.tell(infills=rows)
        algorithm.tell(infills=evaluated(rows))
    assert algorithm.evaluator.n_eval == whole.evaluator.n_eval
    assert algorithm.result().X.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("batch_size", "workers", "lost"), [(1, 4, 0.1), (8, 20, 0), (None, 30, 0), (None, 30, 0.1)]
)
def test_results_may_come_late_or_never(batch_size, workers, lost):
    algorithm, rng = started(batch_size=batch_size), np.random.default_rng(0)
    running, asked, told = [], 0, 0
    while algorithm.has_next() or running:
        if algorithm.has_next() and len(running) < workers:
            rows = algorithm.ask()
            assert 0 < len(rows) <= (batch_size or np.inf)
            asked += len(rows)
            running += [row for row in evaluated(rows) if rng.random() >= lost]
        else:
            back = [running.pop(rng.integers(min(len(running), 3))) for _ in running[:4:2]]
            algorithm.tell(infills=Population.create(*back))
            told += len(back)
    result = checked(algorithm.result())
    assert asked == 1200
    assert told == algorithm.evaluator.n_eval == result.pareto_set.report().n_eval
    assert result.pareto_set.report().n_failed == 0
    rival = gap(bowls(nsga2_rows(Plain(bowls, 3, 2, -2, 3), 1200)), BOWLS)
    assert gap(bowls(answers(result)), BOWLS) < (rival / 2 if lost else 0.5)


@pytest.mark.parametrize(("batch_size", "workers"), [(1, 4), (4, 8)])
def test_models_choose_other_rows_than_those_that_are_late_or_lost(batch_size, workers):
    algorithm, rng = PSLAlgorithm(batch_size=batch_size), np.random.default_rng(0)
    algorithm.setup(Problem(n_var=3, n_obj=2, xl=-1, xu=2), termination=("n_eval", 40), seed=1)
    running, asked = [], []
    while algorithm.has_next() or running:
        if algorithm.has_next() and len(running) < workers:
            rows = evaluated(algorithm.ask())
            asked += map(tuple, rows.get("X"))
            running += [row for row in rows if rng.random() > 0.15]
        else:
            algorithm.tell(infills=running.pop(rng.integers(len(running))))
    assert len(set(asked)) == len(asked) == 40
    assert gap(bowls(answers(checked(algorithm.result()))), BOWLS) < 0.1


def test_without_a_termination_ask_keeps_giving_rows():
    algorithm, converged = started(NoTermination()), learn(Plain(bowls, 3, 2, -2, 3))
    while algorithm.evaluator.n_eval < 1.5 * converged.problem.rows:
        assert algorithm.has_next()
        rows = algorithm.ask()
        assert len(rows)
        algorithm.tell(infills=evaluated(rows))
    assert gap(bowls(answers(checked(algorithm.result()))), BOWLS) < 0.01


@pytest.mark.parametrize(("name", "batch_size"), [("welded_beam", 1), ("zdt1", 7)])
def test_a_batch_size_splits_the_generations_and_changes_nothing_else(name, batch_size):
    problem, calls, counts = pymoo_problem(name), [], [0]
    whole = learn(problem, ("n_eval", 900), costly=False)
    problem.callback = lambda X, out: calls.append(len(X))

    def count(algorithm):
        assert len(algorithm.opt) and len(algorithm.off) <= batch_size  # noqa: PT018
        counts.append(algorithm.evaluator.n_eval)

    algorithm = PSLAlgorithm(batch_size=batch_size, costly=False)
    split = minimize(problem, algorithm, ("n_eval", 900), seed=1, callback=count)
    assert max(calls) == max(b - a for a, b in pairwise(counts)) == batch_size
    assert split.gradient_route == whole.gradient_route
    np.testing.assert_allclose(split.F, whole.F, rtol=1e-4)


def test_generations_of_a_given_size_are_a_budget_of_rows():
    problem = Plain(bowls, 3, 2, -2, 3)
    result = learn(problem, ("n_gen", 150), batch_size=8, costly=False)
    assert result.algorithm.n_gen - 1 == 150
    assert 900 < problem.rows <= 1200
    assert gap(bowls(answers(result)), BOWLS) < 0.1

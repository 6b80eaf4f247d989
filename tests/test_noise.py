"""Noisy problems: honest values, honest errors, and limits that hold."""

import pickle

import numpy as np
import pytest
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Integer, Real
from support import BOWLS, Plain, answers, bowls, gap, learn

from pymoo_psl import PSLAlgorithm

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::pymoo_psl.FrontWarning")


class Noisy(Plain):
    """Two bowls. `sizes(x)` gives the noise of each objective, and of the constraint if any."""

    def __init__(self, sizes, g=None):
        super().__init__(bowls, 2, 2, -0.5, 1.5, g=g)
        self.sizes, self.rng = sizes, np.random.default_rng(0)

    def _evaluate(self, x, out, *args, **kwargs):
        super()._evaluate(x, out)
        noise = self.sizes(x) * self.rng.standard_normal((len(x), 2 + self.n_ieq_constr))
        out["F"] = out["F"] + noise[:, :2]
        if self.n_ieq_constr:
            out["G"] = out["G"] + noise[:, 2:]


def even(x):
    return 0.05


def growing(x):
    return 0.005 + 0.1 * x[:, :1].clip(0) ** 2


def misses(solutions):
    return np.column_stack(bowls(solutions.X)) - solutions.F


@pytest.fixture(scope="module", params=[(even, ("n_eval", 300)), (growing, None)])
def run(request):
    return learn(Noisy(request.param[0]), request.param[1])


def test_the_set_is_close_to_the_true_front(run):
    assert gap(bowls(answers(run)), BOWLS) < 0.5


def test_values_are_not_lucky_and_errors_have_the_right_size(run):
    for solutions in run, run.pareto_set.table():
        assert abs(misses(solutions).mean()) < 0.2 * 0.05
        assert 0.3 < np.sqrt(np.mean((misses(solutions) / solutions.F_error) ** 2)) < 2


def test_limits_truly_hold_and_cost_little(run):
    limits = np.linspace(0.05, 0.9, 20)
    found = [run.pareto_set.best(1, {0: limit}) for limit in limits]
    f0, f1 = bowls(np.array([one.X for one in found]))
    assert (f0 <= limits).mean() >= 0.9
    assert np.mean(f1 - (1 - np.sqrt(limits)) ** 2) < 0.03
    assert {one.source for one in found} == {"model"}


def test_the_report_gives_the_noise(run):
    along = np.broadcast_to(run.problem.sizes(np.array([[0.5], [1.0]])), (2, 1))
    sizes = np.array([run.pareto_set.report().noise[name] for name in ("f0", "f1")])
    assert ((0.8 * along[0] < sizes) & (sizes < 1.2 * along[1])).all()


def test_a_noisy_constraint_holds():
    problem = Noisy(even, g=lambda x: [x[:, 0] - 0.6])
    result = learn(problem, ("n_eval", 300), batch_size=10)
    assert problem.rows == 300
    for X in result.X, answers(result, 501):
        assert (X[:, 0] <= 0.6).mean() >= 0.95
        assert X[:, 0].max() > 0.55


def test_an_exact_objective_beside_a_noisy_one_stays_exact():
    result = learn(Noisy(lambda x: np.array([0, 0.05])), ("n_eval", 100), batch_size=5)
    assert np.abs(misses(result)[:, 0]).max() < 1e-12
    assert not result.F_error[:, 0].any()
    assert result.F_error[:, 1].all()


def test_noise_is_noticed_where_models_were_not_wanted():
    result = learn(Noisy(even), ("n_eval", 250), costly=False, batch_size=10)
    assert result.F_error.all()


def test_a_rugged_but_exact_problem_is_not_taken_for_noisy():
    problem = Plain(lambda x: [f + 0.05 * np.sin(1e9 * x).sum(1) for f in bowls(x)], 2)
    result = learn(problem, ("n_eval", 40), batch_size=4)
    assert not result.pareto_set.report().noise
    assert not result.F_error.any()


class Mixed(Problem):
    def __init__(self, t):
        super().__init__(vars={"t": t, "grade": Choice(options=list("abc"))}, n_obj=2)
        self.rng = np.random.default_rng(0)

    def truth(self, rows):
        t, cost = np.array([(x["t"] / 40, 0.15 * (x["grade"] != "b")) for x in rows]).T
        return np.column_stack([t**2 + cost, (1 - t) ** 2 + cost])

    def _evaluate(self, rows, out, *args, **kwargs):
        out["F"] = self.truth(rows) + self.rng.normal(0, 0.05, (len(rows), 2))


@pytest.mark.parametrize("t", [Real(bounds=(0, 40)), Integer(bounds=(0, 40))])
def test_a_mixed_design_gets_the_right_choice(t):
    problem = Mixed(t)
    result = learn(problem, ("n_eval", 250), batch_size=10)
    assert gap(problem.truth(answers(result, 501)), BOWLS) < 3
    assert np.sqrt(np.mean((problem.truth(result.X) - result.F) ** 2)) < 0.025


def test_a_pickled_noisy_run_resumes_exactly():
    algorithm = PSLAlgorithm(batch_size=10).setup(Noisy(even), termination=("n_eval", 80), seed=1)
    for _ in range(6):
        algorithm.next()
    twin = pickle.loads(pickle.dumps(algorithm))
    np.testing.assert_array_equal(algorithm.run().F, twin.run().F)

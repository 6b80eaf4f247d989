"""`PSLAlgorithm.paper`: the hypervolume paper's network, optimiser and budget."""

import pickle

import numpy as np
import pytest
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.problems import get_problem as pymoo_problem

from pymoo_psl import PSLAlgorithm, get_problem
from pymoo_psl.indicators import hypervolume
from pymoo_psl.scalarizations import HV1, HV2

METHODS = ("hv1", "hv2", "tche", "ls", "epo")
UNIT_SCALE = {"ideal": [0, 0], "nadir": [1, 1]}
ANGLES = np.linspace(0, np.pi / 2, 60)[:, None]


class Bowls(Problem):
    """Plain NumPy, without gradients. The front is sqrt(f0) + sqrt(f1) = 1, with HV 12.083."""

    def __init__(self):
        super().__init__(n_var=2, n_obj=2, xl=-1, xu=2)
        self.n_rows = 0

    def _evaluate(self, X, out):
        self.n_rows += len(X)
        out["F"] = np.column_stack([(X**2).mean(1), ((X - 1) ** 2).mean(1)])


def at_even_angles(problem, result):
    return problem.evaluate(result.pareto_set.network.decode(ANGLES))


def test_hv1_reaches_the_printed_hypervolume_on_zdt1():
    problem = get_problem("zdt1")
    learned = minimize(problem, PSLAlgorithm.paper("hv1"), seed=1).pareto_set
    F = problem.evaluate(learned.predict(learned.even_weights(60)))
    assert hypervolume(F, [3.5, 3.5]) >= 11.75
    shapes = [layer.weight.shape for layer in learned.network.layers]
    assert shapes == [(1, 64), (64, 64), (64, 64), (64, 5)]


@pytest.mark.parametrize(
    ("method", "seeds", "printed"), [("hv1", [10], 12.18), ("epo", range(5), 11.96)]
)
def test_no_collapse_onto_the_sigmoids_tail(method, seeds, printed):
    problem = get_problem("re24")
    front = problem.pareto_front()
    for seed in seeds:
        F = at_even_angles(problem, minimize(problem, PSLAlgorithm.paper(method), seed=seed))
        assert hypervolume((F - front.min(0)) / np.ptp(front, axis=0), [3.5] * 2) > printed - 0.01


@pytest.mark.parametrize(("method", "steps"), [("epo", 100), ("ls", 1000)])
def test_takes_the_papers_steps_and_batch(method, steps):
    batches = []
    algorithm = PSLAlgorithm.paper(method, **UNIT_SCALE)
    minimize(
        get_problem("vlmop1"),
        algorithm,
        seed=1,
        callback=lambda a: batches.append(a.evaluator.n_eval),
    )
    assert np.count_nonzero(np.diff(batches) == 256) == steps


@pytest.mark.parametrize("method", METHODS)
def test_small_budget_on_a_numpy_problem_gives_a_front(method):
    problem = Bowls()
    result = minimize(problem, PSLAlgorithm.paper(method), ("n_eval", 2000), seed=1)
    assert 1800 < problem.n_rows == result.algorithm.evaluator.n_eval <= 2000
    assert np.allclose(problem.evaluate(result.X), result.F, atol=1e-6)
    # The front's best single point has 3.25 ** 2 = 10.56.
    assert hypervolume(result.F, [3.5, 3.5]) > 11.2
    first, second = problem.evaluate(result.pareto_set.predict(np.eye(2)))
    assert first[0] < second[0]
    assert second[1] < first[1]


def test_three_objectives_approach_the_front():
    problem = get_problem("lqr3")
    result = minimize(problem, PSLAlgorithm.paper("hv2"), ("n_gen", 200), seed=1)
    best = hypervolume(problem.pareto_front(), [3.5] * 3)
    assert hypervolume(result.F, [3.5] * 3) > 0.93 * best


def test_tchebycheff_equalises_the_weighted_objectives():
    problem = get_problem("vlmop1")
    result = minimize(problem, PSLAlgorithm.paper("tche", **UNIT_SCALE), ("n_gen", 400), seed=1)
    terms = at_even_angles(problem, result) * np.hstack([np.cos(ANGLES), np.sin(ANGLES)])
    assert np.abs(terms[:, 0] - terms[:, 1])[10:-10].max() < 0.05


def test_farther_reference_point_sends_more_directions_to_the_ends():
    problem, at_ends = get_problem("vlmop1"), []
    for offset in (0.0, 1.0):
        algorithm = PSLAlgorithm.paper(HV1(offset=offset), **UNIT_SCALE)
        F = at_even_angles(problem, minimize(problem, algorithm, ("n_gen", 300), seed=1))
        at_ends.append((F.max(1) > 0.6).sum())
    assert at_ends[1] > 1.5 * at_ends[0]


@pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")
def test_clipping_limits_the_length_of_a_step():
    def step_length(clip):
        algorithm = PSLAlgorithm.paper(HV2(clip=clip), rate=0.01, **UNIT_SCALE)
        algorithm.setup(get_problem("vlmop2"), termination=("n_gen", 1000), seed=1)
        parameters = []
        for _ in range(32):  # until the rate has risen to its peak
            algorithm.next()
            parts = algorithm.result().network.parameters()
            parameters.append(np.concatenate([part.detach().numpy().ravel() for part in parts]))
        return np.linalg.norm(parameters[-1] - parameters[-2])

    assert step_length(0.5) == pytest.approx(0.01 * 0.5, rel=1e-2)
    assert step_length(2.0) == pytest.approx(0.01 * 2.0, rel=1e-2)


def test_constraints_hold_in_the_result():
    problem = pymoo_problem("bnh")
    result = minimize(problem, PSLAlgorithm.paper("tche"), ("n_eval", 20_000), seed=1)
    assert len(result.X) > 50
    assert (problem.evaluate(result.X)[1] <= 0).all()


@pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")
@pytest.mark.parametrize("n", [5, 6, 13, 60])
@pytest.mark.parametrize("scale", [{}, UNIT_SCALE])
def test_n_gen_gives_that_many_generations(n, scale):
    seen = []
    algorithm = PSLAlgorithm.paper(**scale)
    result = minimize(
        Bowls(), algorithm, ("n_gen", n), seed=1, callback=lambda a: seen.append(a.n_gen)
    )
    assert seen == list(range(1, n + 1))
    assert result.algorithm.driver.training.finished


def test_time_budget_ends_in_a_finished_result():
    result = minimize(Bowls(), PSLAlgorithm.paper(), ("time", 1), seed=1)
    assert np.allclose(Bowls().evaluate(result.X), result.F, atol=1e-6)
    assert len(result.X) > 1


@pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")
def test_every_generation_can_be_read_and_resumed():
    problem, copies, activities = Bowls(), [], set()
    algorithm = PSLAlgorithm.paper().setup(problem, termination=("n_gen", 16), seed=1)
    while algorithm.has_next():
        algorithm.next()
        copies.append(pickle.dumps(algorithm))
        activities.add(algorithm.driver.activity)
        X, F = algorithm.opt.get("X", "F")
        assert np.allclose(problem.evaluate(X), F, atol=1e-5)
        so_far = algorithm.result()
        assert np.allclose(problem.evaluate(so_far.X), so_far.F, atol=1e-5)
    assert activities >= {"survey", "train", "table", "link"}
    for copy in copies:
        assert np.array_equal(pickle.loads(copy).run().X, algorithm.result().X)


def test_ask_and_tell_counts_the_rows_told():
    problem = Bowls()
    described = Problem(n_var=2, n_obj=2, xl=-1, xu=2)
    algorithm = PSLAlgorithm.paper("tche").setup(described, termination=("n_eval", 2000), seed=1)
    while algorithm.has_next():
        infills = algorithm.ask()
        infills.set("F", problem.evaluate(infills.get("X")))
        algorithm.tell(infills=infills)
    assert problem.n_rows <= 2000
    assert hypervolume(algorithm.result().F, [3.5, 3.5]) > 11.2


def test_failed_rows_stay_out_of_the_result():
    class Failing(Bowls):
        def _evaluate(self, X, out):
            super()._evaluate(X, out)
            out["F"][3::10] = np.nan

    result = minimize(Failing(), PSLAlgorithm.paper("tche"), ("n_eval", 10_000), seed=1)
    assert np.isfinite(result.F).all()
    assert hypervolume(result.F, [3.5, 3.5]) > 11.2

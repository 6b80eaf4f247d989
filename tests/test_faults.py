"""Simulations fail, round and add noise."""

import numpy as np
import pytest
from pymoo.constraints.as_obj import ConstraintsAsObjective
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.termination import TerminateIfAny
from pymoo.problems import get_problem as pymoo_problem
from pymoo.termination import get_termination
from pymoo.termination.cv import ConstraintViolationTermination
from pymoo.termination.default import DefaultMultiObjectiveTermination
from pymoo.termination.ftol import MultiObjectiveSpaceTermination
from pymoo.termination.robust import RobustTermination
from pymoo.termination.xtol import DesignSpaceTermination
from support import BOWLS, ROOT, Plain, answers, bowls, gap, learn, learn_cheaply, nsga2_rows, root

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
    result = learn_cheaply(problem)
    assert result.pareto_set.report().n_failed == f.count
    np.testing.assert_allclose(result.F, TRUSS.evaluate(result.X))
    assert truss_gap(answers(result)) < 0.1


@pytest.mark.parametrize("marker", [np.nan, 1e12])
@pytest.mark.parametrize("edge", [2.5, 1.5])
def test_a_failing_region_is_avoided(marker, edge):
    problem, f = failing_truss(lambda x: x[:, 2] > edge, marker)
    result = learn_cheaply(problem)
    assert result.pareto_set.report().n_failed == f.count > 0
    assert truss_gap(answers(result)) < 0.1


def test_a_failing_region_across_the_front_is_a_hole():
    def f(x):
        return [np.where(np.abs(x[:, 0] - 0.5) < 0.1, np.nan, values) for values in root(x)]

    learned = learn_cheaply(Plain(f, 4)).pareto_set
    X = learned.predict(np.linspace([0, 1], [1, 0], 2000))
    assert 0.1 <= np.abs(X[:, 0] - 0.5).min() < 0.105
    assert learned.report().n_pieces == 2


@pytest.mark.parametrize("marker", [np.nan, np.inf, 1e12])
@pytest.mark.parametrize("budget", [None, ("n_eval", 300), ("n_gen", 6)])
def test_if_every_evaluation_fails_a_warning_says_so(marker, budget):
    with pytest.warns(FrontWarning, match="evaluations failed"):
        result = learn_cheaply(failing_truss(lambda x: x[:, 0] > 0, marker)[0], budget)
    assert result.X is result.pareto_set is None


@pytest.mark.parametrize("marker", [np.nan, 1e10])
def test_failures_in_a_costly_run_are_counted_and_are_never_answers(marker):
    problem, f = failing_truss(lambda x: x[:, 2] > 2.2, marker)
    result = learn(problem, ("n_eval", 40))
    assert result.pareto_set.report().n_failed == f.count > 0
    np.testing.assert_allclose(result.F, TRUSS.evaluate(result.X))
    assert truss_gap(answers(result)) < 0.5
    with pytest.warns(FrontWarning, match="All 20 evaluations failed"):
        assert learn(failing_truss(lambda x: x[:, 0] > 0, marker)[0], ("n_eval", 20)).X is None


def test_large_round_values_that_are_real_are_kept():
    result = learn_cheaply(Plain(lambda x: [1e12 * values for values in root(x)], 4))
    assert result.pareto_set.report().n_failed == 0
    np.testing.assert_allclose(result.pareto_set.nadir, 1e12)


def six_digits(F, rng):
    return np.array([[float(f"{value:.6g}") for value in row] for row in F])


SPOILERS = {
    "six digits": six_digits,
    "three decimals": lambda F, rng: np.round(F, 3),
    "float32": lambda F, rng: np.float32(F),
    "noise": lambda F, rng: F * (1 + 1e-5 * rng.standard_normal(np.shape(F))),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize(("f", "box", "best"), [(root, (0, 1), ROOT), (bowls, (-1, 2), BOWLS)])
def test_rounding_and_noise_leave_the_front_better_than_nsga2s(spoiler, f, box, best):
    rng = np.random.default_rng(0)
    problem = Plain(lambda x: list(SPOILERS[spoiler](f(x), rng)), 5, 2, *box)
    result = learn_cheaply(problem, ("n_eval", 10_000))
    assert result.pareto_set.difference_step > 1e-5
    assert gap(f(answers(result)), best) <= gap(f(nsga2_rows(problem, 10_000)), best)


@pytest.mark.parametrize("marker", [9999, -9999, np.finfo(np.float32).max])
def test_other_usual_markers_count_as_failures(marker):
    def f(x):
        first, second = root(x)
        return [np.where(x[:, 1] > 0.6, marker, first), second]

    assert gap(root(answers(learn_cheaply(Plain(f, 4)))), ROOT) < 0.004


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
        result = learn_cheaply(Plain(bowls, 3, 2, -1, 2), ("n_eval", 2000), **settings)
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)))


@pytest.mark.parametrize("price", [9999, 20_000, 1e6, 2.5e9, -50_000])
@pytest.mark.parametrize("running_cost", [0, 1])
def test_a_round_price_on_the_front_is_kept(price, running_cost):
    def f(x):
        bought = x[:, 0] > 0.7
        cost = np.where(bought, price, running_cost * x[:, 1])
        return [cost, 1 + x[:, 2] ** 2 - x[:, 1] - 5 * np.sign(price) * bought]

    result = learn_cheaply(Plain(f, 3), ("n_eval", 3000))
    assert result.pareto_set.report().n_failed == 0
    assert result.F[result.F[:, 0] == price, 1].min() == pytest.approx(
        -5 * np.sign(price), abs=0.01
    )


def test_a_price_list_of_round_numbers_is_no_failure():
    def f(x):
        level = np.floor(4.99 * x[:, 0])
        return [1e6 * (1 + level), 1e6 * (5 - level)]

    result = learn_cheaply(Plain(f, 2), ("n_eval", 1000))
    assert result.pareto_set.report().n_failed == 0
    assert len(np.unique(result.F, axis=0)) == 5


@pytest.mark.parametrize("margin", [-10_000, -1e10])
def test_a_constraint_may_hold_by_a_round_margin(margin):
    problem = Plain(bowls, 3, 2, -1, 2, g=lambda x: [np.where(x[:, 0] > 1.2, x[:, 0], margin)])
    result = learn_cheaply(problem, ("n_eval", 3000))
    assert result.pareto_set.report().n_failed == 0
    assert gap(bowls(answers(result)), BOWLS) < 0.01


@pytest.mark.parametrize("penalty", [1e5, 1e6, 1e10])
@pytest.mark.parametrize("columns", [[0], [0, 1]])
def test_a_penalty_beside_the_front_spoils_neither_scale_nor_gradients(penalty, columns):
    def f(x):
        F = np.column_stack(bowls(x))
        F[np.ix_(x[:, 0] > x[:, 1] + 0.01, columns)] = penalty
        return list(F.T)

    result = learn_cheaply(Plain(f, 3, 2, -1, 2))
    np.testing.assert_allclose(result.pareto_set.nadir, 1, atol=0.02)
    assert gap(bowls(answers(result)), BOWLS) < 0.01


@pytest.mark.parametrize(
    ("unsimulated", "second_constraint"), [(np.nan, False), (np.inf, True), (1e10, True)]
)
def test_unsimulated_rows_lead_to_a_tiny_feasible_region(unsimulated, second_constraint):
    def excess(x):
        return np.abs(x - 0.5).max(1) - 0.6

    def f(x):
        return [np.where(excess(x) > 0, unsimulated, values) for values in bowls(x)]

    def g(x):
        return [excess(x), np.where(excess(x) > 0, unsimulated, -1.0)][: 1 + second_constraint]

    result = learn_cheaply(Plain(f, 6, 2, -4, 4, g=g), ("n_eval", 8000))
    assert result.pareto_set.report().n_failed == 0
    assert gap(bowls(answers(result)), BOWLS) < 0.02


@pytest.mark.parametrize(
    "termination",
    [
        DefaultMultiObjectiveTermination(xtol=0.01, ftol=0.01, period=3, n_max_evals=5000),
        RobustTermination(MultiObjectiveSpaceTermination(tol=0.01), period=2),
        TerminateIfAny(DesignSpaceTermination(0.1), get_termination("n_eval", 5000)),
    ],
)
def test_tolerances_for_a_population_do_not_end_the_run_early(termination):
    assert gap(root(answers(learn_cheaply(Plain(root, 6), termination))), ROOT) < 0.01


@pytest.mark.parametrize("batch_size", [None, 5])
def test_terminations_that_read_the_optimum_survive_a_first_batch_that_fails(batch_size):
    def f(x):
        return [np.where(problem.rows > 120, values, np.nan) for values in bowls(x)]

    problem = Plain(f, 3, 2, -1, 2, g=lambda x: [x[:, 0] - 1])
    termination = TerminateIfAny(ConstraintViolationTermination(), get_termination("n_eval", 5000))
    assert learn_cheaply(problem, termination, batch_size=batch_size).X is not None


def test_the_problem_may_change_its_rows_and_keep_them():
    kept = []

    def f(x):
        F = bowls(x)
        x *= -7
        kept.append((x, x.copy()))
        return F

    result = learn_cheaply(Plain(f, 3, 2, -1, 2), ("n_eval", 1500))
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)))
    found = result.pareto_set.sample(10)
    np.testing.assert_allclose(found.F, np.column_stack(bowls(found.X)))
    assert all((x == copy).all() for x, copy in kept)


def test_constraints_as_an_objective_give_the_unconstrained_and_the_feasible_end():
    problem = pymoo_problem("zdt1", n_var=12)
    problem.n_obj, problem.n_ieq_constr = 1, 1
    problem._evaluate = lambda x, out: out.update(F=(x**2).mean(1), G=0.5 - x.mean(1))
    F = learn_cheaply(ConstraintsAsObjective(problem), ("n_eval", 6000)).F
    np.testing.assert_allclose(F[[0, -1]], [[0, 0.25], [0.5, 0]], atol=0.005)


@pytest.mark.parametrize("unsimulated", [{}, {"F": None}, {"F": np.inf}, {"F": [np.nan, np.nan]}])
def test_an_elementwise_problem_may_return_early(unsimulated):
    class Guarded(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["G"] = np.abs(x - 0.5).max() - 0.6
            out.update(unsimulated if out["G"] > 0 else {"F": np.ravel(bowls(x[None]))})

    result = learn_cheaply(Guarded(n_var=3, n_obj=2, n_ieq_constr=1, xl=-4, xu=4), ("n_eval", 2500))
    assert gap(bowls(answers(result)), BOWLS) < 0.1


def test_a_simulator_may_return_every_row_in_one_buffer():
    class Buffered(ElementwiseProblem):
        buffer = np.empty(2)

        def _evaluate(self, x, out):
            self.buffer[:] = np.ravel(bowls(x[None]))
            out["F"] = self.buffer

    result = learn_cheaply(Buffered(n_var=3, n_obj=2, xl=-1, xu=2), ("n_eval", 2000))
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)), atol=1e-12)
    assert gap(bowls(answers(result)), BOWLS) < 0.1


@pytest.mark.parametrize("termination", [None, ("n_eval", 60)])
def test_a_constraint_may_hold_by_an_endless_margin(termination):
    problem = Plain(bowls, 2, g=lambda x: [np.where(x[:, 0] < 0.5, -np.inf, x[:, 0] - 2)])
    result = learn(problem, termination)
    np.testing.assert_array_equal(result.G, problem.evaluate(result.X, return_values_of=["G"]))
    assert gap(bowls(answers(result)), BOWLS) < 2

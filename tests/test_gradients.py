import numpy as np
import pymoo.gradient.toolbox as anp
import pytest
import torch
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.problems import get_problem as pymoo_problem
from pymoo.problems.multi.zdt import ZDT1
from support import BOWLS, Plain, answers, bowls, gap, learn_cheaply

from pymoo_psl import PSLAlgorithm, TorchProblem
from pymoo_psl.core.exchange import Request
from pymoo_psl.evaluation.evaluator import Evaluator

N = 12


class Bowls(Problem):
    """Traces through autograd, and has its own derivatives times `factor` if that is given."""

    def __init__(self, factor=None):
        super().__init__(n_var=N, n_obj=2, xl=-1, xu=3)
        self.factor = factor

    def _evaluate(self, x, out):
        out["F"] = [anp.mean(x**2, axis=1), anp.mean((x - 1) ** 2, axis=1)]
        if "dF" in out and self.factor is not None:
            out["dF"] = self.factor * np.stack([x, x - 1], axis=1) * 2 / N


class HalfTraced(Bowls):
    def _evaluate(self, x, out):
        hidden = getattr(x, "_value", x)  # as a call into compiled code would
        mixed = anp.concatenate([x[:, :-1], hidden[:, -1:]], axis=1)
        super()._evaluate(mixed, out)


def in_torch(cut=lambda x: x):
    return TorchProblem(lambda x: torch.stack(bowls(cut(x)), 1), N, 2, -1, 3)


@pytest.mark.parametrize(
    ("route", "problem"),
    [("problem", Bowls(1)), ("autograd", Bowls()), ("torch", in_torch()), ("differences", Bowls())],
)
def test_gradient_routes_agree_on_a_quadratic(route, problem):
    Z = np.random.default_rng(0).random((5, N))
    Z[0], Z[1] = 0, 1  # probes must stay inside the box
    evaluator = Evaluator(problem, route, np.full(2, np.inf))
    evaluator.serve(Request(Z[2:4], calibrate=True))
    reply, X = evaluator.serve(Request(Z, gradients=True)), 4 * Z - 1
    assert evaluator.route == route
    np.testing.assert_allclose(reply.Y, np.column_stack(bowls(X)))
    np.testing.assert_allclose(reply.jacobian, np.stack([X, X - 1], axis=1) * 8 / N, atol=1e-5)


@pytest.mark.parametrize(
    ("problem", "route", "rejected"),
    [
        (Bowls(1), "problem", []),
        (Bowls(), "autograd", []),
        (in_torch(), "torch", []),
        (Plain(bowls, N, 2, -1, 3), "differences", []),
        (Bowls(-1), "autograd", ["problem"]),
        (Bowls(1.05), "autograd", ["problem"]),
        (HalfTraced(), "differences", ["autograd"]),
        (in_torch(lambda x: torch.cat([x[:, 1:], x[:, :1].detach()], 1)), "differences", ["torch"]),
    ],
)
def test_auto_takes_the_first_route_that_is_right(problem, route, rejected):
    result = learn_cheaply(problem)
    assert result.gradient_route == result.pareto_set.report().gradient_route == route
    assert result.pareto_set.report().rejected_routes == rejected
    assert gap(bowls(answers(result)), BOWLS) < 0.003


@pytest.mark.parametrize(
    ("problem", "route", "message"),
    [
        (Bowls(-1), "problem", "disagrees with differences"),
        (Bowls(), "problem", "gives no gradients"),
        (Bowls(), "torch", "needs a TorchProblem"),
        (Bowls(), "magic", "Unknown gradient route 'magic'.*'autograd'"),
    ],
)
def test_a_route_that_is_insisted_on_must_work(problem, route, message):
    with pytest.raises(ValueError, match=message):
        learn_cheaply(problem, gradients=route)


def test_many_variables_may_have_fewer_rows_than_variables():
    problem = pymoo_problem("zdt1", n_var=1000)
    result = minimize(problem, PSLAlgorithm(), ("n_eval", 700), seed=1)
    assert result.gradient_route == "autograd"
    assert result.F.min(0) == pytest.approx(0, abs=0.01)


def test_no_row_leaves_the_box():
    def f(x):
        assert ((x >= 0.1) & (x <= 0.7)).all()
        return bowls(x)

    for n_var in (3, 100):
        assert learn_cheaply(Plain(f, n_var, 2, 0.1, 0.7), ("n_eval", 6000)).X.max() <= 0.7


class Logged(ZDT1):
    def _evaluate(self, x, out):
        self.kinds.add((type(x), str(x.dtype)))
        super()._evaluate(x, out)


def test_only_plain_arrays_reach_code_that_is_not_written_for_tracing():
    problem = Logged()
    problem.kinds = set()
    result = learn_cheaply(problem, ("n_eval", 3000))
    result.pareto_set.best(1, {0: 0.3})
    assert problem.kinds == {(np.ndarray, "float64")}
    assert (
        learn_cheaply(problem, ("n_eval", 3000), gradients="autograd").gradient_route == "autograd"
    )


@pytest.mark.parametrize("name", ["zdt2", "dtlz2"])
def test_pymoos_own_problems_are_traced(name):
    assert learn_cheaply(pymoo_problem(name), ("n_eval", 3000)).gradient_route == "autograd"


class Holed(Bowls):
    def _evaluate(self, x, out):
        super()._evaluate(x, out)
        out["F"][0] = out["F"][0] + 0 * anp.sqrt(x[:, 0])


@pytest.mark.parametrize(
    ("route", "problem"),
    [
        ("problem", Holed(1)),
        ("autograd", Holed()),
        ("differences", Holed()),
        ("torch", in_torch(lambda x: x + 0 * x[:, :1].sqrt())),
    ],
)
def test_nan_is_replaced_on_every_route(route, problem):
    problem.replace_nan_values_by = 7.5
    evaluator = Evaluator(problem, route, np.full(2, np.inf))
    evaluator.serve(Request(np.full((2, N), 0.6), calibrate=True))
    reply = evaluator.serve(Request(np.full((1, N), 0.1), gradients=True))
    assert reply.Y[0, 0] == 7.5
    assert not reply.jacobian[0, 0].any()

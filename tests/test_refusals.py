import numpy as np
import pytest
from pymoo.constraints.eps import AdaptiveEpsilonConstraintHandling
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Real, Variable
from pymoo.optimize import minimize
from support import Plain, learn, root

from pymoo_psl import PSLAlgorithm


def test_a_misspelt_keyword_names_the_nearest_right_one():
    with pytest.raises(TypeError, match=r"`scalarisation`.*`scalarization`"):
        PSLAlgorithm(scalarisation="hv1")
    with pytest.raises(TypeError, match=r"`sed`.*`seed`"):
        minimize(Plain(root, 3), PSLAlgorithm(), sed=1)


def test_settings_given_to_minimize_are_checked_and_used():
    with pytest.raises(ValueError, match="Unknown scalarization"):
        minimize(Plain(root, 3), PSLAlgorithm(), scalarization="nope")
    assert minimize(Plain(root, 3), PSLAlgorithm(), worst=[0.5, None], seed=1).F[:, 0].max() <= 0.5


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (Problem(n_var=2, n_obj=1, xl=0, xu=1), "at least two.*CMAES"),
        (Problem(n_var=1, n_obj=2, vtype=object), "permutations and other objects.*NSGA2"),
        (Problem(n_obj=2, vars={"a": Real(bounds=(0, 1)), "b": Variable()}), "'b'.*NSGA2"),
        (Problem(n_obj=2, vars={"size": Choice(options=[])}), "'size' has no options"),
        (Problem(n_obj=2, vars={"norm": Choice(options=[None, ""])}), "'norm' has both None"),
        (Problem(n_var=3, n_obj=2, xl=0, xu=9, vtype=[int, float]), "`vtype` has 2 entries"),
        (Problem(n_var=2, n_obj=2, xl=np.array([0, 2]), xu=1), "variable 1 are reversed"),
        (Problem(n_var=2, n_obj=2, xl=np.zeros(3), xu=1), r"`xl` has shape \(3,\)"),
        (Problem(n_var=2, n_obj=2, xl=0, xu=np.nan), "`xu`.*2 NaN"),
        (Problem(n_var=2, n_obj=2, xl=1, xu=1), "nothing to optimise"),
        (Problem(n_var=2, n_obj=1000), "1,000 objectives.*32"),
        (Problem(n_var=10**9, n_obj=2), "1,000,000,000 variables.*1,000,000"),
        (Problem(n_var=2, n_obj=2, n_ieq_constr=10**7), "10,000,000 constraints"),
        (Problem(n_var=10_001, n_obj=2, vtype=bool), "10,001 discrete variables.*10,000"),
        (Problem(n_obj=2, vars={"part": Choice(options=range(10**9))}), "options.*1,000,000"),
    ],
)
def test_problems_that_do_not_fit_are_refused(problem, message):
    with pytest.raises(ValueError, match=message):
        learn(problem)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampling": np.zeros((4, 2))}, r"`sampling` has shape \(4, 2\).*\(k, 3\)"),
        ({"sampling": np.full((4, 3), np.nan)}, "12 values that are not finite"),
        ({"sampling": np.broadcast_to(0.0, (10**8, 3))}, "past the limit"),
        ({"worst": [1.0]}, "`worst`.*2 objectives"),
        ({"worst": {"cost": 1.0}}, "Unknown objective 'cost'"),
        ({"objective_names": ["a"]}, "needs 2 strings"),
        ({"objective_names": ["a", "a"]}, "used twice"),
        ({"batch_size": 0}, "`batch_size` is 0"),
        ({"batch_size": 2.5}, "`batch_size` is 2.5"),
        ({"journal": "run.csv", "evaluated": "./run.csv"}, "both name run.csv"),
        ({"costly": "yes"}, "`costly` is 'yes'"),
        ({"device": "abacus"}, "not available"),
        ({"device": "meta"}, "needs a TorchProblem"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(settings, message):
    problem = Plain(root, 3)
    with pytest.raises(ValueError, match=message):
        learn(problem, **settings)
    assert problem.rows == 0


def test_adaptive_constraint_handling_is_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r"AdaptiveEpsilonConstraintHandling.*without the wrapper"):
        minimize(Plain(root, 3), AdaptiveEpsilonConstraintHandling(PSLAlgorithm()))


@pytest.fixture(scope="module")
def learned():
    return learn(Plain(root, 3)).pareto_set


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], r"negative in row 0: \[1.0, -1.0\]"),
        ([[1, 1], [0, 0]], "all zero in row 1"),
        ([np.nan, 1], "NaN"),
        ([1, 1, 1], r"shape \(3,\).*2 objectives.*\(k, 2\)"),
        (0.5, r"shape \(\)"),
        (["a", "b"], "not an array of numbers"),
    ],
)
def test_bad_weights_are_named(learned, weights, message):
    with pytest.raises(ValueError, match=message):
        learned.predict(weights)


@pytest.mark.parametrize("n", [0, -1, 2.5, 10**10])
def test_sample_sizes_past_the_limits_are_refused(learned, n):
    for query in (learned.even_weights, learned.sample):
        with pytest.raises(ValueError, match="whole number from 1 to 2,000,000"):
            query(n)

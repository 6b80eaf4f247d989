import csv
import dataclasses
import functools
import io
import json
import sys

import moocore
import numpy as np
import pymoo.problems
import pytest
import scipy.optimize
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from pymoo_psl import FrontWarning, ParetoSet, PSLAlgorithm


class Formula(Problem):
    """A problem in the box [0, 2], from a function of the variables that gives the outputs."""

    def __init__(self, formula, n_var):
        self.formula = formula
        sizes = {key: len(values) for key, values in formula(*np.ones(n_var)).items()}
        constraints = {"n_ieq_constr": sizes.get("G", 0), "n_eq_constr": sizes.get("H", 0)}
        super().__init__(n_var=n_var, n_obj=sizes["F"], xl=0.0, xu=2.0, **constraints)

    def _evaluate(self, X, out, *args, **kwargs):
        out.update({key: np.column_stack(values) for key, values in self.formula(*X.T).items()})


PROBLEMS = {
    "beam": pymoo.problems.get_problem("welded_beam"),
    "tnk": pymoo.problems.get_problem("tnk"),
    "zdt3": pymoo.problems.get_problem("zdt3", n_var=5),
    "sphere": pymoo.problems.get_problem("dtlz2", n_var=5, n_obj=3),
    # The front is f1 = 1000 (1 - sqrt(f0))^2, at x1 = 0.5.
    "bowl": Formula(lambda x, y: {"F": [x**2, 1000 * ((1 - x) ** 2 + (y - 0.5) ** 2)]}, 2),
    # The front is a quarter of the unit circle.
    "circle": Formula(lambda x, y: {"F": [x, y], "H": [x**2 + y**2 - 1]}, 2),
    # The front is x + y = 1 up to x = 0.6, then x + 4 y = 2.2 up to x = 2.
    "corner": Formula(lambda x, y: {"F": [x, y], "G": [1 - x - y, 2.2 - x - 4 * y, y - 1.5]}, 2),
    # x1 moves by only a hundredth of its box, but steadily.
    "drift": Formula(lambda x, y: {"F": [x**2 + (y - 1) ** 2, (1 - x) ** 2 + (y - 1.02) ** 2]}, 2),
    # Three objectives, but the front is a curve.
    "curve": Formula(lambda x, y: {"F": [x + y, x**2 + y, (2 - x) ** 2 + y]}, 2),
}
BEAM_NAMES = {"objective_names": ["cost", "deflection"], "variable_names": ["h", "l", "t", "b"]}
# pymoo counts an equality as met within this much.
EQUALITY_TOLERANCE = 1e-4


def learned(name):
    """A copy, since queries add to a set."""
    return dataclasses.replace(first_learned(name))


@functools.cache
def first_learned(name):
    algorithm = PSLAlgorithm(**BEAM_NAMES) if name == "beam" else PSLAlgorithm()
    return minimize(PROBLEMS[name], algorithm, seed=1).pareto_set


@pytest.fixture
def saved(tmp_path):
    def save(name):
        learned(name).save(tmp_path / "set.npz")
        return tmp_path / "set.npz"

    return save


@pytest.fixture(params=["problem", "table"])
def source(request):
    return request.param


@pytest.fixture
def get_set(source, saved):
    return learned if source == "problem" else lambda name: ParetoSet.load(saved(name))


def assert_true_and_feasible(name, solutions):
    F, G, H = PROBLEMS[name].evaluate(solutions.X, return_values_of=["F", "G", "H"])
    for reported, true in ((solutions.F, F), (solutions.G, G), (solutions.H, H)):
        np.testing.assert_allclose(reported, true, rtol=1e-9, atol=1e-12)
    assert (G <= 0).all()
    assert (np.abs(H) <= EQUALITY_TOLERANCE).all()
    assert np.all(solutions.feasible)


def stiffest_beam(cost, most_t=10.0):
    """SLSQP's least deflection."""
    problem = PROBLEMS["beam"]

    def room(x):
        F, G = problem.evaluate(x)
        return np.r_[-G, cost - F[0]]

    result = scipy.optimize.minimize(
        lambda x: np.log(problem.evaluate(x)[0][1]),
        [0.5, 2.0, 7.0, 1.0],
        method="SLSQP",
        bounds=list(zip(problem.xl, np.minimum(problem.xu, [9, 10, most_t, 9]), strict=True)),
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-9},
    )
    assert room(result.x).min() > -1e-6
    return np.exp(result.fun)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_sample_is_feasible_non_dominated_and_in_order(name, get_set, source):
    sample = get_set(name).sample(60)
    assert (len(sample), sample.source) == (60, source)
    assert_true_and_feasible(name, sample)
    assert moocore.is_nondominated(sample.F).all()
    assert (np.diff(sample.F[:, 0]) >= 0).all()


@pytest.mark.parametrize("name", ["bowl", "corner", "beam"])
def test_a_sample_takes_even_steps_from_end_to_end(name):
    pareto_set = learned(name)
    F = (pareto_set.sample(50).F - pareto_set.ideal) / (pareto_set.nadir - pareto_set.ideal)
    steps = np.linalg.norm(np.diff(F, axis=0), axis=1)
    assert steps.max() < 1.2 * steps.min()
    np.testing.assert_allclose(F[[0, -1]], [[0, 1], [1, 0]], atol=1e-3)


@pytest.mark.parametrize("name", ["tnk", "circle", "sphere"])
@pytest.mark.parametrize("n", [1, 2, 3000])
def test_a_sample_has_the_size_that_was_asked_for(name, n):
    sample = learned(name).sample(n)
    assert len(np.unique(sample.F, axis=0)) == n
    assert_true_and_feasible(name, sample)


def test_a_sample_of_tnk_lacks_under_half_a_percent_of_the_hypervolume():
    angle = np.linspace(1e-6, np.pi / 2, 100_000)
    edge = np.sqrt(1 + 0.1 * np.cos(16 * angle))[:, None] * np.c_[np.sin(angle), np.cos(angle)]
    front = moocore.filter_dominated(edge[((edge - 0.5) ** 2).sum(1) <= 0.5])
    volume = functools.partial(moocore.hypervolume, ref=front.max(0) + 0.1 * np.ptp(front, axis=0))
    assert volume(learned("tnk").sample(300).F) > 0.995 * volume(front)


def test_a_sample_visits_every_piece_of_a_broken_front_and_no_hole(get_set):
    starts, ends = [0, 0.1822, 0.4093, 0.6184, 0.8233], [0.0830, 0.2578, 0.4539, 0.6525, 0.8518]
    f0 = get_set("zdt3").sample(100).F[:, :1]
    on_piece = (f0 > np.subtract(starts, 2e-3)) & (f0 < np.add(ends, 2e-3))
    assert on_piece.any(0).all()
    assert on_piece.any(1).all()
    assert get_set("zdt3").report().n_pieces == 5


@pytest.mark.parametrize("name", ["beam", "sphere"])
def test_the_weights_of_a_solution_predict_it(name):
    table = learned(name).table(40)
    F = PROBLEMS[name].evaluate(learned(name).predict(table.weights), return_values_of=["F"])
    np.testing.assert_allclose(F, table.F, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("cost", [3.0, 5.0, 10.0, 30.0])
def test_best_equals_slsqp_on_the_welded_beam(cost):
    best = learned("beam").best(minimize="deflection", limits={"cost": cost})
    assert_true_and_feasible("beam", best)
    assert best.X.shape == (4,)
    assert best["cost"] <= cost
    assert best["deflection"] == pytest.approx(stiffest_beam(cost), rel=1e-4)


def test_best_leaves_the_front_to_meet_a_limit_on_a_variable():
    best = learned("beam").best("deflection", {"cost": 10, "t": (None, 8)})
    assert_true_and_feasible("beam", best)
    assert best["t"] <= 8
    assert best["deflection"] == pytest.approx(stiffest_beam(10, most_t=8), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "minimize", "limits", "least"),
    [
        ("bowl", 1, {0: 0.25}, 250),
        ("bowl", 0, {1: 90}, 0.49),
        ("bowl", 0, {"x0": (0.5, 2)}, 0.25),
        ("circle", 1, {0: 0.6}, 0.8),
        ("corner", 1, None, 0.05),
        ("sphere", 2, {0: 0.48, 1: 0.6}, 0.64),
        ("curve", 2, {0: 1.5, 1: 1}, 1),
        ("zdt3", 1, {0: 0.15}, 0.669652),  # the limit lies in a hole
    ],
)
def test_best_equals_the_closed_form(name, minimize, limits, least, get_set, source):
    pareto_set = get_set(name)
    best = pareto_set.best(minimize, limits)
    assert best.source == source
    assert_true_and_feasible(name, best)
    assert all(best.F[key] <= most for key, most in (limits or {}).items() if isinstance(key, int))
    allowed = 1e-4 if source == "problem" else 0.08 if name == "sphere" else 0.015
    span = (pareto_set.nadir - pareto_set.ideal)[minimize]
    assert best.F[minimize] == pytest.approx(least, abs=allowed * span)


def test_a_loaded_set_polishes_again_when_given_its_problem(saved):
    path = saved("bowl")
    assert "from the stored table" in repr(ParetoSet.load(path).best(1, {0: 0.25}))
    best = ParetoSet.load(path, problem=PROBLEMS["bowl"]).best(1, {0: 0.25})
    assert best.F[1] == pytest.approx(250, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bowl", [0.25, 250]), ("corner", [0.6, 0.4]), ("circle", [0.5**0.5] * 2)],
)
def test_the_knee_is_the_bulge_or_else_the_middle(name, expected, get_set):
    knee = get_set(name).knee()
    assert_true_and_feasible(name, knee)
    np.testing.assert_allclose(knee.F, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("name", "target"),
    [("circle", [0.9, 1.2]), ("circle", [0.3, 0.1]), ("sphere", [0.96, 1.2, 1.28])],
)
def test_the_nearest_point_of_a_sphere_lies_on_the_targets_ray(name, target, get_set):
    nearest = get_set(name).nearest(target)
    assert_true_and_feasible(name, nearest)
    allowed = 0.04 if name == "sphere" else 0.01
    np.testing.assert_allclose(nearest.F, target / np.linalg.norm(target), atol=allowed)


def test_nearest_may_leave_objectives_out():
    np.testing.assert_allclose(learned("bowl").nearest({"f0": 0.36}).F, [0.36, 160], rtol=1e-3)


@pytest.mark.parametrize("x", [0.1, 0.3, 0.5, 0.9])
def test_the_tradeoff_is_the_slope_of_the_front(x, get_set):
    slope = 1000 * (1 - x) / x
    rates = get_set("bowl").tradeoff([x**2, 1000 * (1 - x) ** 2])
    np.testing.assert_allclose(rates, [[-1, slope], [1 / slope, -1]], rtol=0.01)


@pytest.mark.parametrize(("F", "slope"), [([0, 1], 1), ([0.5, 0.5], 1), ([0.8, 0.35], 0.25)])
def test_the_tradeoff_holds_at_an_end_and_on_each_side_of_a_kink(F, slope):
    assert learned("corner").tradeoff(F)[0, 1] == pytest.approx(slope, rel=0.01)


def test_the_tradeoff_on_a_sphere_is_the_ratio_of_the_objectives():
    solution = learned("sphere").nearest([0.48, 0.6, 0.64])
    expected = solution.F[:, None] / solution.F - 2 * np.eye(3)
    np.testing.assert_allclose(learned("sphere").tradeoff(solution), expected, rtol=0.05)


def test_a_curve_among_three_objectives_trades_along_itself():
    slopes = np.array([[1, 2, -2]])  # of x, x**2 and (2 - x)**2 at x = 1
    np.testing.assert_allclose(learned("curve").tradeoff([1, 1, 1]), -slopes / slopes.T, rtol=0.01)


def test_a_constant_objective_costs_nothing_and_cannot_be_bought():
    problem = Formula(lambda x, y: {"F": [x + y, 2 - 2 * x + y, 0 * x + 3]}, 2)
    rates = minimize(problem, PSLAlgorithm(), seed=1).pareto_set.tradeoff([1, 0, 3])
    np.testing.assert_allclose(rates, [[-1, 2, 0], [0.5, -1, 0], [np.inf, np.inf, -1]], rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "constant"),
    [
        ("bowl", {"x1": 0.5}),
        ("circle", {}),
        ("drift", {}),
        ("beam", {}),
        ("sphere", {"x2": 0.5, "x3": 0.5, "x4": 0.5}),
    ],
)
def test_constant_variables_are_those_of_the_closed_form(name, constant, get_set):
    assert get_set(name).constant_variables() == pytest.approx(constant, abs=1e-3)


def test_active_constraints_say_where_they_are_active(get_set):
    active = get_set("corner").active_constraints()
    spans = {name: [on["x0"].min(), on["x0"].max()] for name, on in active.items()}
    assert spans == {
        "G[0]": pytest.approx([0, 0.6], abs=0.02),
        "G[1]": pytest.approx([0.6, 2], abs=0.02),
    }


def test_the_report_is_text_and_data_and_survives_saving(saved):
    report = learned("beam").report()
    assert report.ranges["cost"] == pytest.approx((2.381, 36.42), rel=1e-3)
    assert (report.n_pieces, report.n_failed, report.warnings) == (1, 0, [])
    assert "cost:" in str(report)
    assert f"{report.n_eval:,}" in str(report)
    assert json.loads(json.dumps(report.to_dict()))["gradient_route"] == report.gradient_route
    assert ParetoSet.load(saved("beam")).report() == report


def test_a_collapsed_front_warns_and_still_answers():
    problem = Formula(lambda x, y: {"F": [1 + x + y, 3 + 2 * x + y]}, 2)
    with pytest.warns(FrontWarning, match="collapsed"):
        pareto_set = minimize(problem, PSLAlgorithm(), seed=1).pareto_set
    assert "collapsed" in str(pareto_set.report())
    assert len(pareto_set.sample(10)) == 1
    for answer in (pareto_set.best(0), pareto_set.knee(), pareto_set.nearest([5, 5])):
        np.testing.assert_allclose(answer.F, [1, 3], atol=1e-6)
    with pytest.raises(ValueError, match="single point, so nothing can be traded"):
        pareto_set.tradeoff([1, 3])


def test_solutions_are_indexed_by_row_and_by_name():
    sample = learned("beam").sample(5)
    np.testing.assert_array_equal(sample["deflection"], sample.F[:, 1])
    np.testing.assert_array_equal([solution["l"] for solution in sample], sample.X[:, 1])
    assert len(sample[sample["cost"] < 0]) == 0


@pytest.mark.parametrize("rows", [slice(None), 2])
def test_conversions_keep_every_digit(rows, tmp_path):
    solutions = learned("beam").sample(5)[rows]
    population, frame = solutions.to_population(), solutions.to_dataframe()
    for key in "XFG":
        np.testing.assert_array_equal(population.get(key), np.atleast_2d(getattr(solutions, key)))
    assert population.get("feas").all()
    np.testing.assert_array_equal(frame[["h", "l", "t", "b"]], np.atleast_2d(solutions.X))
    text = solutions.to_csv(tmp_path / "beams.csv")
    assert (tmp_path / "beams.csv").read_text() == text
    header, *cells = csv.reader(io.StringIO(text))
    assert header == list(frame.columns)
    np.testing.assert_array_equal(np.array(cells, dtype=float), frame)


def test_a_name_like_a_formula_stays_text_in_csv():
    algorithm = PSLAlgorithm(objective_names=["=1+1", "a,b"])
    pareto_set = minimize(PROBLEMS["bowl"], algorithm, seed=1).pareto_set
    assert pareto_set.knee().to_csv().startswith('\'=1+1,"a,b",x0,x1,')


def test_a_dataframe_without_pandas_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="extra `pandas`"):
        learned("beam").knee().to_dataframe()


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ("best", (1, {"cost": 1}), r"cost <= 1, but none was found\. .* cost from 2\.38"),
        ("best", (1, {0: 5, 1: 0.001}), r"cost from 16\.\d+ to 36\.\d+ within the other limits"),
        ("best", (1, {"t": (11, 12)}), "No solution meets 11 <= t <= 12"),
        ("best", ("price",), "Unknown objective 'price'.*'cost', 'deflection'"),
        ("best", (2,), "number from 0 to 1"),
        ("best", (1, {"price": 3}), "Unknown name 'price'.*'cost'.*'h'"),
        ("best", (1, 0), "Pass a dict"),
        ("best", (1, {0: np.nan}), "The limit on 0 is nan"),
        ("best", (1, {0: -np.inf}), "The limit on 0 is -inf"),
        ("best", (1, {0: (3, 5, 7)}), "largest acceptable value"),
        ("best", (1, {"h": (2, 1)}), r"pair \(least, largest\)"),
        ("sample", (0,), "whole number from 1"),
        ("sample", (2.5,), "whole number from 1"),
        ("sample", (10**9,), "whole number from 1"),
        ("table", (-1,), "whole number from 1"),
        ("nearest", ([1, 2, 3],), "Pass 2 finite numbers"),
        ("nearest", ([1, np.inf],), "Pass 2 finite numbers"),
        ("nearest", ("cost",), "not numbers. Pass 2 finite numbers"),
        ("nearest", ({},), "at least one objective"),
        ("tradeoff", ([[5, 0.004]] * 2,), "Pass 2 finite numbers"),
    ],
)
def test_bad_queries_name_the_cause(query, arguments, message, get_set):
    with pytest.raises(ValueError, match=message):
        getattr(get_set("beam"), query)(*arguments)


@pytest.mark.parametrize(
    ("problem", "message"), [(PROBLEMS["tnk"], "Pass the same problem"), ("beam", "an instance")]
)
def test_loading_with_another_problem_is_refused(problem, message, saved):
    with pytest.raises(ValueError, match=message):
        ParetoSet.load(saved("beam"), problem=problem)


def test_a_problem_that_rejects_the_set_gets_no_silent_answer():
    impossible = Formula(lambda x, y: {"F": [x, y], "G": [x + 1, y + 1, x + y + 1]}, 2)
    changed = dataclasses.replace(learned("corner"), problem=impossible)
    message = "differs from the one that was learned"
    with pytest.raises(ValueError, match=message):
        changed.sample(5)
    for query in (changed.knee, lambda: changed.best(0)):
        with pytest.warns(FrontWarning, match=message):
            assert query().source == "table"


def test_the_report_measures_against_the_front_and_not_the_box():
    def outputs(x, y):
        return {"F": [x**2 + y**2, (x - 1) ** 2 + (y - 1) ** 2], "G": [y - 1.5, 0.2 - x]}

    problem = Formula(outputs, 2)
    problem.xl, problem.xu = np.array([-1, -1e4]), np.array([2, 1e4])
    report = minimize(problem, PSLAlgorithm(), seed=1).pareto_set.report()
    assert (report.constant_variables, list(report.active_constraints)) == ({}, ["G[1]"])


@pytest.mark.parametrize(
    ("helps", "gain", "verdict"),
    [(False, 0, "is unlikely to help"), (True, 0, "may help"), (True, 0.01, "would help")],
)
def test_the_verdict_on_more_budget_rests_on_evidence(helps, gain, verdict):
    report = dataclasses.replace(
        learned("bowl").report(), more_budget_helps=helps, recent_gain=gain
    )
    assert ("More budget", verdict) in report.lines()


def test_a_run_that_is_cut_short_does_not_advise_against_more_budget():
    result = minimize(PROBLEMS["zdt3"], PSLAlgorithm(costly=False), ("n_eval", 1000), seed=1)
    assert "unlikely" not in str(result.pareto_set.report())


def test_a_descent_that_its_cap_cuts_short_keeps_what_it_gained():
    # The stored beams that are so wide cost twice as much as the best one.
    for width, cost in (2.5, 8.491), (3, 9.253), (3.5, 9.94), (4, 10.57):  # by SLSQP
        assert learned("beam").best("cost", {"b": (width, 5)}, max_eval=150).F[0] < 1.15 * cost

"""Problems as people state them: counts, catalogues, repair, maximised and extra outputs."""

import csv
import re
from itertools import product

import moocore
import numpy as np
import pytest
from pymoo.core.mixed import MixedVariableGA, MixedVariableSampling
from pymoo.core.population import Population
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.core.repair import Repair
from pymoo.core.variable import Binary, Choice, Integer, Real
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding
from pymoo.optimize import minimize
from pymoo.util.archive import MultiObjectiveArchive
from support import (
    BOWLS,
    ROOT,
    Plain,
    answers,
    bowls,
    gap,
    learn,
    learn_cheaply,
    root,
    shared_hypervolumes,
)

from pymoo_psl import FrontWarning, ParetoSet, PSLAlgorithm
from pymoo_psl.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")

PRICES = {"steel": 1.0, "=A1": 1.6, "gold": 9.0}
STRENGTHS = {"steel": 1.0, "=A1": 2.0, "gold": 0.5}


class Mast(ElementwiseProblem):
    objective_names, maximize, constraint_names = ("cost", "load"), ("load",), ("weight",)

    def __init__(self, real=True):
        variables = {
            "metal": Choice(options=list(PRICES)),
            "struts": Integer(bounds=(1, 5)),
            "gauge": Choice(options=[2.5, 0.5, 1.0]),
            "braced": Binary(),
        } | ({"height": Real(bounds=(1, 2))} if real else {})
        super().__init__(vars=variables, n_obj=2, n_ieq_constr=1)
        self.seen = []

    def _evaluate(self, x, out):
        assert x["metal"] in PRICES
        assert x["gauge"] in (0.5, 1.0, 2.5)
        assert (type(x["struts"]), type(x["braced"])) == (int, bool)
        self.seen.append(tuple(x.values()))
        mass = x["struts"] * x["gauge"] * x.get("height", 1) + 0.3 * x["braced"]
        load = STRENGTHS[x["metal"]] * np.sqrt(mass) * (1 + 0.2 * x["braced"])
        out.update(F=[PRICES[x["metal"]] * mass, load], G=[mass - 10], mass=mass, tag=x["metal"][0])


def check_rows(result, problem):
    again = problem.evaluate(result.X, return_as_dictionary=True)
    np.testing.assert_allclose(result.F, again["F"])
    np.testing.assert_allclose(result.G, again["G"])
    np.testing.assert_allclose(result.opt.get("mass"), again["mass"])
    assert result.opt.get("tag").tolist() == again["tag"].tolist()


@pytest.mark.filterwarnings("error::pymoo_psl.FrontWarning")
@pytest.mark.parametrize("budget", [None, ("n_eval", 150), ("n_eval", 50_000)])
def test_a_small_space_is_evaluated_once_and_gives_the_exact_front(budget):
    result = learn(problem := Mast(real=False), budget)
    assert len(set(problem.seen)) == len(problem.seen) == result.algorithm.evaluator.n_eval <= 90
    values = product(PRICES, range(1, 6), [0.5, 1.0, 2.5], [False, True])
    F, G = problem.evaluate([dict(zip(problem.vars, row, strict=True)) for row in values])
    front = moocore.filter_dominated(F[G[:, 0] <= 0], maximise=[False, True])
    np.testing.assert_allclose(np.unique(result.F, axis=0), np.unique(front, axis=0))
    check_rows(result, problem)


@pytest.mark.parametrize("budget", [60, 2500])
def test_mixed_rows_are_allowed_and_new_and_can_go_back_in(budget):
    result = learn(
        problem := Mast(), ("n_eval", budget), sampling=MixedVariableSampling(), costly=budget < 100
    )
    assert len(set(problem.seen)) == len(problem.seen) == budget
    check_rows(result, problem)
    assert problem.evaluate(answers(result, 50))[1].max() <= 1e-9


def test_mixed_rows_go_through_ask_and_tell_the_journal_and_evaluated(tmp_path):
    journal, problem = tmp_path / "run.csv", Mast()
    algorithm = PSLAlgorithm(journal=journal, costly=False)
    algorithm.setup(problem, termination=("n_eval", 300), seed=1)
    while algorithm.has_next():
        algorithm.tell(infills=algorithm.evaluator.eval(problem, algorithm.ask())[::-1])
    check_rows(algorithm.result(), Mast())
    with journal.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["cost", "load", *problem.vars, "weight", "mass", "tag"]
    assert {row["metal"] for row in rows} == {"steel", "'=A1", "gold"}
    assert min(float(row["load"]) for row in rows) > 0
    result = learn(later := Mast(), ("n_eval", 200), evaluated=journal, costly=False)
    assert set(later.seen).isdisjoint(problem.seen)
    check_rows(result, later)


def test_the_command_takes_the_problem_in_its_own_terms(tmp_path, capsys):
    out, journal = str(tmp_path / "set.npz"), str(tmp_path / "run.csv")
    arguments = ["--n-eval", "40", "--out", out, "--journal", journal, "--maximize", "1"]
    assert main(["run", f"{__file__}:Mast", *arguments]) == 0
    assert "metal" in capsys.readouterr().out
    chosen = ParetoSet.load(out).best(
        "load", {"metal": ["steel"], "struts": {2, 4}, "cost": (1, 6)}
    )
    limits = ["metal = steel", "struts=2,4", "cost>=1", "cost<=6,0"]
    assert main(["best", out, "load", *limits, "--csv"]) == 0
    assert capsys.readouterr().out == chosen.to_csv()
    assert main(["best", out, "load", "metal==A1", "--problem", f"{__file__}:Mast"]) == 0
    assert re.search(r"evaluated|stored", printed := capsys.readouterr().out)
    assert "metal = =A1" in printed
    for limit, cause in (("metal=tin", "'tin'"), ("cost<6", "no limit"), ("cost<=6 EUR", "6 EUR")):
        assert main(["best", out, "load", limit]) == 1
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("vtype", "dtype"),
    [
        *product([int, np.uint8, np.integer, np.dtype("int32"), "int", "Integer", Integer], [int]),
        *product([bool, np.bool_, "bool", "binary"], [bool]),
    ],
)
def test_vtype_is_understood_in_any_spelling(vtype, dtype):
    class Counts(Problem):
        def _evaluate(self, x, out):
            assert x.dtype == dtype
            out["F"] = [x @ [1, 2, 4], (1 - x) @ [1, 2, 4]]

    result = learn(Counts(3, 2, xl=-0.5, xu=1.5, vtype=vtype), costly=False)
    assert result.X.dtype == dtype
    assert sorted(result.F[:, 0]) == list(range(8))


def test_long_rows_are_not_evaluated_twice_and_keep_their_extra_outputs():
    class Knapsack(Problem):
        def _evaluate(self, x, out):
            seen.extend(map(bytes, x))
            out["F"], out["count"] = [x @ worth[0], ~x @ worth[1]], x.sum(1)

    worth, seen = np.random.default_rng(0).random((2, 150)), []
    result = learn_cheaply(Knapsack(150, 2, xl=0, xu=1, vtype=bool), ("n_eval", 1500))
    assert len(set(seen)) == len(seen)
    np.testing.assert_array_equal(result.opt.get("count"), result.X.sum(1))


def test_a_maximised_objective_keeps_its_sign_in_every_setting():
    def f(x):
        return [root(x)[0], -root(x)[1]]

    settings = {"worst": {1: -0.5}, "ideal": [0, 0], "nadir": [1, -1], "maximize": [1]}
    flipped = learn_cheaply(Plain(f, 3), ("n_eval", 2500), **settings)
    plain = learn_cheaply(
        Plain(root, 3), ("n_eval", 2500), worst={1: 0.5}, ideal=[0, 0], nadir=[1, 1]
    )
    np.testing.assert_array_equal(flipped.X, plain.X)
    np.testing.assert_array_equal(flipped.F, plain.F * [1, -1])


def test_exact_gradients_of_a_maximised_objective_are_turned_round():
    class Own(Problem):
        def _evaluate(self, x, out):
            out["F"] = [bowls(x)[0], -bowls(x)[1]]
            out["dF"] = np.stack([x, 1 - x], axis=1) / 2

    result = learn(Own(4, 2, xl=-1, xu=2), maximize=1)
    assert result.gradient_route == "problem"
    assert gap(bowls(answers(result)), BOWLS) < 0.01


def test_a_constraint_that_is_never_met_is_called_by_its_name():
    problem = Plain(root, 3, g=lambda x: [x[:, 0] - 2], h=lambda x: [x[:, 1] + 1])
    with pytest.warns(FrontWarning, match=r"Never met: balance \("):
        learn_cheaply(problem, ("n_eval", 2500), constraint_names=["size", "balance"])


def shares(X):
    X = X + 1e-3
    return X / X.sum(1, keepdims=True)


class Repairing(Repair):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def _do(self, problem, X, **kwargs):
        return self.change(X)


@pytest.mark.parametrize("budget", [55, 2500])
def test_every_row_that_is_evaluated_or_returned_is_repaired(budget):
    def f(x):
        np.testing.assert_array_equal(x, np.sort(x))
        return [x[:, 2], 1 - np.sqrt(x[:, 2]) + x[:, 0] + x[:, 1]]

    result = learn(Plain(f, 3), ("n_eval", budget), repair=Repairing(np.sort), costly=budget < 100)
    np.testing.assert_allclose(result.F, np.column_stack(f(result.X)))
    for found in (result.pareto_set.table(), result.pareto_set.best(1, {0: 0.3}, max_eval=0)[[0]]):
        np.testing.assert_allclose(found.F, np.column_stack(f(found.X)), atol=0.05)
    assert gap(f(answers(result)), ROOT) < (0.05 if budget > 100 else 5)


def test_a_random_repair_gives_the_same_prediction_each_time():
    class Nudging(Repair):
        def _do(self, problem, X, random_state, **kwargs):
            return X * random_state.uniform(0.99, 1, X.shape)

    result = learn_cheaply(Plain(root, 3), ("n_eval", 300), repair=Nudging())
    assert answers(result, 9).tobytes() == answers(result, 9).tobytes()


@pytest.mark.parametrize("budget", [40, 2500])
def test_a_design_that_the_problem_hands_back_is_the_design(budget):
    class Mixing(Problem):
        def _evaluate(self, x, out):
            out["X"] = shares(x)
            out["F"] = [out["X"][:, 0], out["X"][:, 1] ** 2 + out["X"][:, 2]]

    result = learn(Mixing(3, 2, xl=0, xu=1), ("n_eval", budget), costly=budget < 100)
    X = result.X
    np.testing.assert_allclose(X.sum(1), 1)
    np.testing.assert_allclose(result.F, np.c_[X[:, 0], X[:, 1] ** 2 + X[:, 2]], atol=1e-12)
    for found in (result.pareto_set.table(), result.pareto_set.best(1, {0: 0.3}, max_eval=0)[[0]]):
        np.testing.assert_allclose(found.X.sum(1), 1)


def test_extra_outputs_that_only_some_rows_have_stay_with_their_rows():
    class Sometimes(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = np.ravel(bowls(x[None]))
            if x[0] > 0.5:
                out["excess"], out["steps"] = x[0] - 0.5, [1] * int(10 * x[0])

    opt = learn_cheaply(Sometimes(n_var=2, n_obj=2, xl=-1, xu=2), ("n_eval", 2500)).opt
    first = opt.get("X")[:, 0]
    np.testing.assert_allclose(opt.get("excess"), np.where(first > 0.5, first - 0.5, np.nan))
    assert all(len(one.get("steps")) == int(10 * one.X[0]) for one in opt[first > 0.5])


@pytest.mark.parametrize(
    "options",
    [
        [None, "l2"],
        [np.sin, np.cos],
        [(1, 2), (3, 4)],
        ["1", "01", 2.5],
        ["a\nb", 'c;"d', "-1", "'=y"],
    ],
)
def test_any_option_comes_back_from_every_table(options, tmp_path):
    class Picking(ElementwiseProblem):
        def _evaluate(self, x, out):
            seen.append(place := options.index(x["pick"]))
            out["F"] = [place + x["n"], -2 * place - x["n"] ** 0.5]

    problem = Picking(vars={"pick": Choice(options=options), "n": Integer(bounds=(0, 0))}, n_obj=2)
    journal, seen = tmp_path / "run.csv", []
    table = learn(problem, journal=journal).pareto_set.table()
    for given in (journal, table, table.to_dataframe(), table.to_population()):
        assert learn(problem, evaluated=given).X.tolist() == table.X.tolist()
    assert sorted(seen) == list(range(len(options)))


@pytest.mark.parametrize("argument", ["sampling", "evaluated"])
def test_a_population_of_pymoos_mixed_algorithm_is_taken_as_known(argument):
    class Lenient(Mast):
        def _evaluate(self, x, out):
            super()._evaluate(x | {"struts": int(x["struts"]), "braced": bool(x["braced"])}, out)

    known = minimize(
        Lenient(), MixedVariableGA(20, survival=RankAndCrowding()), ("n_gen", 1), seed=1
    ).pop
    result = learn(problem := Mast(), ("n_eval", 7), **{argument: known})
    assert len(result.pareto_set.evidence) >= 25
    check_rows(result, problem)


def test_bulky_extra_outputs_are_kept_for_the_answers_only(monkeypatch):
    class Traced(Problem):
        def _evaluate(self, x, out):
            out["F"], out["trace"] = np.column_stack(bowls(x)), x[:, :1] * np.arange(100)

    monkeypatch.setattr("pymoo_psl.evaluation.memory.MOST_BULKY_BYTES", 500_000)
    result = learn(Traced(8, 2, xl=-1, xu=2), ("n_eval", 30_000))
    np.testing.assert_allclose(result.opt.get("trace"), result.X[:, :1] * np.arange(100))
    kept = [rows.extras.get("trace", ()) for rows in result.algorithm.driver.memory.chunks]
    assert sum(map(len, kept)) < 0.5 * len(result.algorithm.driver.memory)


def test_a_known_row_that_the_repair_would_change_is_no_answer():
    X = np.array([[0.9, 0.1, 0.0], [0.1, 0.2, 0.3]])
    known = Population.new(X=X, F=np.column_stack(root(X)))
    with pytest.warns(UserWarning, match="would change 1 of the known rows"):
        result = learn(Plain(root, 3), ("n_eval", 10), repair=Repairing(np.sort), evaluated=known)
    np.testing.assert_array_equal(result.X, np.sort(result.X))


def turned_round(problem):
    problem.vars["metal"] = Choice(options=list(PRICES)[::-1])
    problem.vars = dict(reversed(problem.vars.items()))
    return problem


def test_the_order_of_variables_and_options_does_not_matter():
    results = [
        learn_cheaply(problem, ("n_eval", 2500)) for problem in (Mast(), turned_round(Mast()))
    ]
    first, second = shared_hypervolumes(*(result.F * [1, -1] for result in results))
    assert first == pytest.approx(second, rel=0.003)


def test_a_journal_serves_its_problem_in_any_order_of_variables_and_options(tmp_path):
    first, turned = Mast(), turned_round(Mast())
    before, after = (learn(p, ("n_eval", 30), journal=tmp_path / "a.csv") for p in (first, turned))
    assert turned.seen == []
    assert before.X.tolist() == after.X.tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maximize": ["lift"]}, "Unknown objective 'lift' in `maximize`"),
        ({"maximize": [0], "archive": MultiObjectiveArchive()}, "`archive`.*`maximize`"),
        ({"constraint_names": ["stress"]}, "`constraint_names`.*needs 0 strings"),
        ({"sampling": PermutationRandomSampling()}, "permutations.*OrderCrossover"),
        ({"repair": np.sort}, "`repair` is <function.*Repair"),
        ({"repair": Repairing(lambda X: X[:, :2])}, r"`repair` has shape \(\d+, 2\)"),
        ({"repair": Repairing(lambda X: X[1:])}, "`repair` changed the shape"),
        ({"repair": Repairing(lambda X: X + [0, 2, 0])}, "`repair` gave 'x1' = 2.*from 0 to 1"),  # noqa: RUF005
    ],
)
def test_bad_input_is_named_before_any_evaluation(settings, message):
    problem = Plain(root, 3)
    with pytest.raises(ValueError, match=message):
        learn(problem, **settings)
    assert problem.rows == 0


def test_a_network_refuses_discrete_variables():
    with pytest.raises(ValueError, match="cannot use discrete variables"):
        PSLAlgorithm.neural().setup(Mast(), seed=1).next()

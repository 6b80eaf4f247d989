"""What queries spend, what they keep, and how they tell estimates from evaluations."""

import functools
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from made_sets import beam, made_set, shelf
from support import Plain, bowls, learn

from pymoo_psl import ParetoSet

QUERIES = {
    "sample": lambda learned, **cap: learned.sample(30, **cap),
    "best": lambda learned, **cap: learned.best(0, {1: 0.3}, **cap),
    "best off the front": lambda learned, **cap: learned.best(0, {1: 0.3, "x0": 0.46}, **cap),
    "knee": lambda learned, **cap: learned.knee(**cap),
    "nearest": lambda learned, **cap: learned.nearest({0: 0.5}, **cap),
}
# Without a budget, with one, and with so small a one that the set is learned on models.
BUDGETS = {None: None, 600: False, 30: None}


@functools.cache
def first_learned(budget):
    problem = Plain(bowls, 3, xl=-1, xu=2)
    return learn(problem, budget and ("n_eval", budget), costly=BUDGETS[budget]).pareto_set


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("name", QUERIES)
def test_a_query_tells_what_it_spent_and_keeps_to_its_cap(name, budget):
    problem = first_learned(budget).problem
    for cap in None, 0, 1, 7:
        before = problem.rows
        answer = QUERIES[name](replace(first_learned(budget)), max_eval=cap)
        assert len(answer) == (30 if name == "sample" else 1)
        most = cap if cap is not None else len(answer) + (budget or math.inf) / 10
        assert answer.n_eval == problem.rows - before <= most
        # What is not marked as a prediction is exact.
        rows = answer.rows
        np.testing.assert_allclose(rows.F[~rows.predicted].T, bowls(rows.X[~rows.predicted]))
        assert (rows.F_error.any(1) == rows.predicted).all()


def test_finds_join_the_table_and_the_file_but_leave_predict_alone(tmp_path):
    learned, weights = replace(first_learned(None)), np.random.default_rng(0).random((50, 2))
    before, n_stored = learned.predict(weights), len(learned.table())
    on_front, off_front = learned.best(0, {1: 0.3}), learned.best(0, {"x0": (1.5, 2)})
    assert on_front.F[0] in learned.table()["f0"]
    assert len(learned.table()) <= n_stored + 1
    np.testing.assert_array_equal(learned.predict(weights), before)
    learned.save(tmp_path / "set.npz")
    loaded = ParetoSet.load(tmp_path / "set.npz")
    np.testing.assert_array_equal(loaded.best(0, {1: 0.3}).X, on_front.X)
    np.testing.assert_array_equal(loaded.best(0, {"x0": (1.5, 2)}).X, off_front.X)


@pytest.mark.parametrize("cap", [-1, 2.5, True, "10"])
def test_a_bad_cap_is_named(cap):
    with pytest.raises(ValueError, match=r"`max_eval` is .*whole number from 0"):
        beam().knee(max_eval=cap)


def test_predictions_are_marked_in_every_form(tmp_path):
    shelf(errors=np.where(np.arange(10)[:, None] % 3, [2.0, 150], 0)).save(tmp_path / "set.npz")
    made = ParetoSet.load(tmp_path / "set.npz")
    table = made.table()
    assert (table.source, table[0].source, table[1].source) == ("model", "table", "model")
    assert table.to_dataframe().loc[1, ["error[load]", "source"]].tolist() == [150, "model"]
    assert table.to_csv().splitlines()[2].endswith(",2.0,150.0,model")
    assert repr(table[1]).startswith("Solution (predicted by a model)\n  cost = 20 +- 2, load")
    assert repr(table).startswith("10 solutions (6 predicted by a model)")
    assert [bool(one.evaluated) for one in table[:2].to_population()] == [True, False]
    assert "through 4 evaluated and 6 predicted solutions" in str(made.report())


@pytest.mark.parametrize(
    ("made", "name"), [(beam(), "cost"), (shelf(errors=np.full((10, 2), 0.7)), "cost")]
)
def test_the_attainable_value_that_an_error_quotes_is_attainable(made, name):
    with pytest.raises(ValueError, match="none was found") as caught:
        made.best(1, {name: 1})
    least = float(re.search(rf"{name} from (\S+) to", str(caught.value))[1])
    assert made.best(1, {name: least})[name] == made.ideal[0]


def test_extra_outputs_that_a_prediction_lacks_are_not_printed():
    lacking = np.arange(10) % 2 == 1
    extras = {"mass": np.where(lacking, np.nan, 1), "part": np.where(lacking, np.array(None), "a")}
    table = shelf(extras, errors=np.outer(lacking, [1.0, 1])).table()
    assert repr(table[0]).endswith("mass = 1, part = a")
    assert "mass" not in repr(table[1])
    assert repr(table[:2]).split()[-3:] == ["-", "-", "model"]


def test_the_report_names_no_option_that_wins_only_within_the_errors():
    share = np.linspace(0, 1, 101)
    X = np.isin(np.arange(101), [20, *range(60, 101)])[:, None] * 1.0
    exact, estimated = (
        made_set(np.c_[share, 1 - share], X, errors=errors, binaries=[0]).report().stretches["x0"]
        for errors in (None, np.full((101, 2), 0.02))
    )
    assert [value for value, *_ in exact] == [False, True, False, True]
    assert estimated == [(False, 0, 0.59), (True, 0.6, 1)]

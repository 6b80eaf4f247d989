"""Rows that are known before the run, in tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.variable import Binary, Choice, Integer, Real
from support import BOWLS, Plain, answers, bowls, gap, learn

from pymoo_psl.algorithm.known import known_rows
from pymoo_psl.evaluation.evaluator import Evaluator

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")

VARIABLES = {
    "length": Real(bounds=(0, 5000)),
    "tubes": Integer(bounds=(1, 9)),
    "steel": Choice(options=["S 235", "=A1"]),
    "coated": Binary(),
}
CLEAN = """f0,f1,length,tubes,steel,coated,G[0]
1.5,-2250.75,1234.5,3,S 235,True,-0.123456789012
nan,nan,0.25,9,'=A1,False,0.500000000001
2e-05,7,4000,1,S 235,False,-1.000000000003
"""
X = [[1234.5, 3, 0, 1], [0.25, 9, 1, 0], [4000, 1, 0, 0]]
VALUES = [
    [1.5, -2250.75, -0.123456789012],
    [np.nan, np.nan, 0.500000000001],
    [2e-5, 7, -1.000000000003],
]


def read(given):
    problem = Problem(vars=VARIABLES, n_obj=2, n_ieq_constr=1)
    return known_rows(given, Evaluator(problem, "auto", np.full(2, np.inf)).simulator)


def saved(folder, text, encoding="utf-8"):
    (folder / "old runs.csv").write_bytes(text.encode(encoding))
    return folder / "old runs.csv"


def german(text):
    return text.replace(",", ";").replace(".", ",")


def with_column(text, name, cell):
    header, *lines = text.splitlines()
    return "".join([f"{name},{header}\n", *(f"{cell},{line}\n" for line in lines)])


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": german(CLEAN),
    "thousands": german(CLEAN).replace("1234,5", "1.234,5").replace("4000", "4.000"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("4000", '"4,000"'),
    "tabs": CLEAN.replace(",", "\t"),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "sep=,\nRuns of March, by length\n\n" + CLEAN,
    "units": CLEAN.replace("G[0]\n", "G[0]\nEUR,1/s,mm,-,,,N/mm2\n"),
    "accountant": CLEAN.replace("-2250.75", "(2250.75)"),
    "extra column": with_column(CLEAN, "note", '"see\nabove, too"'),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "empty cells": CLEAN.replace("nan,nan", ",#N/A"),
    "header again": CLEAN.replace("nan,nan", CLEAN.splitlines()[0] + "\nnan,nan"),
    "totals": with_column(CLEAN, "run", "a") + "Total,1.5,-2243.75,5234.75,13,,,-0.6\n",
    "no last line break": CLEAN.rstrip(),
    "last line without cells": CLEAN + "3.5,1.25,17",
    "last line without digits": CLEAN + "3.5,1.25,17,2,S 235,True,-0.1",
    "last line without its last column": CLEAN.replace("\n", ",note\n") + CLEAN.splitlines()[1],
    "predicted rows": with_column(CLEAN, "source", "table") + "model,1,1,1,1,S 235,True,0\n",
}


@pytest.mark.filterwarnings("ignore:.*cut short")
@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(form, tmp_path):
    rows = read(saved(tmp_path, FORMS[form]))
    np.testing.assert_array_equal(rows.X, X)
    np.testing.assert_array_equal(rows.values, VALUES)


def test_a_note_in_another_encoding_and_a_data_frame_read_the_same(tmp_path):
    path = saved(tmp_path, with_column(CLEAN, "note", "geprüft"), "cp1252")
    frame = pd.read_csv(path, encoding="cp1252").set_index("tubes")
    for given in (path, frame):
        np.testing.assert_array_equal(read(given).X, X)
        np.testing.assert_allclose(read(given).values, VALUES, rtol=1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("tubes", "pipes"), "no column 'tubes'; it has 'f0'"),
        ("", "no column 'f0'.*no header"),
        (with_column(CLEAN, "f1", "3"), "two columns for 'f1'"),
        (CLEAN.replace("1234.5", "1234.5 mm"), "line 2, column 'length': '1234.5 mm' is not a"),
        (CLEAN.replace("0.25", ""), "line 3, column 'length'"),
        (CLEAN.replace("1234.5", "1234,5"), "line 2, has 8 cells"),
        ("f0;f1;length;tubes;steel;coated;G[0]\n1;2;1,234;1;S 235;1;0\n", "decimals or thousands"),
        (CLEAN.replace("S 235", "tin").replace("=A1", "tin"), "'tin' in line 2.*No row is left"),
    ],
)
def test_a_table_that_cannot_be_read_is_refused_by_its_cause(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"old runs.csv.*{message}"):
        read(saved(tmp_path, text))


def test_a_row_with_an_option_that_is_gone_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="'tin' in line 3, where 'steel' takes"):
        assert len(read(saved(tmp_path, CLEAN.replace("'=A1", "tin")))) == 2


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("missing.csv", "no such file"),
        (np.zeros((3, 4)), "is a ndarray.*`sampling`"),
        (Population.new(X=np.zeros((3, 4))), "rows without F"),
        (pd.DataFrame(index=range(1_000_001)), "past the limit of 1,000,000"),
    ],
)
def test_other_things_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        read(given)


def recording(offset=0.0, xu=2):
    def f(x):
        problem.seen += map(tuple, x)
        return [values + offset for values in bowls(x)]

    problem = Plain(f, 3, 2, -1, xu)
    problem.seen = []
    return problem


@pytest.fixture(scope="module")
def earlier():
    return learn(recording(), ("n_eval", 3000), costly=False)


@pytest.mark.parametrize("form", ["file", "frame", "population", "solutions", "sampling"])
def test_known_rows_are_free_and_are_not_evaluated_again(form, earlier, tmp_path):
    known, problem = earlier.pareto_set.table(40), recording()
    known.to_csv(tmp_path / "old.csv")
    given = {"file": tmp_path / "old.csv", "frame": known.to_dataframe(), "solutions": known}
    argument = "sampling" if form == "sampling" else "evaluated"
    settings = {argument: given.get(form, known.to_population())}
    result = learn(problem, ("n_eval", 200), costly=False, **settings)
    assert problem.rows == result.pareto_set.report().n_eval == 200
    assert len(set(problem.seen) & set(map(tuple, known.X))) == 2 * (form == "sampling")
    assert gap(bowls(answers(result)), BOWLS) < 0.1 * gap(known.F, BOWLS)


@pytest.mark.parametrize("budget", [("n_eval", 2), ("n_gen", 1)])
def test_known_rows_allow_a_budget_of_one_batch(budget):
    X, problem = np.random.default_rng(0).uniform(-1, 2, (20, 3)), recording()
    known = Population.new(X=X, F=np.column_stack(bowls(X)))
    result = learn(problem, budget, evaluated=known, batch_size=2)
    assert problem.rows == 2
    assert gap(result.F, BOWLS) < gap(bowls(X), BOWLS)


def test_a_file_with_too_many_rows_is_refused_before_it_is_read(tmp_path):
    with pytest.raises(ValueError, match="1,000,003 rows, past the limit"):
        read(saved(tmp_path, CLEAN + "no number,1\n" * 1_000_000))


def test_a_population_of_another_problem_is_only_a_start(earlier):
    result = learn(recording(0.01), ("n_eval", 400), sampling=earlier.pop, costly=False)
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)) + 0.01)


@pytest.mark.parametrize("costly", [False, True])
def test_known_rows_outside_the_bounds_are_never_answers(costly, earlier):
    budget = ("n_eval", 20 if costly else 300)
    result = learn(recording(xu=0.5), budget, evaluated=earlier.pop, costly=costly)
    assert answers(result).max() <= 0.5
    np.testing.assert_allclose(result.F, np.column_stack(bowls(result.X)))

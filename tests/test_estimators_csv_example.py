"""The fairness example on CSV files as people save them."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "fairness_risk.py"


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    city = np.tile(["Genève", "Zürich"], 20)
    income = (rng.normal(3000, 700, 40) + 500 * (city == "Zürich")).round(2)
    rent = np.where(np.arange(40) < 30, (0.4 * income).round(2), np.nan)
    return pd.DataFrame(
        {"income": income, "age": rng.integers(20, 60, 40), "city": city, "rent": rent}
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run_on(table, *options, **saved_as):
        path = tmp_path / "rents.csv"
        table.to_csv(path, index=False, **saved_as)
        named = ["--target", "rent", "--sensitive", "city", "--quick", "--out", str(tmp_path)]
        monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(path), *named, *options])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        plt.close("all")
        return capsys.readouterr().out

    return run_on


def test_the_reported_gap_is_that_of_the_data(run, table):
    gap = 0.4 * table.groupby("city").income.mean().diff().iloc[-1]
    report = run(table).splitlines()
    assert report[0] == "40 rows, 2 features; 21 labels seen, 9 hidden"
    assert float(report[1].split()[-1].rstrip(".")) == pytest.approx(gap, rel=0.1)


@pytest.mark.parametrize(
    ("saved_as", "options"),
    [
        ({"encoding": "utf-8-sig", "lineterminator": "\r\n"}, []),
        ({"sep": "\t"}, []),
        ({"sep": ";", "decimal": ",", "encoding": "cp1252"}, ["--decimal=,", "--encoding=cp1252"]),
    ],
)
def test_the_way_a_file_is_saved_does_not_change_the_result(run, table, saved_as, options):
    assert run(table.iloc[:, ::-1], *options, **saved_as) == run(table)


@pytest.mark.parametrize(
    ("saved_as", "message"),
    [
        ({"sep": ";", "decimal": ","}, "'income' was read as text.*--decimal"),
        ({"encoding": "cp1252"}, "can't decode.*--encoding"),
        ({"columns": ["income", "rent"]}, r"no column 'city'.*\['income', 'rent'\]"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(run, table, saved_as, message):
    with pytest.raises(SystemExit, match=message):
        run(table, **saved_as)

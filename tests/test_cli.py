import os
import subprocess
import sys

import numpy as np
import pytest

from pymoo_psl import ParetoSet
from pymoo_psl.cli import main

PROBLEM_FILE = """
import os, signal
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair

class Beam(Problem):
    objective_names = ["mass", "sag"]

    def __init__(self, trouble=None):
        super().__init__(n_var=2, n_obj=2, xl=1, xu=2)
        self.trouble, self.calls = trouble, 0

    def _evaluate(self, x, out):
        self.calls += 1
        if self.trouble and self.calls == 25:
            self.trouble()
        out["F"] = [x.sum(1), (1 / x).sum(1)]

signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
beam = Beam()
crashing = Beam(lambda: 1 / 0)
interrupted = Beam(lambda: os.kill(os.getpid(), signal.SIGINT))
terminated = Beam(lambda: os.kill(os.getpid(), signal.SIGTERM))
hung_up = Beam(lambda: os.kill(os.getpid(), signal.SIGHUP))
greek = Beam()
greek.objective_names = ["mass", "\\u0394p"]
number = 3

class Square(Repair):
    def _do(self, problem, X, **kwargs):
        return X[:, [0, 0]]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "beam.py").write_text(PROBLEM_FILE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    sys.modules.pop("beam", None)


@pytest.mark.parametrize("problem", ["beam.py:beam", "beam.py:Beam"])
def test_run_saves_the_set_and_a_picture_and_explore_a_page(problem, folder, capsys):
    assert main(["run", problem, "--out", "beam.npz", "--plot", "beam.png", "--csv", "a.csv"]) == 0
    assert (folder / "a.csv").read_text() == ParetoSet.load("beam.npz").table().to_csv()
    assert "mass:" in capsys.readouterr().out
    np.testing.assert_allclose(ParetoSet.load("beam.npz").ideal, [2, 1])
    assert (folder / "beam.png").read_bytes().startswith(b"\x89PNG")
    assert main(["explore", "beam.npz", "--out", "page.html"]) == 0
    assert "mass" in (folder / "page.html").read_text(encoding="utf-8")


def test_options_reach_the_run():
    assert main(["run", "re21", "--n-eval", "900", "--scalarization", "tche", "--no-costly"]) == 0
    report = ParetoSet.load("set.npz").report()
    assert (report.n_eval, report.scalarization) == (900, "Tchebycheff")


def test_a_repair_and_known_rows_reach_the_run_and_a_warning_is_one_line(folder, capsys):
    (folder / "old.csv").write_text("Mass;Sag;x0;x1\n3;1,5;1;2\n2,5;1,6;1,25;1,25\n")
    arguments = ["--repair", "beam.py:Square", "--evaluated", "old.csv", "--n-eval", "10"]
    assert main(["run", "beam.py:beam", *arguments]) == 0
    assert capsys.readouterr().err.startswith("pymoo-psl: warning: `repair` would change 1 of")
    X = ParetoSet.load("set.npz").table().X
    np.testing.assert_array_equal(X[:, 0], X[:, 1])
    assert 1.25 in X


def test_compare_prints_and_saves_a_table(folder, capsys):
    arguments = ["zdt1", "--algorithms", "psl", "nsga2", "--n-eval", "20", "--seeds", "1"]
    assert main(["compare", *arguments, "--out", "study"]) == 0
    assert "nsga2" in capsys.readouterr().out
    assert {path.suffix for path in (folder / "study").iterdir()} >= {".csv", ".md", ".png"}


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("crashing", 1, "ZeroDivisionError"),
        ("interrupted", 130, "interrupted"),
        ("terminated", 143, "SIGTERM"),
        ("hung_up", 129, "SIGHUP"),
    ],
)
def test_a_run_that_is_cut_short_saves_what_it_has(name, status, cause):
    command = [sys.executable, "-m", "pymoo_psl", "run", f"beam.py:{name}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    table = ParetoSet.load("set.npz").table()
    np.testing.assert_allclose(table["mass"], table.X.sum(1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "zdt99"], "'zdt99'"),
        (["run", "missing.py:x"], "no file missing.py"),
        (["run", "beam.py"], "beam.py:OBJECT"),
        (["run", "beam.py:bean"], "no object 'bean'"),
        (["run", "beam.py:number"], "a pymoo Problem is needed"),
        (["run", "zdt1", "--n-eval", "5"], "too small"),
        (["run", "zdt1", "--time", "0"], "too small"),
        (["run", "zdt1", "--scalarization", "x"], "'hv1'"),
        (["run", "zdt1", "--out", "nowhere/set.npz"], "a folder that exists"),
        (["run", "zdt1", "--out", "beam.py"], "not a saved set"),
        (["run", "zdt1", "--csv", "beam.py"], "not the table of a set"),
        (["run", "zdt1", "--csv", "a.csv", "--journal", "a.csv"], "--csv and --journal both"),
        (["run", "zdt1", "--journal", "beam.py"], "has no column 'f0'"),
        (["run", "zdt1", "--repair", "beam.py:number"], "a pymoo Repair is needed"),
        (["run", "zdt1", "--plot", "beam.py"], "Cannot draw"),
        (["explore", "set.npz", "--out", "beam.py"], "would overwrite"),
        (["run", "sphere"], "at least two"),
        (["explore", "beam.py"], "not a saved Pareto set"),
        (["explore", "missing.npz"], "missing.npz"),
    ],
)
def test_bad_input_is_one_line_and_a_failure(arguments, cause, folder, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not os.path.exists("set.npz")
    assert (folder / "beam.py").read_text() == PROBLEM_FILE


def test_an_unfinished_set_never_replaces_another(folder):
    assert main(["run", "beam.py:beam"]) == 0
    finished = (folder / "set.npz").read_bytes()
    assert main(["run", "beam.py:crashing"]) == 1
    assert (folder / "set.npz").read_bytes() == finished
    assert len(ParetoSet.load("set.unfinished.npz").table()) > 1


def test_a_name_survives_a_console_that_lacks_its_letters():
    command = [sys.executable, "-m", "pymoo_psl", "run", "beam.py:greek"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rb"\u0394p" in printed
    assert ParetoSet.load("set.npz").objective_names == ["mass", "Δp"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "pymoo_psl", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "explore" in done.stdout
    assert "torch" not in done.stderr
    assert "numpy" not in done.stderr

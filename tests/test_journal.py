"""No evaluation is paid for twice."""

import csv
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import pytest
from dask.base import tokenize
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.optimize import minimize
from pymoo.parallelization.starmap import StarmapParallelization
from pymoo.problems import get_problem as pymoo_problem
from support import BOWLS, answers, bowls, gap

from pymoo_psl import ParetoSet, PSLAlgorithm, get_problem
from pymoo_psl.evaluation.evaluator import Evaluator

pytestmark = pytest.mark.filterwarnings("ignore::pymoo_psl.FrontWarning")


class Crash(BaseException):
    pass


class Plant(ElementwiseProblem):
    """Keeps the rows that it finishes, and crashes at the one that would be too many."""

    def __init__(self, most=np.inf, n_var=3, error=Crash, **kwargs):
        super().__init__(n_var=n_var, n_obj=2, xl=-1, xu=2, **kwargs)
        self.most, self.error, self.finished = most, error, []

    def _evaluate(self, x, out):
        if len(self.finished) >= self.most:
            raise self.error
        self.finished.append(tuple(x))
        out["F"] = np.ravel(bowls(x[None]))


class Rounding(Plant):
    def _evaluate(self, x, out):
        super()._evaluate(x, out)
        out["X"] = x.round(4)
        out["F"] = np.ravel(bowls(out["X"][None]))
        out["mass"], out["mode"], out["pair"] = x.sum(), "=A1" if x[0] > 0.5 else "a,\nb", x[:2]


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "run.csv"


def run(problem, journal, budget=400, seed=1, **settings):
    algorithm = PSLAlgorithm(journal=journal, **{"costly": False} | settings)
    return minimize(problem, algorithm, ("n_eval", budget), seed=seed)


def table(journal):
    with journal.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def variables(journal):
    return [tuple(float(row[f"x{i}"]) for i in range(3)) for row in table(journal)]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(Plant, {}), (Plant, {"batch_size": 7}), (Rounding, {}), (Plant, {"seed": None})],
)
def test_a_crashed_run_goes_on_to_the_same_result(kind, settings, journal, tmp_path):
    finished = []
    for most in (5, 70, 101):
        with pytest.raises(Crash):
            run(problem := kind(most), journal, 250, **settings)
        finished += problem.finished
        assert len(table(journal)) == len(finished)
    result = run(problem := kind(), journal, 250, **settings)
    finished += problem.finished
    assert len(set(finished)) == len(finished) == result.algorithm.evaluator.n_eval == 250
    whole = run(kind(), tmp_path / "whole.csv", 250, **settings | {"seed": result.algorithm.seed})
    assert result.X.tobytes() == whole.X.tobytes()
    assert journal.read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert run(kind(0), journal, 250, **settings).X.tobytes() == whole.X.tobytes()


@pytest.mark.parametrize("batch_size", [None, 8])
def test_a_costly_run_goes_on_after_a_crash_and_under_any_budget(batch_size, journal):
    settings, finished = {"costly": None, "batch_size": batch_size}, []
    for most in (3, 19):
        with pytest.raises(Crash):
            run(problem := Plant(most), journal, 32, **settings)
        finished += problem.finished
    result = run(problem := Plant(), journal, 32, **settings)
    assert result.X.tobytes() == run(Plant(), None, 32, **settings).X.tobytes()
    smaller = run(Plant(0), journal, 10, **settings)
    assert answers(smaller, 50).tobytes() == answers(result, 50).tobytes()
    larger = run(problem, journal, 48, **settings)
    assert len(set(finished + problem.finished)) == len(table(journal)) == 48
    assert gap(larger.F, BOWLS) < gap(result.F, BOWLS)


class Noisy(Plant):
    def _evaluate(self, x, out):
        super()._evaluate(x, out)
        out["F"] += np.random.default_rng(len(self.finished) + 1000 * self.most).normal(0, 0.05, 2)


def test_a_noisy_run_keeps_its_repeated_rows(journal):
    with pytest.raises(Crash):
        run(Noisy(35), journal, 50, costly=None)
    result = run(Noisy(15), journal, 50, costly=None)
    assert len(set(variables(journal))) < len(table(journal)) == 50
    assert result.F_error.all()
    assert run(Noisy(0), journal, 50, costly=None).F.tobytes() == result.F.tobytes()


def test_what_queries_evaluate_is_kept_too_and_is_outside_the_budget(journal):
    def script(problem):
        return run(problem, journal, 20, costly=None).pareto_set.best(0, {1: 0.3})

    first = script(problem := Plant())
    assert variables(journal) == problem.finished
    assert [row["for a query"] for row in table(journal)[20:]] == ["1"] * first.n_eval != []
    assert script(Plant(0)).X.tobytes() == first.X.tobytes()


def test_rows_that_a_run_ends_before_are_in_its_result(journal):
    run(Plant(), journal)
    result = run(Plant(0), journal, callback=lambda running: running.termination.terminate())
    assert result.algorithm.evaluator.n_eval == 400
    F = [[float(row["f0"]), float(row["f1"])] for row in table(journal)]
    assert gap(result.F, BOWLS) < 1.1 * gap(np.array(F), BOWLS)


def test_an_edit_of_the_problem_is_pointed_out_at_no_cost(journal, monkeypatch):
    run(Plant(), journal, 150)
    monkeypatch.setattr(Plant, "_evaluate", lambda self, x, out: pytest.fail("evaluated again"))
    with pytest.warns(UserWarning, match="before `_evaluate` was edited, and its 150 rows"):
        run(Plant(), journal, 150)


def test_dask_evaluates_a_row_as_often_as_it_is_given():
    problem = Noisy(
        9, elementwise_runner=lambda f, X: [{"F": [0, 0], "key": tokenize(f, x)} for x in X]
    )
    simulator = Evaluator(problem, "auto", np.full(2, np.inf)).simulator
    assert len(set(simulator.run(np.zeros((3, 3))).extras["key"])) == 3


def test_extra_outputs_come_back_from_the_journal(journal):
    first, again = (run(Rounding(most), journal).opt for most in (np.inf, 0))
    for name in ("mass", "pair"):
        np.testing.assert_array_equal(first.get(name), again.get(name))
    assert set(again.get("mode")) == {"=A1", "a, b"}
    assert {row["mode"] for row in table(journal)} == {"'=A1", "a, b"}


@pytest.mark.parametrize("problem", [get_problem("re21"), pymoo_problem("zdt1", n_var=10)])
def test_exact_gradients_are_replayed_too(problem, journal):
    first = run(problem, journal, 600)
    problem.callback = lambda X, out: pytest.fail("evaluated again")
    again = run(problem, journal, 600)
    assert again.gradient_route == first.gradient_route != "differences"
    assert again.X.tobytes() == first.X.tobytes()


@pytest.mark.parametrize(("budget", "seed"), [(800, 1), (400, 2), (250, 1)])
def test_a_rerun_may_have_another_budget_or_seed(budget, seed, journal):
    first = run(Plant(), journal)
    known = set(variables(journal))
    result = run(problem := Plant(), journal, budget, seed)
    assert len(problem.finished) == max(0, budget - 400)
    assert known.isdisjoint(problem.finished)
    assert result.pareto_set.report().n_eval == len(table(journal)) == max(budget, 400)
    most = 0.002 if budget > 400 else 1.2 * gap(first.F, BOWLS)
    assert gap(bowls(answers(result)), BOWLS) < most


def test_rows_that_finish_beside_one_that_raises_are_kept(journal):
    with ThreadPool(3) as pool:
        runner = StarmapParallelization(pool.starmap)
        problem = Plant(60, error=OSError("no licence"), elementwise_runner=runner)
        algorithm = PSLAlgorithm(journal=journal, costly=False)
        algorithm.setup(problem, termination=("n_eval", 300), seed=1)
        with pytest.raises(OSError, match="no licence"):
            algorithm.run()
        assert sorted(variables(journal)) == sorted(problem.finished)
        problem.most = np.inf
        algorithm.run()
    assert len(set(problem.finished)) == len(problem.finished) == len(table(journal)) == 300


def test_an_old_checkpoint_catches_up_with_the_journal(journal):
    algorithm = PSLAlgorithm(journal=journal, costly=False)
    algorithm.setup(Plant(), termination=("n_eval", 300), seed=1).next()
    checkpoint, expected = pickle.dumps(algorithm), algorithm.run().X
    resumed = pickle.loads(checkpoint)
    resumed.problem.most = 0
    assert resumed.run().X.tobytes() == expected.tobytes()


def test_ask_and_tell_go_on_from_the_journal(journal):
    def loop(most):
        algorithm, told = PSLAlgorithm(journal=journal, batch_size=9, costly=False), []
        algorithm.setup(Problem(3, 2, xl=-1, xu=2), termination=("n_eval", 300), seed=1)
        while algorithm.has_next() and len(told) < most:
            for row in algorithm.ask()[: most - len(told)]:
                algorithm.tell(infills=row.set("F", np.ravel(bowls(row.X[None]))))
                told.append(tuple(row.X))
        return told, algorithm.result()

    (before, _), (after, result), (none, again) = map(loop, (100, 1000, 1000))
    assert before + after + none == variables(journal)
    assert len(set(before + after)) == 300
    assert result.X.tobytes() == again.X.tobytes()


@pytest.mark.parametrize("cut", [1, 30])
def test_a_last_line_that_is_cut_short_is_evaluated_again(cut, journal):
    run(Plant(), journal, 200)
    whole = journal.read_bytes()
    journal.write_bytes(whole[:-cut])
    run(problem := Plant(), journal, 200)
    assert len(problem.finished) == 1
    assert journal.read_bytes() == whole


def test_a_journal_that_a_spreadsheet_saved_is_continued_in_its_form(journal):

    with pytest.raises(Crash):
        run(Plant(90), journal, 200)
    text = journal.read_text().upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    journal.write_bytes(b"\xef\xbb\xbfMy runs\r\n\r\n" + text.encode())
    result = run(problem := Plant(), journal, 200)
    assert len(problem.finished) == 110
    assert "." not in journal.read_text(encoding="utf-8")
    assert run(Plant(0), journal, 200).X.tobytes() == result.X.tobytes()


def test_two_runs_at_once_leave_whole_rows(journal):
    problems = [Plant(), Rounding()]
    algorithms = [PSLAlgorithm(journal=journal, costly=False) for _ in problems]
    for seed, (algorithm, problem) in enumerate(zip(algorithms, problems, strict=True)):
        algorithm.setup(problem, termination=("n_eval", 200), seed=seed)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(PSLAlgorithm.run, algorithms))
    F = [[float(row["f0"]), float(row["f1"])] for row in table(journal)]
    assert len(F) == 400
    np.testing.assert_allclose(F, np.column_stack(bowls(np.array(variables(journal)))))


class Shifted(Plant):
    def _evaluate(self, x, out):
        super()._evaluate(x + 0.1, out)


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        (Plant(n_var=4), {}, "no column 'x3'"),
        (Plant(n_var=2), {}, "column 'x2'.*another problem's"),
        (Plant(), {"objective_names": ["cost", "f1"]}, "no column 'cost'"),
        (Shifted(), {}, "that of Plant.*this Shifted gives"),
    ],
)
def test_another_problems_journal_is_refused_and_left_untouched(
    problem, settings, message, journal
):
    run(Plant(), journal, 150)
    before = {path: path.read_bytes() for path in journal.parent.glob("run.csv*")}
    with pytest.raises(ValueError, match=f"run.csv.*{message}"):
        run(problem, journal, **settings)
    assert {path: path.read_bytes() for path in journal.parent.glob("run.csv*")} == before


SCRIPT = """
import os, signal
from multiprocessing.pool import ThreadPool
from pymoo.core.problem import ElementwiseProblem
from pymoo.parallelization.starmap import StarmapParallelization

class Plant(ElementwiseProblem):
    started = 0

    def __init__(self):
        runner = StarmapParallelization(ThreadPool(2).starmap)
        super().__init__(n_var=2, n_obj=2, xl=0, xu=1, elementwise_runner=runner)

    def _evaluate(self, x, out):
        self.started += 1
        if self.started > 100:
            os.kill(os.getpid(), signal.SIGKILL)
        out["F"] = [x @ x, (x - 1) @ (x - 1)]
"""


def test_the_dask_example_goes_on_after_kill_9(tmp_path):
    example, journal = (
        Path(__file__).parents[1] / "examples/dask_cluster.py",
        tmp_path / "suspension.csv",
    )
    command = [sys.executable, example, "--quick", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and not (journal.exists() and len(table(journal)) >= 6):
            time.sleep(0.01)
        first.kill()
    before = journal.read_text()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    rows = [row for row in table(journal) if not row.get("for a query")]
    assert 6 < before.count("\n") < 25
    assert before.partition("\n")[2] in journal.read_text()
    assert len({(row["spring"], row["damper"], row["tyre"]) for row in rows}) == len(rows) == 24


def test_the_command_goes_on_after_kill_9(journal, tmp_path):
    (tmp_path / "plant.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "pymoo_psl", "run", "plant.py:Plant", "--n-eval", "150"]
    command += ["--journal", "run.csv", "--batch-size", "16", "--no-costly"]
    assert subprocess.run(command, cwd=tmp_path).returncode == -9
    assert len(table(journal)) in (99, 100)
    subprocess.run(command, cwd=tmp_path, check=True)
    assert len({(row["x0"], row["x1"]) for row in table(journal)}) == len(table(journal)) == 150
    assert ParetoSet.load(tmp_path / "set.npz").report().n_eval == 150

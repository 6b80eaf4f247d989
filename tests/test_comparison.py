import csv
import io
import time

import matplotlib
import moocore
import numpy as np
import pymoo.problems
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Integer
from pymoo.optimize import minimize
from pymoo.util.remote import Remote

import pymoo_psl
from pymoo_psl import compare, get_problem
from pymoo_psl.comparison import ALGORITHMS
from pymoo_psl.csv_text import csv_text

matplotlib.use("agg")

EVOLUTIONARY = ["nsga2", "sms-emoa", "moead"]


def quick(problems, algorithms="nsga2", termination=("n_eval", 100), seeds=1, **options):
    options = {"n_points": 20, "progress": False} | options
    return compare(problems, algorithms, termination, seeds, **options)


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


class Line(Problem):
    """Every solution is optimal, unless `violation` makes them all infeasible."""

    def __init__(self, scale=1.0, violation=0.0):
        super().__init__(n_var=1, n_obj=2, n_ieq_constr=1, xl=0, xu=1)
        self.scale, self.violation = scale, violation

    def _evaluate(self, X, out):
        out["F"] = np.column_stack([X * self.scale, 1 - X])
        out["G"] = np.full(len(X), self.violation)


@pytest.fixture(scope="module")
def study():
    return quick(["zdt1", "bnh"], EVOLUTIONARY, ("n_eval", 300), seeds=3)


def test_a_run_is_what_minimize_gives_under_the_budget(study):
    direct = minimize(get_problem("zdt1"), NSGA2(pop_size=20), ("n_eval", 300), seed=2)
    run = study.runs[1]
    assert (run.problem, run.algorithm, run.seed) == ("zdt1", "nsga2", 2)
    np.testing.assert_array_equal(run.F, direct.F)
    assert {run.n_eval for run in study.runs if not run.error} == {300}


def test_summary_is_the_median_and_spread_of_independent_scores(study):
    front = get_problem("zdt1").pareto_front()
    volumes = sorted(moocore.hypervolume(run.F, ref=[1.1, 1.1]) for run in study.runs[:3])
    distances = [moocore.igd_plus(run.F, ref=front) for run in study.runs[:3]]
    row = study.summary[0]
    assert row["hv"] == pytest.approx(volumes[1])
    assert row["hv_iqr"] == pytest.approx((volumes[2] - volumes[0]) / 2)
    assert row["igd_plus"] == pytest.approx(np.median(distances))
    assert f"{row['hv']:.4f} ({row['hv_iqr']:.4f})" in str(study)


def test_an_unknown_front_is_the_best_of_all_runs(study):
    found = np.vstack([run.F for run in study.runs if run.problem == "bnh"])
    best = found[moocore.is_nondominated(found)]
    for run, row in zip(study.runs, study.scores, strict=True):
        if run.problem == "bnh" and not run.error:
            scaled = (run.F - best.min(axis=0)) / np.ptp(best, axis=0)
            assert row["hv"] == pytest.approx(moocore.hypervolume(scaled, ref=[1.1, 1.1]))


def test_scores_do_not_depend_on_units():
    plain, rescaled = quick([Line(), Line(scale=2.0**20)]).summary
    assert (plain["problem"], rescaled["problem"]) == ("Line", "Line (2)")
    for measure in ("hv", "igd_plus", "range", "sparsity"):
        assert plain[measure] == pytest.approx(rescaled[measure])


def test_a_failed_run_is_a_marked_row_and_the_others_are_kept(study):
    assert [row["failed"] for row in study.summary] == [0, 0, 0, 0, 0, 3]
    assert study.summary[-1]["hv"] is None
    for table in (study.to_text(), study.to_markdown()):
        assert "FAILED 3 of 3: AssertionError" in table
    assert "constraints" in read_csv(study.to_csv())[-1][-1]


def test_a_run_without_a_feasible_solution_has_failed(tmp_path):
    result = quick(Line(violation=1))
    assert result.runs[0].error == "no feasible solution"
    assert not any(path.suffix == ".png" for path in result.save(tmp_path))
    with pytest.raises(ValueError, match="Every run on 'Line' failed"):
        result.plot_fronts()


def test_no_front_is_downloaded(monkeypatch):
    downloads = []
    monkeypatch.setattr(Remote, "load", lambda *args, **kwargs: downloads.append(args))
    assert quick(["kursawe", "welded_beam"], ["nsga2", "sms-emoa"]).runs[0].error is None
    assert downloads == []


def test_an_object_is_copied_keeps_its_callback_and_is_thinned_to_n_points():
    generations = []
    algorithm = NSGA2(pop_size=50, callback=lambda running: generations.append(running.n_gen))
    (run,) = quick(Line(), {"mine": algorithm}, ("n_gen", 3), n_points=5).runs
    assert generations == [1, 2, 3]
    assert algorithm.problem is None
    np.testing.assert_allclose(np.sort(run.F[:, 0]), np.linspace(0, 1, 5), atol=0.05)


def test_snapshots_are_off_the_clock(monkeypatch):
    now = [0.0]

    def slow_filter(F, real=moocore.filter_dominated):
        now[0] += 100
        return real(F)

    def tick(algorithm):
        now[0] += 1

    monkeypatch.setattr(moocore, "filter_dominated", slow_filter)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "time", lambda: now[0])
    (run,) = quick("zdt1", NSGA2(pop_size=10, callback=tick), ("time", 4)).runs
    assert (run.seconds, run.n_eval) == (5, 50)


def test_a_learned_set_is_scored_on_its_evaluated_predictions():
    (run,) = quick("re21", "psl", ("n_eval", 10_000)).runs
    direct = minimize(get_problem("re21"), pymoo_psl.PSLAlgorithm(), ("n_eval", 10_000), seed=1)
    sample = direct.pareto_set.sample(20, max_eval=20)
    np.testing.assert_allclose(run.F, moocore.filter_dominated(sample.F))
    assert list(run.snapshots) == sorted(run.snapshots)
    assert max(map(len, run.snapshots.values())) <= 20


def test_every_named_algorithm_runs_and_differs_from_the_others():
    names = [name for name in ALGORITHMS if name != "psl"]
    runs = quick("vlmop2", [name for name in names if name != "moead"], ("n_gen", 12)).runs
    runs += quick("vlmop2", "moead").runs
    assert [run.error for run in runs] == [None] * len(names)
    assert len({run.F.tobytes() for run in runs}) == len(names)


def test_a_small_budget_is_drawn_row_by_row_and_the_set_apart():
    problem, seen = get_problem("re21"), []
    problem.callback = lambda X, out: seen.append(out["F"])
    result = quick(problem, ["nsga2", "psl"], ("n_eval", 30), n_points=100)
    rival, ours = result.runs
    assert list(rival.snapshots) == [6, 12, 18, 24, 30]
    best = moocore.filter_dominated(np.vstack(seen)[:30])
    np.testing.assert_array_equal(np.unique(rival.F, axis=0), np.unique(best, axis=0))
    assert len(ours.snapshots[30]) <= 30 < len(ours.F)
    (ax,) = result.plot_convergence().do().ax
    rival_gap, rows_gap, set_gap = (line.get_ydata()[-1] for line in ax.lines)
    assert set_gap < rows_gap < rival_gap


class Stock(Problem):
    """Of the counts 0 to 3, only the first pays, so the front is (n, 2 n)."""

    objective_names = ("cost", "gain")

    def _evaluate(self, X, out):
        X = np.array([[x["a"], x["b"]] for x in X]) if hasattr(self, "vars") else X
        assert X.dtype == int
        out["F"] = [X.sum(1), 2 * X[:, 0]]


@pytest.mark.parametrize(
    "variables",
    [
        {"n_var": 2, "xl": 0, "xu": 3, "vtype": int},
        {"vars": {"a": Integer(bounds=(0, 3)), "b": Choice(options=[0, 1, 2, 3])}},
    ],
)
def test_every_algorithm_gets_whole_numbers_and_maximises(variables):
    problem, algorithms = Stock(n_obj=2, **variables), ["psl", "nsga2", "sms-emoa", "moead"]
    result = quick(problem, algorithms, ("n_eval", 40), maximize="gain")
    for run, row in zip(result.runs[:3], result.scores, strict=False):
        assert sorted(run.F.tolist()) == [[0, 0], [1, 2], [2, 4], [3, 6]]
        assert row["hv"] == pytest.approx(0.21 + 1 / 3)
    assert "real variables only" in result.runs[3].error
    alone = quick(problem, pymoo_psl.PSLAlgorithm(maximize="gain"))
    assert "Pass `maximize` to `compare`" in alone.runs[0].error


def test_many_objectives_get_an_estimate_of_the_hypervolume():
    result = quick(pymoo.problems.get_problem("dtlz2", n_var=9, n_obj=7))
    F = result.runs[0].F
    exact = moocore.hypervolume((F - F.min(axis=0)) / np.ptp(F, axis=0), ref=[1.1] * 7)
    assert result.summary[0]["hv"] == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("progress", [True, False])
def test_the_progress_bar_can_be_turned_off(progress, capsys):
    quick("zdt1", seeds=2, progress=progress)
    assert ("2/2" in capsys.readouterr().err) == progress


def test_plots_show_the_median_run_and_end_at_the_tables_score(study):
    panels = study.plot_fronts("bnh").do().ax
    rows = [row for row in study.scores if (row["problem"], row["algorithm"]) == ("bnh", "nsga2")]
    seed = sorted(rows, key=lambda row: row["hv"])[1]["seed"]
    assert len(panels) == 2
    np.testing.assert_array_equal(panels[0].collections[1].get_offsets(), study.runs[8 + seed].F)

    (ax,) = study.plot_convergence("zdt1").do().ax
    for line, row in zip(ax.lines, study.summary[:3], strict=True):
        missed = 100 * (1 - row["hv"] / (0.21 + 2 / 3))
        np.testing.assert_allclose(line.get_xydata()[-1], [300, missed], atol=0.1)


def test_save_keeps_labels_as_text_and_files_in_the_folder(tmp_path):
    problems = {"../a|b": "lqr3", "A b": pymoo.problems.get_problem("dtlz2", n_var=6, n_obj=4)}
    label = r"=1+1 <b>$\per^$"
    paths = quick(problems, {label: "nsga2"}).save(tmp_path / "out")
    assert sorted(paths) == sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert len(set(paths)) == 8
    assert {path.parent for path in paths} == {tmp_path / "out"}
    for name in ("table.csv", "runs.csv"):
        assert read_csv((tmp_path / "out" / name).read_text())[1][:2] == ["../a|b", f"'{label}"]
    assert r"| ../a\|b | =1+1 \<b\>\$\\per^\$ |" in (tmp_path / "out" / "table.md").read_text()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(text=st.text('=+-@\t\r\n ,"a1'), number=st.floats(allow_nan=False))
def test_csv_keeps_numbers_exact_and_text_inert(text, number):
    header, row = read_csv(csv_text([text, "n", "none"], [[text, np.float64(number), None]]))
    assert header[0] == row[0]
    assert row[0].removeprefix("'") == text
    assert not row[0].lstrip().startswith(("=", "+", "-", "@"))
    assert float(row[1]) == number
    assert row[2] == ""


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: quick("zdt9"), "'zdt9'.*re37"),
        (lambda: quick("sphere"), "one objective"),
        (lambda: quick([]), "`problems` is empty"),
        (lambda: quick(Line), "not a problem"),
        (lambda: quick("zdt1", "nsga9"), "'nsga9'.*nsga2, sms-emoa, moead, psl"),
        (lambda: quick("zdt1", NSGA2().setup(Line())), "already set up"),
        (lambda: quick("zdt1", pymoo_psl.PSLAlgorithm(journal="a.csv")), "others' `journal`"),
        (lambda: quick("zdt1", termination=500), "`termination` is 500"),
        (lambda: quick("zdt1", termination=("evals", 5)), "`termination` is"),
        (lambda: quick("zdt1", termination=("n_eval", 0)), "positive budget"),
        (lambda: quick("zdt1", seeds=0), "`seeds` is 0"),
        (lambda: quick("zdt1", seeds=[1, 1]), "distinct"),
        (lambda: quick("zdt1", n_points=2), "`n_points` is 2"),
        (lambda: quick(["zdt1", "zdt2"]).plot_fronts(), "one of: zdt1, zdt2"),
        (lambda: csv_text(["a"], [[1, 2]]), "Row 0 has 2 cells"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

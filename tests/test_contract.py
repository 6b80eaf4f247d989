"""PSLAlgorithm behaves as pymoo's users expect."""

import copy
import multiprocessing
import pickle
import random
import subprocess
import sys
import threading
import time
import warnings
from pathlib import Path

import moocore
import numpy as np
import pymoo.gradient
import pytest
import torch
from pymoo.core.evaluator import Evaluator
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.parallelization.starmap import StarmapParallelization
from pymoo.problems import get_problem as pymoo_problem
from pymoo.problems.static import StaticProblem
from pymoo.termination import get_termination
from pymoo.util.archive import MultiObjectiveArchive
from support import QUARTER_CIRCLE, ROOT, OneAtATime, Plain, answers, gap, learn_cheaply, root

from pymoo_psl import FrontWarning, PSLAlgorithm, TorchProblem


def set_by_hand(problem, infills, F):
    infills.set("F", F)


def set_by_evaluator(problem, infills, F):
    Evaluator().eval(StaticProblem(problem, F=F), infills)


@pytest.mark.parametrize("set_values", [set_by_hand, set_by_evaluator])
def test_ask_and_tell_need_no_evaluate(set_values):
    problem, rows = Problem(n_var=12, n_obj=2, xl=0, xu=1), 0
    algorithm = PSLAlgorithm(costly=False).setup(problem, termination=("n_eval", 4000), seed=1)
    while algorithm.has_next():
        infills = algorithm.ask()
        set_values(problem, infills, np.column_stack(root(infills.get("X"))))
        rows += len(infills)
        algorithm.tell(infills=infills)
    result = algorithm.result()
    assert rows == algorithm.evaluator.n_eval == 4000
    assert gap(root(answers(result)), ROOT) < 0.01
    assert result.pareto_set.best(1, {0: 0.25}).source == "table"


def test_ask_and_tell_carry_constraints_and_count_rows_once():
    problem = Plain(lambda x: list(x.T), 2, xu=2.0, g=lambda x: [1 - (x**2).sum(1)])
    algorithm = PSLAlgorithm(costly=False).setup(problem, termination=("n_eval", 3000), seed=1)
    while algorithm.has_next():
        algorithm.tell(infills=algorithm.evaluator.eval(problem, algorithm.ask()))
    assert problem.rows == algorithm.evaluator.n_eval == 3000
    assert gap(algorithm.result().F, QUARTER_CIRCLE) < 2


def test_telling_too_little_is_refused_and_can_be_put_right():
    algorithm = PSLAlgorithm(costly=False).setup(Problem(n_var=3, n_obj=2, xl=0, xu=1), seed=1)
    infills = algorithm.ask()
    with pytest.raises(ValueError, match=r"`tell` needs F of shape \(50, 2\)"):
        algorithm.tell(infills=infills)
    algorithm.tell(infills=infills.set("F", np.column_stack(root(infills.get("X")))))
    assert algorithm.evaluator.n_eval == 50


@pytest.mark.parametrize("name", ["welded_beam", "zdt1"])
def test_a_pickle_from_any_generation_resumes_to_the_same_bytes(name):
    algorithm = PSLAlgorithm(costly=False).setup(
        pymoo_problem(name), termination=("n_eval", 2500), seed=3, progress=True
    )
    pickles = []
    while algorithm.has_next():
        pickles.append(pickle.dumps(algorithm))
        algorithm.next()
    expected = answers(algorithm.result(), 50).tobytes()
    for state in [*pickles[::8], *pickles[-3:]]:
        assert answers(pickle.loads(state).run(), 50).tobytes() == expected


def test_one_seed_gives_the_same_bytes_in_another_process_that_imports_no_torch():
    code = (
        "import sys; from support import *;"
        "print(learn(Plain(root, 5), seed=7).X.tobytes().hex(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    assert output.decode().split() == [
        learn_cheaply(Plain(root, 5), seed=7).X.tobytes().hex(),
        "False",
    ]
    assert (
        learn_cheaply(Plain(root, 5), seed=8).X.tobytes()
        != learn_cheaply(Plain(root, 5), seed=7).X.tobytes()
    )


def global_state():
    return (
        random.getstate(),
        np.random.get_state()[1].tobytes(),  # noqa: NPY002
        np.geterr(),
        torch.get_rng_state().numpy().tobytes(),
        torch.get_num_threads(),
        torch.get_default_dtype(),
        torch.is_grad_enabled(),
        list(warnings.filters),
        pymoo.gradient.active_backend,
    )


def torch_bowls(x):
    return torch.stack([(x**2).mean(1), ((x - 1) ** 2).mean(1)], 1)


@pytest.mark.parametrize("problem", [pymoo_problem("zdt1"), TorchProblem(torch_bowls, 4, 2, -1, 2)])
@pytest.mark.parametrize("scalarization", ["hv1", "stch"])
def test_global_state_is_left_alone_even_without_grad(problem, scalarization):
    with torch.no_grad():
        before = global_state()
        result = learn_cheaply(problem, ("n_eval", 2000), scalarization=scalarization)
        assert global_state() == before
    assert result.gradient_route != "differences"
    assert len(result.X) > 50


class Failing(Problem):
    """Traceable, and raises once, at the given call."""

    def __init__(self, call, error):
        super().__init__(n_var=12, n_obj=2, xl=0, xu=1)
        self.calls_left, self.error, self.inner = call, error, pymoo_problem("zdt1", n_var=12)

    def _evaluate(self, x, out):
        self.calls_left -= 1
        if self.calls_left == 0:
            raise self.error
        self.inner._evaluate(x, out)


@pytest.mark.parametrize("error", [RuntimeError("licence server is down"), KeyboardInterrupt()])
@pytest.mark.parametrize("call", [1, 2, 18, 19, 22, 40])
def test_an_exception_arrives_unchanged_and_the_run_goes_on(error, call):
    problem, before = Failing(call, error), global_state()
    algorithm = PSLAlgorithm(costly=False).setup(problem, termination=("n_eval", 6000), seed=1)
    with pytest.raises(type(error)) as caught:
        algorithm.run()
    assert caught.value is error
    assert global_state() == before
    so_far = algorithm.result()
    if call == 1:
        assert so_far.X is None
    else:
        np.testing.assert_allclose(so_far.F, problem.evaluate(so_far.X))
    result = algorithm.run()
    assert algorithm.evaluator.n_eval == 6000
    assert gap(problem.evaluate(answers(result)), ROOT) < 0.01


def test_callbacks_see_meaningful_populations_and_do_not_change_the_run():
    problem = pymoo_problem("bnh")

    def look(algorithm):
        for population in (algorithm.opt, algorithm.pop):
            np.testing.assert_allclose(
                population.get("F"), problem.evaluate(population.get("X"))[0]
            )
        assert algorithm.opt.get("feas").all()
        assert moocore.is_nondominated(algorithm.opt.get("F")).all()
        assert algorithm.pareto_set.predict([1, 1]).shape == (2,)

    watched = minimize(problem, PSLAlgorithm(), seed=1, callback=look)
    assert watched.X.tobytes() == learn_cheaply(problem).X.tobytes()


@pytest.mark.parametrize(("costly", "rows"), [(None, 12), (False, 300)])
def test_a_new_termination_with_nothing_left_keeps_the_set(costly, rows):
    problem = Plain(root, 3)
    first = minimize(problem, PSLAlgorithm(costly=costly), ("n_eval", rows), seed=1)
    first.algorithm.termination = get_termination("n_eval", rows)
    again = minimize(problem, first.algorithm)
    assert problem.rows == rows
    assert answers(again, 50).tobytes() == answers(first, 50).tobytes()


def test_a_callback_can_end_the_run_with_a_result():
    def stop(algorithm):
        if algorithm.n_gen == 20:
            algorithm.termination.terminate()

    result = minimize(Plain(root, 5), PSLAlgorithm(), seed=1, callback=stop)
    assert result.algorithm.n_gen <= 22
    np.testing.assert_allclose(result.F, np.column_stack(root(result.X)))


def test_history_and_copies_share_a_problem_that_holds_a_lock():
    problem = Plain(root, 5)
    problem.lock = threading.Lock()
    result = minimize(problem, PSLAlgorithm(), ("n_gen", 30), seed=1, save_history=True)
    assert [entry.n_gen for entry in result.history] == list(range(1, 31))
    assert all(
        entry.problem is problem for entry in [*result.history, copy.deepcopy(result.algorithm)]
    )
    first, last = (result.history[i] for i in (0, -1))
    assert gap(first.opt.get("F"), ROOT) > gap(last.opt.get("F"), ROOT)
    assert first.evaluator.n_eval < last.evaluator.n_eval == problem.rows


def test_an_archive_and_an_evaluator_see_the_rows():
    problem, sizes = Plain(root, 5), []
    result = learn_cheaply(
        problem,
        ("n_eval", 1500),
        archive=MultiObjectiveArchive(),
        evaluator=Evaluator(callback=lambda population: sizes.append(len(population))),
    )
    assert sum(sizes) == problem.rows == result.algorithm.evaluator.n_eval == 1500
    assert gap(result.archive.get("F"), ROOT) < 3
    assert (
        gap(
            learn_cheaply(problem, ("n_eval", 1500), archive=MultiObjectiveArchive()).archive.get(
                "F"
            ),
            ROOT,
        )
        < 3
    )


@pytest.mark.parametrize("n_obj", [2, 3])
def test_nothing_feasible_gives_none_and_names_the_constraint(n_obj):
    problem = Plain(lambda x: list(x.T), n_obj, n_obj, g=lambda x: [x[:, 0] - 2, 1.5 - x[:, 1]])
    with pytest.warns(FrontWarning, match=r"G\[1\] \(least violation 0.5\)"):
        result = learn_cheaply(problem)
    assert result.X is result.F is result.pareto_set is None
    with pytest.warns(FrontWarning):
        closest = learn_cheaply(problem, ("n_eval", 1000), return_least_infeasible=True)
    np.testing.assert_allclose(closest.CV, [[0.5]])


def test_a_region_of_interest_off_the_front_is_named():
    with pytest.warns(FrontWarning, match=r"worst\[1\]"):
        assert learn_cheaply(Plain(root, 3), ("n_eval", 2000), worst={1: -1}).X is None


def test_verbose_prints_a_table_and_progress_a_bar(capsys):
    minimize(
        pymoo_problem("tnk"), PSLAlgorithm(), ("n_gen", 12), verbose=True, progress=True, seed=1
    )
    out, err = capsys.readouterr()
    header, *rows = (line.split("|") for line in out.splitlines() if "|" in line)
    assert [name.strip() for name in header[:2]] == ["n_gen", "n_eval"]
    assert [int(row[0]) for row in rows] == list(range(1, 13))
    volumes = [float(row[-2]) for row in rows if row[-2].strip() != "-"]
    assert volumes == sorted(volumes)
    assert volumes[0] < volumes[-1]
    assert "100%" in err
    assert "left, hypervolume" in err


def test_the_time_left_follows_from_the_pace(capsys, monkeypatch):
    problem = Plain(root, 3)
    monkeypatch.setattr(time, "time", lambda: 1.0 + problem.rows)  # a second per row
    minimize(problem, PSLAlgorithm(costly=False), ("n_eval", 900), verbose=True, seed=1)
    _, *rows = (line.split("|") for line in capsys.readouterr().out.splitlines() if "|" in line)
    for _, n_eval, *_, left in rows:
        minutes, seconds = map(int, left.split(":"))
        assert 60 * minutes + seconds == pytest.approx(900 - int(n_eval), abs=1)


def test_a_process_pool_gives_the_same_set():
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        problem = OneAtATime(elementwise_runner=StarmapParallelization(pool.starmap))
        pooled = learn_cheaply(problem, ("n_eval", 2000))
    assert pooled.gradient_route == "differences"
    alone = learn_cheaply(OneAtATime(), ("n_eval", 2000))
    np.testing.assert_allclose(answers(pooled), answers(alone), atol=1e-6)
    assert gap(root(answers(pooled)), ROOT) < 0.1


def test_a_problem_that_asks_for_the_algorithm_gets_it():
    class Curious(Problem):
        def _evaluate(self, x, out, algorithm):
            assert algorithm.n_gen >= 1
            out["F"] = np.column_stack(root(x))

    result = learn_cheaply(
        Curious(n_var=12, n_obj=2, xl=0, xu=1, requires_kwargs=True), ("n_eval", 2000)
    )
    assert result.pareto_set.best(1, {0: 0.25}).F[1] == pytest.approx(0.5)

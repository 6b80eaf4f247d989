"""How time and memory grow with the problem, the cores, and the rows and options that are given.

Run `python benchmarks/scaling.py [problems] [inputs]`; each part takes about a minute or two.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from _peers import nsga2_archive, print_table
from pymoo.core.problem import Problem
from pymoo.core.variable import Choice, Real
from pymoo.optimize import minimize
from pymoo.problems import get_problem

from pymoo_psl import PSLAlgorithm

CASES = [
    *(("zdt1", {"n_var": n_var}) for n_var in (100, 1000, 10_000, 100_000)),
    *(("dtlz2", {"n_var": n_obj + 9, "n_obj": n_obj}) for n_obj in (3, 5, 10)),
]
THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(name, options):
    problem = get_problem(name, **options)
    times = [seconds(lambda: minimize(problem, PSLAlgorithm(), seed=1)) for _ in range(3)]
    tracemalloc.start()
    minimize(problem, PSLAlgorithm(), seed=1)
    return times[0], min(times[1:]), tracemalloc.get_traced_memory()[1] / 1e6


def in_fresh_process(case, one_thread):
    environment = {key: value for key, value in os.environ.items() if key not in THREADS}
    environment |= dict.fromkeys(THREADS if one_thread else (), "1")
    command = [sys.executable, __file__, "case", json.dumps(case)]
    return json.loads(subprocess.check_output(command, env=environment))


def problems():
    unit = seconds(lambda: nsga2_archive(get_problem("zdt1"), 25_000, 1))
    rows = []
    for name, options in CASES:
        first, later, megabytes = in_fresh_process((name, options), one_thread=True)
        all_cores = in_fresh_process((name, options), one_thread=False)[1]
        ratios = later / unit, first / later, all_cores / later
        sizes = f"{options['n_var']:,}", str(options.get("n_obj", 2))
        rows.append([name, *sizes, *(f"{ratio:.2f}" for ratio in ratios), f"{megabytes:.0f} MB"])
    header = ["Time", "First call / later", "All cores / one", "Peak memory"]
    print_table(["Problem", "Variables", "Objectives", *header], rows)


class Catalogue(Problem):
    def __init__(self, n):
        self.sizes = {f"part {i}": i / n for i in range(n)}
        variables = {"part": Choice(options=list(self.sizes)), "share": Real(bounds=(0, 1))}
        super().__init__(vars=variables, n_obj=2)

    def _evaluate(self, X, out):
        size, share = np.array([(self.sizes[x["part"]], x["share"]) for x in X]).T
        out["F"] = [share + size, 1 - np.sqrt(share) + (size - 0.3) ** 2]


class Knapsack(Problem):
    def __init__(self, n):
        self.weight, self.worth = np.random.default_rng(0).random((2, n))
        super().__init__(n, 2, xl=0, xu=1, vtype=bool)

    def _evaluate(self, X, out):
        out["F"] = [X @ self.weight, ~X @ self.worth]


def with_table(argument, n, budget, path):
    """A run from `n` random rows in a file, which a journal counts in its budget."""
    problem, X = get_problem("zdt1", n_var=5), np.random.default_rng(0).random((n, 5))
    table = np.column_stack([problem.evaluate(X), X])
    np.savetxt(path, table, delimiter=",", header="f0,f1,x0,x1,x2,x3,x4", comments="")
    return problem, budget + n * (argument == "journal"), {argument: path}


# What grows, its larger size, and the problem, budget and settings for a size and a free path.
INPUTS = [
    ("Rows in `evaluated=`", 100_000, lambda n, path: with_table("evaluated", n, 10, path)),
    ("Rows in `evaluated=`", 100_000, lambda n, path: with_table("evaluated", n, 10_000, path)),
    ("Rows in a journal", 100_000, lambda n, path: with_table("journal", n, 10, path)),
    ("Options in a catalogue", 100_000, lambda n, path: (Catalogue(n), 30, {})),
    ("Options in a catalogue", 100_000, lambda n, path: (Catalogue(n), 10_000, {})),
    ("Binary variables", 1000, lambda n, path: (Knapsack(n), 10_000, {})),
]


def cost(build, n):
    """The CPU seconds of one run and the peak memory of another, and their new evaluations."""
    figures = []
    for traced in (False, True):
        with TemporaryDirectory() as folder:
            problem, budget, settings = build(n, Path(folder, "rows.csv"))
            tracemalloc.start() if traced else None
            start = time.process_time()
            minimize(problem, PSLAlgorithm(**settings), ("n_eval", budget), seed=1)
            spent = time.process_time() - start
            figures.append(tracemalloc.get_traced_memory()[1] if traced else spent)
            tracemalloc.stop()
    return np.array(figures), budget - n * ("journal" in settings)


def inputs():
    rows = []
    for name, n, build in INPUTS:
        (small, _), (large, budget) = cost(build, n // 10), cost(build, n)
        ratios = (f"{ratio:.1f}" for ratio in large / small)
        sizes = f"{n // 10:,} to {n:,}", f"{budget:,}"
        rows.append([name, *sizes, *ratios, f"{large[1] / 1e6:.0f} MB"])
    print_table(["What grows", "From", "New evaluations", "Time", "Memory", "Peak"], rows)


if __name__ == "__main__":
    parts = {"problems": problems, "inputs": inputs}
    if sys.argv[1:2] == ["case"]:
        print(json.dumps(measure(*json.loads(sys.argv[2]))))
    else:
        for part in sys.argv[1:] or parts:
            parts[part]()

"""How time and memory grow with the variables, the objectives and the cores, and the first call.

Run `python benchmarks/scaling.py`; it takes about two minutes. Each row is a fresh process.
"""

import json
import os
import subprocess
import sys
import time
import tracemalloc

from _peers import nsga2_archive, print_table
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
    command = [sys.executable, __file__, json.dumps(case)]
    return json.loads(subprocess.check_output(command, env=environment))


def main():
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


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1])))) if sys.argv[1:] else main()

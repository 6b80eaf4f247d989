"""An external program as the simulator, run in parallel on Dask, with a journal.

Kill it at any time, even with `kill -9`, and start it again: it repeats no finished simulation.
Start it with a larger --n-eval, and it adds to what it has.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dask.distributed import Client
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Real
from pymoo.optimize import minimize
from pymoo.parallelization.dask import DaskParallelization

from pymoo_psl import PSLAlgorithm

SIMULATOR = [sys.executable, str(Path(__file__).resolve().with_name("_quarter_car.py"))]
TYRES = {"touring": 160e3, "sport": 220e3}  # N/m
WORKERS = 4


class Suspension(ElementwiseProblem):
    """Comfort against travel, while the tyre keeps its grip."""

    objective_names, constraint_names = ("acceleration", "travel"), ("grip",)

    def __init__(self, **kwargs):
        variables = {
            "spring": Real(bounds=(10e3, 60e3)),
            "damper": Real(bounds=(500, 5000)),
            "tyre": Choice(options=list(TYRES)),
        }
        super().__init__(vars=variables, n_obj=2, n_ieq_constr=1, **kwargs)

    def _evaluate(self, x, out, *args, **kwargs):
        with TemporaryDirectory() as folder:
            Path(folder, "input.json").write_text(json.dumps(x | {"tyre": TYRES[x["tyre"]]}))
            try:
                subprocess.run(SIMULATOR, cwd=folder, check=True, timeout=600)
            except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
                return  # without F, the design counts as failed
            found = json.loads(Path(folder, "output.json").read_text())
        out["F"] = [found["acceleration"], found["travel"]]
        out["G"] = [found["load_swing"] - 1000]
        out["load_swing"] = found["load_swing"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="output")
    parser.add_argument("--n-eval", type=int, default=60)
    parser.add_argument("--quick", dest="n_eval", action="store_const", const=24)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    # Threads will do, since each only waits for its program. On a cluster, pass its address.
    with Client(processes=False, threads_per_worker=WORKERS, dashboard_address=None) as client:
        problem = Suspension(elementwise_runner=DaskParallelization(client))
        algorithm = PSLAlgorithm(batch_size=WORKERS, journal=options.out / "suspension.csv")
        result = minimize(problem, algorithm, ("n_eval", options.n_eval), seed=1, verbose=True)
        result.pareto_set.save(options.out / "suspension.npz")
        print(result.pareto_set.report())
        print(result.pareto_set.best("acceleration", {"travel": 0.055}))


if __name__ == "__main__":
    main()

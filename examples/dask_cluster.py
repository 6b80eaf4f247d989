"""A costly problem, evaluated one row at a time on a local Dask cluster.

Each step sends its solutions and their difference probes as one batch, so the workers stay busy.
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client
from pymoo.core.problem import ElementwiseProblem
from pymoo.optimize import minimize
from pymoo.parallelization.dask import DaskParallelization
from scipy.integrate import solve_ivp

from pymoo_psl import PSLAlgorithm


class Suspension(ElementwiseProblem):
    """A mass on a spring and a damper rolls over a 5 cm step."""

    objective_names = ("acceleration", "travel")
    variable_names = ("stiffness", "damping")

    def __init__(self, **kwargs):
        super().__init__(n_var=2, n_obj=2, xl=np.array([20, 1]), xu=np.array([200, 20]), **kwargs)

    def _evaluate(self, x, out, *args, **kwargs):
        stiffness, damping = x

        def motion(time, state):
            travel, speed = state[:2]
            acceleration = -stiffness * travel - damping * speed
            return speed, acceleration, acceleration**2, travel**2

        end = solve_ivp(motion, (0, 3), [0.05, 0, 0, 0], rtol=1e-6, atol=1e-10).y[:, -1]
        out["F"] = np.sqrt(end[2:] / 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="output")
    parser.add_argument("--quick", action="store_true", help="a smaller budget")
    options = parser.parse_args()
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        problem = Suspension(elementwise_runner=DaskParallelization(client))
        result = minimize(
            problem, PSLAlgorithm(), ("n_eval", 300 if options.quick else 2000), seed=1
        )
        print(result.pareto_set.report())
        print(result.pareto_set.knee())
    options.out.mkdir(parents=True, exist_ok=True)
    result.pareto_set.save(options.out / "suspension.npz")


if __name__ == "__main__":
    main()

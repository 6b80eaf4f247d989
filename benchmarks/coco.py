"""COCO's two-objective suites (Brockhoff, Auger, Hansen and Tušar). Needs the `benchmarks` extra.

    python benchmarks/coco.py record 10 1000   # variables, and evaluations per variable
    python benchmarks/coco.py mixed 5 1000

`record` sets us against the reference "best 2016" on bbob-biobj, which is the best of 15 algorithms
for each function and target. `mixed` sets us against a rounded NSGA-II on bbob-biobj-mixint.
"""

import argparse
import contextlib
import os
import re
import tarfile
import tempfile
import warnings
from importlib.metadata import distribution
from pathlib import Path
from statistics import geometric_mean

import cocoex
import moocore
import numpy as np
from _peers import hypervolumes, print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.core.variable import Integer, Real
from pymoo.optimize import minimize

from pymoo_psl import FrontWarning, PSLAlgorithm

RECORD = distribution("cocopp").locate_file("cocopp/refalgs/best2016-bbob-biobj.tar.gz")
# The functions of Rastrigin, Schaffer, Schwefel and Gallagher.
RUGGED = {"15", "17", "20", "21"}
ANSWERS, LEAST_GAP = 5000, 1e-5


def suite(name, n_var, number):
    """One function of a suite. They take the first five instances in turn."""
    options = f"dimensions: {n_var} function_indices: {number}"
    return cocoex.Suite(name, f"instances: {1 + number % 5}", options)


class Recorded(Problem):
    """Keeps the objectives of every row. It rounds the whole variables that it is given."""

    def __init__(self, function, **variables):
        super().__init__(n_obj=2, **variables)
        self.function, self.seen = function, []

    def _evaluate(self, X, out):
        X = np.array([[x[name] for name in self.vars] for x in X] if X.ndim == 1 else X, float)
        whole = self.function.number_of_integer_variables
        X[:, :whole] = X[:, :whole].round()
        out["F"] = np.array([self.function(x) for x in X])
        self.seen.append(out["F"])


def learned(problem, budget, seed):
    """The objectives of the evaluated rows, and of the set's evenly spread answers."""
    ps = minimize(problem, PSLAlgorithm(), ("n_eval", budget), seed=seed).pareto_set
    return np.vstack(problem.seen), problem.evaluate(ps.predict(ps.even_weights(ANSWERS)))


def record_gap(number, n_var, budget):
    """Interpolated among the evaluations that the record is expected to take for each gap."""
    with tarfile.open(RECORD) as archive:
        name = f"best2016-bbob-biobj/bbob-bestalg_f{number:02}_d{n_var:02}.dat"
        table = np.loadtxt(archive.extractfile(name), comments="%", usecols=(0, 1))
    return np.exp(np.interp(np.log(budget), *np.log(table.clip(LEAST_GAP)).T))


def best_known(functions):
    """COCO tells a function's best known hypervolume only in its log."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        os.chdir(folder)
        with functions[0].observe_with(cocoex.Observer("bbob-biobj", "")) as function:
            function(function.initial_solution)
        return float(
            re.search(r"reference value = (\S+)", next(Path().rglob("*.dat")).read_text())[1]
        )


def leads(number, n_var, budget, seed):
    """The record's gap over that of our rows and of our set, and whether the function is rugged."""
    functions = suite("bbob-biobj", n_var, number)
    best, function = best_known(functions), functions[0]
    parts = re.findall(r"f0*(\d+)_i(\d+)", function.name)
    ideal = [cocoex.BareProblem("bbob", int(f), n_var, int(i)).best_value() for f, i in parts]
    size = function.largest_fvalues_of_interest - ideal
    fronts = learned(Recorded(function, n_var=n_var, xl=-5.0, xu=5.0), budget, seed)
    gaps = [best - moocore.hypervolume((F - ideal) / size, ref=[1, 1]) for F in fronts]
    rugged = any(f in RUGGED for f, _ in parts)
    return *(record_gap(number, n_var, budget) / np.maximum(gaps, LEAST_GAP)), rugged


def against_the_record(n_var, budget, seed):
    rows, sets, rugged = np.array([leads(number, n_var, budget, seed) for number in range(1, 56)]).T
    cells = (f"{geometric_mean(ratios):.2f}x" for ratios in (rows, sets, sets[rugged == 1]))
    header = "Variables", "Evaluations", "Evaluated rows", "The set", "The set, if rugged"
    print_table(header, [[str(n_var), f"{budget:,}", *cells]])


def share_of_nsga2(number, n_var, budget, seed):
    functions = suite("bbob-biobj-mixint", n_var, number)
    function = functions[0]
    low, high = function.lower_bounds.copy(), function.upper_bounds.copy()
    whole = np.arange(n_var) < function.number_of_integer_variables
    low[~whole], high[~whole] = -5, 5
    variables = {
        f"x{i}": Integer(bounds=(int(a), int(b))) if whole[i] else Real(bounds=(a, b))
        for i, (a, b) in enumerate(zip(low, high, strict=True))
    }
    ours = learned(Recorded(function, vars=variables), budget, seed)[1]
    rounded = Recorded(function, n_var=n_var, xl=low - 0.49 * whole, xu=high + 0.49 * whole)
    minimize(rounded, NSGA2(pop_size=100), ("n_eval", budget), seed=seed)
    ours, theirs = hypervolumes([ours, np.vstack(rounded.seen)])
    return ours / theirs if theirs else np.inf


def against_nsga2(n_var, budget, seed):
    shares = {number: share_of_nsga2(number, n_var, budget, seed) for number in range(1, 93)}
    lower = [f"f{number} ({share:.4f})" for number, share in shares.items() if share < 1]
    print(f"No lower than NSGA-II's archive on {92 - len(lower)} of 92. Lower on:", *lower)


def main():
    comparisons = {"record": against_the_record, "mixed": against_nsga2}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("comparison", choices=comparisons)
    parser.add_argument("n_var", type=int, choices=(5, 10, 20))
    parser.add_argument("per_variable", type=int)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cocoex.log_level("error")
    warnings.simplefilter("ignore", FrontWarning)
    budget = options.n_var * options.per_variable
    comparisons[options.comparison](options.n_var, budget, options.seed)


if __name__ == "__main__":
    main()

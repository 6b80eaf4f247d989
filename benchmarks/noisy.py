"""Front quality and the honesty of values under noise, beside NSGA-II.

Run `python benchmarks/noisy.py`; it takes about two minutes and prints a Markdown table.
"""

import argparse
import warnings

import numpy as np
from _gaps import BestKnown
from _peers import predictions, print_table
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from threadpoolctl import threadpool_limits

from pymoo_psl import FrontWarning, PSLAlgorithm
from pymoo_psl.problems import find_problem

BUDGETS = (500, 5000)
# The standard deviation of each objective's noise, as a share of its range over the front.
NOISE = 0.05
LIMITS = 10


class Noisy(Problem):
    def __init__(self, best, seed):
        exact = self.exact = best.problem
        super().__init__(exact.n_var, exact.n_obj, exact.n_ieq_constr, xl=exact.xl, xu=exact.xu)
        self.noise, self.rng = NOISE * np.ptp(best.front, axis=0), np.random.default_rng([seed, 1])

    def truth(self, X):
        return self.exact.evaluate(X, return_values_of=["F"])

    def _evaluate(self, X, out, *args, **kwargs):
        F, out["G"] = self.exact.evaluate(np.asarray(X, float), return_values_of=["F", "G"])
        out["F"] = self.rng.normal(F, self.noise)


def measure(best, n_eval, seed):
    """Both gaps, both biases, the misses over their stated errors, and the share of limits met."""
    problem = Noisy(best, seed)
    ours = minimize(problem, PSLAlgorithm(), ("n_eval", n_eval), seed=seed)
    peer = minimize(problem, NSGA2(pop_size=min(100, n_eval // 10)), ("n_eval", n_eval), seed=seed)
    misses, peer_misses = (problem.truth(result.X) - result.F for result in (ours, peer))
    limits = np.linspace(best.front[:, 0].min(), best.front[:, 0].max(), LIMITS + 2)[1:-1]
    answers = np.array([ours.pareto_set.best(1, {0: limit}).X for limit in limits])
    return [
        *(best.gap(predictions(ours)), best.gap(peer.X)),
        *(np.mean(misses / problem.noise), np.mean(peer_misses / problem.noise)),
        np.sqrt(np.mean((misses / ours.F_error) ** 2)),
        np.mean(problem.truth(answers)[:, 0] <= limits),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["zdt1", "re21", "re37", "bnh"])
    parser.add_argument("--seed", type=int, default=1, help="the first of three")
    options = parser.parse_args()
    table, formats = [], ("{:.2g}%", "{:.2g}%", "{:.2f}", "{:.2f}", "{:.1f}", "{:.0%}")
    for name in options.names:
        best = BestKnown(find_problem(name))
        for n_eval in BUDGETS:
            runs = np.array([measure(best, n_eval, options.seed + i) for i in range(3)])
            figures = *np.median(runs[:, :2], axis=0), *runs[:, 2:].mean(0)
            table.append([name, f"{n_eval:,}", *map(str.format, formats, figures)])
    header = "Gap", "Gap: NSGA-II", "Bias", "Bias: NSGA-II", "Miss over F_error", "Limits met"
    print_table(["Problem", "Evaluations", *header], table)


if __name__ == "__main__":
    warnings.simplefilter("ignore", FrontWarning)
    with threadpool_limits(1):
        main()

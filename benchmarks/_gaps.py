"""The gap to a problem's best known front, for the benchmarks that have no formula for it."""

import numpy as np
from _peers import front_of, hypervolumes
from pymoo.optimize import minimize

from pymoo_psl import PSLAlgorithm

# The best known front is so many answers of a run with this budget.
DENSE, LONG_RUN = 300_000, 100_000


class BestKnown:
    def __init__(self, problem):
        learned = minimize(problem, PSLAlgorithm(), ("n_eval", LONG_RUN), seed=0).pareto_set
        self.problem = problem
        self.front = front_of(problem, learned.predict(learned.even_weights(DENSE)))

    def gap(self, X):
        """Per cent of the hypervolume that the rows miss. What they add to the front counts too."""
        F = front_of(self.problem, X)
        volume, best = hypervolumes([F, np.concatenate([F, self.front])], self.front)
        return 100 * (1 - volume / best)

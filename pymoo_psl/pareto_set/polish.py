"""Evaluating answers, and descending from them until they are feasible and optimal."""

from dataclasses import replace

import numpy as np
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.exchange import Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import LEAST_BULK, Scale
from pymoo_psl.evaluation.evaluator import Evaluator
from pymoo_psl.evaluation.outputs import unstacked
from pymoo_psl.model.network import Network
from pymoo_psl.scalarizations import HV1
from pymoo_psl.solvers.base import Job
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.sqp.descent import SQP

STEPS = 25
# As shares of the objectives' ranges: the gain that is left, and the distance from the aim.
TOLERANCE, SLACK = 1e-9, 1e-7
# The most numbers in one batch of difference probes.
MOST_PROBE_NUMBERS = 5e7


class Polisher:
    """Works on the problem for one query, under that query's limits."""

    def __init__(
        self,
        problem: Problem,
        network: Network,
        route: str,
        step: float,
        worst: Floats,
        box: tuple[Floats, Floats] | None = None,
    ) -> None:
        self.problem = problem
        self.evaluator = Evaluator.resumed(problem, route, step, worst)
        self.space, self.domain = self.evaluator.space, self.evaluator.domain
        self.scale = Scale(network.ideal, network.scale)
        self.box = box or (self.space.xl, self.space.xu)
        if box is not None:
            self.domain = replace(self.domain, space=self.space.within(*box))
        # Dense layers mean a noisy or a published recipe; descent would undo what they stand for.
        self.descends = not network.layers or (route != "torch" and len(self.domain.room) > 0)

    def evaluated(self, X: Floats) -> Points:
        """Points whose `Z` holds the raw variables."""
        X, rows = np.clip(X, *self.box), self.domain.most_rows
        Y = [self.evaluator.evaluate(X[start : start + rows]) for start in range(0, len(X), rows)]
        return Points(X, np.concatenate(Y), self.domain.n_obj)

    def split(self, points: Points) -> tuple[Floats, Floats, Floats]:
        problem = self.problem
        return unstacked(points.Y, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr)

    def towards(self, X: Floats, targets: Floats) -> Points:
        """From each row of `X`, the point of the front nearest to the scaled `targets`."""
        return self._descended(
            X, HV1().aim(targets), np.zeros(targets.shape, dtype=bool), self.scale
        )

    def least(self, X: Floats, objective: int) -> Points:
        """From each row of `X`, the least value of one objective."""
        corners = np.tile(np.arange(self.domain.n_obj) == objective, (len(X), 1))
        # The user asked for this objective alone, so the others barely count.
        return self._descended(
            X, np.ones(corners.shape), corners, replace(self.scale, bulk=LEAST_BULK)
        )

    def _descended(self, X: Floats, directions: Floats, corners: Mask, scale: Scale) -> Points:
        """The feasible results only."""
        domain = self.domain
        probes = self.evaluator.conditions.probes
        k = min(len(X), int(MOST_PROBE_NUMBERS / (domain.n_var * (20 + probes * domain.n_var))))
        if not (self.descends and k):
            return self.evaluated(X[:1])[:0]
        margins = domain.margins(np.zeros((k, len(domain.room))))
        goals = Goals(HV1(), directions[:k], corners[:k], margins)
        starts = np.clip(self.space.to_unit(X[:k]), domain.lower, domain.upper)
        descent = SQP(Job(starts, goals, domain, scale, STEPS, np.full(k, TOLERANCE), SLACK))
        request: Request | None
        while (request := descent.ask()) is not None:
            descent.tell(self.evaluator.serve(request))
        best = descent.best[descent.best.evaluated]
        X = self.space.to_raw(best.Z)
        if ((self.box[0] > X) | (self.box[1] < X)).any():  # by rounding, but limits are exact
            best = self.evaluated(X)
            return best[best.feasible]
        return replace(best, Z=X)

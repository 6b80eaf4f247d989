"""Finding the answers to queries: on the problem if there is one, and else in the stored table."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import moocore
import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.spread import even_positions, even_rows
from pymoo_psl.model.weights import positions_of, weights_for
from pymoo_psl.pareto_set import geometry
from pymoo_psl.pareto_set.limits import Limits
from pymoo_psl.pareto_set.report import FrontWarning
from pymoo_psl.pareto_set.solutions import Solutions

if TYPE_CHECKING:
    from pymoo_psl.core.points import Points
    from pymoo_psl.pareto_set.core import ParetoSet
    from pymoo_psl.pareto_set.polish import Polisher

# Rounds in which a sample makes up for rows that failed or were dominated.
REFILLS = 3


@dataclass(frozen=True)
class Search:
    """Takes arguments that `ParetoSet` has checked."""

    pareto_set: "ParetoSet"

    def table(self, n: int | None) -> Solutions:
        network = self.pareto_set.network
        rows = np.flatnonzero(moocore.is_nondominated(network.F))
        if n is not None:
            rows = rows[even_rows(network.scaled(network.F[rows]), n)]
        return self._stored(rows[np.argsort(network.F[rows, 0])])

    def sample(self, n: int) -> Solutions:
        pareto_set, network = self.pareto_set, self.pareto_set.network
        if pareto_set.problem is None:
            return self.table(n)
        polisher = self._polisher()

        def answers(weights: Floats) -> "Points":
            points = polisher.evaluated(network.predict(weights))
            if len(failed := np.flatnonzero(~points.feasible & points.evaluated)):
                targets = network.scaled(points.F[failed])
                points = points.joined(polisher.towards(points.Z[failed], targets))
            return points

        points = _best_of(answers(np.unique(pareto_set.even_weights(n), axis=0)))
        for _ in range(REFILLS):
            if (missing := n - len(points)) <= 0 or len(network.F) == 1:
                break
            points = _best_of(points.joined(answers(self._in_widest_gaps(points.F, 2 * missing))))
        if not len(points):
            raise ValueError(
                "The problem finds none of the set's solutions feasible, so it differs from the "
                "one that was learned. Learn it again, or read the stored solutions with `table()`."
            )
        points = points[even_rows(network.scaled(points.F), n)]
        return self._evaluated(polisher, points[np.argsort(points.F[:, 0])])

    def _in_widest_gaps(self, F: Floats, n: int) -> Floats:
        """Weights of the parts of the front that are farthest from the rows `F`."""
        network = self.pareto_set.network
        spare = even_positions(network.mesh, network.scaled(network.F), 2 * (len(F) + n) + 1)
        spare = np.concatenate([spare, network.mesh.positions])
        if len(F):
            distance = KDTree(positions_of(network.scaled(F))).query(spare)[0]
            spare = spare[np.argsort(-distance)[: 2 * n]]
        return weights_for(spare[even_rows(spare, n)])

    def best(self, objective: int, within: Limits) -> Solutions:
        network, m = self.pareto_set.network, self.pareto_set.n_obj
        values = network.F
        if (within.columns >= m).any():
            values = np.hstack([values, network.decode(network.codes)])
        values = values[:, within.columns]
        spread = np.ptp(values, axis=0)
        excess = within.excess(values) @ (1 / np.where(spread > 0, spread, 1))
        order = np.lexsort([network.scaled(network.F).sum(1), network.F[:, objective], excess])

        box = np.maximum(within.low[m:], network.xl), np.minimum(within.high[m:], network.xu)
        if self.pareto_set.problem is not None and (box[0] <= box[1]).all():
            polisher = self._polisher(within.high[:m], box)
            # The optimum may continue a piece of the front that lies just outside the limits.
            tempting = np.flatnonzero(network.F[:, objective] < network.F[order[0], objective])
            starts = np.r_[order[: m - 1], tempting[np.argsort(excess[tempting])[: m - 1]]]
            X = network.decode(network.codes[starts])
            points = polisher.least(X, objective).joined(polisher.evaluated(X[:1]))
            if len(points := points[points.feasible]):
                return self._evaluated(polisher, points)[int(points.F[:, objective].argmin())]
        if excess[order[0]] > 0:
            raise within.unmet(values)
        return self._stored_answer(order[0])

    def least(self, cost: Callable[[Floats], Floats]) -> Solutions:
        """The solution for which `cost`, of rows of scaled objectives, is least."""
        network = self.pareto_set.network
        node = int(cost(network.scaled(network.F)).argmin())
        if self.pareto_set.problem is not None:
            polisher, target = self._polisher(), geometry.least_on_front(network, cost)[None]
            X = network.predict(weights_for(positions_of(target)))
            unpolished = np.vstack([X, network.decode(network.codes[[node]])])
            points = polisher.towards(X, target).joined(polisher.evaluated(unpolished))
            if len(points := points[points.feasible]):
                return self._evaluated(polisher, points)[0]
        return self._stored_answer(node)

    def _stored_answer(self, node: int) -> Solutions:
        if self.pareto_set.problem is not None:
            warnings.warn(
                "This answer comes from the stored table, but failed or broke a constraint or "
                "limit when evaluated again. The problem is noisy, or differs from the one that "
                "was learned.",
                FrontWarning,
                stacklevel=4,
            )
        return self._stored(np.array([node]))[0]

    def _polisher(
        self, worst: Floats | float = np.inf, box: tuple[Floats, Floats] | None = None
    ) -> "Polisher":
        from pymoo_psl.pareto_set.polish import Polisher

        pareto_set = self.pareto_set
        route, step = pareto_set.run.gradient_route, pareto_set.difference_step
        worst = np.minimum(pareto_set.worst, worst)
        polisher = Polisher(pareto_set.problem, pareto_set.network, route, step, worst, box)
        polisher.evaluator.keywords = pareto_set.keywords
        return polisher

    def _solutions(self, X: Floats, F: Floats, G: Floats, H: Floats, source: str) -> Solutions:
        weights = weights_for(positions_of(self.pareto_set.network.scaled(F)))
        feasible = np.ones(len(X), dtype=bool)
        return Solutions(weights, X, F, G, H, feasible, source, self.pareto_set.names)

    def _evaluated(self, polisher: "Polisher", points: "Points") -> Solutions:
        return self._solutions(points.Z, *polisher.split(points), "problem")

    def _stored(self, rows: Indices) -> Solutions:
        network, G, H = self.pareto_set.network, self.pareto_set.G, self.pareto_set.H
        X = network.decode(network.codes[rows])
        return self._solutions(X, network.F[rows], G[rows], H[rows], "table")


def _best_of(points: "Points") -> "Points":
    """The feasible, non-dominated rows."""
    points = points[points.feasible]
    return points[moocore.is_nondominated(points.F)] if len(points) > 1 else points

"""`ParetoSet`: the learned set, as users ask it questions."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import moocore
import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model import file
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import even_positions, even_rows
from pymoo_psl.model.weights import checked_weights, positions_of, weights_for
from pymoo_psl.pareto_set import geometry
from pymoo_psl.pareto_set.limits import Limit, Limits
from pymoo_psl.pareto_set.names import Key, Names
from pymoo_psl.pareto_set.report import Report, Run, warnings_about
from pymoo_psl.pareto_set.solutions import Solutions

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

    from pymoo_psl.pareto_set.polish import Polisher
    from pymoo_psl.training.archive import Points

MOST_SAMPLES, MOST_NUMBERS = 2_000_000, 500_000_000
# A variable is constant if it moves by less than this share of its box, and a constraint is
# active within this share of its spread over the box.
CONSTANT_SHARE, ACTIVE_SHARE = 1e-3, 2e-4


@dataclass(frozen=True, eq=False, repr=False)
class ParetoSet:
    """A learned Pareto set: `minimize(...).pareto_set`, or `ParetoSet.load`.

    `predict` and `even_weights` never evaluate. The other queries evaluate and polish their answers
    if the set has its `problem`, and otherwise answer from the table of solutions that the run
    evaluated: the network's nodes, with their constraints `G` and `H`.
    """

    network: Network
    G: Floats
    H: Floats
    #: The size against which each of `G` counts as near zero.
    G_spread: Floats
    #: The region of interest; infinite where there is none.
    worst: Floats
    difference_step: float
    names: Names
    run: Run
    curve: Callable[[], dict[str, np.ndarray]]
    problem: "Problem | None" = field(default=None)

    @property
    def n_obj(self) -> int:
        return self.network.F.shape[1]

    @property
    def n_var(self) -> int:
        return len(self.network.xl)

    @property
    def xl(self) -> Floats:
        return self.network.xl.copy()

    @property
    def xu(self) -> Floats:
        return self.network.xu.copy()

    @property
    def ideal(self) -> Floats:
        return self.network.ideal.copy()

    @property
    def nadir(self) -> Floats:
        return self.network.nadir.copy()

    @property
    def objective_names(self) -> list[str]:
        return list(self.names.objectives)

    @property
    def variable_names(self) -> list[str]:
        return list(self.names.variables)

    @cached_property
    def history(self) -> dict[str, np.ndarray]:
        """The learning curve: "n_eval", and the "hypervolume" of the solutions found by then."""
        return self.curve()

    def __repr__(self) -> str:
        return f"ParetoSet({self.n_obj} objectives, {self.n_var:,} variables)"

    def predict(self, weights: ArrayLike) -> Floats:
        """The solution for each weight vector: (n_obj,) -> (n_var,), (k, n_obj) -> (k, n_var).

        A larger weight makes its objective smaller, and only the weights' ratios matter. Weights
        that point at a hole or past the front's edge get the nearest real part of it.
        """
        weights = checked_weights(weights, self.n_obj)
        rows = weights.reshape(-1, self.n_obj)
        if len(rows) * self.n_var > MOST_NUMBERS:
            raise ValueError(
                f"{len(rows):,} solutions of {self.n_var:,} variables are past the limit of "
                f"{MOST_NUMBERS:,} numbers. Predict them in several calls."
            )
        return self.network.predict(rows).reshape(*weights.shape[:-1], self.n_var)

    def even_weights(self, n: int) -> Floats:
        """`n` weight vectors whose solutions cover the front evenly, ordered by the first objective's
        weight, from the largest."""
        self._check_count(n, 1)
        network = self.network
        weights = weights_for(even_positions(network.mesh, network.scaled(network.F), int(n)))
        return weights[np.argsort(-weights[:, 0], kind="stable")]

    def sample(self, n: int = 100) -> Solutions:
        """`n` evenly spread, feasible, non-dominated solutions, ordered by the first objective.

        There are fewer if the front, or without the problem the table, has no more.
        """
        self._check_count(n, self.n_var)
        if self.problem is None:
            return self.table(n)
        polisher, network = self._polisher(), self.network
        weights = np.unique(self.even_weights(n), axis=0)
        points = polisher.evaluated(self.predict(weights))
        if len(failed := np.flatnonzero(~points.feasible & points.evaluated)):
            repaired = polisher.towards(points.Z[failed], network.scaled(points.F[failed]))
            points = points.joined(repaired)
        points = _best_of(points)
        for _ in range(3):  # make up for rows that failed or were dominated
            if not 0 < (missing := n - len(points)) or len(network.F) == 1:
                break
            spare = self._in_widest_gaps(points.F, 2 * missing)
            points = _best_of(points.joined(polisher.evaluated(self.predict(spare))))
        if len(points) > n:
            points = points[even_rows(network.scaled(points.F), n)]
        return self._evaluated(polisher, points[np.argsort(points.F[:, 0])])

    def _in_widest_gaps(self, F: Floats, n: int) -> Floats:
        """Weights of the parts of the front that are farthest from the rows `F`."""
        from scipy.spatial import KDTree

        network = self.network
        spare = even_positions(network.mesh, network.scaled(network.F), 2 * (len(F) + n) + 1)
        spare = np.concatenate([spare, network.mesh.positions])
        if len(F):
            distance = KDTree(positions_of(network.scaled(F))).query(spare)[0]
            spare = spare[np.argsort(-distance)[: 2 * n]]
        return weights_for(spare[even_rows(spare, n)])

    def table(self, n: int | None = None) -> Solutions:
        """The stored solutions, or `n` evenly spread ones, ordered by the first objective."""
        network = self.network
        rows = np.flatnonzero(moocore.is_nondominated(network.F))
        if n is not None:
            self._check_count(n, 1)
            rows = rows[even_rows(network.scaled(network.F[rows]), n)]
        return self._stored(rows[np.argsort(network.F[rows, 0])])

    def best(self, minimize: Key, limits: Mapping[Key, Limit] | None = None) -> Solutions:
        """The solution with the least objective `minimize` among those within `limits`.

        Limits map an objective (by name or number) to its largest acceptable value, or a variable
        (by name) to that or to a pair (least, largest).
        """
        network, m = self.network, self.n_obj
        objective, within = self.names.objective(minimize), Limits.of(limits or {}, self.names)
        values = network.F
        if (within.columns >= m).any():
            values = np.hstack([values, network.decode(network.codes)])
        values = values[:, within.columns]
        excess = within.excess(values) @ (1 / np.ptp(values, axis=0).clip(1e-300))
        order = np.lexsort([network.scaled(network.F).sum(1), network.F[:, objective], excess])
        if self.problem is None:
            if excess[order[0]] > 0:
                raise within.unmet(values)
            return self._stored(order[:1])[0]

        box = np.maximum(within.low[m:], network.xl), np.minimum(within.high[m:], network.xu)
        if (box[0] > box[1]).any():
            raise within.unmet(values)
        polisher = self._polisher(within.high[:m], box)
        # The optimum may continue a piece of the front that lies just outside the limits.
        tempting = np.flatnonzero(network.F[:, objective] < network.F[order[0], objective])
        starts = np.r_[order[: m - 1], tempting[np.argsort(excess[tempting])[: m - 1]]]
        X = network.decode(network.codes[starts])
        points = polisher.least(X, objective).joined(polisher.evaluated(X[:1]))
        if not len(points := points[points.feasible]):
            if excess[order[0]] > 0:
                raise within.unmet(values)
            return self._stored(order[:1])[0]
        return self._evaluated(polisher, points)[int(points.F[:, objective].argmin())]

    def knee(self) -> Solutions:
        """The solution where the front bulges most towards the ideal point: beyond it, gains in one
        objective cost more and more of the others. A front without a bulge gives its middle."""
        totals = self.network.scaled(self.network.F).sum(1)
        if totals.min() < totals[self.network.extremes].min() - 0.01:
            return self._least(lambda F: F.sum(1))
        return self._least(lambda F: F.max(1))

    def nearest(self, objectives: ArrayLike | Mapping[Key, float]) -> Solutions:
        """The solution closest to these objective values, each measured in its range on the front.

        A dict may leave objectives out.
        """
        given = np.ones(self.n_obj, dtype=bool)
        if isinstance(objectives, Mapping):
            values = {self.names.objective(key): value for key, value in objectives.items()}
            given = np.isin(np.arange(self.n_obj), list(values))
            objectives = [values.get(index, 0.0) for index in range(self.n_obj)]
        target = self.network.scaled(self._objective_vector(objectives))
        return self._least(lambda F: (F - target) ** 2 @ given + 1e-9 * F.sum(1))

    def _least(self, cost: Callable[[Floats], Floats]) -> Solutions:
        network = self.network
        if self.problem is not None:
            polisher, target = self._polisher(), geometry.least_on_front(network, cost)[None]
            X = self.predict(weights_for(positions_of(target)))
            points = polisher.towards(X, target).joined(polisher.evaluated(X))
            if len(points := points[points.feasible]):
                return self._evaluated(polisher, points)[0]
        return self._stored(cost(network.scaled(network.F)).argmin(keepdims=True))[0]

    def tradeoff(self, solution: Solutions | ArrayLike) -> Floats:
        """Rates at a solution (or at objective values): entry ``[i, j]`` is by how much objective
        j rises when objective i falls by one unit and the rest stay as they are.

        They are NaN at an isolated point, and where the front has too few dimensions to allow that.
        """
        F = self._objective_vector(solution.F if isinstance(solution, Solutions) else solution)
        normal = geometry.normal_at(self.network, self.network.scaled(F)) / self.network.scale
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = normal[:, None] / normal
        np.fill_diagonal(rates, -1)
        return rates

    def constant_variables(self) -> dict[str, float]:
        """The variables that keep one value along the whole front, with that value."""
        network = self.network
        X = network.decode(network.codes)
        low, value, high = np.quantile(X, [0.01, 0.5, 0.99], axis=0)
        box = network.xu - network.xl
        size = np.where(np.isfinite(box), box, np.maximum(np.abs(value), (high - low).max()))
        # In a box that is far too wide, everything would look constant.
        share = (high - low) / np.where(size > 0, size, 1)
        constant = np.flatnonzero(share <= min(CONSTANT_SHARE, 0.01 * share.max()))
        return {self.names.variables[i]: float(value[i]) for i in constant}

    def active_constraints(self) -> dict[str, Solutions]:
        """For each inequality that limits the front somewhere, the stored solutions on it."""
        table = self.table()
        active = table.G > -ACTIVE_SHARE * self.G_spread
        return {f"G[{i}]": table[active[:, i]] for i in np.flatnonzero(active.any(0))}

    def report(self) -> Report:
        """The run and its front, as short text when printed and as data in its fields."""
        n_solutions = len(self.network.F)
        ranges = zip(self.names.objectives, self.ideal.tolist(), self.nadir.tolist(), strict=True)
        active = self.active_constraints() if self.G.shape[1] else {}
        return Report(
            **asdict(self.run),
            n_solutions=n_solutions,
            n_pieces=geometry.count_pieces(self.network),
            ranges={name: (low, high) for name, low, high in ranges},
            constant_variables=self.constant_variables(),
            active_constraints={name: len(on) / n_solutions for name, on in active.items()},
            warnings=warnings_about(self.run, n_solutions),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.npz` file, whole or not at all. The problem is not part of it."""
        arrays = {"G": self.G, "H": self.H, "G_spread": self.G_spread, "worst": self.worst}
        arrays |= {f"history_{key}": values for key, values in self.history.items()}
        notes = {
            "objective_names": self.names.objectives,
            "variable_names": self.names.variables,
            "difference_step": self.difference_step,
            "run": asdict(self.run),
        }
        file.write(path, self.network, arrays, notes)

    @classmethod
    def load(cls, path: str | os.PathLike[str], problem: "Problem | None" = None) -> "ParetoSet":
        """Read a saved set. Given its `problem`, queries evaluate and polish their answers again."""
        network, arrays, notes = file.read(path)
        (n, m), n_var = network.F.shape, len(network.xl)
        try:
            G, H = (file.expect(arrays, key, (n, None)) for key in "GH")
            n_eval = file.expect(arrays, "history_n_eval", (None,), "i")
            volumes = file.expect(arrays, "history_hypervolume", n_eval.shape)
            loaded = cls(
                network,
                G,
                H,
                file.expect(arrays, "G_spread", G.shape[1:]),
                file.expect(arrays, "worst", (m,)),
                float(notes["difference_step"]),
                Names.of(m, n_var, notes["objective_names"], notes["variable_names"]),
                Run(**notes["run"]),
                {"n_eval": n_eval, "hypervolume": volumes}.copy,
            )
        except (KeyError, TypeError, ValueError) as error:
            raise file.unreadable(path, error) from error
        if problem is None:
            return loaded
        ours = n_var, m, G.shape[1], H.shape[1]
        theirs = problem.n_var, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr
        if ours != theirs:
            raise ValueError(
                f"{path} was learned with (n_var, n_obj, n_ieq_constr, n_eq_constr) = {ours}, but "
                f"`problem` has {theirs}. Pass the same problem, or none."
            )
        return replace(loaded, problem=problem)

    def _polisher(
        self, worst: Floats | float = np.inf, box: tuple[Floats, Floats] | None = None
    ) -> "Polisher":
        from pymoo_psl.pareto_set.polish import Polisher

        route, step = self.run.gradient_route, self.difference_step
        return Polisher(self.problem, self.network, route, step, np.minimum(self.worst, worst), box)

    def _solutions(self, X: Floats, F: Floats, G: Floats, H: Floats, source: str) -> Solutions:
        weights = weights_for(positions_of(self.network.scaled(F)))
        return Solutions(weights, X, F, G, H, np.ones(len(X), dtype=bool), source, self.names)

    def _evaluated(self, polisher: "Polisher", points: "Points") -> Solutions:
        return self._solutions(points.Z, *polisher.split(points), "problem")

    def _stored(self, rows: Indices) -> Solutions:
        X = self.network.decode(self.network.codes[rows])
        return self._solutions(X, self.network.F[rows], self.G[rows], self.H[rows], "table")

    def _objective_vector(self, values: Any) -> Floats:
        vector = np.asarray(values, dtype=float)
        if vector.shape != (self.n_obj,) or not np.isfinite(vector).all():
            raise ValueError(
                f"Got objective values of shape {vector.shape}: {vector}. "
                f"Pass {self.n_obj} finite numbers, one per objective."
            )
        return vector

    def _check_count(self, n: int, numbers_each: int) -> None:
        most = min(MOST_SAMPLES, MOST_NUMBERS // numbers_each)
        if not isinstance(n, Integral) or not 1 <= n <= most:
            raise ValueError(f"`n` is {n!r}, but must be a whole number from 1 to {most:,}.")


def _best_of(points: "Points") -> "Points":
    """The feasible, non-dominated rows."""
    points = points[points.feasible]
    return points[moocore.is_nondominated(points.F)] if len(points) > 1 else points

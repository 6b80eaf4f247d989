"""`ParetoSet`: the learned set, as users ask it questions."""

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import even_positions
from pymoo_psl.model.weights import checked_weights, weights_for
from pymoo_psl.pareto_set import geometry, storage, structure
from pymoo_psl.pareto_set.limits import Limit, Limits
from pymoo_psl.pareto_set.names import Key, Names
from pymoo_psl.pareto_set.report import Report, Run, warnings_about
from pymoo_psl.pareto_set.search import Search
from pymoo_psl.pareto_set.solutions import Solutions

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

MOST_SAMPLES, MOST_NUMBERS = 2_000_000, 500_000_000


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
    problem: "Problem | None" = None
    #: What the run passed to a problem that sets `requires_kwargs`.
    keywords: dict[str, Any] = field(default_factory=dict)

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
        that point at a hole or past the front's edge get a solution on its rim.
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
        """`n` weight vectors whose solutions cover the front evenly, ordered by the first
        objective's weight, from the largest."""
        self._check_count(n, 1)
        network = self.network
        weights = weights_for(even_positions(network.mesh, network.scaled(network.F), int(n)))
        return weights[np.argsort(-weights[:, 0], kind="stable")]

    def sample(self, n: int = 100) -> Solutions:
        """`n` evenly spread, feasible, non-dominated solutions, ordered by the first objective.

        There are fewer if the front, or without the problem the table, has no more.
        """
        self._check_count(n, self.n_var)
        return Search(self).sample(int(n))

    def table(self, n: int | None = None) -> Solutions:
        """The stored solutions, or `n` evenly spread ones, ordered by the first objective."""
        if n is not None:
            self._check_count(n, 1)
        return Search(self).table(n)

    def best(self, minimize: Key, limits: Mapping[Key, Limit] | None = None) -> Solutions:
        """The solution with the least objective `minimize` among those within `limits`.

        Limits map an objective (by name or number) to its largest acceptable value, or a variable
        (by name) to that or to a pair (least, largest).
        """
        within = Limits.of({} if limits is None else limits, self.names)
        return Search(self).best(self.names.objective(minimize), within)

    def knee(self) -> Solutions:
        """The solution where the front bulges most towards the ideal point: beyond it, gains in one
        objective cost more and more of the others. A front without a bulge gives its middle."""
        totals = self.network.scaled(self.network.F).sum(1)
        if totals.min() < totals[self.network.extremes].min() - 0.01:
            return Search(self).least(lambda F: F.sum(1))
        return Search(self).least(lambda F: F.max(1))

    def nearest(self, objectives: ArrayLike | Mapping[Key, float]) -> Solutions:
        """The solution closest to these objective values, each measured in its range on the front.

        A dict may leave objectives out.
        """
        given = np.ones(self.n_obj, dtype=bool)
        if isinstance(objectives, Mapping):
            if not objectives:
                raise ValueError("`objectives` is empty. Give a value for at least one objective.")
            values = {self.names.objective(key): value for key, value in objectives.items()}
            given = np.isin(np.arange(self.n_obj), list(values))
            objectives = [values.get(index, 0.0) for index in range(self.n_obj)]
        target = self.network.scaled(self._objective_vector(objectives))
        return Search(self).least(lambda F: (F - target) ** 2 @ given + 1e-9 * F.sum(1))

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
        constant = structure.constant_columns(self.network)
        return {self.names.variables[column]: value for column, value in constant.items()}

    def active_constraints(self) -> dict[str, Solutions]:
        """For each inequality that limits the front somewhere, the stored solutions on it."""
        table = self.table()
        active = structure.active_above(self.G_spread) < table.G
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
        storage.write(path, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str], problem: "Problem | None" = None) -> "ParetoSet":
        """Read a saved set. Given its `problem`, queries evaluate and polish their answers."""
        return cls(**storage.read(path, problem))

    def _objective_vector(self, values: Any) -> Floats:
        needed = f"Pass {self.n_obj} finite numbers, one per objective."
        try:
            vector = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise ValueError(f"The objective values {values!r} are not numbers. {needed}") from None
        if vector.shape != (self.n_obj,) or not np.isfinite(vector).all():
            raise ValueError(f"Got objective values of shape {vector.shape}: {vector}. {needed}")
        return vector

    def _check_count(self, n: int, numbers_each: int) -> None:
        most = min(MOST_SAMPLES, MOST_NUMBERS // numbers_each)
        if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= most:
            raise ValueError(f"`n` is {n!r}, but must be a whole number from 1 to {most:,}.")

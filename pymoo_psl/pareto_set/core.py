"""`ParetoSet`: the learned set, as users ask it questions."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats
from pymoo_psl.model.columns import Key
from pymoo_psl.model.spread import even_positions
from pymoo_psl.model.weights import checked_weights
from pymoo_psl.pareto_set import geometry, storage, structure
from pymoo_psl.pareto_set.limits import Limits
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.report import Report, warnings_about
from pymoo_psl.pareto_set.search import Search, in_order, spread
from pymoo_psl.pareto_set.solutions import Solutions

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

    from pymoo_psl.neural.set_module import SetModule

MOST_SAMPLES, MOST_NUMBERS = 2_000_000, 500_000_000


class ParetoSet(Record):
    """A learned Pareto set: `minimize(...).pareto_set`, or `ParetoSet.load`.

    `sample`, `best`, `knee` and `nearest` evaluate and polish their answers if the set has its
    `problem`, and otherwise answer from its stored table. `max_eval` caps their evaluations; by
    default that is the rows returned plus a tenth of the run's budget, if it had one. What they
    find joins the table. Nothing else evaluates, and `predict` never changes.
    """

    @property
    def n_obj(self) -> int:
        return self.network.F.shape[1]

    @property
    def n_var(self) -> int:
        """The length of a solution. A large model's table has its mixing shares instead."""
        expansion = self.columns.expansion
        return len(self.network.xl) if expansion is None else expansion.n_var

    @property
    def xl(self) -> Floats:
        return self.network.xl.copy()

    @property
    def xu(self) -> Floats:
        return self.network.xu.copy()

    @property
    def ideal(self) -> Floats:
        """Each objective's best value on the front."""
        return self.network.ideal * self.columns.signs

    @property
    def nadir(self) -> Floats:
        """Each objective's worst value on the front."""
        return self.network.nadir * self.columns.signs

    @property
    def objective_names(self) -> list[str]:
        return list(self.columns.objectives)

    @property
    def variable_names(self) -> list[str]:
        return list(self.columns.variables)

    @property
    def constraint_names(self) -> list[str]:
        return self.columns.constraints

    def __repr__(self) -> str:
        return f"ParetoSet({self.n_obj} objectives, {self.n_var:,} variables)"

    def predict(self, weights: ArrayLike) -> Any:
        """The solution for each weight vector: (n_obj,) -> (n_var,), (k, n_obj) -> (k, n_var).

        Solutions are as the problem takes them, so dicts if it declares `vars`. A larger weight
        makes its objective better, and only the weights' ratios matter. Weights that point at a
        hole or past the front's edge get a solution on its rim.
        """
        weights = checked_weights(weights, self.n_obj)
        rows = weights.reshape(-1, self.n_obj)
        if len(rows) > max(1, MOST_NUMBERS // self.n_var):
            raise ValueError(
                f"{len(rows):,} solutions of {self.n_var:,} variables are past the limit of "
                f"{MOST_NUMBERS:,} numbers. Predict them in several calls."
            )
        X = self.raw_predictions(rows)
        return (self.columns.expansion or self.columns.to_user)(X[0] if weights.ndim == 1 else X)

    def to_torch(self) -> "SetModule":
        """A module that agrees with `predict` on tensors, and is differentiable in the weights.

        It gives a `vars` problem's solutions as rows in the order of `variable_names`.
        """
        from pymoo_psl.neural.set_module import SetModule

        if self.columns.discrete.any():
            name = self.columns.variables[self.columns.discrete.argmax()]
            raise ValueError(
                f"`to_torch` needs continuous variables, but {name!r} is discrete. Use `predict`."
            )
        # Without the problem and the run's history, so that torch.save takes the module.
        alone = replace(self, problem=None, keywords={}, journal=None, curve=dict, evidence=None)
        return SetModule(alone.raw_predictions, self.n_obj, self.columns.expansion)

    def even_weights(self, n: int) -> Floats:
        """`n` weight vectors whose solutions cover the front evenly, ordered by the first
        objective's weight, from the largest."""
        self._check_count(n, 1)
        network = self.network
        weights = network.weights_at(
            even_positions(network.mesh, network.scaled(network.F), int(n))
        )
        return weights[np.argsort(-weights[:, 0], kind="stable")]

    def sample(self, n: int = 100, *, max_eval: float | None = None) -> Solutions:
        """`n` evenly spread, feasible, non-dominated solutions, ordered by the first objective.

        Stored solutions make up for those that `max_eval` or the problem's absence rules out.
        There are fewer only if the table has no more either.
        """
        self._check_count(n, len(self.network.xl))
        return Search(self, max_eval, int(n)).sample(int(n))

    def table(self, n: int | None = None) -> Solutions:
        """The stored solutions, or `n` evenly spread ones, ordered by the first objective."""
        if n is not None:
            self._check_count(n, 1)
        return in_order(self, self.stored(spread(self, self.on_front(), n)))

    def best(
        self,
        minimize: Key,
        limits: Mapping[Key, Any] | None = None,
        *,
        max_eval: float | None = None,
    ) -> Solutions:
        """The solution with the best value of one objective among those within `limits`. That is
        its least value, or its largest if the run maximised it.

        Limits map an objective (by name or number), a variable, a constraint or an extra output
        to a pair (least, largest) with None for an open end, or to its largest value; a maximised
        objective to its least. A discrete variable also takes a list of the allowed values.
        """
        given = Limits.of({} if limits is None else limits, self.columns, self.extras)
        objective = self.columns.objective(minimize)
        return Search(self, max_eval).best(objective, given + self.region)

    def knee(self, *, max_eval: float | None = None) -> Solutions:
        """The solution where the front bulges most towards the ideal point: beyond it, gains in one
        objective cost more and more of the others. A front without a bulge gives its middle."""
        totals = self.network.scaled(self.network.F).sum(1)
        if totals.min() < totals[self.network.extremes].min() - 0.01:
            return Search(self, max_eval).least(lambda F: F.sum(1))
        return Search(self, max_eval).least(lambda F: F.max(1))

    def nearest(
        self, objectives: ArrayLike | Mapping[Key, float], *, max_eval: float | None = None
    ) -> Solutions:
        """The solution closest to these objective values, each measured in its range on the front.

        A dict may leave objectives out.
        """
        given = np.ones(self.n_obj, dtype=bool)
        if isinstance(objectives, Mapping):
            if not objectives:
                raise ValueError("`objectives` is empty. Give a value for at least one objective.")
            values = {self.columns.objective(key): value for key, value in objectives.items()}
            given = np.isin(np.arange(self.n_obj), list(values))
            objectives = [values.get(index, 0.0) for index in range(self.n_obj)]
        target = self._scaled_objectives(objectives)
        return Search(self, max_eval).least(lambda F: (F - target) ** 2 @ given + 1e-9 * F.sum(1))

    def tradeoff(self, solution: Solutions | ArrayLike) -> Floats:
        """Rates at a solution (or at objective values): entry ``[i, j]`` is by how much objective
        j gets worse when objective i gets better by one unit and the rest stay as they are.

        On a front that is a curve, the rest cannot stay, and the rates are those along the curve.
        Between isolated solutions they are those towards the neighbours. If no small step
        changes an objective, as with a count, its own row is infinite.
        """
        F = self._scaled_objectives(solution.F if isinstance(solution, Solutions) else solution)
        return geometry.rates_at(self.network, F)

    def constant_variables(self) -> dict[str, Any]:
        """The variables that keep one value along the whole front, with that value."""
        return structure.constant_variables(self)

    def active_constraints(self) -> dict[str, Solutions]:
        """For each inequality that limits the front somewhere, the stored solutions on it."""
        table = self.table()
        active = -self.G_tolerance <= table.G
        return {
            self.columns.inequalities[i]: table[active[:, i]] for i in np.flatnonzero(active.any(0))
        }

    def report(self) -> Report:
        """The run and its front, as short text when printed and as data in its fields."""
        columns, nodes = self.columns, self.nodes
        ends = zip(self.ideal.tolist(), self.nadir.tolist(), strict=True)
        shares = zip(columns.inequalities, (-self.G_tolerance <= nodes.G).mean(0), strict=True)
        return Report(
            **asdict(self.run),
            n_solutions=len(nodes),
            n_predicted=int(nodes.predicted.sum()),
            n_pieces=geometry.count_pieces(self.network),
            ranges=dict(zip(columns.objectives, ends, strict=True)),
            maximized=[columns.objectives[i] for i in columns.maximized],
            constant_variables=self.constant_variables(),
            stretches=structure.stretches(self),
            active_constraints={name: float(share) for name, share in shares if share},
            warnings=warnings_about(self.run, len(nodes)),
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one `.npz` file, whole or not at all. The problem is not part of it."""
        storage.write(path, self)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], problem: "Problem | None" = None, repair: Any = None
    ) -> "ParetoSet":
        """Read a saved set. Given its `problem`, queries evaluate and polish their answers.

        If the run had a `repair`, they need that too. Without it, `predict` keeps to the stored
        solutions wherever a blend of them would need repairing.
        """
        return cls(**storage.read(path, problem, repair))

    def _scaled_objectives(self, values: Any) -> Floats:
        needed = f"Pass {self.n_obj} finite numbers, one per objective."
        try:
            vector = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise ValueError(f"The objective values {values!r} are not numbers. {needed}") from None
        if vector.shape != (self.n_obj,) or not np.isfinite(vector).all():
            raise ValueError(f"Got objective values of shape {vector.shape}: {vector}. {needed}")
        return self.network.scaled(vector * self.columns.signs)

    def _check_count(self, n: int, numbers_each: int) -> None:
        most = min(MOST_SAMPLES, MOST_NUMBERS // numbers_each)
        if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= most:
            raise ValueError(f"`n` is {n!r}, but must be a whole number from 1 to {most:,}.")

"""Everything that a learned set holds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.space import Space
from pymoo_psl.model.columns import Columns
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import even_rows, float_keys
from pymoo_psl.pareto_set.limits import Limits
from pymoo_psl.pareto_set.report import Run
from pymoo_psl.pareto_set.table import Table

if TYPE_CHECKING:
    from pymoo.core.problem import Problem

# The most that is kept of what queries find. Samples may fill half of it, and the oldest rows go.
MOST_FINDS, MOST_FOUND_NUMBERS = 10_000, 20_000_000
# The predictions that show whether a repair changes any.
REPAIR_TRIALS = 500
# Values of an objective are as good as equal within this share both of its range and of their size.
TIE = 1e-7


@dataclass(eq=False, repr=False)
class Record:
    """Queries add to `finds` and `evidence`. The rest never changes."""

    network: Network
    #: What is known of the network's nodes, but for their variables, which it decodes on demand.
    nodes: Table
    #: Feasible solutions beside the nodes. Those that limits forced off the front are among them.
    finds: Table
    #: If the set was learned on models: every evaluated row, failed and noisy ones too.
    evidence: Table | None
    columns: Columns
    #: How close to zero each of G counts as active.
    G_tolerance: Floats
    #: The region of interest; infinite where there is none.
    worst: Floats
    difference_step: float
    run: Run
    curve: Callable[[], dict[str, np.ndarray]]
    problem: "Problem | None" = None
    #: What a problem that sets `requires_kwargs` is passed.
    keywords: dict[str, Any] = field(default_factory=dict)
    #: The run's journal, which keeps what queries evaluate too.
    journal: Any = None
    #: The run's pymoo Repair, and that as a function of raw rows. A file holds neither.
    repair: Any = None
    repaired: Callable[[Floats], Floats] | None = None
    #: False if blends of the nodes need a repair that the set no longer has.
    blends: bool = True
    #: The models that were last fitted to the evidence, by the extra outputs that they include.
    models: dict[tuple[str, ...], Any] = field(default_factory=dict, init=False)

    @cached_property
    def history(self) -> dict[str, np.ndarray]:
        """The learning curve: "n_eval", and the "hypervolume" of the solutions found by then."""
        return self.curve()

    @cached_property
    def space(self) -> Space:
        """The unit box that the run ended in."""
        network, columns = self.network, self.columns
        logarithms = not self.neural and self.run.gradient_route != "torch"
        space = Space.of(network.xl, network.xu, columns.discrete, columns.unordered, logarithms)
        return space.zoomed(
            np.where(space.logarithmic, space.origin, network.origin[space.free]),
            np.where(space.logarithmic, space.width, network.width[space.free]),
        )

    @property
    def scale(self) -> Scale:
        return Scale(self.network.ideal, self.network.scale)

    @property
    def neural(self) -> bool:
        return self.run.neural or bool(self.network.layers)

    @property
    def noisy(self) -> bool:
        return bool(self.run.noise)

    @property
    def region(self) -> Limits:
        return Limits.up_to(self.worst, self.columns)

    @property
    def extras(self) -> dict[str, np.ndarray]:
        """Some values of each extra output that the set has seen."""
        return self.finds.extras | (self.evidence or self.nodes).extras | self.nodes.extras

    @property
    def exact_rows(self) -> Table:
        """The evidence that may be an answer: without noise, and within the bounds."""
        if self.evidence is None or self.noisy:
            return self.finds[:0]
        X = self.evidence.X
        return self.evidence[
            np.flatnonzero(((self.network.xl <= X) & (self.network.xu >= X)).all(1))
        ]

    def raw_predictions(self, weights: Floats) -> Floats:
        X = self._rounded(self.network.predict(weights, self.blends))
        return X if self.repaired is None else self.repaired(X)

    def _rounded(self, X: Floats) -> Floats:
        return np.rint(X, out=X, where=self.columns.discrete) if self.space.has_discrete else X

    def blends_without_repair(self) -> bool:
        """Whether predictions stay as they are without the repair, as where it only rescales."""
        if self.repaired is None:
            return self.blends
        weights = np.random.default_rng(0).random((REPAIR_TRIALS, len(self.worst)))
        X = self._rounded(self.network.predict(weights))
        return bool((np.abs(self.repaired(X) - X) <= 1e-9 * np.abs(X).max(0)).all())

    @property
    def summary(self) -> Table:
        """The stored solutions without their variables: the nodes, and then the finds."""
        return self.nodes.joined(replace(self.finds, X=self.finds.X[:, :0]))

    def stored(self, rows: Indices | None = None) -> Table:
        """These rows of the `summary`, by default all, with their variables."""
        summary, network = self.summary, self.network
        rows = np.arange(len(summary)) if rows is None else rows
        X, found = np.empty((len(rows), len(network.xl))), rows >= len(self.nodes)
        X[~found] = network.decode(network.codes[rows[~found]])
        X[found] = self.finds.X[rows[found] - len(self.nodes)]
        return replace(summary[rows], X=X)

    def on_front(self) -> Indices:
        """The rows of the `summary` that none dominates. No prediction ousts an evaluated row."""
        summary = self.summary
        kept, evaluated = non_dominated(summary.F), ~summary.predicted
        if not evaluated.all():
            kept[evaluated] = non_dominated(summary.F[evaluated])
        return np.flatnonzero(kept)

    def order(self, F: Floats, objective: int, excess: Floats) -> Indices:
        """Rows by their `excess` over constraints, and then by one objective. Among those that are
        as good as the best in it, the other objectives decide."""
        values = F[:, objective]
        least = np.fmin.reduce(values[excess == 0], initial=np.inf)
        if least < np.inf:
            values = np.maximum(
                values, least + TIE * min(self.network.scale[objective], abs(least))
            )
        return np.lexsort([self.network.scaled(F).sum(1), values, excess])

    def keep(self, found: Table) -> None:
        """Add feasible rows to the finds, unless they are stored already."""
        room = min(MOST_FINDS, MOST_FOUND_NUMBERS // found.X.shape[1])
        found = found[~np.isin(float_keys(found.F), float_keys(self.summary.F))]
        if len(found) > 1:
            spare = max(room // 2 - len(self.finds), 0)
            found = found[even_rows(self.network.scaled(found.F), spare)]
        self.finds = self.finds.joined(found.as_stored())[-room:]

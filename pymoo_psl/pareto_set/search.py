"""Finding the answers to queries: on the problem or its models, and else in the stored table."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from math import inf
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.model.spread import even_positions, even_rows, float_keys
from pymoo_psl.model.weights import positions_of, weights_for
from pymoo_psl.pareto_set import geometry
from pymoo_psl.pareto_set.limits import OBJECTIVE, VARIABLE, Limits
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.report import FrontWarning
from pymoo_psl.pareto_set.solutions import Solutions
from pymoo_psl.pareto_set.table import Table

if TYPE_CHECKING:
    from pymoo_psl.pareto_set.polish import Polisher

# The most rounds in which a sample makes up for rows that failed or were dominated.
REFILLS = 12
# Beyond the rows that it returns, a query may spend this share of the run's budget.
BUDGET_SHARE = 0.1


def spread(record: Record, rows: Indices, n: int | None) -> Indices:
    """These rows of the stored solutions, or `n` evenly spread ones of them."""
    return rows if n is None else rows[even_rows(record.network.scaled(record.summary.F[rows]), n)]


def in_order(record: Record, table: Table, n_eval: int = 0) -> Solutions:
    """Ordered by the first objective, in its user's sign."""
    order = np.argsort(record.columns.signs[0] * table.F[:, 0], kind="stable")
    return Solutions.of(table[order], record.network, record.columns, n_eval)


class Search:
    """One query for `n_rows` solutions, which may spend `max_eval` evaluations."""

    def __init__(self, record: Record, max_eval: float | None, n_rows: int = 1) -> None:
        self.record, self.network = record, record.network
        self.polisher: Polisher | None = None
        if max_eval is None:
            budget = record.run.budget
            max_eval = inf if budget is None else n_rows + int(BUDGET_SHARE * budget)
        elif isinstance(max_eval, bool) or not (
            max_eval == inf or (isinstance(max_eval, Integral) and max_eval >= 0)
        ):
            raise ValueError(
                f"`max_eval` is {max_eval!r}. Pass a whole number from 0, math.inf for no cap, or "
                "None for a cap that suits the run's budget."
            )
        lacks_repair = record.run.repair is not None and record.repair is None
        self.cap = 0 if record.problem is None or lacks_repair else max_eval
        #: Whether a stored row is taken on trust. Otherwise it is cheap to evaluate it again.
        self.trusts = record.evidence is not None or bool(record.columns.discrete.any())

    def sample(self, n: int) -> Solutions:
        record = self.record
        found = self._evaluated_sample(n) if self.cap and not record.noisy else record.finds[:0]
        self._keep(found)
        if record.run.mini_batches:
            found = self._on_one_batch(found, n)
        if len(found) < n and not (record.run.mini_batches and found):
            rows = np.flatnonzero(non_dominated(record.summary.F))
            found = found.joined(record.stored(spread(record, rows, n + len(found)))).front()
        return in_order(record, found[even_rows(self.network.scaled(found.F), n)], self._n_eval)

    def _on_one_batch(self, found: Table, n: int) -> Table:
        """With its errors. It cannot be mixed with the stored means, so the longer one answers."""
        record = self.record
        if len(found) < min(n, len(record.nodes)):
            return found[:0]
        positions = positions_of(self.network.scaled(found.F))
        errors = record.nodes.F_error[self.network.mesh.tree.query(positions)[1]]
        return replace(found, F_error=errors * record.run.mini_batches**0.5)

    def _evaluated_sample(self, n: int) -> Table:
        network, polisher = self.network, self._polishing()

        def feasible(weights: Floats) -> Table:
            table = self._evaluated(self.record.raw_predictions(weights))
            if len(near := table[~table.feasible & ~np.isnan(table.F[:, 0])]):
                table = table.joined(polisher.restored(near.X, network.scaled(near.F)))
            return self.record.region.met(table)

        count = int(min(n, self.cap))
        positions = even_positions(network.mesh, network.scaled(network.F), count)
        found = feasible(network.weights_at(np.unique(positions, axis=0))).front()
        for attempt in range(REFILLS if len(network.links) else 0):
            if (missing := n - len(found)) <= 0 or not polisher.left:
                break
            weights = self._in_widest_gaps(found.F, 2 * missing + 4, attempt)
            found = found.joined(feasible(weights)).front()
            if len(found) + missing <= n and attempt > 1:
                break
        if not len(found) and polisher.left and not self.trusts:
            raise ValueError(
                "The problem finds none of the set's solutions feasible, so it differs from the "
                "one that was learned. Learn it again, or read the stored solutions with `table()`."
            )
        return found

    def _in_widest_gaps(self, F: Floats, n: int, attempt: int) -> Floats:
        """Weights of parts of the front that are far from the rows `F`; others at each attempt."""
        network = self.network
        count = 2 * (len(F) + n) + 1 + 7 * attempt
        spare = even_positions(network.mesh, network.scaled(network.F), count)
        spare = spare if attempt else np.concatenate([spare, network.mesh.positions])
        if len(F):
            distance = KDTree(positions_of(network.scaled(F))).query(spare)[0]
            spare = spare[np.argsort(-distance)[: n << attempt + 1]]
        return network.weights_at(spare[even_rows(spare, n)])

    def best(self, objective: int, limits: Limits) -> Solutions:
        record = self.record
        limits.check_bounds(self.network.xl, self.network.xu, record.columns)
        stored = record.stored() if limits.on(VARIABLE).each else record.summary
        excess, values = limits.excess(stored), stored.F[:, objective]
        order = np.lexsort([self.network.scaled(stored.F).sum(1), values, excess])
        known = record.stored(order[:1])[excess[order[:1]] == 0]
        # The optimum may continue a piece of the front that lies just outside the limits.
        tempting, count = np.flatnonzero(values < values[order[0]]), stored.F.shape[1]
        tempting = tempting[np.argsort(excess[tempting], kind="stable")]
        X = record.stored(np.r_[order[:1], tempting[:count], order[1 : count - 1]]).X
        # A stored row that only other limits rule out shows that the answer may leave the front.
        widely = not known or bool((limits.along_front.excess(stored[tempting]) == 0).any())

        if record.evidence is not None:
            found = self._by_models(objective, limits, X, widely, known)
        elif self.cap and not record.run.mini_batches:
            polisher = self._polishing(limits)
            checked = self._evaluated(known.X)
            polisher.least(objective, X, widely)
            found = limits.met(polisher.log.joined(checked)) or self._unconfirmed(known)
        else:
            found = known
        if not found:
            raise ValueError(limits.unmet(stored, record.columns) + self._how_to_search())
        return self._answer(found[record.order(found.F, objective, np.zeros(len(found)))])

    def _by_models(
        self, objective: int, limits: Limits, X: Floats, widely: bool, known: Table
    ) -> Table:
        from pymoo_psl.pareto_set.modelled import least_by_models

        record = self.record
        # The table holds the errors of objectives alone.
        if len(limits.on(OBJECTIVE, VARIABLE).each) < len(limits.each):
            known, widely = known[~known.predicted], True
        evaluates = self.cap > 0 and (widely or not record.noisy)
        if not (widely or evaluates):
            return known
        polisher = self._polishing(limits) if evaluates else None
        found = least_by_models(record, limits, objective, X, widely, polisher)
        if evaluates and found and not found.predicted.any():
            return found
        return found.joined(known, limits.met(record.exact_rows))

    def _how_to_search(self) -> str:
        if self.record.problem is None and self.record.evidence is None:
            return " Only the stored solutions were tried: load the set with its problem to search."
        return " A larger `max_eval` searches further." * (self._n_eval + 1 > self.cap / 2)

    def least(self, cost: Callable[[Floats], Floats]) -> Solutions:
        """The solution for which `cost`, of rows of scaled objectives, is least."""
        record, network = self.record, self.network
        rows = record.on_front()
        known = record.stored(
            rows[cost(network.scaled(record.summary.F[rows])).argmin(0, keepdims=True)]
        )
        if not self.cap or record.noisy or record.run.mini_batches:
            return self._answer(known)
        polisher, target = self._polishing(), geometry.least_on_front(network, cost)[None]
        X = record.raw_predictions(weights_for(target))
        within = record.region
        for search in (lambda: polisher.restored(X, target), lambda: self._evaluated(X)):
            if found := within.met(search()):
                return self._answer(found)
        return self._answer(within.met(self._evaluated(known.X)) or self._unconfirmed(known))

    def _polishing(self, limits: Limits | None = None) -> "Polisher":
        from pymoo_psl.pareto_set.polish import Polisher

        self.polisher = Polisher(self.record, limits or self.record.region, self.cap)
        return self.polisher

    @property
    def _n_eval(self) -> int:
        return 0 if self.polisher is None else self.polisher.n_eval

    def _evaluated(self, X: Floats) -> Table:
        """The raw rows' values, as far as the cap allows. None is paid for twice on trust."""
        record = self.record
        assert self.polisher is not None
        if not self.trusts:
            return self.polisher.evaluated(X)
        known = self.polisher.log.joined(record.stored(), record.exact_rows)
        known = known[~known.predicted]
        (ours, first), (theirs, rows) = (
            np.unique(float_keys(rows), return_index=True) for rows in (X, known.X)
        )
        new = self.polisher.evaluated(X[np.sort(first[~np.isin(ours, theirs)])])
        if record.evidence is not None:
            record.evidence = record.evidence.joined(new.as_stored())
        return new.joined(known[rows[np.isin(theirs, ours)]])

    def _unconfirmed(self, known: Table) -> Table:
        if known and not self.trusts and self.polisher is not None and self.polisher.left:
            warnings.warn(
                "This answer comes from the stored table, but failed or broke a constraint or "
                "limit when evaluated again. The problem is noisy, or differs from the one that "
                "was learned.",
                FrontWarning,
                stacklevel=4,
            )
        return known

    def _keep(self, found: Table) -> None:
        # On mini-batches, the best rows would be the luckiest.
        if not (self.record.neural and self.record.run.gradient_route == "torch"):
            self.record.keep(found)

    def _answer(self, found: Table) -> Solutions:
        self._keep(found[:1])
        return in_order(self.record, found[:1], self._n_eval)[0]

"""Answers from the models of a costly or noisy problem, confirmed by a few evaluations."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.evaluation.outputs import EQUALITY_TOLERANCE
from pymoo_psl.pareto_set.limits import (
    CONFIDENCE_SDS,
    EQUALITY,
    EXTRA,
    INEQUALITY,
    OBJECTIVE,
    Limits,
)
from pymoo_psl.pareto_set.optimum import LEAST_GAIN, Optimizer
from pymoo_psl.pareto_set.polish import Polisher
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.table import MODEL, Table
from pymoo_psl.surrogate import Surrogate

# The most proposals that one query evaluates, and the most rows that it predicts for each.
MOST_CONFIRMATIONS, MOST_PREDICTIONS = 20, 10_000


class Proposer(Optimizer):
    """Searches the models of F, G, H and the limited extra outputs, side by side in that order.

    Each column of ``Y`` is ``sign * (output - bound)``, made worse by some standard errors.
    """

    def __init__(self, record: Record, limits: Limits, sds: float) -> None:
        super().__init__(record, limits)
        self.extras = limits.on(EXTRA).each
        self.surrogate, self.n_predicted = self._fitted(), 0
        m, n_ieq, n_eq = (getattr(record.nodes, part).shape[1] for part in "FGH")
        self.cuts = np.cumsum([m, n_ieq, n_eq])
        first = {OBJECTIVE: 0, INEQUALITY: m, EQUALITY: m + n_ieq}
        ranges = [(i, -np.inf, 0.0) for i in range(m, m + n_ieq)]
        ranges += [
            (first[one.part] + one.index, one.low, one.high) for one in limits.on(*first).each
        ]
        ranges += [(i, one.low, one.high) for i, one in enumerate(self.extras, self.cuts[-1])]
        # The last model, if rows have failed, is positive where they do.
        ranges += [(i, -np.inf, 0) for i in range(self.surrogate.n_out, len(self.surrogate.models))]
        # An objective is doubted as much as a limit, so that no answer rests on a model's luck.
        sides = [(i, 1, 0.0, sds / 2, np.inf) for i in range(m)]
        for i, low, high in ranges:
            ends = [(1, high), (-1, low)]
            sides += [(i, sign, end, sds, np.inf) for sign, end in ends if np.isfinite(end)]
        for i in range(m + n_ieq, self.cuts[-1]):
            sides += [
                (i, sign, sign * EQUALITY_TOLERANCE, 0, EQUALITY_TOLERANCE) for sign in (1, -1)
            ]
        outputs, self.signs, self.bounds, counts, room = np.array(sides).T
        self.outputs, self.counts = outputs.astype(int), self.signs * counts
        self.domain = Domain(self.space, m, room[m:])

    def _fitted(self) -> Surrogate:
        """The set's models, brought up to its evidence."""
        record, rows, space = self.record, self.record.evidence, self.record.space
        assert rows is not None
        key = tuple(limit.name for limit in self.extras)
        count, surrogate = record.models.get(key, (0, None))
        if count < len(rows):
            Y = np.column_stack(
                [rows.F, rows.G, rows.H, *(one.values(rows) for one in self.extras)]
            )
            Y[np.isnan(Y[:, : Y.shape[1] - len(key)]).all(1)] = np.nan
            Z = space.to_unit(rows.X, clip=False)
            if surrogate is None:
                surrogate = Surrogate.fit(Z, Y, rows.F.shape[1], space.unordered)
            else:
                surrogate = surrogate.updated(Z, Y, thorough=True)
            record.models[key] = len(rows), surrogate
        return surrogate

    @property
    def left(self) -> float:
        return MOST_PREDICTIONS - self.n_predicted

    def price(self, request: Request) -> int:
        return len(request.Z)

    def serve(self, request: Request) -> Reply:
        Z, shape = request.Z, (len(request.Z), len(self.outputs))
        self.n_predicted += len(Z)
        Y, J = np.empty(shape), np.empty((*shape, Z.shape[1])) if request.gradients else None
        for column, (output, count) in enumerate(zip(self.outputs, self.counts, strict=True)):
            model = self.surrogate.models[output]
            if J is None:
                Y[:, column] = model.bound(Z, count)
            else:
                Y[:, column], J[:, column] = model.bound_with_gradient(Z, count)
        return Reply(self.signs * (Y - self.bounds), None if J is None else self.signs[:, None] * J)

    def proposal(self, objective: int, X: Floats, widely: bool) -> Table:
        """The best row that the models trust to meet the limits, if there is one."""
        Z = self.least(objective, X, widely).Z[:1]
        if not len(Z):
            return self.record.finds[:0]
        Y, errors = self.surrogate.predict(Z)
        F, G, H, more = np.split(Y, self.cuts, axis=1)
        extras = {limit.name: column for limit, column in zip(self.extras, more.T, strict=True)}
        return Table.of(self.space.to_raw(Z), (F, G, H), MODEL, errors[:, : F.shape[1]], extras)


def least_by_models(
    record: Record,
    limits: Limits,
    objective: int,
    X: Floats,
    widely: bool,
    polisher: Polisher | None,
) -> Table:
    """Rows that meet the limits: evaluated ones if it could confirm any, and else a predicted one.

    No draw can confirm a noisy answer. Draws then only teach the models, which have the last word.
    """
    assert record.evidence is not None
    if polisher is not None:
        least_gain = LEAST_GAIN * record.network.scale[objective]
        for count in range(int(min(polisher.left, MOST_CONFIRMATIONS))):
            known = limits.met(record.exact_rows)
            anywhere = widely and not count % 4
            # Where nothing is sure to meet the limits, the likeliest row is worth a try.
            hope = Proposer(record, limits, CONFIDENCE_SDS / 2).proposal(objective, X, anywhere)
            hope = hope or Proposer(record, limits, -1).proposal(objective, X, True)
            if (
                not hope
                or hope.F[0, objective] > known.F[:, objective].min(initial=np.inf) - least_gain
            ):
                break
            if not record.noisy and (record.evidence.X == hope.X).all(1).any():
                break
            record.evidence = record.evidence.joined(polisher.evaluated(hope.X).as_stored())
            X = np.concatenate([hope.X, X[:3]])
        if not record.noisy and (confirmed := limits.met(polisher.log.joined(record.exact_rows))):
            return confirmed
    if record.run.repair is not None:  # the models cannot tell what it would make of a proposal
        return record.finds[:0]
    return Proposer(record, limits, CONFIDENCE_SDS).proposal(objective, X, widely)

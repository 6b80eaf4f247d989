"""Evaluating answers on the problem, and improving them there."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.evaluator import Evaluator, Outputs
from pymoo_psl.evaluation.outputs import unstacked
from pymoo_psl.model.spread import float_keys
from pymoo_psl.pareto_set.limits import OBJECTIVE, VARIABLE, Limit, Limits
from pymoo_psl.pareto_set.optimum import Optimizer
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.table import PROBLEM, Table

# Without a cap, a search takes at most as many rows as the run did, or else this many.
UNCAPPED_ROWS = 50_000


class LoggingEvaluator(Evaluator):
    """Keeps the rows that it evaluates, without their probes, and appends to their constraints
    the `sides` of limits: each a limit, and 1 for its high end or -1 for its low end."""

    sides: list[tuple[Limit, int]]
    log: list[Table]

    @property
    def domain(self) -> Domain:
        domain = super().domain
        return replace(domain, room=np.append(domain.room, [np.inf] * len(self.sides)))

    def outputs_of(self, batch: Batch) -> Outputs:
        outputs, problem = super().outputs_of(batch), self.problem
        split = unstacked(outputs.Y, problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr)
        table = Table.of(outputs.rows.X, split, PROBLEM, extras=outputs.rows.extras)
        self.log.append(table[np.arange(len(table)) < batch.n_solutions])
        if not self.sides:
            return outputs
        beyond = np.column_stack(
            [
                side * (limit.values(table) - (limit.high if side > 0 else limit.low))
                for limit, side in self.sides
            ]
        )
        unsimulated = np.isnan(outputs.Y[:, :1]) & ~np.isnan(outputs.Y[:, -1:])
        Y = np.hstack([outputs.Y, np.where(unsimulated, 0, beyond)])
        Y[np.isnan(Y[:, problem.n_obj :]).any(1)] = np.nan
        padding = [(0, 0), (0, len(self.sides))]
        outlying = None if outputs.outlying is None else np.pad(outputs.outlying, padding)
        return replace(outputs, Y=Y, outlying=outlying)


class Polisher(Optimizer):
    """Spends at most `cap` evaluations of the problem."""

    def __init__(self, record: Record, limits: Limits, cap: float) -> None:
        super().__init__(record, limits)
        sides = [
            (limit, side)
            for limit in limits.each
            for side, end in ((1, limit.high), (-1, limit.low))
            if np.isfinite(end) and limit.part != VARIABLE and (limit.part, side) != (OBJECTIVE, 1)
        ]
        # Only differences give the slopes of extra outputs.
        route = "differences" if sides else record.run.gradient_route
        evaluator = LoggingEvaluator.resumed(
            *(record.problem, route, record.difference_step, limits.worst(len(record.worst))),
            columns=replace(record.columns, expansion=None),
            repair=record.repair,
        )
        assert isinstance(evaluator, LoggingEvaluator)
        evaluator.space, evaluator.keywords = self.space, record.keywords
        evaluator.journal = record.journal
        evaluator.sides, evaluator.log = sides, [record.finds[:0]]
        self.evaluator, self.domain, self.cap = evaluator, evaluator.domain, cap
        # A neural network's answers are to be its own, and models mean a costly problem.
        constrained = record.run.gradient_route != "torch" and len(self.domain.room) > 0
        self.descends = record.evidence is None and (not record.neural or constrained)

    @property
    def n_eval(self) -> int:
        return self.evaluator.n_eval

    @property
    def left(self) -> float:
        return self.cap - self.n_eval

    def price(self, request: Request) -> int:
        return self.evaluator.conditions.price(request)

    def serve(self, request: Request) -> Reply:
        return self.evaluator.serve(request)

    @property
    def log(self) -> Table:
        """Every row that was evaluated, but for difference probes."""
        first, *others = self.evaluator.log
        self.evaluator.log = [first.joined(*others)]
        return self.evaluator.log[0]

    def least(self, objective: int, X: Floats, widely: bool) -> Points:
        if self.cap == np.inf:
            self.cap = self.n_eval + max(self.record.run.n_eval, UNCAPPED_ROWS)
        return super().least(objective, X, widely)

    def evaluated(self, X: Floats) -> Table:
        """As many of the first raw rows as the cap allows."""
        X = np.clip(X[: int(min(len(X), self.left))], self.space.xl, self.space.xu)
        start, rows = len(self.log), self.domain.most_rows
        for first in range(0, len(X), rows):
            if self.record.run.mini_batches:  # rows compare only on the same one
                self.evaluator.simulator.seeds = np.random.default_rng(0)
            self.evaluator.evaluate(X[first : first + rows])
        return self.log[start:]

    def restored(self, X: Floats, targets: Floats) -> Table:
        """`towards`, with all that is known of its results."""
        start, reached = len(self.log), self.towards(X, targets)
        tried = self.log[start:]
        return tried[np.isin(float_keys(tried.F), float_keys(reached.F))]

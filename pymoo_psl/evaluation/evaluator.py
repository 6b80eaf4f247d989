"""Answers training's requests: counts rows, judges their values, and keeps the gradient route."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair

from pymoo_psl.arrays import Array, Floats, Indices, Mask
from pymoo_psl.core.exchange import Conditions, Domain, Pullback, Reply, Request
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.answers import Answer, Calibration, Plain, Probed, as_numpy
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.differences import Differences
from pymoo_psl.evaluation.elementwise import Wrap
from pymoo_psl.evaluation.failures import FailureDetector
from pymoo_psl.evaluation.outputs import ENDLESS_MARGIN, constraint_room, stacked, violation
from pymoo_psl.evaluation.rows import Rows
from pymoo_psl.evaluation.simulator import Simulator
from pymoo_psl.evaluation.tables.journal import Journal
from pymoo_psl.evaluation.variables import columns_of, space_of
from pymoo_psl.model.columns import Columns


@dataclass(frozen=True, eq=False)
class Outputs:
    """Rows with their stacked outputs `Y`."""

    rows: Rows
    Y: Floats
    #: Which outputs are far-out round numbers, which rows have not come back, and which came back
    #: with other variables than were asked for. None stands for none.
    outlying: Mask | None = None
    pending: Mask | None = None
    moved: Mask | None = None

    @property
    def usual(self) -> Floats:
        return self.Y if self.outlying is None else np.where(self.outlying, np.nan, self.Y)


class Evaluator:
    """`serve` and `evaluate` call the problem. With `answer`, the caller sees to each batch."""

    def __init__(
        self,
        problem: Problem,
        gradients: str,
        limits: Floats,
        seed: int = 0,
        logarithms: bool = True,
        columns: Columns | None = None,
        repair: Repair | None = None,
    ) -> None:
        self.problem, self.limits, self.columns = problem, limits, columns or columns_of(problem)
        self.space = space_of(problem, self.columns, logarithms and not routes.is_torch(problem))
        self.simulator = Simulator(problem, self.columns, self.space, repair, seed)
        self.n_values = sum(routes.counts(problem))
        self.signs = np.concatenate([self.columns.signs, np.ones(problem.n_constr)])
        self.insisted = gradients in routes.ROUTES
        #: The exact routes that have not been found wanting, and the one that is in use.
        self.candidates, self.route = (
            routes.candidates(problem, gradients, self.columns),
            "differences",
        )
        self.rejected: list[str] = []
        self.differences = Differences()
        self.detector = FailureDetector.of(problem.n_obj, self.n_values)
        self.noise: Floats | None = None
        self.resamples = False
        self.n_eval = self.n_failed = 0
        #: For the rows of `serve` and `evaluate`.
        self.journal: Journal | None = None

    @classmethod
    def resumed(
        cls,
        problem: Problem,
        route: str,
        step: float,
        limits: Floats,
        columns: Columns | None = None,
        repair: Repair | None = None,
    ) -> "Evaluator":
        """An evaluator that goes on with the route and step that an earlier one settled on."""
        evaluator = cls(problem, "auto", limits, columns=columns, repair=repair)
        evaluator.differences = Differences(step)
        evaluator.route = route if route in evaluator.candidates else "differences"
        return evaluator

    @property
    def keywords(self) -> dict[str, Any]:
        return self.simulator.keywords

    @keywords.setter
    def keywords(self, keywords: dict[str, Any]) -> None:
        self.simulator.keywords = keywords

    @property
    def domain(self) -> Domain:
        room = constraint_room(self.problem.n_ieq_constr, self.problem.n_eq_constr, self.limits)
        return Domain(self.space, self.problem.n_obj, room)

    @property
    def conditions(self) -> Conditions:
        probes = self.differences.probes if self.route == "differences" else 0
        noise = np.zeros(self.domain.n_out) if self.noise is None else self.noise
        return Conditions(probes, noise, self.resamples, int(self.space.discrete.sum()))

    # Routes and noise

    def leave_to_caller(self) -> None:
        """From now on, do without routes that need to call the problem."""
        if self.insisted:
            raise ValueError(
                f"gradients={self.candidates[0]!r} needs to call the problem, but "
                "with ask/tell or your own evaluator only values come back. "
                "Use gradients='auto' or 'differences'."
            )
        self.candidates, self.route = [], "differences"

    def drop_route(self, disagrees: bool) -> None:
        """Give up the first candidate."""
        if self.insisted:
            fault = "disagrees with differences" if disagrees else "gives no gradients"
            raise ValueError(
                f"gradients={self.candidates[0]!r} {fault} on this problem. Use gradients='auto'."
            )
        self.rejected += self.candidates[:disagrees]
        self.candidates, self.route = self.candidates[1:], "differences"

    def is_noisy(self) -> bool:
        """Whether this is a torch problem that answers differently each time, as with mini-batches.

        Differences cannot check such a problem's gradients, so they are taken on trust.
        """
        if "torch" not in self.candidates:
            return False
        noisy = self.problem.noisy
        if noisy is None:
            middle = Request(np.clip(np.full((1, self.domain.n_var), 0.4), None, self.space.upper))
            first, second = (self.serve(middle).Y for _ in range(2))
            noisy = not np.allclose(first, second, rtol=1e-5, atol=0, equal_nan=True)
        if noisy:
            self.route, self.resamples = "torch", True
        return noisy

    # Evaluating

    def evaluate(self, X: Floats) -> Floats:
        """The stacked outputs of raw rows."""
        return self.outputs(X).Y

    def outputs(self, X: Floats) -> Outputs:
        return self.outputs_of(self._completed(Batch(X)))

    def serve(self, request: Request) -> Reply:
        answer = self.answer(request)
        while (batch := answer.ask(self)) is not None:
            answer.tell(self, self._completed(batch))
        return answer.reply

    def answer(self, request: Request, on_tensors: bool = True) -> Answer:
        """`on_tensors` lets a tensor stay on its device, as one batch that cannot be split."""
        if request.calibrate:
            return Calibration(request, self)
        if not request.gradients:
            return Plain(request)
        if self.route == "differences":
            return Probed(request)
        on_tensors &= self.route == "torch" and not isinstance(request.Z, np.ndarray)
        return Plain(request, routes.ON_TENSORS if on_tensors else self.route)

    def _completed(self, batch: Batch) -> Batch:
        batch.X = self.simulator.repaired(batch.asked)
        if self.journal is not None and self.journal.file.path.exists():
            n_replayed = self.journal.complete(batch, partial(self.run, batch))
            self.n_eval += n_replayed  # so that a rerun's queries take the same course
        elif (rows := self.run(batch, batch.open)) is not None:
            batch.fill(batch.open, rows)
        return batch

    def run(self, batch: Batch, indices: Indices, wrap: Wrap | None = None) -> Rows | None:
        """Evaluate these rows of the batch. None if its route turns out not to work at all."""
        X = batch.X if len(indices) == len(batch.X) else batch.X[indices]
        self.n_eval += len(X)
        if batch.route == routes.ON_TENSORS:
            return self.simulator.run_on_tensors(X, self.space)
        try:
            return self.simulator.run(X, batch.route, wrap)
        except Exception as error:
            if batch.trial and batch.route == "autograd" and self._fails_alike(X[:1], error):
                return None
            raise

    def _fails_alike(self, X: Floats, error: Exception) -> bool:
        """Code that cannot be traced fails every time. Any other error is the problem's own."""
        self.n_eval += len(X)
        try:
            self.simulator.run(X, "autograd")
        except Exception as again:
            return type(again) is type(error)
        return False

    # From the problem's values to training's

    def outputs_of(self, batch: Batch) -> Outputs:
        rows, pending, new = batch.gathered(self.n_values)
        Y, outlying = self.take_in(rows, new)
        moved = None if rows.X is batch.asked else (batch.asked != rows.X).any(1)
        return Outputs(rows, Y, outlying, pending, moved if np.any(moved) else None)

    def take_in(self, rows: Rows, new: Mask | None = None) -> tuple[Floats, Mask | None]:
        """`judged`, for rows that are seen for the first time, or of which those `new` are."""
        self.detector.learn(rows.values * self.signs)
        Y, outlying = self.judged(rows.values)
        failed = np.isnan(Y[:, -1])
        self.n_failed += int(np.count_nonzero(failed if new is None else failed & new))
        return Y, outlying

    def judged(self, values: Floats) -> tuple[Floats, Mask | None]:
        """The stacked outputs, with NaN where they are missing, and which of them are outlying."""
        n_obj, values = self.problem.n_obj, values * self.signs
        G = self._split(values)[1]
        G[-np.inf == G] = -ENDLESS_MARGIN
        if (verdict := self.detector.judge(values)) is None:
            return self._stacked(values), None
        missing = verdict.missing(lambda known: violation(*self._split(known)[1:]) > 0)
        Y = self._stacked(np.where(missing, np.nan, values))
        incomplete = missing.any(1)
        unsimulated = incomplete & (Y[:, n_obj:] > 0).any(1)
        Y[unsimulated] = np.nan_to_num(Y[unsimulated])
        Y[unsimulated, :n_obj] = Y[incomplete & ~unsimulated] = np.nan
        return Y, np.isnan(self._stacked(np.where(verdict.outlying, np.nan, 0.0)))

    def _split(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        n_obj, end = self.problem.n_obj, self.problem.n_obj + self.problem.n_ieq_constr
        return values[:, :n_obj], values[:, n_obj:end], values[:, end:]

    def _stacked(self, values: Floats, slopes: bool = False) -> Floats:
        return stacked(*self._split(values), self.limits, slopes)

    def jacobian(self, rows: Rows) -> Floats:
        """Of the stacked outputs by the unit variables; NaN where it is not known."""
        if rows.jacobian is None:
            return np.full((len(rows), self.domain.n_out, self.space.n_var), np.nan)
        J = self._stacked(rows.jacobian * self.signs[:, None], slopes=True)[:, :, self.space.free]
        J[np.isinf(J)] = np.nan
        J *= self.space.stretch(rows.X)[:, None]
        J[:, :, self.space.discrete] = 0
        return J

    def pullback(self, pull: Pullback) -> Pullback:
        mixing = self._stacked(np.diag(self.signs), slopes=True).T
        return lambda cotangent: pull(cotangent @ mixing)

    def reply(
        self,
        Z: Array,
        outputs: Outputs,
        J: Floats | None = None,
        probes: tuple[Floats, Floats] | None = None,
    ) -> Reply:
        """For the rows `Z`, which are the first among `outputs`."""
        k, space = len(Z), self.space
        Y, pending = outputs.Y[:k], None if outputs.pending is None else outputs.pending[:k]
        if outputs.moved is None:
            return Reply(Y, J, pending=pending, probes=probes)
        X = outputs.rows.X[:k]
        Z = np.where(outputs.moved[:k, None], space.to_unit(X), as_numpy(Z))
        Y = np.where(self.simulator.allows(X).all(1, keepdims=True), Y, np.nan)
        return Reply(Y, J, Z=Z, pending=pending, probes=probes)

    def points(self, Z: Floats, outputs: Outputs, start: int = 0) -> tuple[Floats, Floats]:
        """The unit variables and outputs of the rows `Z` that came back, from `start` on."""
        if outputs.moved is not None:
            Z = self.space.to_unit(outputs.rows.X, clip=False)
        back = slice(None) if outputs.pending is None else ~outputs.pending[start:]
        return Z[start:][back], outputs.Y[start:][back]

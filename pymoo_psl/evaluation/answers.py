"""From a request to the batches that answer it, and from those to the reply.

An answer gives one batch at a time, and is told it with its values before it gives the next. It
evaluates nothing itself, so a run can stop, pickle and go on between any two rows.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from pymoo_psl.arrays import Array, Floats, Mask
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.differences import Differences, inside, measured_noise, noise_lines

if TYPE_CHECKING:
    from pymoo_psl.evaluation.evaluator import Evaluator


class Answer(ABC):
    #: Whole once `ask` has given None.
    reply: Reply

    @abstractmethod
    def ask(self, evaluator: "Evaluator") -> Batch | None: ...

    @abstractmethod
    def tell(self, evaluator: "Evaluator", batch: Batch) -> None: ...


class Plain(Answer):
    """The rows themselves: their values, and on an exact `route` their gradients."""

    def __init__(self, request: Request, route: str | None = None) -> None:
        self.request, self.route, self.told = request, route, False

    def ask(self, evaluator: "Evaluator") -> Batch | None:
        if self.told:
            return None
        Z = self.request.Z
        X = Z if self.route == routes.ON_TENSORS else evaluator.space.to_raw(as_numpy(Z))
        return Batch(X, self.route, self.request.repeat)

    def tell(self, evaluator: "Evaluator", batch: Batch) -> None:
        outputs, self.told = evaluator.outputs_of(batch), True
        if outputs.rows.pullback is not None:
            self.reply = Reply(outputs.Y, pullback=evaluator.pullback(outputs.rows.pullback))
        else:
            J = evaluator.jacobian(outputs.rows) if self.route else None
            self.reply = evaluator.reply(self.request.Z, outputs, J)


class Probed(Answer):
    """The rows and their difference probes, in parts that bound the memory; usually in one."""

    def __init__(self, request: Request) -> None:
        self.request, self.Z = request, as_numpy(request.Z)
        self.Y: list[Floats] = []
        self.outlying: list[Mask | None] = []

    def ask(self, evaluator: "Evaluator") -> Batch | None:
        differences, space, basis = evaluator.differences, evaluator.space, self.request.basis
        self.n_parts = differences.n_parts(self.Z, space, basis)
        if len(self.Y) == self.n_parts:
            return None
        self.part = differences.part(len(self.Y), self.Z, space, basis)
        k = 0 if self.Y else len(self.Z)
        return Batch(space.to_raw(self.part), repeat=self.request.repeat, n_solutions=k)

    def tell(self, evaluator: "Evaluator", batch: Batch) -> None:
        outputs, k = evaluator.outputs_of(batch), len(self.Z)
        if not self.Y:
            self.first = outputs
        self.Y.append(outputs.Y)
        self.outlying.append(outputs.outlying)
        if len(self.Y) < self.n_parts:
            return
        Y, outlying = np.concatenate(self.Y), None
        if any(mask is not None for mask in self.outlying):
            pairs = zip(self.Y, self.outlying, strict=True)
            outlying = np.concatenate(
                [np.zeros(y.shape, bool) if m is None else m for y, m in pairs]
            )
        J = evaluator.differences.jacobian(self.Z, Y, outlying, evaluator.space, self.request.basis)
        probes = evaluator.points(self.part, outputs, k) if self.n_parts == 1 else None
        self.reply = evaluator.reply(self.Z, self.first, J, probes)


class Calibration(Answer):
    """Measures the noise, and then keeps the first exact route that is right near the rows."""

    def __init__(self, request: Request, evaluator: "Evaluator") -> None:
        self.Z, self.directions = inside(as_numpy(request.Z), evaluator.space)
        self.reply = Reply(np.empty((0, evaluator.domain.n_out)))
        self.measured = False
        #: The Jacobians of the route on trial, and the values that they must predict.
        self.slopes: list[Floats] = []
        self.probed: Floats | None = None

    def ask(self, evaluator: "Evaluator") -> Batch | None:
        space = evaluator.space
        if not self.measured:
            self.lines = noise_lines(self.Z[0], self.directions[0])
            return Batch(space.to_raw(self.lines))
        while evaluator.candidates:
            if (done := sum(map(len, self.slopes))) < len(self.Z):
                # One row at a time where the problem takes them so, or an error spoils the count.
                Z = self.Z[done : done + 1] if evaluator.problem.elementwise else self.Z
                return Batch(space.to_raw(Z), evaluator.candidates[0], trial=True)
            J = np.concatenate(self.slopes)
            if not J[np.isfinite(J).all((1, 2))].any():
                evaluator.drop_route(disagrees=False)
            elif self.probed is None:
                return Batch(space.to_raw(routes.check_rows(self.Z, self.directions)))
            elif routes.agrees(J, self.directions, self.probed, evaluator.conditions.noise):
                evaluator.route = evaluator.candidates[0]
                return None
            else:
                evaluator.drop_route(disagrees=True)
            self.slopes = []
        return None

    def tell(self, evaluator: "Evaluator", batch: Batch) -> None:
        outputs = evaluator.outputs_of(batch)
        if batch.trial:
            self.slopes.append(evaluator.jacobian(outputs.rows))
        elif self.measured:
            self.probed = outputs.usual
        else:
            evaluator.noise, self.measured = measured_noise(outputs.usual), True
            evaluator.differences = Differences.for_noise(evaluator.noise, outputs.usual)
            self.reply = Reply(self.reply.Y, probes=evaluator.points(self.lines, outputs))


def as_numpy(Z: Array) -> Floats:
    return Z if isinstance(Z, np.ndarray) else Z.cpu().double().numpy()

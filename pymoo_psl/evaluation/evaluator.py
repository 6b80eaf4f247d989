"""Answers training's requests: calls the problem, counts rows, and picks the gradient route."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.core.exchange import Conditions, Domain, Reply, Request
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.differences import Differences, measured_noise, noise_lines
from pymoo_psl.evaluation.outputs import FailureDetector, constraint_room, stacked
from pymoo_psl.evaluation.variables import space_of


class Evaluator:
    """Serves requests in two ways.

    `serve` calls the problem and may use an exact gradient route. `rows` and `reply` leave the
    evaluation to the caller, so they put difference probes among the rows.
    """

    def __init__(
        self,
        problem: Problem,
        gradients: str,
        limits: Floats,
        device: str | None = None,
        seed: int = 0,
    ) -> None:
        self.problem, self.device = problem, device
        #: Passed on to `_evaluate`, for a problem that sets `requires_kwargs`.
        self.keywords: dict[str, Any] = {}
        self.seeds = np.random.default_rng(seed)
        self.space = space_of(problem)
        self.limits = limits
        self.insisted = gradients in routes.ROUTES
        self.untried = routes.candidates(problem, gradients)
        self.route = "differences"
        self.rejected: list[str] = []
        self.differences = Differences()
        self.detector = FailureDetector()
        self.noise: Floats | None = None
        self.resamples = False
        self.n_eval = self.n_failed = self._n_asked = 0

    @classmethod
    def resumed(cls, problem: Problem, route: str, step: float, limits: Floats) -> "Evaluator":
        """An evaluator that goes on with the route and step that an earlier one settled on."""
        evaluator = cls(problem, "auto", limits)
        evaluator.differences = Differences(step)
        evaluator.route = route if route in evaluator.untried else "differences"
        return evaluator

    @property
    def calls_problem(self) -> bool:
        """False for a problem that only describes what its user evaluates elsewhere."""
        return any(
            getattr(getattr(self.problem, name), "__func__", None) is not getattr(Problem, name)
            for name in ("_evaluate", "_evaluate_vectorized", "do", "evaluate")
        )

    @property
    def domain(self) -> Domain:
        room = constraint_room(self.problem.n_ieq_constr, self.problem.n_eq_constr, self.limits)
        return Domain(self.space, self.problem.n_obj, room)

    @property
    def conditions(self) -> Conditions:
        probes = self.differences.probes if self.route == "differences" else 0
        noise = np.zeros(self.domain.n_out) if self.noise is None else self.noise
        return Conditions(probes, noise, self.resamples)

    def leave_to_caller(self) -> None:
        """From now on, do without routes that need to call the problem."""
        if self.insisted:
            raise ValueError(
                f"gradients={(self.untried or [self.route])[0]!r} needs to call the problem, but "
                "with ask/tell or your own evaluator only values come back. "
                "Use gradients='auto' or 'differences'."
            )
        self.untried, self.route = [], "differences"

    def rows(self, request: Request) -> Floats:
        """The raw rows whose values answer `request`."""
        X = np.concatenate(list(self._parts(request)))
        self._n_asked = len(X)
        return X

    def _parts(self, request: Request) -> Iterator[Floats]:
        Z = as_numpy(request.Z)
        if request.calibrate:
            Z = noise_lines(*(part[0] for part in self._inside(Z)))
        parts = self.differences.rows(Z, self.space, request.basis) if request.gradients else [Z]
        return map(self.space.to_raw, parts)

    def _from_values(self, request: Request) -> Reply:
        parts = [self._call(X) for X in self._parts(request)]
        keys = routes.value_keys(self.problem)
        return self.reply(request, {key: np.concatenate([p[key] for p in parts]) for key in keys})

    def reply(self, request: Request, values: routes.Values) -> Reply:
        """The answer to `request`, from the values of its `rows`."""
        Y = self._outputs(values)
        if request.calibrate:
            self.noise = measured_noise(Y)
            self.differences = Differences.for_noise(self.noise, Y)
            return Reply(Y[:0])
        if not request.gradients:
            return Reply(Y)
        Z = as_numpy(request.Z)
        return Reply(Y[: len(Z)], self.differences.jacobian(Z, Y, self.space, request.basis))

    def told(self, request: Request, told: dict[str, list[Floats]]) -> Reply:
        """`reply`, for values that the caller set row by row."""
        problem, k = self.problem, self._n_asked
        for key, count in zip(routes.KEYS, routes.counts(problem), strict=True):
            rows = told.get(key, ())
            if count and (len(rows) != k or any(len(row) != count for row in rows)):
                shortest = min(map(len, rows), default=0)
                raise ValueError(
                    f"`tell` needs {key} of shape ({k}, {count}) for the {k} rows of `ask`, but "
                    f"got {len(rows)} rows, the shortest of length {shortest}. "
                    f"Call infills.set({key!r}, values) on all of them, with NaN for failures."
                )
        self.n_eval += k
        return self.reply(request, {key: np.array(rows, dtype=float) for key, rows in told.items()})

    def is_noisy(self) -> bool:
        """Whether this is a torch problem that answers differently each time, as with mini-batches.

        Differences cannot check such a problem's gradients, so they are taken on trust.
        """
        if not routes.is_torch(self.problem) or "torch" not in self.untried:
            return False
        noisy = self.problem.noisy
        if noisy is None:
            middle = Request(np.clip(np.full((1, self.domain.n_var), 0.4), None, self.space.upper))
            first, second = (self.serve(middle).Y for _ in range(2))
            noisy = not np.allclose(first, second, rtol=1e-5, atol=0, equal_nan=True)
        if noisy:
            self.route, self.untried, self.resamples = "torch", [], True
        return noisy

    def evaluate(self, X: Floats) -> Floats:
        """The outputs of raw rows."""
        with self._setting():
            return self._outputs(self._call(X))

    def serve(self, request: Request) -> Reply:
        with self._setting():
            return self._serve(request)

    def _setting(self) -> AbstractContextManager[None]:
        if routes.is_torch(self.problem):
            return self.problem.running(self.device, int(self.seeds.integers(2**63)))
        # The search goes to the bounds on purpose, and rows that fail there are counted.
        return np.errstate(divide="ignore", invalid="ignore", over="ignore")

    def _serve(self, request: Request) -> Reply:
        if request.calibrate:
            self._from_values(request)
            self._check_routes(request.Z)
            return Reply(np.empty((0, self.domain.n_out)))
        if not request.gradients or self.route == "differences":
            return self._from_values(request)
        if self.route == "torch" and not isinstance(request.Z, np.ndarray):
            return self._on_tensors(request.Z)
        return self._by_route(self.route, as_numpy(request.Z))

    def _call(self, X: Floats) -> routes.Values:
        self.n_eval += len(X)
        keys = routes.value_keys(self.problem)
        return self.problem.evaluate(
            X, return_values_of=keys, return_as_dictionary=True, **self.keywords
        )

    def _outputs(self, values: routes.Values) -> Floats:
        F = np.asarray(values["F"], dtype=float)
        G, H = (values.get(key, F[:, :0]) for key in "GH")
        failed = self.detector.failed(np.concatenate([F, G, H], axis=1))
        Y = stacked(F, G, H, self.limits)
        if failed.any():
            self.n_failed += int(failed.sum())
            Y[failed] = np.nan
        return Y

    def _by_route(self, route: str, Z: Floats) -> Reply:
        self.n_eval += len(Z)
        values = routes.ROUTES[route](self.problem, self.space.to_raw(Z), **self.keywords)
        dF = values["dF"]
        dG, dH = (values.get(key, dF[:, :0]) for key in ("dG", "dH"))
        J = stacked(dF, dG, dH, self.limits, slopes=True)[:, :, self.space.free] * self.space.width
        J[np.isinf(J)] = np.nan
        return Reply(self._outputs(values), J)

    def _on_tensors(self, Z: Array) -> Reply:
        """Only the outputs and their cotangents leave the device."""
        self.n_eval += len(Z)
        values, pull = self.problem.values_and_pullback(Z, self.space)
        n_obj, n_ieq, n_eq = self.problem.n_obj, self.problem.n_ieq_constr, self.problem.n_eq_constr
        units = np.split(np.eye(n_obj + n_ieq + n_eq), [n_obj, n_obj + n_ieq], axis=1)
        mixing = stacked(units[0], units[1], units[2], self.limits, slopes=True).T
        return Reply(self._outputs(values), pullback=lambda cotangent: pull(cotangent @ mixing))

    def _inside(self, Z: Floats) -> tuple[Floats, Floats]:
        """Rows near `Z` but off its bounds and kinks, and directions with room to move."""
        rng = np.random.default_rng(0)
        low, high = self.space.lower + 0.02, self.space.upper - 0.02
        Z = np.clip(Z + rng.uniform(-0.005, 0.005, Z.shape), low, high)
        signs = np.where(rng.random(Z.shape) < 0.5, 1, -1)
        signs = np.where(low + 0.1 > Z, 1, np.where(high - 0.1 < Z, -1, signs))
        return Z, signs * rng.uniform(0.3, 1, Z.shape)

    def _check_routes(self, Z: Floats) -> None:
        """Keep the current exact route if it is right near `Z`, or else find the next that is."""
        if self.route != "differences":
            self.untried, self.route = [self.route, *self.untried], "differences"
        (Z, directions), probed = self._inside(Z), None
        while self.untried:
            route = self.untried[0]
            J = self._trial(route, Z)
            if J is not None:
                if probed is None:
                    X = self.space.to_raw(routes.check_rows(Z, directions))
                    probed = self._outputs(self._call(X))
                if routes.agrees(J, directions, probed, self.conditions.noise):
                    self.route = self.untried.pop(0)
                    return
                self.rejected.append(route)
            if self.insisted:
                fault = "gives no gradients" if J is None else "disagrees with differences"
                raise ValueError(
                    f"gradients={route!r} {fault} on this problem. Use gradients='auto'."
                )
            self.untried.pop(0)

    def _trial(self, route: str, Z: Floats) -> Floats | None:
        """The route's Jacobians, or None if it has none for this problem."""
        # One row at a time where the problem takes them so, or an error would spoil the count.
        batches = Z[:, None] if self.problem.elementwise else [Z]
        try:
            J = np.concatenate([self._by_route(route, rows).jacobian for rows in batches])
        except Exception as error:
            if route == "autograd" and self._fails_alike(route, Z[:1], error):
                return None
            raise
        return J if J[np.isfinite(J).all((1, 2))].any() else None

    def _fails_alike(self, route: str, Z: Floats, error: Exception) -> bool:
        """Code that cannot be traced fails every time. Any other error is the problem's own."""
        try:
            self._by_route(route, Z)
        except Exception as again:
            return type(again) is type(error)
        return False


def as_numpy(Z: Array) -> Floats:
    return Z if isinstance(Z, np.ndarray) else Z.double().cpu().numpy()

"""Calls the problem."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from pymoo.core.problem import Problem

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.rows import Rows, extras_of


class Simulator:
    """Gives the problem rows in its own form, which are its to change, and reads its `out`."""

    def __init__(self, problem: Problem, seed: int = 0) -> None:
        self.problem = problem
        #: Passed on to `_evaluate`, for a problem that sets `requires_kwargs`.
        self.keywords: dict[str, Any] = {}
        self.seeds = np.random.default_rng(seed)

    @property
    def can_run(self) -> bool:
        """False for a problem that only describes what its user evaluates elsewhere."""
        return routes.overrides(self.problem, "_evaluate", "_evaluate_vectorized", "do", "evaluate")

    def to_raw(self, rows: Any, argument: str) -> Floats:
        X = np.array(rows, dtype=float) if len(rows) else np.empty((0, self.problem.n_var))
        if X.shape[1:] != (self.problem.n_var,) or not np.isfinite(X).all():
            raise ValueError(
                f"`{argument}` has shape {X.shape} and {(~np.isfinite(X)).sum()} values that are "
                f"not finite. Pass a Population or finite rows of shape (k, {self.problem.n_var})."
            )
        return X

    def run(self, X: Floats, route: str | None = None) -> Rows:
        call = routes.from_values if route is None else routes.ROUTES[route]
        with self._setting():
            out = call(self.problem, X.copy(), **self.keywords)
        return self.rows(X, out)

    def run_on_tensors(self, Z: Array, space: Space) -> Rows:
        """Only the outputs and their cotangents leave the device."""
        with self._setting():
            out, pullback = self.problem.values_and_pullback(Z, space)
        return Rows(Z, self.rows(Z, out).values, pullback=pullback)

    def rows(self, X: Floats, out: routes.Values) -> Rows:
        keys, filler = routes.value_keys(self.problem), self.problem.replace_nan_values_by
        values = np.concatenate([out[key] for key in keys], axis=1, dtype=float)
        jacobian = None
        if all(f"d{key}" in out for key in keys):
            jacobian = np.concatenate([out[f"d{key}"] for key in keys], axis=1, dtype=float)
        if filler is not None:  # `evaluate` replaces NaN in slopes too; other routes skip it
            values[np.isnan(values)] = filler
            if jacobian is not None:
                jacobian[values == filler] = 0
                jacobian[(jacobian == filler) & (filler != 0)] = np.nan
        return Rows(X, values, extras_of(out, len(X)), jacobian)

    def _setting(self) -> AbstractContextManager[None]:
        if routes.is_torch(self.problem):
            return self.problem.running(int(self.seeds.integers(2**63)))
        # The search goes to the bounds on purpose, and rows that fail there are counted.
        return np.errstate(divide="ignore", invalid="ignore", over="ignore")

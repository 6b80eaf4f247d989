"""Calls the problem."""

import zlib
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.repair import Repair

from pymoo_psl.arrays import Array, Floats, Mask
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.elementwise import RowByRow, Wrap, has_plain_rows
from pymoo_psl.evaluation.rows import Rows, extras_of
from pymoo_psl.model.columns import Columns

# A design this little outside the bounds, as a share of their size, is on them but for rounding.
BOUND_TOLERANCE = 1e-6


class Simulator:
    """Gives the problem rows in its own form, which are its to change, and reads its `out`."""

    def __init__(
        self,
        problem: Problem,
        columns: Columns,
        space: Space,
        repair: Repair | None = None,
        seed: int = 0,
    ) -> None:
        self.problem, self.columns, self.repair = problem, columns, repair
        self.xl, self.xu = space.xl, space.xu
        #: Passed on to `_evaluate`, for a problem that sets `requires_kwargs`.
        self.keywords: dict[str, Any] = {}
        self.seeds = np.random.default_rng(seed)

    @property
    def can_run(self) -> bool:
        """False for a problem that only describes what its user evaluates elsewhere."""
        return routes.overrides(self.problem, "_evaluate", "_evaluate_vectorized", "do", "evaluate")

    def allows(self, X: Floats) -> Mask:
        """Which values lie within the bounds, and are whole where they must be."""
        margin = BOUND_TOLERANCE * np.abs(X)
        inside = (X + margin >= self.xl) & (X - margin <= self.xu)
        return np.asarray(inside & (~self.columns.discrete | (np.rint(X) == X)))

    def repaired(self, X: Floats) -> Floats:
        if self.repair is None or not len(X):
            return X
        population = Population.new(X=self.columns.to_user(X.copy()))
        # Seeded by the rows, so that a prediction neither changes nor alters the run's course.
        rng = np.random.default_rng(zlib.crc32(X.tobytes()))
        try:
            changed = self.repair.do(self.problem, population, random_state=rng)
        except Exception as error:
            if "Population Set Attribute Error" not in str(error):  # pymoo's check of the rows
                raise
            raise _other_rows("repair", len(X)) from error
        return np.clip(
            self._designs([one.X for one in changed], len(X), "repair"), self.xl, self.xu
        )

    def _designs(self, given: Any, k: int, source: str) -> Floats:
        """The raw rows of what `source` made of `k` rows."""
        if len(given) != k or len(X := self.columns.to_raw(given, source)) != k:
            raise _other_rows(source, k)
        if not (allowed := self.allows(X)).all():
            row, i = np.argwhere(~allowed)[0]
            kind = "a whole number" if self.columns.discrete[i] else "a value"
            raise ValueError(
                f"`{source}` gave {self.columns.variables[i]!r} = {X[row, i]:.9g}, but the bounds "
                f"allow only {kind} from {self.xl[i]:g} to {self.xu[i]:g}. Keep it within them."
            )
        return X

    def run(self, X: Floats, route: str | None = None, wrap: Wrap | None = None) -> Rows:
        """`wrap` goes around the function of one row, if the problem has that."""
        call = routes.from_values if route is None else routes.ROUTES[route]
        given = self.columns.to_user(X.copy())
        if route == "autograd" or not has_plain_rows(self.problem):
            with self._setting():
                return self.rows(X, call(self.problem, given, **self.keywords))
        each = RowByRow(self.problem, wrap)
        with self._setting():
            out = call(each.stand_in(), given, **self.keywords)
        return replace(self.rows(X, out), extras=extras_of(each.by_key(), len(X)))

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
        if "X" in out:
            X = self._designs(out["X"], len(X), 'out["X"]')
        return Rows(X, values, extras_of(out, len(X)), jacobian)

    def _setting(self) -> AbstractContextManager[None]:
        if routes.is_torch(self.problem):
            return self.problem.running(int(self.seeds.integers(2**63)))
        # The search goes to the bounds on purpose, and rows that fail there are counted.
        return np.errstate(divide="ignore", invalid="ignore", over="ignore")


def _other_rows(source: str, k: int) -> ValueError:
    return ValueError(
        f"`{source}` changed the shape of a batch of {k} rows. Give back one row for each."
    )

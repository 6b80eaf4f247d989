"""A fitted estimator's objectives as a pymoo problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pymoo.core.problem import Problem
from sklearn.base import BaseEstimator

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.inputs import check_features, column_names
from pymoo_psl.estimators.quadratic import SumOfSquares


class RegressionProblem(Problem):
    """What an estimator's ``problem()`` returns: objectives of a linear model, with exact ``dF``.

    A solution holds one coefficient per column that is not constant, in the data's units, and then
    the prediction at the mean row. ``coef``, ``intercept`` and ``predict`` take one solution
    (n_var,) or several (k, n_var). ``l1_penalty @ abs(solution)`` is added to every objective.
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        objectives: Sequence[SumOfSquares],
        xl: Floats,
        xu: Floats,
        l1_penalty: Floats,
    ) -> None:
        super().__init__(n_var=len(xl), n_obj=len(objectives), xl=xl, xu=xu)
        self._estimator, self._objectives, self._l1_penalty = estimator, objectives, l1_penalty
        self._columns = estimator.columns_
        names = np.array(column_names(estimator))[self._columns.varying].tolist()
        self.variable_names: list[str] = [*names, "prediction at the mean row"]
        self.objective_names: list[str] = list(estimator.objective_names_)

    def coef(self, solutions: ArrayLike) -> Floats:
        """The coefficients of all d columns: (d,) or (k, d)."""
        return self._columns.coef(self._check(solutions))

    def intercept(self, solutions: ArrayLike) -> Floats:
        """The intercept: a number or (k,)."""
        return self._columns.intercept(self._check(solutions))

    def predict(self, X: ArrayLike, solutions: ArrayLike) -> Floats:
        """The predictions for the n rows of ``X``: (n,) or (k, n)."""
        rows = check_features(self._estimator, X, reset=False)
        return self._check(solutions) @ self._columns.design(rows).T

    def _evaluate(self, x: Floats, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        residuals = [x @ each.design.T - each.target for each in self._objectives]
        squares = np.column_stack([(residual**2).sum(axis=1) for residual in residuals])
        out["F"] = squares + (np.abs(x) @ self._l1_penalty)[:, None]
        if "dF" in out:
            pairs = zip(residuals, self._objectives, strict=True)
            slopes = np.stack([2 * residual @ each.design for residual, each in pairs], axis=1)
            out["dF"] = slopes + (np.sign(x) * self._l1_penalty)[:, None]

    def _check(self, solutions: ArrayLike) -> Floats:
        values = np.asarray(solutions, dtype=float)
        if values.ndim not in (1, 2) or values.shape[-1] != self.n_var:
            raise ValueError(
                f"`solutions` has shape {values.shape}, but the problem has {self.n_var} "
                f"variables. Pass the `X` of a result: ({self.n_var},) or (k, {self.n_var})."
            )
        return values

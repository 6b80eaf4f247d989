"""The queries that all three estimators answer."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.columns import Columns
from pymoo_psl.estimators.inputs import check_features, check_weights
from pymoo_psl.estimators.problem import RegressionProblem
from pymoo_psl.estimators.quadratic import Quadratic, SumOfSquares
from pymoo_psl.estimators.stage_two import ManyObjectiveManifold, TwoObjectiveManifold


class TradeOffRegressor(BaseEstimator, ABC):
    """A linear model for every weighted sum of m objectives.

    ``weights`` are non-negative, follow ``objective_names_``, and are normalised for you. Each
    query takes one vector (m,), or k of them (k, m) and then gains a first axis of length k.
    """

    objective_names_: list[str]
    columns_: Columns
    _label_scale: float

    def coef(self, weights: ArrayLike) -> Floats:
        """The coefficients of the d columns: (d,) or (k, d)."""
        solutions = self._solutions(weights)
        return self.columns_.coef(solutions)

    def intercept(self, weights: ArrayLike) -> Floats:
        """The intercept: a number or (k,)."""
        solutions = self._solutions(weights)
        return self.columns_.intercept(solutions)

    def predict(self, X: ArrayLike, weights: ArrayLike) -> Floats:
        """The predictions for the n rows of ``X``: (n,) or (k, n)."""
        solutions = self._solutions(weights)
        return solutions @ self.columns_.design(check_features(self, X, reset=False)).T

    def objectives(self, weights: ArrayLike) -> Floats:
        """The values that ``problem()`` gives these models: (m,) or (k, m)."""
        solutions = self._solutions(weights)
        # Evaluation needs no bounds, and computing them may warn.
        unbounded = np.full(solutions.shape[-1], np.inf)
        return self._problem_within(-unbounded, unbounded).evaluate(solutions)

    def problem(self) -> RegressionProblem:
        """The objectives as a pymoo problem, whose bounds contain the Pareto set."""
        check_is_fitted(self, "objective_names_")
        centre, half_width = self._box()
        # The margin keeps the set off the bounds, and gives a variable that never moves a range.
        natural_unit = self._label_scale / np.append(self.columns_.scale, 1.0)
        half_width = 1.1 * half_width + 0.01 * natural_unit
        return self._problem_within(centre - half_width, centre + half_width)

    def _start_fit(self, X: Floats, y: Floats) -> None:
        self.columns_ = Columns(X)
        if not self.columns_.varying.any():
            raise ValueError("Every column of `X` is constant. Pass at least one that varies.")
        self._label_scale = float(np.nanstd(y)) or 1.0

    def _solutions(self, weights: ArrayLike) -> Floats:
        check_is_fitted(self, "objective_names_")
        weights = check_weights(weights, self.objective_names_)
        return self._solve(np.atleast_2d(weights)).reshape(*weights.shape[:-1], -1)

    def _problem_within(self, xl: Floats, xu: Floats) -> RegressionProblem:
        # A copy, so that fitting again leaves the problem as it is.
        return RegressionProblem(copy(self), self._sums_of_squares(), xl, xu, self._l1_penalty())

    def _l1_penalty(self) -> Floats:
        return np.zeros(len(self.columns_.scale) + 1)

    @abstractmethod
    def _solve(self, weights: Floats) -> Floats:
        """Map normalised weights (k, m) to solutions (k, n_var)."""

    @abstractmethod
    def _sums_of_squares(self) -> list[SumOfSquares]:
        """The objectives, without the penalty."""

    @abstractmethod
    def _box(self) -> tuple[Floats, Floats]:
        """Centre and half-widths of a box that contains the Pareto set."""


class ClosedFormRegressor(TradeOffRegressor):
    """An estimator whose objectives are quadratics, so that stage 2 has a closed form."""

    def __init__(
        self, regressor: BaseEstimator | None = None, covariance: BaseEstimator | None = None
    ) -> None:
        self.regressor = regressor
        self.covariance = covariance

    def _fit_stage_two(self, objectives: list[Quadratic]) -> None:
        self._quadratics = objectives
        self._manifold = (
            TwoObjectiveManifold(*objectives)
            if len(objectives) == 2
            else ManyObjectiveManifold(objectives)
        )

    def _solve(self, weights: Floats) -> Floats:
        return self._manifold.solve(weights)

    def _sums_of_squares(self) -> list[SumOfSquares]:
        return [objective.as_sum_of_squares() for objective in self._quadratics]

    def _box(self) -> tuple[Floats, Floats]:
        return self._manifold.box()

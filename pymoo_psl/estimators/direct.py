"""The baseline: a lasso on the weighted sum of the tasks' training errors."""

import warnings
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.base import TradeOffRegressor
from pymoo_psl.estimators.folds import FOLDS_BY_TASK
from pymoo_psl.estimators.inputs import check_features, check_target, check_tasks
from pymoo_psl.estimators.quadratic import SumOfSquares

_MOST_ITERATIONS = 100_000


class DirectRegressor(TradeOffRegressor):
    """Minimise ``sum_k w_k MSE_k + alpha * sum_j std_j * abs(coef_j)`` on the labeled rows.

    The penalty asks for sparse coefficients, but a compromise between sparse tasks is dense when
    their covariances differ, so the error grows with the number of columns. Each query fits one
    lasso per weight vector. The objectives of ``problem()`` are each task's training error plus
    the penalty at ``alpha_``.

    Args:
        alpha: The penalty, in the unit of ``y``; twice that of scikit-learn's ``Lasso``. By
            default it is cross-validated for each weight vector, and ``alpha_`` is the choice for
            equal weights.
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, X: ArrayLike, y: ArrayLike, *, task: ArrayLike) -> "DirectRegressor":
        """Keep the rows whose ``y`` is not NaN. Weights follow the sorted ``tasks_``."""
        if self.alpha is not None and not (
            isinstance(self.alpha, Real) and 0 < self.alpha < np.inf
        ):
            raise ValueError(
                f"`alpha` is {self.alpha!r}. Pass a positive number, or None to cross-validate it."
            )
        X = check_features(self, X, reset=True)
        y = check_target(y, len(X))
        self.tasks_, task_of_row = check_tasks(task, y)
        self._start_fit(X, y)
        labeled = ~np.isnan(y)
        self._X, self._y, self._task = X[labeled], y[labeled], task_of_row[labeled]
        self._fixed_alpha = self.alpha
        self.alpha_ = self.alpha or 2 * float(self._lasso(np.ones(len(self.tasks_))).alpha_)
        self.objective_names_ = [f"penalised risk {label}" for label in self.tasks_]
        return self

    def _lasso(self, weights: Floats) -> Lasso | LassoCV:
        row_weight = (weights / np.bincount(self._task))[self._task]
        used = row_weight > 0
        X, y = self.columns_.standardise(self._X[used]), self._y[used]
        if self._fixed_alpha is None:
            folds = list(FOLDS_BY_TASK.split(X, self._task[used]))
            # Small penalties only interpolate unless there are more rows than columns.
            least_share = 1e-3 if len(y) > X.shape[1] else 0.03
            lasso = LassoCV(alphas=20, eps=least_share, cv=folds, max_iter=_MOST_ITERATIONS)
        else:
            lasso = Lasso(self._fixed_alpha / 2, tol=1e-8, max_iter=_MOST_ITERATIONS)
        with warnings.catch_warnings():
            if not np.ptp(y):  # its tolerance is zero, which scikit-learn 1.7 never counts as met
                warnings.simplefilter("ignore", ConvergenceWarning)
                lasso.set_params(max_iter=1)
            return lasso.fit(X, y, sample_weight=row_weight[used])

    def _solve(self, weights: Floats) -> Floats:
        fits = map(self._lasso, weights)
        return np.array(
            [np.append(fit.coef_ / self.columns_.scale, fit.intercept_) for fit in fits]
        )

    def _labeled_tasks(self) -> list[tuple[Floats, Floats]]:
        members = [self._task == position for position in range(len(self.tasks_))]
        return [(self._X[rows], self._y[rows]) for rows in members]

    def _sums_of_squares(self) -> list[SumOfSquares]:
        return [
            SumOfSquares.mean_squared_error(self.columns_.design(X), y)
            for X, y in self._labeled_tasks()
        ]

    def _l1_penalty(self) -> Floats:
        return np.append(self.alpha_ * self.columns_.scale, 0.0)

    def _box(self) -> tuple[Floats, Floats]:
        """At a lasso optimum, ``alpha * l1 = 2 cov(fit, y - fit)``, which is at most var(y) / 2."""
        tasks, level = self._labeled_tasks(), self._y.mean()
        most_l1 = max(np.mean((y - level) ** 2) for _, y in tasks) / (2 * self.alpha_)
        most_shift = max(
            abs(y.mean() - level)
            + most_l1 * np.abs(self.columns_.standardise(X).mean(axis=0)).max()
            for X, y in tasks
        )
        centre = np.append(np.zeros_like(self.columns_.scale), level)
        return centre, np.append(most_l1 / self.columns_.scale, most_shift)

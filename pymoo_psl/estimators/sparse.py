"""The default stage 1: a sparse linear model from few rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq
from scipy.special import gammaln
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import lasso_path
from sklearn.utils.validation import check_is_fitted, validate_data

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.folds import FOLDS, N_FOLDS

_PENALTY_SHARES = np.geomspace(1, 0.03, 20)
_REFIT_SHARES = (0.0, 0.5, 1.0)
_MOST_SELECTED = 50
# A share of a sum of squares below which the rest is rounding error.
_NEGLIGIBLE = 1e-12


class SparseRegressor(RegressorMixin, BaseEstimator):
    """The mean of a relaxed lasso and of forward selection, which err in different ways.

    The relaxed lasso blends the lasso with a least-squares refit of its support; cross-validation
    picks the penalty and the blend. Forward selection adds the column that lowers the residual
    most, and keeps the size with the least extended BIC. As with any lasso, the columns should
    have comparable scales. After ``fit`` it has ``coef_`` and ``intercept_``.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "SparseRegressor":
        """Fit to five or more labeled rows."""
        rows, labels = validate_data(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=N_FOLDS
        )
        centred = rows - rows.mean(axis=0), labels - labels.mean(dtype=float)
        self.coef_ = (_relaxed_lasso(*centred) + _forward_selection(*centred)) / 2
        self.intercept_ = labels.mean() - rows.mean(axis=0) @ self.coef_
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """``X @ coef_ + intercept_``."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_


def _relaxed_lasso(X: Floats, y: Floats) -> Floats:
    """Coefficients for centred data."""
    largest_penalty = np.abs(y @ X).max() / len(y)
    if largest_penalty == 0:
        return np.zeros(X.shape[1])
    penalties = largest_penalty * _PENALTY_SHARES
    error = np.zeros((len(penalties), len(_REFIT_SHARES)))
    for train, test in FOLDS.split(X):
        mean_row, mean_label = X[train].mean(axis=0), y[train].mean()
        path = _relaxed_path(X[train] - mean_row, y[train] - mean_label, penalties)
        error += ((path @ (X[test] - mean_row).T + mean_label - y[test]) ** 2).sum(axis=-1)
    penalty, share = np.unravel_index(error.argmin(), error.shape)
    return _relaxed_path(X, y, penalties[: penalty + 1])[-1, share]


def _relaxed_path(X: Floats, y: Floats, penalties: Floats) -> Floats:
    """Coefficients of shape (penalties, refit shares, columns)."""
    lasso = lasso_path(
        np.asfortranarray(X),
        y,
        alphas=penalties,
        precompute=False,
        max_iter=100_000,
        check_input=False,
    )[1].T
    refit = lasso.copy()
    for coef in refit:
        support = np.flatnonzero(coef)
        if 0 < len(support) <= len(y) / 2:  # Beyond that, a refit follows the noise.
            coef[support] = _least_squares(X[:, support], y)
    return np.stack([lasso + share * (refit - lasso) for share in _REFIT_SHARES], axis=1)


def _forward_selection(X: Floats, y: Floats) -> Floats:
    """Coefficients for centred data."""
    n_rows, n_columns = X.shape
    coef = np.zeros(n_columns)
    steps = list(_greedy_steps(X, y))
    if steps:
        order, left = zip(*steps, strict=True)
        size = np.arange(len(steps) + 1)
        log_models = gammaln(n_columns + 1) - gammaln(size + 1) - gammaln(n_columns - size + 1)
        unexplained = np.maximum(np.r_[y @ y, left] / (y @ y), _NEGLIGIBLE)
        extended_bic = n_rows * np.log(unexplained) + size * np.log(n_rows) + 2 * log_models
        if support := list(order[: extended_bic.argmin()]):
            coef[support] = _least_squares(X[:, support], y)
    return coef


def _greedy_steps(X: Floats, y: Floats) -> Iterator[tuple[int, float]]:
    """Each column in the order of selection, with the residual sum of squares that it leaves."""
    remainder, residual = X.copy(), y.copy()
    exhausted = _NEGLIGIBLE * (X**2).sum(axis=0)
    for _ in range(min(len(y) // 3, _MOST_SELECTED)):
        norms = (remainder**2).sum(axis=0)
        gain = (residual @ remainder) ** 2 / np.where(norms > exhausted, norms, np.inf)
        column = int(gain.argmax())
        if gain[column] <= _NEGLIGIBLE * (y @ y):
            return
        direction = remainder[:, column] / np.sqrt(norms[column])
        residual -= direction * (direction @ residual)
        remainder -= np.outer(direction, direction @ remainder)
        yield column, float(residual @ residual)


def _least_squares(X: Floats, y: Floats) -> Floats:
    # The cut-off shares a coefficient between duplicated columns.
    return lstsq(X, y, cond=1e-10, lapack_driver="gelsy", check_finite=False)[0]

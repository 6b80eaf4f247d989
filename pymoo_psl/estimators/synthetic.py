"""Regression tasks whose Pareto set is known, to measure estimators against."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.estimators.direct import DirectRegressor
from pymoo_psl.estimators.inputs import check_weights
from pymoo_psl.estimators.two_stage import TwoStageRegressor


@dataclass(frozen=True)
class SparseTasks:
    """Data for ``fit(X, y, task=task)``, with each task's true covariance and coefficients."""

    X: Floats
    y: Floats
    task: Indices
    covariances: Floats
    coefs: Floats

    def coef(self, weights: ArrayLike) -> Floats:
        """The coefficients that minimise the weighted true risks: (d,) or (k, d)."""
        weights = check_weights(weights, [f"risk {task}" for task in range(len(self.coefs))])
        pulls = weights @ np.einsum("kij,kj->ki", self.covariances, self.coefs)
        return np.linalg.solve(np.tensordot(weights, self.covariances, 1), pulls[..., None])[..., 0]

    def error_of(self, estimator: DirectRegressor | TwoStageRegressor, weights: ArrayLike) -> float:
        """Fit ``estimator``, and give its coefficients' mean squared distance from the truth."""
        found = estimator.fit(self.X, self.y, task=self.task).coef(weights)
        return float(((found - self.coef(weights)) ** 2).sum(axis=-1).mean())


def make_sparse_tasks(
    n_features: int = 100,
    n_informative: int = 1,
    n_labeled: int = 20,
    n_unlabeled: int = 200,
    *,
    n_tasks: int = 2,
    fixed_design: bool = False,
    seed: int | None = None,
) -> SparseTasks:
    """Draw Gaussian tasks, each with its own covariance and informative columns.

    A covariance is ``A @ A.T / d + 0.2 I`` with a standard normal ``A``. The coefficients have
    norm 1, the noise has standard deviation 0.5, and the row counts are per task. In a
    ``fixed_design`` the labeled rows have exactly the true covariance, and unlabeled rows repeat
    them.
    """
    if not 1 <= n_informative <= n_features:
        raise ValueError(
            f"`n_informative` is {n_informative}. Pass 1 to {n_features} (n_features)."
        )
    if fixed_design and n_labeled <= n_features:
        raise ValueError(
            f"`n_labeled` is {n_labeled}, too few for a fixed design. Pass more than {n_features} "
            "(n_features)."
        )
    rng = np.random.default_rng(seed)
    n_rows = n_labeled + n_unlabeled
    mixing = rng.standard_normal((n_tasks, n_features, n_features))
    covariances = mixing @ mixing.mT / n_features + 0.2 * np.eye(n_features)
    coefs = np.zeros((n_tasks, n_features))
    coefs[:, :n_informative] = rng.choice([-1, 1], (n_tasks, n_informative)) / n_informative**0.5
    coefs = rng.permuted(coefs, axis=1)
    white = rng.standard_normal((n_tasks, n_labeled if fixed_design else n_rows, n_features))
    if fixed_design:
        white = np.linalg.qr(white - white.mean(axis=1, keepdims=True)).Q * n_labeled**0.5
        white = white[:, np.arange(n_rows) % n_labeled]
    X = white @ np.linalg.cholesky(covariances).mT
    y = np.einsum("kij,kj->ki", X, coefs) + rng.normal(0, 0.5, (n_tasks, n_rows))
    y[:, n_labeled:] = np.nan
    task = np.arange(n_tasks).repeat(n_rows)
    return SparseTasks(X.reshape(-1, n_features), y.ravel(), task, covariances, coefs)

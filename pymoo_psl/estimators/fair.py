"""The two-stage estimator for the trade-off between risk and unfairness."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import ElasticNetCV

from pymoo_psl.estimators.base import ClosedFormRegressor
from pymoo_psl.estimators.folds import FOLDS
from pymoo_psl.estimators.inputs import (
    check_features,
    check_groups,
    check_label_count,
    check_target,
)
from pymoo_psl.estimators.quadratic import Quadratic
from pymoo_psl.estimators.stage_one import estimate_risk


class FairRegressor(ClosedFormRegressor):
    """Every trade-off between risk and unfairness from one fit; weights are in that order.

    Risk is the mean squared error above that of the unconstrained stage-1 model. Unfairness is
    ``(gap / 2) ** 2``, where ``gap`` is the difference between the two groups' mean predictions;
    it needs no labels. For a 0/1 target, predictions are linear scores that estimate the
    probability of a 1, and may leave [0, 1].

    Args:
        regressor: A linear scikit-learn regressor for stage 1. It sees standardised columns and
            labels. The default is a cross-validated elastic net, as real effects are seldom sparse.
        covariance: An estimator from ``sklearn.covariance``. It sees standardised columns. The
            default is ``LedoitWolf()``.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, *, sensitive_features: ArrayLike) -> "FairRegressor":
        """Fit to rows whose ``y`` is NaN if unlabeled. Each row is in one of two ``groups_``."""
        X = check_features(self, X, reset=True)
        y = check_target(y, len(X))
        self.groups_, group_of_row = check_groups(sensitive_features, len(X))
        check_label_count(y, "The data")
        self._start_fit(X, y)
        regressor = self.regressor
        if regressor is None:
            regressor = ElasticNetCV(
                l1_ratio=0.2, cv=FOLDS, alphas=20, eps=1e-2, tol=1e-3, max_iter=100_000
            )
        risk = estimate_risk(X, y, self.columns_, regressor, self.covariance)

        design = self.columns_.design(X)
        gap = design[group_of_row == 1].mean(axis=0) - design[group_of_row == 0].mean(axis=0)
        constant_model = np.append(np.zeros(len(gap) - 1), risk.minimiser[-1])
        self._fit_stage_two([risk, Quadratic(np.outer(gap, gap) / 4, constant_model)])
        self.objective_names_ = ["risk", "unfairness"]
        return self

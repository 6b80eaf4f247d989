"""The two-stage estimator for several regression tasks."""

from numpy.typing import ArrayLike

from pymoo_psl.estimators.base import ClosedFormRegressor
from pymoo_psl.estimators.inputs import check_features, check_target, check_tasks
from pymoo_psl.estimators.sparse import SparseRegressor
from pymoo_psl.estimators.stage_one import estimate_risk


class TwoStageRegressor(ClosedFormRegressor):
    """Estimate each task alone, then trade the estimated risks off without any penalty.

    Stage 1 estimates task k's coefficients ``b_k`` from its labeled rows, and its covariance
    ``S_k`` from all its rows. Stage 2 minimises ``sum_k w_k (x - b_k) @ S_k @ (x - b_k)``, where
    each term is the mean squared error on task k above that of ``b_k``.

    Wegel, Kovačević, Tifrea and Yang, "Learning Pareto manifolds in high dimensions: How can
    regularization help?", arXiv:2503.08849.

    Args:
        regressor: A linear scikit-learn regressor for ``b_k``. It sees standardised columns and
            labels. The default is ``SparseRegressor()``.
        covariance: An estimator from ``sklearn.covariance`` for ``S_k``. It sees standardised
            columns. The default is ``LedoitWolf()``.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, *, task: ArrayLike) -> "TwoStageRegressor":
        """Fit to rows whose ``y`` is NaN if unlabeled. Weights follow the sorted ``tasks_``."""
        X = check_features(self, X, reset=True)
        y = check_target(y, len(X))
        self.tasks_, task_of_row = check_tasks(task, y)
        self._start_fit(X, y)
        regressor = SparseRegressor() if self.regressor is None else self.regressor
        members = [task_of_row == position for position in range(len(self.tasks_))]
        self._fit_stage_two(
            [
                estimate_risk(X[of], y[of], self.columns_, regressor, self.covariance)
                for of in members
            ]
        )
        self.objective_names_ = [f"risk {label}" for label in self.tasks_]
        return self

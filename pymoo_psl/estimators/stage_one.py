"""Stage 1: the excess risk of one task, estimated from that task's rows alone."""

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.covariance import LedoitWolf

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.columns import Columns
from pymoo_psl.estimators.quadratic import Quadratic


def estimate_risk(
    X: Floats,
    y: Floats,
    layout: Columns,
    regressor: BaseEstimator,
    covariance: BaseEstimator | None,
) -> Quadratic:
    """The mean squared error of a solution in ``layout``, above that of the task's own model.

    ``regressor`` sees the labeled rows and ``covariance`` sees all rows, both standardised.
    """
    X = X[:, layout.varying]
    own = Columns(X)
    rows, labeled = own.standardise(X), ~np.isnan(y)
    slopes, level = _fit_linear(regressor, rows[labeled], y[labeled])

    varying = np.flatnonzero(own.varying)
    mean_row = np.append(own.mean - layout.mean[layout.varying], 1.0)
    second_moment = np.outer(mean_row, mean_row)
    if len(varying):
        scales = np.outer(own.scale, own.scale)
        second_moment[np.ix_(varying, varying)] += _fit_covariance(covariance, rows) * scales
    model = np.zeros(len(mean_row))
    model[varying] = slopes / own.scale
    model[-1] = level - mean_row @ model
    return Quadratic(second_moment, model)


def _fit_linear(regressor: BaseEstimator, X: Floats, y: Floats) -> tuple[Floats, float]:
    """Slopes and intercept, read from predictions so that pipelines and searches work too."""
    not_linear = ValueError(
        f"`regressor` must predict X @ coef + intercept, and {regressor!r} does not. "
        "Pass a linear scikit-learn regressor, such as LassoCV() or Ridge()."
    )
    if not (isinstance(regressor, BaseEstimator) and is_regressor(regressor)):
        raise not_linear
    n_columns = X.shape[1]
    if n_columns == 0 or np.ptp(y) == 0:
        return np.zeros(n_columns), float(y.mean())
    # A ridge or elastic-net penalty would otherwise depend on the unit of y.
    fitted = clone(regressor).fit(X, (y - y.mean()) / y.std())
    probes = fitted.predict(np.eye(n_columns + 1, n_columns)).ravel()
    slopes, intercept = probes[:-1] - probes[-1], probes[-1]
    if not np.allclose(fitted.predict(X).ravel(), X @ slopes + intercept, atol=1e-6):
        raise not_linear
    return slopes * y.std(), float(intercept * y.std() + y.mean())


def _fit_covariance(covariance: BaseEstimator | None, X: Floats) -> Floats:
    if covariance is None:
        covariance = LedoitWolf(store_precision=False)
    # `mahalanobis` is what scikit-learn's covariance estimators have before they are fitted.
    if not (isinstance(covariance, BaseEstimator) and hasattr(covariance, "mahalanobis")):
        raise ValueError(
            f"`covariance` is {covariance!r}. Pass an estimator from sklearn.covariance, "
            "such as EmpiricalCovariance(), or an instance of a subclass."
        )
    return clone(covariance).fit(X).covariance_

"""A quick model of the outputs, to rank rows by before any is evaluated."""

from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.tuning import PRECISION


def regression(points: Points, space: Space) -> Callable[[Floats], Floats]:
    """Least squares on each variable's own effect, and on their products if the rows suffice."""
    centre, size = points.Z.mean(0), points.Z.std(0).clip(PRECISION)
    labels = [(i, np.unique(points.Z[:, i])) for i in np.flatnonzero(space.unordered)]
    ordered = np.flatnonzero(~space.unordered)
    i, j = np.triu_indices(len(ordered) if len(ordered) ** 2 < len(points) / 2 else 0)

    def terms(Z: Floats) -> Floats:
        X = ((Z - centre) / size)[:, ordered]
        options = (Z[:, column, None] == values for column, values in labels)
        return np.column_stack([np.ones(len(Z)), X, X[:, i] * X[:, j], *options])

    A = terms(points.Z)
    if len(A) < A.shape[1]:  # the same ridge regression, in the smaller dimension
        factors = A.T @ np.linalg.solve(A @ A.T + PRECISION * np.eye(len(A)), points.Y)
    else:
        factors = np.linalg.solve(A.T @ A + PRECISION * np.eye(A.shape[1]), A.T @ points.Y)
    return lambda Z: terms(Z) @ factors

"""A quick model of the outputs, to rank rows by before any is evaluated."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.tuning import PRECISION


class Regression:
    """Least squares on each variable's own effect, and on their products if the rows suffice."""

    def __init__(self, points: Points, space: Space) -> None:
        self.centre, self.size = points.Z.mean(0), points.Z.std(0).clip(PRECISION)
        self.labels = [(i, np.unique(points.Z[:, i])) for i in np.flatnonzero(space.unordered)]
        self.ordered = np.flatnonzero(~space.unordered)
        count = len(self.ordered)
        self.products = np.triu_indices(count if count**2 < len(points) / 2 else 0)
        A = self._terms(points.Z)
        if len(A) < A.shape[1]:  # the same ridge regression, in the smaller dimension
            self.factors = A.T @ np.linalg.solve(A @ A.T + PRECISION * np.eye(len(A)), points.Y)
        else:
            self.factors = np.linalg.solve(A.T @ A + PRECISION * np.eye(A.shape[1]), A.T @ points.Y)

    def predict(self, Z: Floats) -> Floats:
        return self._terms(Z) @ self.factors

    def _terms(self, Z: Floats) -> Floats:
        X, (i, j) = ((Z - self.centre) / self.size)[:, self.ordered], self.products
        options = (Z[:, column, None] == values for column, values in self.labels)
        return np.column_stack([np.ones(len(Z)), X, X[:, i] * X[:, j], *options])

"""A quick model of the outputs, to rank rows by before any is evaluated."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.tuning import ANCHORS, MOST_LEVELS, PRECISION
from pymoo_psl.surrogate.kernel import squared_distances


class Regression:
    """Least squares on each variable's own effect, and on their products if the rows suffice.

    What that misses at the nearest of the first rows is added, which keeps it right beside them.
    """

    def __init__(self, points: Points, space: Space) -> None:
        self.centre, self.size = points.Z.mean(0), points.Z.std(0).clip(PRECISION)
        # A count with few values may act in any way, if there are several rows for each.
        few = space.discrete & (space.width > 1) & (space.width < MOST_LEVELS)
        few &= len(points) > 4 * (space.width[few] + 1).sum()
        labelled = np.flatnonzero(space.unordered | few)
        self.labels = [(i, np.unique(points.Z[:, i])) for i in labelled]
        self.ordered = np.flatnonzero(~space.unordered)
        count = len(self.ordered)
        self.products = np.triu_indices(count if count**2 < len(points) / 2 else 0)
        A = self._terms(points.Z)
        if len(A) < A.shape[1]:  # the same ridge regression, in the smaller dimension
            self.factors = A.T @ np.linalg.solve(A @ A.T + PRECISION * np.eye(len(A)), points.Y)
        else:
            self.factors = np.linalg.solve(A.T @ A + PRECISION * np.eye(A.shape[1]), A.T @ points.Y)
        self.unordered, self.anchors = space.unordered, points.Z[:ANCHORS]
        self.misses = (points.Y - A @ self.factors)[:ANCHORS]

    def predict(self, Z: Floats) -> Floats:
        nearest = squared_distances(Z, self.anchors, 1, self.unordered).argmin(1)
        return self._terms(Z) @ self.factors + self.misses[nearest]

    def _terms(self, Z: Floats) -> Floats:
        X, (i, j) = ((Z - self.centre) / self.size)[:, self.ordered], self.products
        options = (Z[:, column, None] == values for column, values in self.labels)
        return np.column_stack([np.ones(len(Z)), X, X[:, i] * X[:, j], *options])

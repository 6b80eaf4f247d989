"""Test functions with any number of variables."""

import math
from types import ModuleType

import numpy as np

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.problems.benchmark import CurveProblem, checked_count


class _ZDT(CurveProblem):
    """The first variable moves along the front, and the others' mean moves away from it."""

    def __init__(self, n_var: int = 5) -> None:
        super().__init__(n_var=checked_count("n_var", n_var, 2), n_obj=2, xl=0, xu=1, vtype=float)

    def split(self, X: Array, xp: ModuleType) -> tuple[Array, Array]:
        return X[:, 0], 1 + 9 * xp.mean(X[:, 1:], axis=1)

    def curve(self, t: Floats) -> Floats:
        return np.pad(t[:, None], ((0, 0), (0, self.n_var - 1)))


class ZDT1(_ZDT):
    """The convex front ``f2 = 1 - sqrt(f1)``."""

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        position, distance = self.split(X, xp)
        return xp.stack([position, distance - xp.sqrt(position) * xp.sqrt(distance)], axis=1)


class ZDT2(_ZDT):
    """The concave front ``f2 = 1 - f1**2``."""

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        position, distance = self.split(X, xp)
        return xp.stack([position, distance - position**2 / distance], axis=1)


class VLMOP1(CurveProblem):
    """Squared distances to two points: the convex front ``sqrt(f1) + sqrt(f2) = 1``."""

    def __init__(self, n_var: int = 5) -> None:
        super().__init__(n_var=checked_count("n_var", n_var, 1), n_obj=2, xl=-2, xu=4, vtype=float)

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        return _squared_distances(X, (0, 2), xp) / (4 * self.n_var)

    def curve(self, t: Floats) -> Floats:
        return np.outer(2 * t, np.ones(self.n_var))


class VLMOP2(CurveProblem):
    """Two Gaussian wells, whose front is mostly concave."""

    def __init__(self, n_var: int = 5) -> None:
        super().__init__(n_var=checked_count("n_var", n_var, 1), n_obj=2, xl=-2, xu=2, vtype=float)
        self.well = 1 / math.sqrt(n_var)

    def objectives(self, X: Array, xp: ModuleType) -> Array:
        return 1 - xp.exp(-_squared_distances(X, (self.well, -self.well), xp))

    def curve(self, t: Floats) -> Floats:
        return np.outer(1 - 2 * t, np.full(self.n_var, self.well))


def _squared_distances(X: Array, points_on_diagonal: tuple[float, ...], xp: ModuleType) -> Array:
    return xp.stack([xp.sum((X - point) ** 2, axis=1) for point in points_on_diagonal], axis=1)

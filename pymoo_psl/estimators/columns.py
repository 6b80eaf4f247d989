"""Column statistics, and the layout of a linear model as one solution vector."""

import numpy as np

from pymoo_psl.arrays import Floats

# A spread this far below a column's size is rounding error.
_CONSTANT_BELOW = 1e-12


class Columns:
    """Which columns of ``X`` vary, with their means and standard deviations.

    A *solution* holds the coefficients of the varying columns, then the prediction at the mean
    row. Unlike the intercept, that last entry need not move when a coefficient does, which keeps
    the objectives well conditioned when columns lie far from zero.
    """

    def __init__(self, X: Floats) -> None:
        self.mean = X.mean(axis=0)
        spread = (X - X[0]).std(axis=0)  # The shift makes it exactly 0 for a constant column.
        self.varying = spread > _CONSTANT_BELOW * np.abs(self.mean)
        self.scale = spread[self.varying]

    def standardise(self, X: Floats) -> Floats:
        """The varying columns, with mean 0 and standard deviation 1."""
        return (X - self.mean)[:, self.varying] / self.scale

    def design(self, X: Floats) -> Floats:
        """The matrix that maps a solution to its predictions for ``X``."""
        return np.column_stack([(X - self.mean)[:, self.varying], np.ones(len(X))])

    def coef(self, solutions: Floats) -> Floats:
        """One coefficient per column of ``X``; 0 for a constant column."""
        coef = np.zeros((*solutions.shape[:-1], len(self.mean)))
        coef[..., self.varying] = solutions[..., :-1]
        return coef

    def intercept(self, solutions: Floats) -> Floats:
        """The prediction at a row of zeros."""
        return solutions[..., -1] - solutions[..., :-1] @ self.mean[self.varying]

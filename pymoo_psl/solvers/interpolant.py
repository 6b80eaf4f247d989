"""A quick model of the outputs around one row, in the coordinates that its neighbours suggest."""

import numpy as np

from pymoo_psl.arrays import Floats

# The neighbours count as at least this thick in every direction, as a share of their mean variance.
LEAST_THICKNESS = 1e-3
# Beside the quadratic: the size of a Matérn 3/2 part, its lengths per radius, and that of misses.
RIPPLE, FINENESS, NUGGET = 0.1, 2, 1e-4


class Interpolant:
    """Kernel ridge regression of `changes` in the outputs on `steps` from the row.

    Steps are measured by their own covariance, so a slanted, narrow valley looks round.
    """

    def __init__(self, steps: Floats, changes: Floats) -> None:
        k, n = steps.shape
        covariance = steps.T @ steps / k
        covariance += (LEAST_THICKNESS * np.trace(covariance) / n + 1e-20) * np.eye(n)
        self.root = np.linalg.cholesky(covariance)
        self.whitener = np.linalg.inv(self.root).T / np.sqrt(n)
        self.known = steps @ self.whitener
        self.squares = np.einsum("kn,kn->k", self.known, self.known)
        K = self._kernel(self.known)
        self.factors = np.linalg.solve(K + np.diag(NUGGET * (1 + self.squares) ** 2), changes)

    def predict(self, steps: Floats) -> Floats:
        return self._kernel(steps @ self.whitener) @ self.factors

    def random_steps(self, k: int, rng: np.random.Generator) -> Floats:
        """Like those that it was fitted to."""
        return rng.standard_normal((k, len(self.root))) @ self.root.T

    def _kernel(self, white: Floats) -> Floats:
        products = white @ self.known.T
        squares = np.einsum("kn,kn->k", white, white)[:, None] + self.squares - 2 * products
        apart = FINENESS * np.sqrt(np.abs(squares))
        return (1 + products) ** 2 + RIPPLE * (1 + apart) * np.exp(-apart)

"""Stage 2: the minimiser of every weighted sum of quadratics, in closed form."""

import warnings
from collections.abc import Sequence

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.estimators.quadratic import Quadratic, whitening

# An objective with less than this share of the curvature in a direction is flat in it.
_LEAST_SHARE = 1e-10


class TwoObjectiveManifold:
    """One basis diagonalises both quadratics, so a weight costs a matrix-vector product.

    In that basis each coordinate moves from one minimiser's value to the other's, by the share
    ``w1 e / (w1 e + w2 (1 - e))``, where ``e`` is the first objective's share of the curvature.
    """

    def __init__(self, first: Quadratic, second: Quadratic) -> None:
        total = first.matrix + second.matrix
        basis = whitening(total)
        share, rotation = np.linalg.eigh(basis.T @ first.matrix @ basis)
        basis = basis @ rotation
        steps = basis * ((first.minimiser - second.minimiser) @ total @ basis)
        # Where one objective is flat the other decides, even at weight 0: the ends stay optimal.
        first_decides, second_decides = share > 1 - _LEAST_SHARE, share < _LEAST_SHARE
        contested = ~(first_decides | second_decides)
        self._start = second.minimiser + steps[:, first_decides].sum(axis=1)
        self._steps, self._share = steps[:, contested], share[contested]

    def solve(self, weights: Floats) -> Floats:
        """Map weights (k, 2) to solutions (k, n_var)."""
        first, second = weights[:, :1] * self._share, weights[:, 1:] * (1 - self._share)
        return self._start + (first / (first + second)) @ self._steps.T

    def box(self) -> tuple[Floats, Floats]:
        """Centre and half-widths of a box around all solutions: each step is taken 0 to 1 times."""
        return self._start + self._steps.sum(axis=1) / 2, np.abs(self._steps).sum(axis=1) / 2


class ManyObjectiveManifold:
    """Three or more quadratics share no diagonal basis, so a weight costs a linear solve."""

    def __init__(self, objectives: Sequence[Quadratic]) -> None:
        total = np.sum([objective.matrix for objective in objectives], axis=0)
        self._basis = whitening(total)
        self._centre = np.mean([objective.minimiser for objective in objectives], axis=0)
        matrices = np.array([self._basis.T @ each.matrix @ self._basis for each in objectives])
        offsets = np.array([each.minimiser - self._centre for each in objectives])
        offsets = offsets @ total @ self._basis
        pulls = np.einsum("kij,kj->ki", matrices, offsets)
        self._worst_at_centre = max(np.einsum("ki,ki->k", pulls, offsets).max(), 0.0)
        # A trace of every objective settles the directions in which the weighted ones are flat.
        self._matrices = matrices + _LEAST_SHARE * matrices.sum(axis=0)
        self._pulls = pulls + _LEAST_SHARE * pulls.sum(axis=0)

    def solve(self, weights: Floats) -> Floats:
        """Map weights (k, m) to solutions (k, n_var)."""
        offsets = [
            np.linalg.solve(np.tensordot(row, self._matrices, 1), row @ self._pulls)
            for row in weights
        ]
        return self._centre + np.array(offsets) @ self._basis.T

    def box(self) -> tuple[Floats, Floats]:
        """Centre and half-widths of a box around all solutions.

        A solution beats the centre in its own weighted sum, so it lies in the ellipsoid
        ``offset @ A_w @ offset <= worst``. The inverse is convex, so no such ellipsoid reaches
        further along an axis than the widest of those of the single objectives.
        """
        values, vectors = np.linalg.eigh(self._matrices)
        if values.min() < 100 * _LEAST_SHARE:
            warnings.warn(
                "One task says nothing about a column that varies in another, or its covariance "
                "is singular, so this problem's bounds are very wide and an optimiser may stall. "
                "Drop columns that are constant in one task and keep the default `covariance`, "
                "or use coef(weights), which is exact.",
                stacklevel=4,
            )
        reach = ((self._basis @ vectors) ** 2 / values[:, None, :]).sum(axis=-1).max(axis=0)
        return self._centre, np.sqrt(reach * self._worst_at_centre)

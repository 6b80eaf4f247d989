"""Convex quadratic objectives, which may be flat in some directions."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats

_FLAT_BELOW = 1e-12  # Relative to the largest eigenvalue.


@dataclass(frozen=True)
class SumOfSquares:
    """The objective ``|design @ x - target|^2``."""

    design: Floats
    target: Floats

    @classmethod
    def mean_squared_error(cls, design: Floats, y: Floats) -> "SumOfSquares":
        """The mean of ``(design @ x - y) ** 2``, at a cost that does not grow with the rows."""
        factor = np.linalg.qr(np.column_stack([design, y]) / np.sqrt(len(y))).R
        return cls(factor[:, :-1], factor[:, -1])


@dataclass(frozen=True)
class Quadratic:
    """The objective ``(x - minimiser) @ matrix @ (x - minimiser)``."""

    matrix: Floats
    minimiser: Floats

    def as_sum_of_squares(self) -> SumOfSquares:
        """The same function, in a form that rounding cannot make negative."""
        unit, values, vectors = _curved_directions(self.matrix)
        design = (vectors * np.sqrt(values)).T * unit
        return SumOfSquares(design, design @ self.minimiser)


def whitening(matrix: Floats) -> Floats:
    """A basis ``B`` with ``B.T @ matrix @ B = I`` that leaves out the flat directions."""
    unit, values, vectors = _curved_directions(matrix)
    return vectors / np.sqrt(values) / unit[:, None]


def _curved_directions(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    # On a unit diagonal, what counts as flat does not depend on the units of the columns.
    unit = np.sqrt(np.diag(matrix))
    unit[unit == 0] = 1.0
    values, vectors = np.linalg.eigh(matrix / np.outer(unit, unit))
    curved = values > _FLAT_BELOW * values[-1]
    return unit, values[curved], vectors[:, curved]

"""What training asks for and what evaluation answers.

Both sides work on *unit variables* ``Z`` (the box scaled to [0, 1], without fixed variables) and
on *outputs* ``Y``: the objectives, followed by constraints that hold where they are at most zero.
A row that failed is NaN throughout.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Array, Floats

# Cotangents of the outputs (k, n_out) -> gradients by the unit variables (k, n).
Pullback = Callable[[Floats], Array]


@dataclass(frozen=True, eq=False)
class Request:
    """Rows to evaluate. `Z` may be a torch tensor; gradients then come back on its device."""

    Z: Array
    gradients: bool = False
    #: Orthonormal rows. Difference probes go along these only, instead of along every variable.
    basis: Floats | None = None
    #: Measure the noise and check the gradient route near these rows, instead of evaluating them.
    calibrate: bool = False


@dataclass(frozen=True, eq=False)
class Reply:
    Y: Floats
    #: Given where the route computes it anyway; (k, n_out, n), NaN where unknown.
    jacobian: Floats | None = None
    pullback: Pullback | None = None


@dataclass(frozen=True, eq=False)
class Conditions:
    """What training needs to know about the evaluations."""

    #: Rows per variable that a gradient costs; zero on an exact route.
    probes: int
    #: Each output's standard deviation between evaluations of nearly the same row.
    noise: Floats
    #: Whether each call draws new mini-batches. Its gradients are then trusted unchecked.
    resamples: bool = False


@dataclass(frozen=True, eq=False)
class Domain:
    """The shape of a problem, as training sees it."""

    n_obj: int
    lower: Floats
    upper: Floats
    #: Per constraint, the room inside it: pymoo's tolerance for an equality, else infinite.
    room: Floats

    @property
    def n_var(self) -> int:
        return len(self.lower)

    @property
    def n_out(self) -> int:
        return self.n_obj + len(self.room)

    def margins(self, wanted: Floats) -> Floats:
        """How far inside the constraints to aim: as `wanted`, or to an equality's middle."""
        return np.where(np.isinf(self.room), wanted, 0.9 * self.room)

    @property
    def most_rows(self) -> int:
        """The most rows to hold in one array, which bounds the memory."""
        return max(32, 4_000_000 // self.n_var)

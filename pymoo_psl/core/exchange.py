"""What training asks for and what evaluation answers.

Both sides work on *unit variables* ``Z`` (see `Space`) and on *outputs* ``Y``: the objectives,
followed by constraints that hold where they are at most zero. A row that failed is NaN throughout.
One that was not simulated, because it breaks a constraint, is NaN in its objectives alone.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Array, Floats, Mask
from pymoo_psl.core.space import Space
from pymoo_psl.core.tuning import MOST_NUMBERS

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
    #: Evaluate rows again even if their values are known, to average out noise.
    repeat: bool = False


@dataclass(frozen=True, eq=False)
class Reply:
    Y: Floats
    #: Given where the route computes it anyway; (k, n_out, n), NaN where unknown.
    jacobian: Floats | None = None
    pullback: Pullback | None = None
    #: The rows that were evaluated, if they were rounded or repaired on the way.
    Z: Floats | None = None
    #: The rows whose values are still to come. They are NaN in `Y`, but have not failed.
    pending: Mask | None = None
    #: The unit variables and outputs of the difference probes, unless they are too many to keep.
    probes: tuple[Floats, Floats] | None = None

    def rows(self, request: Request) -> Floats:
        """The unit variables that `Y` belongs to."""
        return request.Z if self.Z is None else self.Z


@dataclass(frozen=True, eq=False)
class Conditions:
    """What training needs to know about the evaluations."""

    #: Rows per variable that a gradient costs; zero on an exact route.
    probes: int
    #: Each output's standard deviation between evaluations of nearly the same row.
    noise: Floats
    #: Whether each call draws new mini-batches. Its gradients are then trusted unchecked.
    resamples: bool = False
    #: Variables that take whole values, and so are not probed.
    n_discrete: int = 0

    def gradient_price(self, n_var: int, n_directions: int | None = None) -> int:
        """The rows that a value with its gradient takes, in full or along so many directions."""
        if self.probes and n_directions is not None:
            return 2 + n_directions
        return 1 + self.probes * (n_var - self.n_discrete)

    def price(self, request: Request) -> int:
        k, n_var = request.Z.shape
        n_directions = None if request.basis is None else len(request.basis)
        return k * self.gradient_price(n_var, n_directions) if request.gradients else k


@dataclass(frozen=True, eq=False)
class Domain:
    """The shape of a problem, as training sees it."""

    space: Space
    n_obj: int
    #: Per constraint, the room inside it: pymoo's tolerance for an equality, else infinite.
    room: Floats

    @property
    def lower(self) -> Floats:
        return self.space.lower

    @property
    def upper(self) -> Floats:
        return self.space.upper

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
        return max(32, MOST_NUMBERS // self.n_var)

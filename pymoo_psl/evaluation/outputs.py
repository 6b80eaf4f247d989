"""Objectives and constraints as one array, with failed rows marked."""

from dataclasses import dataclass, field

import numpy as np

from pymoo_psl.arrays import Floats, Mask

EQUALITY_TOLERANCE = 1e-4  # pymoo's own
# A round number this many spreads away from an output's usual values is a marker for failure.
MARKER_DISTANCE = 300
# So are the largest numbers of some types.
TYPE_LIMITS = (2.0**31 - 1, 2.0**32 - 1, 2.0**63, float(np.finfo(np.float32).max))
# The fewest rows that tell what is usual.
ENOUGH_ROWS = 8
# No measurement is this large, and its square would still be a float.
HUGE = 1e150


def stacked(F: Floats, G: Floats, H: Floats, limits: Floats, slopes: bool = False) -> Floats:
    """Objectives, then constraints that hold at or below zero, along axis 1.

    The constraints are G, both sides of H, and the objectives that have finite `limits`. With
    `slopes`, the arrays are Jacobians, which the constants drop out of.
    """
    limited = np.isfinite(limits)
    if slopes:
        return np.concatenate([F, G, H, -H, F[:, limited]], axis=1)
    sides = H - EQUALITY_TOLERANCE, -H - EQUALITY_TOLERANCE
    return np.concatenate([F, G, *sides, F[:, limited] - limits[limited]], axis=1)


def unstacked(Y: Floats, n_obj: int, n_ieq: int, n_eq: int) -> tuple[Floats, Floats, Floats]:
    """F, G and H back from stacked outputs."""
    F, G, above, below, _ = np.split(Y, np.cumsum([n_obj, n_ieq, n_eq, n_eq]), axis=1)
    return F, G, (above - below) / 2


def violation(G: Floats, H: Floats) -> Floats:
    """pymoo's CV."""
    return np.maximum(G, 0).sum(1) + np.maximum(np.abs(H) - EQUALITY_TOLERANCE, 0).sum(1)


def constraint_room(n_ieq: int, n_eq: int, limits: Floats) -> Floats:
    """How far inside each stacked constraint a solution can be."""
    counts = n_ieq, 2 * n_eq, np.isfinite(limits).sum()
    return np.repeat([np.inf, EQUALITY_TOLERANCE, np.inf], counts)


def constraint_names(n_ieq: int, n_eq: int, limits: Floats) -> list[str]:
    return [
        *(f"G[{i}]" for i in range(n_ieq)),
        *[f"H[{i}]" for i in range(n_eq)] * 2,
        *(f"worst[{i}]" for i in np.flatnonzero(np.isfinite(limits))),
    ]


@dataclass
class FailureDetector:
    """Finds rows with NaN, infinity, or a marker such as 1e12 that a simulation gives up with."""

    #: Each output's usual value, and how far from it a marker must be; set by the first batch.
    centre: Floats = field(default_factory=lambda: np.empty(0))
    distance: Floats = field(default_factory=lambda: np.empty(0))

    def failed(self, values: Floats) -> Mask:
        if not len(self.centre) and not self._learn(values):
            unusable = ~(np.abs(values) < HUGE).all(1)
            return np.asarray(unusable | (_is_marker(values).all(1) & (len(values) >= ENOUGH_ROWS)))
        suspect = ~(np.abs(values - self.centre) <= self.distance)
        if not suspect.any():
            return np.zeros(len(values), dtype=bool)
        suspect[suspect] = _is_marker(values[suspect])
        return np.asarray(suspect.any(1))

    def _learn(self, values: Floats) -> bool:
        """Take the usual values from those that cannot be markers, if there are enough."""
        usual = np.where(_is_marker(values), np.nan, values)
        counts = np.isfinite(usual).sum(0)
        if len(values) < ENOUGH_ROWS or not counts.any():
            return False
        low, centre, high = np.take_along_axis(
            np.sort(usual, axis=0), np.outer([1, 2, 3], counts) // 4, axis=0
        )
        self.centre = np.nan_to_num(centre)
        size = np.where(high > low, high - low, np.maximum(np.abs(self.centre), 1))
        # An output that shows only round numbers, such as a price, gives no scale to judge by.
        self.distance = np.where(counts > 0, np.minimum(MARKER_DISTANCE * size, HUGE), HUGE)
        return True


def _is_marker(values: Floats) -> Mask:
    """Not finite, huge, or large and with two significant digits at most (1e12, 5e8, 999999)."""
    size = np.abs(values)
    with np.errstate(all="ignore"):
        digits = size / 10 ** (np.floor(np.log10(size)) - 1)
        is_round = np.abs(digits - np.rint(digits)) < 1e-6
        nines = np.abs(size + 1 - 10 ** np.rint(np.log10(size))) < 1e-9
    return ~(size < HUGE) | ((is_round | nines) & (size > 9000)) | np.isin(size, TYPE_LIMITS)

"""Objectives and constraints as one array."""

import numpy as np

from pymoo_psl.arrays import Floats

EQUALITY_TOLERANCE = 1e-4  # pymoo's own
# Training needs numbers, so this round one stands for the margin of a G of minus infinity.
ENDLESS_MARGIN = 7.3e29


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
    return F, np.where(G == -ENDLESS_MARGIN, -np.inf, G), (above - below) / 2


def violation(G: Floats, H: Floats) -> Floats:
    """pymoo's CV."""
    return np.maximum(G, 0).sum(1) + np.maximum(np.abs(H) - EQUALITY_TOLERANCE, 0).sum(1)


def constraint_room(n_ieq: int, n_eq: int, limits: Floats) -> Floats:
    """How far inside each stacked constraint a solution can be."""
    counts = n_ieq, 2 * n_eq, np.isfinite(limits).sum()
    return np.repeat([np.inf, EQUALITY_TOLERANCE, np.inf], counts)

"""The programme of `programme.py` for single rows, as non-negative least squares.

With the bounds among its rows, the dual minimises ``mu' A H A' mu / 2 - c' mu``. For a large K the
second term is all but ``(K - c' mu / K) ** 2 / 2``, and a row of that weight makes the planes'
multipliers sum to one.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.solvers.goals import ABSENT

# K, over the root of the fall that a step may promise. More loses to rounding what it gains.
HEAVY = 1e4
# Constraints that contradict each other show in ``c' mu`` above this share of K squared.
CONTRADICTION = 1e-3
# The most that rounding leaves of a slope at the optimum, over K squared.
STATIONARY = 1e-13


def one_by_one(
    A: Floats, c: Floats, n_planes: int, low: Floats, high: Floats, H: Floats
) -> tuple[Mask, Floats, Floats, Mask]:
    """Which rows have a solution, and then as `solve_step`. `H` holds their inverse Hessians."""
    k, p, n = A.shape
    root, faults = map(np.array, zip(*map(lapack.dpotrf, H), strict=True))
    c = np.hstack([c, -high, low]).clip(ABSENT)
    system = np.zeros((k, n + 2, p + 2 * n))
    system[:, :n] = np.concatenate([root @ A.mT, root, -root], axis=2)
    heavy = HEAVY * np.sqrt((system[:, :n, :n_planes] ** 2).sum(1).max(1, keepdims=True) + 1e-6)
    system[:, n], system[:, n + 1, :n_planes] = c / heavy, heavy
    wanted = heavy * (np.arange(n + 2) >= n)
    mu, found = np.zeros_like(c), (faults == 0) & np.isfinite(system).all((1, 2))
    for row in np.flatnonzero(found):
        try:
            mu[row] = nnls(system[row], wanted[row])[0]
        except RuntimeError:  # it ran out of steps
            found[row] = False
    found &= np.abs((c * mu).sum(1)) < CONTRADICTION * heavy[:, 0] ** 2
    # Where columns depend on each other, `nnls` can stop short of the optimum.
    slopes = ((system @ mu[..., None] - wanted[..., None]).mT @ system)[:, 0]
    slopes -= np.einsum("kp,kp->k", mu, slopes)[:, None] * (np.arange(c.shape[1]) < n_planes)
    found &= (np.where(mu > 0, np.abs(slopes), -slopes) < STATIONARY * heavy**2).all(1)
    at_high, at_low = mu[:, p : p + n] > 0, mu[:, p + n :] > 0
    d = np.clip(-(root.mT @ (system[:, :n] @ mu[..., None]))[..., 0], low, high)
    return found, np.where(at_high, high, np.where(at_low, low, d)), mu[:, :p], at_high | at_low

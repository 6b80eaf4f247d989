"""The achievement function among three objectives: how well a point serves given weights.

A point with scaled objectives ``f`` is the exact answer to the weights ``u = 1 - f + min(f)``.
Under weights whose ratios to the largest are ``v``, its level is
``min(f) + max_i (s(v_i) - s(u_i))``, so the exact answer has the least level if the front has one.

With ``s(v) = v``, raising any weight but the largest could not make its objective worse. Raising
the largest lowers all other ratios by one factor, and only ``s = log`` keeps the answer from then
sliding along the rim of a hole. `stretched` lies between the two.

Objectives run along the first axis here, because NumPy is slow along a short last one.
"""

import numpy as np

from pymoo_psl.arrays import Floats

# An objective this close to its best value leaves the choice to the others.
AT_BEST = 1e-9
# The term of an objective that does not count.
IGNORED = -20.0


def stretched(ratios: Floats) -> Floats:
    """Zero at one, with a slope of one there and a steeper one below."""
    return 2 * np.log((np.maximum(ratios, 0) + 1) / 2)


def weight_terms(ratios: Floats) -> Floats:
    """For an objective's best value, the others give way further than they can."""
    return stretched(ratios) - ((ratios == 0) & (np.count_nonzero(ratios, axis=0) == 1))


def point_terms(F: Floats, counted: np.ndarray | None = None) -> Floats:
    """By default, the objectives that are not at their best are `counted`."""
    least = F.min(0)
    terms = least - stretched(1 - F + least)
    return np.where(F > AT_BEST if counted is None else counted, terms, IGNORED)

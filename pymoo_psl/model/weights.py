"""What weights mean.

Objectives are scaled to [0, 1] over the front. An objective's *merit* is ``1 - f``, and weights ask
for merits in their proportion. Their answer has the largest *level*, ``min_i (merit_i / w_i)``.
Each term there depends on one objective and its own weight alone. So among any fixed solutions,
with holes between them or not, more weight cannot make an objective worse.

On a curve any rule has that property. Two objectives take one that spaces their answers more
evenly: the objective with less weight gives way by ``1 - min(w) / max(w)``.
"""

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats

# An objective this close to its best value leaves the choice to the others.
AT_BEST = 1e-9
# Stand-ins for zero. A weight of none then only breaks ties, even against a merit of none.
LEAST_MERIT, LEAST_RATIO = 1e-12, 1e-30


def positions_of(F: Floats) -> Floats:
    """Scaled objective vectors less their means. Moving along (1, ..., 1) only makes a solution
    better or worse, so no two points of a front share a position."""
    n_obj = F.shape[-1]
    return F @ (np.eye(n_obj) - 1 / n_obj)


def merits_of(F: Floats) -> Floats:
    return np.maximum(1 - F, LEAST_MERIT)


def ratios_of(weights: Floats) -> Floats:
    """Each row of weights over its largest, as the columns of an (n_obj, k) array: NumPy is slow
    along a short last axis."""
    ratios = np.ascontiguousarray(weights.T)
    return np.maximum(ratios / ratios.max(0), LEAST_RATIO)


def weights_for(F: Floats) -> Floats:
    """The weights, summing to one, whose answers have these scaled objectives."""
    least = F.min(1, keepdims=True)
    weights = np.maximum(1 - F + least * ((F.shape[1] == 2) | (least >= 1)), 0)
    return weights / weights.sum(1, keepdims=True)


def checked_weights(weights: ArrayLike, n_obj: int) -> Floats:
    """`weights` as an array of shape (n_obj,) or (k, n_obj), or a ValueError that says why not."""
    needed = f"Pass one weight per objective: shape ({n_obj},) or (k, {n_obj})."
    try:
        array = np.asarray(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`weights` is not an array of numbers ({error}). {needed}") from None
    if array.ndim not in (1, 2) or array.shape[-1] != n_obj:
        raise ValueError(
            f"`weights` has shape {array.shape}, but the problem has {n_obj} objectives. {needed}"
        )
    rows = array.reshape(-1, n_obj)
    for fault, wrong in (
        ("NaN or infinite", ~np.isfinite(rows)),
        ("negative", rows < 0),
        ("all zero", ((rows != 0) @ np.ones(n_obj) == 0)[:, None]),
    ):
        if wrong.any():
            row = int(wrong.any(1).argmax())
            raise ValueError(
                f"`weights` is {fault} in row {row}: {rows[row].tolist()}. "
                "Weights must be finite and non-negative, with at least one above zero."
            )
    return array

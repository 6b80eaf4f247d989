"""What a weight means: a position on the front.

Objectives are scaled to [0, 1] over the front. A solution's *position* is its scaled objective
vector less that vector's mean. Moving along (1, ..., 1) only makes a solution better or worse, so
no two points of a front share a position. A weight vector ``w`` asks for the position of
``1 - w / max(w)``: each objective gives way by as much as its weight falls short of the largest.
"""

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Floats


def positions_of(F: Floats) -> Floats:
    """The positions of scaled objective vectors."""
    n_obj = F.shape[-1]
    return F @ (np.eye(n_obj) - 1 / n_obj)


def aspirations_for(weights: Floats) -> Floats:
    """By how much each scaled objective may give way; the weights' sum does not matter."""
    return 1 - weights / weights.max(1, keepdims=True)


def positions_for(weights: Floats) -> Floats:
    """The positions that weights ask for."""
    return positions_of(aspirations_for(weights))


def weights_for(positions: Floats) -> Floats:
    """The weights, summing to one, that ask for these positions."""
    weights = np.maximum(1 - positions + positions.min(1, keepdims=True), 0)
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

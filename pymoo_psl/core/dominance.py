"""Dominance and hypervolume among rows of objectives."""

from functools import cache
from math import gamma, pi

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.tuning import MOST_PAIRWISE


def non_dominated(F: Floats, keep_equals: bool = False) -> Mask:
    if len(F) < 2:
        return np.ones(len(F), dtype=bool)
    return moocore.is_nondominated(F, keep_weakly=keep_equals)


def volume(F: Floats) -> float:
    """The hypervolume of scaled objectives up to 1.1; an estimate beyond four objectives."""
    F = F[(F < 1.1).all(1)]
    reference = np.full(F.shape[1], 1.1)
    if not len(F):
        return 0.0
    if F.shape[1] <= 4:
        return float(moocore.hypervolume(F, ref=reference))
    # The mean, over directions, of the volume out to the farthest corner (Deng and Zhang, 2019).
    n_obj, directions = F.shape[1], _directions(F.shape[1])
    reach = np.full((len(F), directions.shape[1]), np.inf, dtype=np.float32)
    for room, direction in zip((reference - F).T.astype(np.float32), directions, strict=True):
        np.minimum(reach, np.outer(room, 1 / direction), out=reach)
    ball = pi ** (n_obj / 2) / gamma(n_obj / 2 + 1)
    return float(ball / 2**n_obj * (reach.max(0).astype(float) ** n_obj).mean())


@cache
def _directions(n_obj: int) -> Floats:
    directions = np.abs(np.random.default_rng(0).standard_normal((n_obj, 256), dtype=np.float32))
    return directions / np.linalg.norm(directions, axis=0)


def dominated_by(F: Floats, rivals: Floats) -> Mask:
    """Which of the rows `F` a rival dominates. They should hardly dominate each other."""
    if F.shape[1] <= 3 or min(len(F), len(rivals)) > MOST_PAIRWISE:
        return ~non_dominated(np.concatenate([F, rivals]), keep_equals=True)[: len(F)]
    # Beyond three objectives, sorting out the many rows among themselves would take far longer.
    beaten = F.sum(1)[:, None] > rivals.sum(1)
    for ours, theirs in zip(F.T.copy(), rivals.T.copy(), strict=True):
        beaten &= ours[:, None] >= theirs
    return np.asarray(beaten.any(1))


def dominating(F: Floats, others: Floats) -> Mask:
    """Which of the non-dominated rows `F` dominate one of the others."""
    return dominated_by(-F, -others)


def gained(old: Floats, new: Floats) -> float:
    """The share of their joint hypervolume that `new` scaled objectives add to `old` ones."""
    both = volume(np.concatenate([old, new])) if len(new) else 0
    return max(0.0, 1 - volume(old) / both) if both else 0.0


def learning_curve(
    steps: list[tuple[int, Floats]], ideal: Floats, size: Floats
) -> dict[str, np.ndarray]:
    """Hypervolume against rows, from the objectives that were best after so many rows."""
    steps = [steps[i] for i in np.unique(np.linspace(0, len(steps) - 1, 60).astype(int))]
    volumes = [volume((F - ideal) / size) for _, F in steps]
    return {"n_eval": np.array([rows for rows, _ in steps]), "hypervolume": np.array(volumes)}

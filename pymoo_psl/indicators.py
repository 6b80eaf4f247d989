"""Quality indicators of a set `F` (k, m) of minimised objective vectors.

Each one ignores rows that hold a NaN or an infinity, and refuses a set that has no other row.
Range, Sparsity and the polar hypervolume follow Zhang et al., "Hypervolume Maximization: A
Geometric View of Pareto Set Learning" (NeurIPS 2023).
"""

import math

import moocore
import numpy as np
from numpy.typing import ArrayLike
from pymoo.indicators.hv import HV
from pymoo.indicators.igd_plus import IGDPlus

from pymoo_psl.arrays import Floats

__all__ = ["angular_range", "hypervolume", "igd_plus", "polar_hypervolume", "sparsity"]

_BLOCK_SIZE = 2**17


def hypervolume(F: ArrayLike, ref_point: ArrayLike) -> float:
    """The exact volume that `F` dominates below `ref_point`, by pymoo's `HV`. Larger is better."""
    F = _finite_rows(F, "F")
    return float(HV(ref_point=_reference_point(ref_point, F))(F))


def igd_plus(F: ArrayLike, front: ArrayLike) -> float:
    """The mean distance by which `F` falls short of the rows of `front`, by pymoo's `IGDPlus`."""
    F, front = _finite_rows(F, "F"), _finite_rows(front, "front")
    if front.shape[1] != F.shape[1]:
        raise ValueError(
            f"`front` has {front.shape[1]} objectives, but `F` has {F.shape[1]}. "
            "Pass the same objectives in both."
        )
    return float(IGDPlus(front)(F))


def angular_range(F: ArrayLike, centre: ArrayLike | None = None) -> float:
    """Range: the smallest span, in radians, among the m - 1 polar angles of `F`. Larger is better.

    Angles are taken about `centre`, which is the origin by default, as in the paper's table. Pass
    the reference point for the definition in its text. A row at the centre has no angles.
    """
    F = _finite_rows(F, "F")
    offsets = F if centre is None else F - _point(centre, "centre", F)
    if offsets.sum() < 0:
        offsets = -offsets
    # Angle j lies between axis j and the axes before it, and is undefined where all those are zero.
    lengths = np.hypot.accumulate(offsets, axis=1)
    spans = []
    for j in range(1, F.shape[1]):
        angles = np.arctan2(offsets[:, j], lengths[:, j - 1])[lengths[:, j] > 0]
        spans.append(float(np.ptp(angles)) if len(angles) else 0.0)
    return min(spans)


def sparsity(F: ArrayLike) -> float:
    """Sparsity: the squared gaps between each objective's sorted values, summed, over k - 1.

    Smaller is denser. It is 0 for a set that has collapsed to a point, so read it beside Range.
    """
    F = _finite_rows(F, "F")
    return float((np.diff(np.sort(F, axis=0), axis=0) ** 2).sum() / max(len(F) - 1, 1))


def polar_hypervolume(
    F: ArrayLike,
    ref_point: ArrayLike,
    n_samples: int = 200_000,
    seed: int | None = 0,
    confidence: float = 0.95,
) -> tuple[float, float]:
    """An estimate of the hypervolume, and a bound that its error keeps with that `confidence`.

    The hypervolume is ``c * mean(rho**m)`` over uniform directions u on the positive unit sphere.
    Here ``rho = max over rows of min_i (ref_point_i - f_i) / u_i``, and c is the volume of the unit
    ball's positive part. The bound is Hoeffding's. Its limit on rho is the largest distance of a
    row from `ref_point`, so it is never looser than the paper's, which uses ``B * sqrt(m)``.
    """
    F = _finite_rows(F, "F")
    ref_point = _reference_point(ref_point, F)
    if not isinstance(n_samples, int | np.integer) or n_samples < 1:
        raise ValueError(f"`n_samples` is {n_samples!r}. Pass a whole number of at least 1.")
    if not 0 < confidence < 1:
        raise ValueError(f"`confidence` is {confidence!r}. Pass a probability such as 0.95.")

    m = F.shape[1]
    sides = ref_point - moocore.filter_dominated(F[(ref_point > F).all(axis=1)])
    # In units of each objective's longest side, the relative error is the same at any scale.
    unit = sides.max(axis=0)
    sides /= unit
    rng = np.random.default_rng(seed)
    block = max(_BLOCK_SIZE // len(sides), 1)
    total = 0.0
    for start in range(0, n_samples, block):
        directions = np.abs(rng.standard_normal((min(block, n_samples - start), m)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        total += float((_reach(sides, directions) ** m).sum())

    ball = math.pi ** (m / 2) / (2**m * math.gamma(m / 2 + 1)) * unit.prod()
    largest = ball * np.linalg.norm(sides, axis=1).max() ** m
    bound = largest * math.sqrt(math.log(2 / (1 - confidence)) / (2 * n_samples))
    return float(ball * total / n_samples), float(bound)


def _reach(sides: Floats, directions: Floats) -> Floats:
    """How far each direction runs inside the union of the boxes with these sides."""
    reach = np.full((len(directions), len(sides)), np.inf)
    for side, component in zip(sides.T, directions.T, strict=True):
        np.minimum(reach, np.outer(1 / component, side), out=reach)
    return reach.max(axis=1)


def _finite_rows(values: ArrayLike, name: str) -> Floats:
    rows = np.array([] if values is None else values, dtype=float, ndmin=2)
    if rows.size and (rows.ndim != 2 or rows.shape[1] < 2):
        raise ValueError(
            f"`{name}` has shape {rows.shape}. "
            "Pass one row per solution and one column for each of two or more objectives."
        )
    if not rows.size or not (finite := np.isfinite(rows).all(axis=1)).any():
        raise ValueError(
            f"`{name}` has no finite row, so it cannot be scored. "
            "Check that the run found a feasible solution."
        )
    return rows[finite]


def _point(values: ArrayLike, name: str, F: Floats) -> Floats:
    point = np.asarray(values, dtype=float)
    if point.shape != F.shape[1:] or not np.isfinite(point).all():
        raise ValueError(
            f"`{name}` is {point.tolist()}, but `F` has {F.shape[1]} objectives. "
            "Pass one finite number per objective."
        )
    return point


def _reference_point(values: ArrayLike, F: Floats) -> Floats:
    point = _point(values, "ref_point", F)
    if not (point > F).all(axis=1).any():
        raise ValueError(
            f"`ref_point` {point.tolist()} is on the wrong side of the front: no row of `F` is "
            f"below it in every objective. Pass a point above {F.max(axis=0).tolist()}."
        )
    return point

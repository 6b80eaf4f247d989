"""Dropping the nodes and links that the front itself dominates."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.tuning import CLEAR_LEAD, MOST_NUMBERS
from pymoo_psl.front.graph import Front
from pymoo_psl.model.network import extremes_of
from pymoo_psl.model.skeleton import is_reached


def pruned(front: Front, scale: Scale) -> Front:
    """Drop the nodes and links that a point on another link clearly dominates.

    With three objectives or more, a point past the front's edge is dominated by only a narrow
    part of it, which seldom holds a node.
    """
    front = _without_twins(front, scale)
    if front.nodes.n_obj == 2 or not len(front.links):
        return front
    on_edge, F, holds = front.mesh(scale).on_edge, scale(front.nodes.F), front.holds.copy()
    near_edge = np.flatnonzero(holds)[on_edge[front.links].any(1)]
    points = np.concatenate([F[on_edge], scale(front.middles.F[near_edge])])
    unbeaten, kept = ~beaten_by_links(front, points, scale, CLEAR_LEAD / 2), ~on_edge
    kept[on_edge], holds[near_edge] = np.split(unbeaten, [on_edge.sum()])
    kept[F.argmin(0)] = True
    return replace(front, holds=holds).only(kept)


def _without_twins(front: Front, scale: Scale) -> Front:
    """Drop nodes that only rounding tells from an extreme one, whose place they could take."""
    if len(front.nodes) < 2:
        return front
    F = scale(front.nodes.F)
    extremes = extremes_of(front.nodes.F, F)
    kept = np.abs(F[:, None] - F[extremes]).max(2).min(1) > 1e-14
    kept[extremes] = True
    return front.only(kept)


def beaten_by_links(front: Front, F: Floats, scale: Scale, lead: float) -> Mask:
    """Which rows of `F` a point on a link matches, with `lead` to spare in total."""
    beaten = np.zeros(len(F), dtype=bool)
    ends, middles = scale(front.nodes.F)[front.links], scale(front.middles.F[front.holds])
    if not 0 < len(F) * len(middles) <= 10 * MOST_NUMBERS:  # or it is too rugged to matter
        return beaten
    # Ranks compare like the values, and being smaller, several times as fast.
    lows = np.minimum(ends.min(1), middles)
    ranks = np.concatenate([lows, F]).T.argsort(1, kind="stable").argsort(1)
    ranks = ranks.astype(np.min_scalar_type(ranks.shape[1]))
    near = np.ones((len(F), len(lows)), dtype=bool)
    for column in ranks:
        near &= column[len(lows) :, None] > column[: len(lows)]
    row, link = np.divmod(np.flatnonzero(near), len(lows))
    bar = np.column_stack([F, F.sum(1) - lead])[row]
    points = np.concatenate([ends, middles[:, None]], axis=1)
    points = np.concatenate([points, points.sum(2, keepdims=True)], axis=2)[link]
    first, last, middle = -points.transpose(1, 2, 0)
    for end in (first, last):
        beaten[row[is_reached(middle, end - middle, -bar.T)]] = True
    return beaten

"""Bringing the data's solutions into the front."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominating, gained
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.scale import Scale, is_many
from pymoo_psl.core.tuning import (
    CLEAR_LEAD,
    FAR,
    LEAST_SEPARATION,
    LONGEST_LINK,
    NOISE_ALLOWANCE,
    PRECISION,
)
from pymoo_psl.front.graph import Front, distinct
from pymoo_psl.front.pruning import beaten_by_links
from pymoo_psl.model.weights import positions_of


def with_gains(front: Front, data: Data, spacing: float) -> tuple[Front, float]:
    """Swap in the data's rows that beat a node or lie far from all, and tell the share of
    hypervolume that they gain. Rows that only fill the gaps between nodes do not count."""
    scale, unbeaten = data.scale, data.admits(front.nodes)
    rows = np.flatnonzero(~among(data.best, front.nodes))
    old, F = scale(front.nodes.F), scale(data.best.F[rows])
    if len(old) and len(rows):
        better = dominating(F @ scale.tilt, old[~unbeaten] @ scale.tilt)
        if not is_many(F.shape[1]):
            better |= front.mesh(scale).tree.query(positions_of(F))[0] > FAR * spacing
        rows = rows[better]
    kept = front.only(unbeaten)
    front = _adding(kept, data, rows, 2 * LEAST_SEPARATION * min(spacing, LONGEST_LINK))
    return front, gained(old, scale(front.nodes.F[len(kept.nodes) :]))


def completed(front: Front, data: Data, spacing: float, seen: Points | None = None) -> Front:
    """Add every row of the data that the mesh does not match, so none is lost.

    Rows among those `seen` by an earlier call are not looked at again.
    """
    front, best = front.only(data.admits(front.nodes)), data.best
    if len(best) == 1:
        return Front.of(best)
    rows = np.flatnonzero(~among(best, front.nodes.joined(seen) if seen else front.nodes))
    if len(front.nodes):
        F = data.scale(best.F[rows] + NOISE_ALLOWANCE * data.noise)
        rows = rows[_misses(front, F, data.scale)]
    finest = min(LEAST_SEPARATION * spacing, 2e-4 * (best.n_obj - 1) ** 3)
    return _adding(front, data, rows, finest)


def _adding(front: Front, data: Data, rows: Indices, separation: float) -> Front:
    """Add the data's extremes, and its `rows` as far as they are `separation` apart."""
    best, scale = data.best, data.scale
    rows = rows[distinct(scale(best.F[rows]), separation)]
    extremes = data.extremes[~among(best[data.extremes], front.nodes)]
    return replace(front, nodes=front.nodes.joined(best[np.union1d(rows, extremes)]))


def _misses(front: Front, F: Floats, scale: Scale) -> Mask:
    """Which rows of scaled objectives are better in some respect than the mesh's answers."""
    m, mesh, nodes = F.shape[1], front.mesh(scale), scale(front.nodes.F)
    positions = positions_of(F)
    nearest = mesh.tree.query(positions)[1]
    # Between nodes the front is known only as well as a straight link follows it.
    deviation = 2 * front.largest_at_nodes(front.links, front.deviations(scale))[nearest]
    reach = mesh.reach[nearest]
    doubt = np.clip(deviation + 2 * CLEAR_LEAD * (m - 1) * reach, PRECISION, CLEAR_LEAD)
    answers = mesh.features(positions, nearest, extra_picks=m) @ nodes
    bar = F + doubt[:, None]
    misses = (answers > bar).any(1)
    if is_many(m):
        # Here hardly any row is dominated, however far behind the front it is. Each that is not
        # behind adds to the answers, which lie on the links alone.
        misses = ((F - answers).mean(1) < CLEAR_LEAD / m) | (misses & (reach == 0))
    if m > 2:
        misses[misses] = ~beaten_by_links(front, bar[misses], scale, 0.0)
    return misses

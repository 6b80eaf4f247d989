"""The point of the front that weights ask for: the minimum of an achievement function.

Weights ``w`` set the aspirations ``r = 1 - w / max(w)`` for the scaled objectives, and their answer
has the least ``max_i (f_i - r_i)``. Where the line from ``r`` along (1, ..., 1) meets the front,
that is the meeting point. Where the line passes through a hole or beyond an edge, the minimum lies
on the front's rim. Unlike the point nearest to the line, it does not get worse with more weight.

A share of ``sum(f)`` is taken off that achievement. Where the front is nearly flat, rounding would
otherwise decide between points far apart; this way the one next to the line wins.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.mesh import Mesh
from pymoo_psl.model.weights import aspirations_for, positions_of

# A line meets the mesh if a blend comes within this share of a link of it.
MEETING = 0.1
# An objective this close to its best value leaves the choice to the others.
AT_BEST = 1e-9
# Points of the rim, in all and between two nodes.
MOST_STOPS, MOST_STOPS_PER_LINK = 1000, 15
# Pairs of a weight vector and a stop per pass, which keeps them in the processor's cache.
CHUNK_PAIRS = 2**16


def lean(n_obj: int) -> float:
    """The factor of the objectives' sum. Below ``1 / (n_obj - 1)``, it moves no meeting point."""
    return min(0.15, 0.6 / (n_obj - 1))


def contested(F: Floats) -> Floats:
    """Scaled objectives as the achievement function counts them, before the aspirations."""
    return np.where(F > AT_BEST, F, -2) - lean(F.shape[1]) * F.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Achievement:
    """Over a `mesh` whose nodes have the scaled objectives `F`."""

    mesh: Mesh
    F: Floats

    def features(self, weights: Floats) -> csr_array:
        """The (k, n_nodes) blend that answers each row of `weights`."""
        mesh, aspirations = self.mesh, aspirations_for(weights)
        positions = positions_of(aspirations)
        nearest = mesh.tree.query(positions)[1]
        blend, allowed = mesh.features(positions, nearest), MEETING * mesh.reach.take(nearest)
        left = positions - blend @ mesh.positions
        missed = np.einsum("km,km->k", left, left) > allowed**2
        alone = (weights > 0) @ np.ones(weights.shape[1]) == 1
        if not len(rows := np.flatnonzero(missed | alone)):
            return blend
        # For an objective's best value, the others give way further than they can.
        aspirations, F = aspirations[rows] * (1 + alone[rows, None]), (blend @ self.F)[rows]
        stop, level = self._best_stops(aspirations)
        own = (F - aspirations).max(1) - lean(F.shape[1]) * F.sum(1)
        # Far from the rim, the line has only passed between the links.
        on_rim = level <= own + allowed[rows] + 1e-6
        rows, stop, (ends, shares, _) = rows[on_rim], stop[on_rim], self._stops
        nodes, parts = (part.reshape(len(weights), -1) for part in (blend.indices, blend.data))
        parts[rows] = 0
        nodes[rows, :2], parts[rows, :2] = ends[stop], shares[stop]
        return blend

    def _best_stops(self, aspirations: Floats) -> tuple[Indices, Floats]:
        """For each row, the stop with the least achievement, and that achievement."""
        columns, aspirations = self._stops[2], aspirations.astype(np.float32)
        stops, chunk = np.empty(len(aspirations), dtype=int), CHUNK_PAIRS // columns.shape[1] + 1
        for start in range(0, len(aspirations), chunk):
            part = aspirations[start : start + chunk].T[:, :, None]
            levels = columns[0] - part[0]
            for column, aspiration in zip(columns[1:], part[1:], strict=True):
                np.maximum(levels, column - aspiration, out=levels)
            stops[start : start + chunk] = levels.argmin(1)
        return stops, (columns.T[stops] - aspirations).max(1)

    @cached_property
    def _stops(self) -> tuple[Indices, Floats, Floats]:
        """The rim's nodes and points along its links: each one's two nodes, their shares, and a
        column of its objectives."""
        on_rim = self.mesh.on_rim | (self.F.min(0) == self.F).any(1)
        nodes, links = np.flatnonzero(on_rim), self.mesh.links[on_rim[self.mesh.links].all(1)]
        count = np.clip((MOST_STOPS - len(nodes)) // max(len(links), 1), 0, MOST_STOPS_PER_LINK)
        ends = np.concatenate([np.column_stack([nodes, nodes]), np.repeat(links, count, axis=0)])
        along = np.r_[0 * nodes, np.tile(np.arange(1, count + 1) / (count + 1), len(links))]
        shares = np.column_stack([1 - along, along])
        F = np.einsum("ke,kem->km", shares, self.F[ends])
        return ends, shares, contested(F).T.astype(np.float32, order="C")

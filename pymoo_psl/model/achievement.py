"""The point of the front that weights ask for: the minimum of an achievement function.

Weights ``w`` set the aspirations ``r = 1 - w / max(w)`` for the scaled objectives, and their answer
has the least ``max_i (f_i - r_i)``. Where the line from ``r`` along (1, ..., 1) meets the front,
that is the meeting point. Where the line passes through a hole or beyond an edge, the minimum lies
on the front's rim. Unlike the point nearest to the line, it does not get worse with more weight.

The mesh only approximates the front, so where that is nearly flat, points far apart are as good as
equal. Among those within the mesh's precision of the minimum, a share of ``sum(f)`` is taken off
the achievement. That way the one next to the line wins.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.model.mesh import Mesh
from pymoo_psl.model.weights import aspirations_for, positions_of

# A line meets the mesh if a blend comes within this share of a link of it.
MEETING = 0.1
# Achievements within this share of a usual link are as good as equal.
PRECISION = 0.6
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
    return np.where(F > AT_BEST, F, -2)


@dataclass(frozen=True, eq=False)
class Achievement:
    """Over a `mesh` whose nodes have the scaled objectives `F`."""

    mesh: Mesh
    F: Floats

    @cached_property
    def precision(self) -> float:
        return PRECISION * float(np.median(self.mesh.reach)) + 1e-6

    @cached_property
    def _has_floor(self) -> Mask:
        """The objectives that are at their best on a whole face of the front. This counts only
        beyond three objectives, where the stops on a face are too sparse to serve."""
        n_obj = self.F.shape[1]
        return np.asarray((self.F <= AT_BEST).sum(0) > 2 * n_obj) & (n_obj > 3)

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
        stop, least, leaning = self._best_stops(aspirations)
        own, allowed = (contested(F) - aspirations).max(1), allowed[rows] + 1e-6
        # Far from the rim, the line has only passed between the links, and its blend holds its own.
        beaten = leaning <= own - lean(F.shape[1]) * F.sum(1) + allowed
        on_rim = np.where(np.abs(own - least) <= self.precision + allowed, beaten, least < own)
        # Where a floor cuts the front off, the nearest blend is the minimum already.
        on_floor = (F - aspirations).max(1) <= least.clip(0) + self.precision
        on_rim &= ~(on_floor & self._has_floor[aspirations.argmin(1)] & ~alone[rows])
        rows, stop, (ends, shares, *_) = rows[on_rim], stop[on_rim], self._stops
        nodes, parts = (part.reshape(len(weights), -1) for part in (blend.indices, blend.data))
        parts[rows] = 0
        nodes[rows, :2], parts[rows, :2] = ends[stop], shares[stop]
        return blend

    def _best_stops(self, aspirations: Floats) -> tuple[Indices, Floats, Floats]:
        """For each row: its stop, the least achievement, and the stop's own less its lean."""
        (*_, columns, leans), aspirations = self._stops, aspirations.astype(np.float32)
        stops, least = np.empty(len(aspirations), dtype=int), np.empty(len(aspirations))
        chunk = CHUNK_PAIRS // len(leans) + 1
        for start in range(0, len(aspirations), chunk):
            rows = slice(start, start + chunk)
            part = aspirations[rows].T[:, :, None]
            levels = columns[0] - part[0]
            for column, aspiration in zip(columns[1:], part[1:], strict=True):
                np.maximum(levels, column - aspiration, out=levels)
            least[rows] = lowest = levels.min(1)
            levels += (levels > lowest[:, None] + np.float32(self.precision)) * np.float32(10)
            stops[rows] = np.subtract(levels, leans, out=levels).argmin(1)
        return stops, least, (columns.T[stops] - aspirations).max(1) - leans[stops]

    @cached_property
    def _stops(self) -> tuple[Indices, Floats, Floats, Floats]:
        """The rim's nodes and points along its links: each one's two nodes, their shares, a
        column of its objectives, and its lean."""
        on_rim = self.mesh.on_rim | (self.F.min(0) == self.F).any(1)
        nodes, links = np.flatnonzero(on_rim), self.mesh.links[on_rim[self.mesh.links].all(1)]
        count = np.clip((MOST_STOPS - len(nodes)) // max(len(links), 1), 0, MOST_STOPS_PER_LINK)
        ends = np.concatenate([np.column_stack([nodes, nodes]), np.repeat(links, count, axis=0)])
        along = np.r_[0 * nodes, np.tile(np.arange(1, count + 1) / (count + 1), len(links))]
        shares = np.column_stack([1 - along, along])
        F = np.einsum("ke,kem->km", shares, self.F[ends])
        leans = (lean(F.shape[1]) * F.sum(1)).astype(np.float32)
        return ends, shares, contested(F).T.astype(np.float32, order="C"), leans

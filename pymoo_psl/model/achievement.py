"""The point of the front that weights ask for: the minimum of an achievement function.

Weights ``w`` set the aspirations ``r = 1 - w / max(w)`` for the scaled objectives, and their answer
has the least ``max_i (f_i - r_i)``. Where the line from ``r`` along (1, ..., 1) meets the front,
that is the meeting point. Where the line passes through a hole or beyond an edge, the minimum lies
on the front's rim. Unlike the point nearest to the line, it does not get worse with more weight.

The mesh only approximates the front, so where that is nearly flat, points far apart are as good as
equal. Among those within the mesh's precision of the minimum, a share of ``sum(f)`` is taken off
the achievement. That way the one next to the line wins. Three objectives have an exact method, in
`triangles.py`; beyond them, a triangulation would take too long.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.model.levels import AT_BEST
from pymoo_psl.model.mesh import Mesh
from pymoo_psl.model.stops import Stops, contested, lean
from pymoo_psl.model.weights import aspirations_for, positions_of

# A line meets the mesh if a blend comes within this share of a link of it.
MEETING = 0.1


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
        stops, allowed = self._stops, allowed[rows] + 1e-6
        own, bounds = ((contested(one) - aspirations).max(1) for one in (F, self.F[nearest[rows]]))
        stop, least, leaning = stops.best(aspirations, bounds)
        # Far from the rim, the line has only passed between the links, and its blend holds its own.
        beaten = leaning <= own - lean(F.shape[1]) * F.sum(1) + allowed
        beaten = np.where(np.abs(own - least) <= stops.precision + allowed, beaten, least < own)
        # Where a floor cuts the front off, the nearest blend is the minimum already.
        on_floor = (F - aspirations).max(1) <= least.clip(0) + stops.precision
        beaten &= ~(on_floor & self._has_floor[aspirations.argmin(1)] & ~alone[rows])
        rows, stop = rows[beaten], stop[beaten]
        nodes, parts = (part.reshape(len(weights), -1) for part in (blend.indices, blend.data))
        parts[rows] = 0
        nodes[rows, :2], parts[rows, :2] = stops.ends[stop], stops.shares[stop]
        return blend

    @cached_property
    def _stops(self) -> Stops:
        return Stops(self.mesh, self.F)

    @cached_property
    def _has_floor(self) -> Mask:
        """The objectives that are at their best on a whole face of the front, where the stops are
        too sparse to serve. A curve has no face."""
        n_obj = self.F.shape[1]
        return np.asarray((self.F <= AT_BEST).sum(0) > 2 * n_obj) & (n_obj > 2)

"""The weights' answers among three objectives: the exact minimum over one fixed surface."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import Delaunay

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.levels import weight_terms
from pymoo_psl.model.mesh import ROUNDING, Mesh
from pymoo_psl.model.rim import Rim, cells_of

# Two orthonormal directions in the plane of the positions.
PLANE = np.array([[1, -1, 0], [1, 1, -2]]).T / np.sqrt([2, 6])
# These enclose every position, so that nodes on one line have a triangulation too.
FRAME = 10.0 * np.array([[0, 2], [2, -1], [-2, -1]])
# A triangle with less area than this share of its longest side's square is a sliver.
LEAST_AREA = 0.05
# The rim must beat a meeting point by more than its levels are rounded.
MARGIN = 1e-6


class Triangles:
    """The nodes of a `mesh`, whose scaled objectives are `F`, its links, and those of its Delaunay
    triangles that have links for two sides (a sliver, for all three).

    The least level is where the weights' line meets a triangle, or else on the rim.
    """

    def __init__(self, mesh: Mesh, F: Floats) -> None:
        points = np.concatenate([mesh.positions @ PLANE, FRAME])
        self.F, self.delaunay, self.key = F, Delaunay(points), np.array([len(points), 1])
        corners = self.delaunay.simplices
        others = np.roll(corners, 1, axis=1)
        self.sides = np.sort(np.stack([corners, others], axis=2), axis=2) @ self.key
        self.links = np.sort(mesh.links, axis=1) @ self.key
        edges = points[corners] - points[others]
        wide = np.abs(np.linalg.det(edges[:, :2])) > 2 * LEAST_AREA * (edges**2).sum(2).max(1)
        self.kept = np.isin(self.sides, self.links).sum(1) >= 3 - wide

    @cached_property
    def _rim(self) -> Rim:
        """Each link and side, unless it lies between two triangles that slope as a front does."""
        first, second, third = self.F[self.delaunay.simplices[self.kept].T]
        normals, sides = np.cross(second - first, third - first), self.sides[self.kept]
        sloping = (normals * normals.sum(1, keepdims=True) > 0).all(1)
        inner, counts = np.unique(sides[sloping], return_counts=True)
        rim = np.setdiff1d(np.union1d(self.links, sides), inner[counts == 2])
        linked = np.isin(np.arange(len(self.F)), np.divmod(self.links, self.key[0]))
        return Rim(self.F, np.column_stack(np.divmod(rim, self.key[0])), linked)

    def features(self, weights: Floats) -> csr_array:
        """The (k, n_nodes) blend that answers each row of `weights`."""
        ratios = np.ascontiguousarray(weights.T)
        ratios = ratios / ratios.max(0)
        cells = cells_of(ratios)
        triangles, shares = self._meeting(-ratios.T @ PLANE, cells)
        nodes = self.delaunay.simplices.take(triangles, axis=0).T.clip(0, len(self.F) - 1)
        met = self.kept.take(triangles)
        # A stored solution's own weights give it back, unless they ask for an objective's best.
        stored = (shares.max(0) > 1 - ROUNDING) & (np.count_nonzero(ratios, axis=0) > 1)
        rows = np.flatnonzero(~stored & (~met | self._rim.is_near.take(cells)))
        if len(rows):
            ends, along, levels = self._rim.best(weight_terms(ratios[:, rows]), cells[rows])
            favourites = self.F[nodes[:, rows], ratios[:, rows].argmax(0)]
            own = np.where(met[rows], (shares[:, rows] * favourites).sum(0), np.inf)
            beaten = (levels < own - MARGIN) | (np.count_nonzero(ratios[:, rows], axis=0) == 1)
            rows, along = rows[beaten], along[beaten]
            nodes[:2, rows], shares[:, rows] = ends[beaten].T, [1 - along, along, 0 * along]
        shares *= shares > ROUNDING
        shares, starts = (shares / shares.sum(0)).T.ravel(), np.arange(0, nodes.size + 1, 3)
        return csr_array((shares, nodes.T.ravel(), starts), (len(weights), len(self.F)))

    def _meeting(self, points: Floats, cells: Indices) -> tuple[Indices, Floats]:
        """The triangle around each point of the plane, and its corners' shares, (3, k)."""
        # Each search walks on from the last one's triangle, so near points go together.
        order, found = np.argsort(cells.astype(np.int16), kind="stable"), np.empty_like(cells)
        found[order] = self.delaunay.find_simplex(points.take(order, axis=0))
        transform = self.delaunay.transform.take(found, axis=0)
        first, second = np.einsum("kij,kj->ik", transform[:, :2], points - transform[:, 2])
        return found, np.array([first, second, 1 - first - second])

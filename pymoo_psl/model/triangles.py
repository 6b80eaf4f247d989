"""The weights' answers among three objectives: the largest level on one fixed surface."""

from functools import cached_property

import numpy as np
from scipy.spatial import Delaunay

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.mesh import Mesh
from pymoo_psl.model.skeleton import EXACTLY, Skeleton
from pymoo_psl.model.weights import merits_of

# Two orthonormal directions in the plane of the weights that sum to one.
PLANE = np.array([[1, -1, 0], [1, 1, -2]]) / np.sqrt([[2], [6]])
# These enclose all such weights, so that nodes on one line have a triangulation too.
FRAME = 10.0 * np.array([[0, 2], [2, -1], [-2, -1]])
# A triangle with less area than this share of its longest side's square is a sliver.
LEAST_AREA = 0.05
# Searches for triangles go through a grid of this many cells per unit.
CELLS = 64


class Triangles:
    """The nodes of a `mesh`, whose scaled objectives are `F`, its links, and those Delaunay
    triangles of the nodes' weights that have links for two sides (a sliver, for all three).

    The largest level is in the triangle around the weights, or else on the rim.
    """

    def __init__(self, mesh: Mesh, F: Floats) -> None:
        merits = merits_of(F)
        self.F, self.totals, self.key = F, merits.sum(1), np.array([len(F) + len(FRAME), 1])
        self.delaunay = Delaunay(np.concatenate([merits @ PLANE.T / self.totals[:, None], FRAME]))
        self.corners = corners = self.delaunay.simplices.clip(0, len(F) - 1)
        others = np.roll(self.delaunay.simplices, 1, axis=1)
        self.sides = np.sort(np.stack([self.delaunay.simplices, others], axis=2), axis=2) @ self.key
        self.links = np.sort(mesh.links, axis=1) @ self.key
        edges = mesh.positions[corners] - mesh.positions[np.roll(corners, 1, axis=1)]
        areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
        wide = areas > LEAST_AREA * (edges**2).sum(2).max(1)
        self.kept = np.isin(self.sides, self.links).sum(1) >= 3 - wide

    @cached_property
    def _rim(self) -> Skeleton:
        """Each link and side, unless it lies between two triangles that slope as a front does."""
        first, second, third = self.F[self.corners[self.kept].T]
        normals, sides = np.cross(second - first, third - first), self.sides[self.kept]
        sloping = (normals * normals.sum(1, keepdims=True) > 0).all(1)
        inner, counts = np.unique(sides[sloping], return_counts=True)
        rim = np.setdiff1d(np.union1d(self.links, sides), inner[counts == 2])
        links = np.column_stack(np.divmod(rim, self.key[0]))
        apart = np.setdiff1d(np.arange(len(self.F)), self.corners[self.kept])
        return Skeleton(self.F, np.union1d(np.union1d(apart, links), self.F.argmin(0)), links)

    def blends(self, ratios: Floats) -> tuple[Indices, Floats]:
        """For each column of the weights' `ratios`, three nodes and their shares."""
        triangles, shares = self._around(PLANE @ ratios / ratios.sum(0))
        nodes = self.corners.take(triangles, axis=0).T
        missed = ~self.kept.take(triangles) | (triangles < 0)  # the search can fail among slivers
        # Shares of the corners' weights, as shares of the corners themselves.
        shares = np.where(missed, 1, shares) / self.totals.take(nodes)
        levels = 1 / (shares.sum(0) * ratios.sum(0))
        shares /= shares.sum(0)
        if missed.any():
            levels[missed] = self._rim.node_levels(ratios[:, missed])
        columns, ends, parts, reached = self._rim.reaching(ratios, levels)
        better = missed[columns] | (EXACTLY * reached > levels[columns])
        columns = columns[better]
        nodes[:2, columns], shares[:2, columns] = ends[:, better], parts[:, better]
        shares[2, columns] = 0
        return nodes, shares

    def _around(self, points: Floats) -> tuple[Indices, Floats]:
        """The triangle around each column of `points`, and its corners' shares."""
        # Each search walks on from the last one's triangle, so near points go together.
        row, column = (CELLS * (points + 1)).astype(np.int16)
        order, found = np.argsort(2 * CELLS * row + column, kind="stable"), np.empty(len(row), int)
        found[order] = self.delaunay.find_simplex(points.take(order, axis=1).T)
        transform = self.delaunay.transform.take(found, axis=0)
        first, second = np.einsum("kij,kj->ik", transform[:, :2], points.T - transform[:, 2])
        return found, np.array([first, second, 1 - first - second])

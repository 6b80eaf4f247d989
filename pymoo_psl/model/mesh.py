"""The nodes of a front with their links, and the blends of them that lie at given positions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices, Mask

# A later pick must point this well (as a cosine) at what is left to cover. A position far past
# the front's edge would otherwise be chased across the notches of that edge.
LEAST_ALIGNMENT = 0.25
# Rounding must not move an answer off its node, which may sit exactly on a limit.
ROUNDING = 1e-9
# A node is on an edge if the mean of the unit vectors along its links is this long.
LEAST_LEAN = 0.2
# Rows per pass, which keeps the temporaries in the processor's cache.
CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Mesh:
    """Nodes at `positions` (n, m), and the `links` (pairs of nodes) that may be blended.

    The features of a position are non-negative, sum to one, and are non-zero only at the nearest
    node and at nodes linked to it. Where a link is missing, as across a hole in the front, the
    answer stays on the nearer side.
    """

    positions: Floats
    links: Indices

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.positions, leafsize=8)

    @cached_property
    def _stars(self) -> tuple[Indices, Floats, Floats]:
        """Per node, padded with itself: linked nodes, unit vectors to them, and their distances."""
        n_nodes = len(self.positions)
        start, end = np.concatenate([self.links, self.links[:, ::-1]]).T
        order = np.argsort(start, kind="stable")
        start, end = start[order], end[order]
        slot = np.arange(len(start)) - np.searchsorted(start, start)
        linked = np.repeat(np.arange(n_nodes)[:, None], slot.max(initial=0) + 1, axis=1)
        linked[start, slot] = end
        edges = self.positions[linked] - self.positions[:, None]
        lengths = np.sqrt(np.einsum("ndm,ndm->nd", edges, edges))
        return linked, edges / np.maximum(lengths, 1e-300)[..., None], lengths

    @property
    def linked(self) -> Indices:
        """Each node's linked nodes, padded with itself."""
        return self._stars[0]

    @cached_property
    def reach(self) -> Floats:
        """Each node's longest link, zero if it has none."""
        return self._stars[2].max(1)

    @property
    def on_edge(self) -> Mask:
        """The nodes whose links lean to one side, or that have none."""
        _, units, lengths = self._stars
        lean = np.linalg.norm(units.sum(1), axis=1) / np.count_nonzero(lengths, axis=1).clip(1)
        return (lean > LEAST_LEAN) | (self.reach == 0)

    def blended(self, values: Floats, positions: Floats, nearest: Indices | None = None) -> Floats:
        """The nodes' `values` at many positions, in chunks that bound the memory."""
        blends = np.empty((len(positions), values.shape[1]))
        for start in range(0, len(positions), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            nodes = None if nearest is None else nearest[rows]
            blends[rows] = self.features(positions[rows], nodes) @ values
        return blends

    def features(
        self, positions: Floats, nearest: Indices | None = None, extra_picks: int = 0
    ) -> csr_array:
        """The (k, n_nodes) blend that comes closest to each position.

        From the nearest node it goes along the link that best points at the position, then along
        the one that best points at what is left, and so on (matching pursuit).
        """
        linked, units, lengths = self._stars
        k, n_obj = positions.shape
        if nearest is None:
            nearest = self.tree.query(positions)[1]
        n_picks = 1 if n_obj == 2 else n_obj + 1 + extra_picks
        columns = np.empty((k, n_picks + 1), dtype=np.int32)
        shares = np.empty((k, n_picks + 1))
        left = positions - self.positions.take(nearest, axis=0)
        star, first_slot = units.take(nearest, axis=0), nearest * linked.shape[1]
        unspent = np.ones(k)
        for pick in range(n_picks):
            slot = first_slot + np.einsum("kdm,km->kd", star, left).argmax(1)
            unit, length = units.reshape(-1, n_obj).take(slot, axis=0), lengths.take(slot)
            along = np.einsum("km,km->k", unit, left)
            least = ROUNDING * length
            if pick:
                least += LEAST_ALIGNMENT * np.sqrt(np.einsum("km,km->k", left, left))
            share = np.minimum(along / np.maximum(length, 1e-300), unspent) * (along > least)
            left -= (share * length)[:, None] * unit
            unspent -= share
            columns[:, pick], shares[:, pick] = linked.take(slot), share
        columns[:, -1], shares[:, -1] = nearest, unspent
        starts = np.arange(0, shares.size + 1, n_picks + 1, dtype=np.int32)
        return csr_array((shares.ravel(), columns.ravel(), starts), (k, len(self.positions)))


def neighbouring_pairs(positions: Floats) -> Indices:
    """Pairs (i < j) of near nodes with no third node between them: the links worth checking."""
    n_nodes, n_obj = positions.shape
    if n_nodes < 2:
        return np.empty((0, 2), dtype=int)
    if n_obj == 2:
        order = np.argsort(positions[:, 0])
        return np.sort(np.column_stack([order[:-1], order[1:]]), axis=1)
    count = min(n_nodes - 1, 6 + 2 * n_obj)
    near = KDTree(positions).query(positions, count + 1)[1][:, 1:]
    edges = positions[near] - positions[:, None]
    products = edges @ edges.transpose(0, 2, 1)
    # Gabriel's rule: another node lies inside the sphere that has the pair as its diameter.
    between = products > 1.1 * np.einsum("nii->ni", products)[:, None, :]
    node, rank = np.nonzero(~between.any(2))
    other = near[node, rank]
    keys = np.unique((np.minimum(node, other) * n_nodes + np.maximum(node, other))[node != other])
    return np.column_stack(np.divmod(keys, n_nodes))

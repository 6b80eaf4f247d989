"""The mesh under construction: its nodes, and the links between them that were checked."""

from dataclasses import dataclass, replace

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.data import NOISE_ALLOWANCE
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.model.mesh import Mesh, neighbouring_pairs
from pymoo_psl.model.spread import row_keys

# One midpoint cannot vouch for a link longer than this on a curve; more with each dimension.
LONGEST_LINK = 0.2
# How far a midpoint may fall outside the box of its ends, as a share of their distance.
MIDPOINT_SLACK = 0.15
# Nodes closer than this share of the spacing add nothing.
LEAST_SEPARATION = 0.125
# At a seam, the variables change this many times as fast along the front as they usually do.
SEAM_LEAP = 2.5
# With more objectives than this, nodes are too sparse to lie on a lattice or to bridge gaps, and
# lying far from all of them says nothing.
MOST_LATTICE_OBJECTIVES = 3


@dataclass(frozen=True, eq=False)
class Front:
    """`pairs` are the links whose midpoints were evaluated, and `holds` says which passed."""

    nodes: Points
    pairs: Indices
    holds: Mask
    #: Per pair and output, the midpoint error: by how much it exceeded the mean of the ends.
    errors: Floats
    #: How many midpoints were evaluated, and how many of those were feasible.
    n_checked: int = 0
    n_feasible: int = 0

    @classmethod
    def of(cls, nodes: Points) -> "Front":
        return cls(nodes, np.empty((0, 2), dtype=int), np.empty(0, dtype=bool), nodes.Y[:0])

    @property
    def links(self) -> Indices:
        return self.pairs[self.holds]

    @property
    def feasible_share(self) -> float:
        """Of the midpoints that were evaluated."""
        return self.n_feasible / self.n_checked if self.n_checked else 1.0

    def mesh(self, scale: Scale) -> Mesh:
        return Mesh(scale.positions(self.nodes.F), self.links)

    def only(self, kept: Mask) -> "Front":
        whole = np.flatnonzero(kept[self.pairs].all(1))
        pairs = (np.cumsum(kept) - 1)[self.pairs[whole]]
        return self._with(self.nodes[kept], whole, pairs)

    def _with(self, nodes: Points, kept: Mask | Indices, pairs: Indices) -> "Front":
        """Other nodes, and only the verdicts that are `kept`, which are about `pairs`."""
        return replace(
            self, nodes=nodes, pairs=pairs, holds=self.holds[kept], errors=self.errors[kept]
        )

    def _lengths(self, pairs: Indices, scale: Scale) -> Floats:
        positions = scale.positions(self.nodes.F)
        return np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1)

    def largest_at_nodes(self, pairs: Indices, values: Floats) -> Floats:
        largest = np.zeros((len(self.nodes), *values.shape[1:]))
        np.maximum.at(largest, pairs[:, 0], values)
        np.maximum.at(largest, pairs[:, 1], values)
        return largest

    def unchecked_pairs(self, scale: Scale, bridging: bool) -> Indices:
        """Neighbours that may be linked, the longest (which add the most) first. Only `bridging`
        takes those too far apart for one link."""
        pairs = neighbouring_pairs(scale.positions(self.nodes.F))
        key = np.array([len(self.nodes), 1])
        pairs = pairs[~np.isin(pairs @ key, self.pairs @ key)]
        pairs = pairs[np.argsort(-self._lengths(pairs, scale))]
        return pairs if bridging else pairs[~self.too_long(pairs, scale)]

    def too_long(self, pairs: Indices, scale: Scale) -> Mask:
        return self._lengths(pairs, scale) > LONGEST_LINK * (self.nodes.n_obj - 1) ** 0.75

    def midpoints(self, pairs: Indices) -> Floats:
        return 0.5 * (self.nodes.Z[pairs[:, 0]] + self.nodes.Z[pairs[:, 1]])

    def with_checked(self, pairs: Indices, Y: Floats, scale: Scale, noise: Floats) -> "Front":
        """Add the verdicts on `pairs`, whose midpoints have the outputs `Y`.

        A good midpoint of a pair that is too long becomes a node, to be linked in its turn.
        """
        m = self.nodes.n_obj
        one, other = self.nodes.Y[pairs[:, 0]], self.nodes.Y[pairs[:, 1]]
        errors = np.nan_to_num(Y - 0.5 * (one + other))
        F = scale(Y[:, :m] - NOISE_ALLOWANCE * noise[:m])
        slack = MIDPOINT_SLACK * self._lengths(pairs, scale)[:, None]
        holds = np.asarray((scale(np.maximum(one, other)[:, :m]) + slack >= F).all(1))
        if Y.shape[1] > m:
            holds &= (_peak(one[:, m:], other[:, m:], _safety(m) * errors[:, m:]) <= 0).all(1)
        if not noise[:m].max() > 1e-6 * scale.range.min():
            rivals = np.concatenate([scale(self.nodes.F), F[holds] - 1e-12])
            holds[holds] = non_dominated(rivals, keep_equals=True)[len(self.nodes) :]
        # A midpoint that lies next to one end says little about the rest of a long pair.
        long, middle = self.too_long(pairs, scale), scale.positions(Y[:, :m])
        for end in (one, other):
            distance = np.linalg.norm(middle - scale.positions(end[:, :m]), axis=1)
            holds &= ~long | (distance < (1 - MIDPOINT_SLACK / 3) * self._lengths(pairs, scale))
        bridges = holds & long
        return Front(
            self.nodes.joined(Points(self.midpoints(pairs[bridges]), Y[bridges], m)),
            np.concatenate([self.pairs, pairs[~bridges]]),
            np.concatenate([self.holds, holds[~bridges]]),
            np.concatenate([self.errors, errors[~bridges]]),
            self.n_checked + len(Y),
            self.n_feasible + int(Points(Y, Y, m).feasible.sum()),
        )

    def deviations(self, scale: Scale) -> Floats:
        """How far the middle of each link strays from the straight line between its ends."""
        errors = self.errors[self.holds, : self.nodes.n_obj] / scale.range
        along = np.subtract(*scale(self.nodes.F)[self.links.T])
        errors -= along * ((errors * along).sum(1) / (along**2).sum(1).clip(1e-300))[:, None]
        return np.abs(errors).max(1)

    def mended(self, nodes: Points, replaced: Indices, scale: Scale, separation: float) -> "Front":
        """Without the pairs `replaced`, and with those of `nodes` that are not there yet."""
        nodes = nodes[distinct(scale(nodes.F), separation)]
        nodes = nodes[self.mesh(scale).tree.query(scale.positions(nodes.F))[0] > separation]
        kept = np.delete(np.arange(len(self.pairs)), replaced)
        return self._with(self.nodes.joined(nodes), kept, self.pairs[kept])

    def across_seams(self, scale: Scale) -> Indices:
        """Per node, a neighbour on the front whose variables are far off, or else -1.

        There two branches of solutions meet, and either may be the better one nearby.
        """
        Z, pairs = self.nodes.Z, self.pairs
        leaps = np.linalg.norm(Z[pairs[:, 0]] - Z[pairs[:, 1]], axis=1)
        leaps /= self._lengths(pairs, scale) + 1e-12
        order = np.argsort(leaps)
        ends = pairs[order[leaps[order] > SEAM_LEAP * np.median(leaps)]]
        across = np.full(len(Z), -1)
        across[ends.ravel()] = ends[:, ::-1].ravel()
        return across

    def margins(self, scale: Scale, spacing: float) -> Floats:
        """Per node, how far inside each constraint nodes `spacing` apart must be for the straight
        links between them to stay feasible."""
        m, lengths = self.nodes.n_obj, self._lengths(self.pairs, scale)
        if not len(lengths) or not self.nodes.C.shape[1]:
            return np.zeros_like(self.nodes.C)
        usual = np.median(lengths)
        # Far longer pairs span holes; far shorter ones show only rounding.
        typical = (lengths < 2 * usual) & (lengths > 0.2 * usual)
        bends = self.errors[typical, m:] / lengths[typical, None] ** 2
        return 2 * _safety(m) * spacing**2 * self.largest_at_nodes(self.pairs[typical], bends)

    def halved(self, scale: Scale, most: int | None = None) -> "Front":
        """Make a node of the middle of the `most` longest links, in the place of the link."""
        split = np.flatnonzero(self.holds)[np.argsort(-self._lengths(self.links, scale))[:most]]
        ends, others = self.pairs[split], np.delete(np.arange(len(self.pairs)), split)
        Y = self.nodes.Y[ends].mean(1) + self.errors[split]
        nodes = self.nodes.joined(Points(self.midpoints(ends), Y, self.nodes.n_obj))
        return self._with(nodes, others, self.pairs[others])

    def table(self, scale: Scale) -> tuple[Points, Indices]:
        """The nodes and links of the finished mesh. On a curve, middles become nodes too."""
        if self.nodes.n_obj > 2:
            return self.nodes, self.links
        order = np.argsort(-self._lengths(self.links, scale))
        middles = len(self.nodes) + np.arange(len(order))
        halves = np.column_stack([self.links[order].T.ravel(), np.tile(middles, 2)])
        return self.halved(scale).nodes, halves


def distinct(F: Floats, separation: float) -> Indices:
    """One row from each cell of a grid over scaled objectives: the one with the least sum."""
    order = np.argsort(F @ np.ones(F.shape[1]))
    cells = row_keys(np.floor(F[order] / separation).astype(np.int64))
    return order[np.unique(cells, return_index=True)[1]]


def links_per_node(n_obj: int) -> float:
    """About how many pairs each node adds to be checked."""
    return min(1.0 + 1.6 * (n_obj - 2), 12)


def _safety(n_obj: int) -> float:
    """A blend of several links bends more than the middle of one."""
    return 1.1 if n_obj == 2 else 1.6


def _peak(one: Floats, other: Floats, error: Floats) -> Floats:
    """The largest value between the ends of the parabola that rises `error` above their chord."""
    error = np.maximum(error, 1e-300)
    with np.errstate(over="ignore"):
        t = np.clip(0.5 + (other - one) / (8 * error), 0, 1)
    return one + t * (other - one) + 4 * error * t * (1 - t)

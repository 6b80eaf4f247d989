"""The mesh under construction: its nodes, and the links between them that were checked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.tuning import (
    CLEAR_LEAD,
    LEAST_SEPARATION,
    LONGEST_LINK,
    MIDPOINT_SLACK,
    NOISE_ALLOWANCE,
    PRECISION,
)
from pymoo_psl.model.mesh import Mesh, neighbouring_pairs
from pymoo_psl.model.spread import row_keys


@dataclass(frozen=True, eq=False)
class Front:
    """`pairs` of nodes had their `middles` evaluated, and `holds` says which may be blended."""

    nodes: Points
    pairs: Indices
    middles: Points
    holds: Mask

    @classmethod
    def of(cls, nodes: Points, links: Indices | None = None) -> "Front":
        """With no links, or with straight `links` that were checked elsewhere."""
        links = np.empty((0, 2), dtype=int) if links is None else links
        middles = Points(nodes.Z[links].mean(1), nodes.Y[links].mean(1), nodes.n_obj)
        return cls(nodes, links, middles, np.ones(len(links), dtype=bool))

    @cached_property
    def links(self) -> Indices:
        return self.pairs[self.holds]

    @property
    def errors(self) -> Floats:
        """Per pair and output, by how much the middle exceeds the mean of the ends."""
        return np.nan_to_num(self.middles.Y - self.nodes.Y[self.pairs].mean(1))

    @property
    def feasible_share(self) -> float:
        """Of the middles. Those that failed are not feasible."""
        return float(self.middles.feasible.mean()) if len(self.middles) else 1.0

    def mesh(self, scale: Scale) -> Mesh:
        return Mesh(scale.positions(self.nodes.F), self.links)

    def only(self, kept: Mask) -> "Front":
        whole = np.flatnonzero(kept[self.pairs].all(1))
        pairs = (np.cumsum(kept) - 1)[self.pairs[whole]]
        return Front(self.nodes[kept], pairs, self.middles[whole], self.holds[whole])

    def lengths(self, pairs: Indices, scale: Scale) -> Floats:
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
        pairs = pairs[np.argsort(-self.lengths(pairs, scale))]
        return pairs if bridging else pairs[~self._too_long(self.lengths(pairs, scale))]

    def _too_long(self, lengths: Floats) -> Mask:
        return lengths > LONGEST_LINK * (self.nodes.n_obj - 1) ** 0.75

    def with_checked(self, pairs: Indices, middles: Points, scale: Scale, noise: Floats) -> "Front":
        """Add the verdicts on `pairs`. A middle must be feasible, between its ends, and on the
        front. A good one of a pair that is too long becomes a node, to be linked in its turn."""
        m, lengths = self.nodes.n_obj, self.lengths(pairs, scale)
        one, other = self.nodes.Y[pairs[:, 0]], self.nodes.Y[pairs[:, 1]]
        F = scale(middles.F - NOISE_ALLOWANCE * noise[:m])
        beyond = np.abs(middles.Y - 0.5 * (one + other)) - 0.5 * np.abs(one - other)
        beyond = (beyond - NOISE_ALLOWANCE * noise)[:, :m] / scale.range
        holds = (beyond <= MIDPOINT_SLACK * lengths[:, None]).all(1) & middles.feasible
        if middles.C.shape[1]:
            errors = _safety(m) * np.nan_to_num(middles.Y - 0.5 * (one + other))[:, m:]
            holds &= (_peak(one[:, m:], other[:, m:], errors) <= 0).all(1)
        if (noise[:m] <= PRECISION * scale.range).all():
            rivals = np.concatenate([scale(self.nodes.F), F[holds] - PRECISION**2])
            holds[holds] = non_dominated(rivals, keep_equals=True)[len(self.nodes) :]
        bridges = holds & self._too_long(lengths)
        return Front(
            self.nodes.joined(middles[bridges]),
            np.concatenate([self.pairs, pairs[~bridges]]),
            self.middles.joined(middles[~bridges]),
            np.concatenate([self.holds, holds[~bridges]]),
        )

    def deviations(self, scale: Scale) -> Floats:
        """How far the middle of each link strays from the straight line between its ends."""
        errors = self.errors[self.holds, : self.nodes.n_obj] / scale.range
        along = np.subtract(*scale(self.nodes.F)[self.links.T])
        errors -= along * ((errors * along).sum(1) / (along**2).sum(1).clip(1e-300))[:, None]
        return np.abs(errors).max(1)

    def margins(self, scale: Scale, spacing: float) -> Floats:
        """Per node, how far inside each constraint nodes `spacing` apart must be for the straight
        links between them to stay feasible."""
        m, lengths = self.nodes.n_obj, self.lengths(self.pairs, scale)
        if not len(lengths) or not self.nodes.C.shape[1]:
            return np.zeros_like(self.nodes.C)
        usual = np.median(lengths)
        # Far longer pairs span holes; far shorter ones show only rounding.
        typical = (lengths < 2 * usual) & (lengths > LEAST_SEPARATION * usual)
        bends = self.errors[typical, m:] / lengths[typical, None] ** 2
        return 2 * _safety(m) * spacing**2 * self.largest_at_nodes(self.pairs[typical], bends)

    def with_nodes(self, nodes: Points, scale: Scale) -> "Front":
        """With more nodes, and without the pairs that those now lie between."""
        nodes, key = self.nodes.joined(nodes), np.array([len(self.nodes) + len(nodes), 1])
        kept = np.isin(self.pairs @ key, neighbouring_pairs(scale.positions(nodes.F)) @ key)
        return Front(nodes, self.pairs[kept], self.middles[kept], self.holds[kept])

    def halved(self, scale: Scale, most: int) -> "Front":
        """Make a node of the middle of up to `most` links, those that span the largest boxes."""
        sides = np.abs(np.subtract(*scale(self.nodes.F)[self.links.T]))
        boxes = (sides + CLEAR_LEAD * sides.sum(1, keepdims=True)).prod(1)
        largest = np.argsort(-boxes)[: min(most, (boxes >= boxes.mean() / 2).sum())]
        split = np.flatnonzero(self.holds)[largest]
        others = np.delete(np.arange(len(self.pairs)), split)
        nodes = self.nodes.joined(self.middles[split])
        return Front(nodes, self.pairs[others], self.middles[others], self.holds[others])

    def table(self, scale: Scale) -> tuple[Points, Indices]:
        """The nodes and links of the finished mesh. On a curve, middles become nodes too."""
        if self.nodes.n_obj > 2:
            return self.nodes, self.links
        middles = len(self.nodes) + np.arange(len(self.links))
        halves = np.column_stack([self.links.T.ravel(), np.tile(middles, 2)])
        return self.nodes.joined(self.middles[self.holds]), halves


def distinct(F: Floats, separation: float) -> Indices:
    """One row from each cell of a grid over scaled objectives: the one with the least sum."""
    order = np.argsort(F @ np.ones(F.shape[1]))
    cells = row_keys(np.floor(F[order] / separation).astype(np.int64))
    return order[np.unique(cells, return_index=True)[1]]


def links_per_node(n_obj: int) -> float:
    """About how many pairs each node adds to be checked."""
    return min(2 * n_obj - 3, 12)


def _safety(n_obj: int) -> float:
    """A blend of several links bends more than the middle of one."""
    return 1.1 if n_obj == 2 else 1.6


def _peak(one: Floats, other: Floats, error: Floats) -> Floats:
    """The largest value between the ends of the parabola that rises `error` above their chord."""
    error = np.maximum(error, 1e-300)
    with np.errstate(over="ignore"):
        t = np.clip(0.5 + (other - one) / (8 * error), 0, 1)
    return one + t * (other - one) + 4 * error * t * (1 - t)

"""The hypervolume that an uncertain row is expected to add to a front."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats, Indices

# With many objectives, only so many of the largest boxes count.
MOST_BOXES = 1200
# The logistic distribution of this scale has a normal one's mean excess over its centre.
LOGISTIC_SCALE = 0.5756
# Stands for minus infinity among scaled objectives.
FAR_BELOW = -1e9


@dataclass(frozen=True, eq=False)
class Region:
    """Disjoint boxes of objectives, which are scaled to about [0, 1] over the front."""

    lower: Floats
    upper: Floats

    @classmethod
    def undominated(cls, F: Floats, floor: Floats, reference: Floats) -> "Region":
        """What the non-dominated rows `F` leave open between `floor` and `reference`."""
        F = F[(reference > F).all(1)]
        levels = np.vstack([np.maximum(floor, FAR_BELOW), np.sort(F, axis=0), reference])
        lower, upper = (np.take_along_axis(levels, ranks, 0) for ranks in _open_ranks(F))
        sizes = (upper - np.maximum(lower, np.minimum(upper, 0) - 0.1)).prod(1)
        largest = np.argsort(-sizes)[: min(MOST_BOXES, np.count_nonzero(sizes > 0))]
        return cls(lower[largest], upper[largest])

    def split(self, point: Floats) -> tuple["Region", "Region"]:
        """The part that `point` leaves open, and the part that it dominates."""
        cut = (self.upper > point).all(1)
        lower, upper = self.lower[cut], self.upper[cut]
        corner = np.maximum(lower, point)
        # Piece j is below the corner in objective j, and above it in all before that.
        before, own = np.tri(len(point), k=-1, dtype=bool), np.eye(len(point), dtype=bool)
        lows = np.where(before, corner[:, None], lower[:, None])[corner > lower]
        highs = np.where(own, corner[:, None], upper[:, None])[corner > lower]
        left = Region(np.vstack([self.lower[~cut], lows]), np.vstack([self.upper[~cut], highs]))
        return left, Region(corner, upper)

    @cached_property
    def _levels(self) -> list[tuple[Floats, Indices]]:
        return [np.unique(c, return_inverse=True) for c in np.vstack([self.lower, self.upper]).T]

    def expected_gain(self, mean: Floats, error: Floats) -> Floats:
        """Per row of independent objectives, the volume that it is expected to dominate here.

        They are taken to be logistic: that is quicker than normal, and the longer tails still rank
        rows that are far behind.
        """
        k, scales = len(self.lower), (LOGISTIC_SCALE * error.T).clip(1e-7, 1e3).astype(np.float32)
        means, gain = mean.T.clip(-1e3, 1e6).astype(np.float32), np.float32(1)
        for (levels, at), centre, scale in zip(self._levels, means, scales, strict=True):
            # How far each row is expected to be below each level.
            lead = levels.astype(np.float32)[:, None] - centre
            below = np.abs(lead)
            below *= -1 / scale
            below = np.log1p(np.exp(np.maximum(below, -60, out=below), out=below), out=below)
            below *= scale
            below += np.maximum(lead, 0, out=lead)
            gain = gain * (below[at[k:]] - below[at[:k]])
        return np.asarray(np.sum(gain, axis=0), dtype=float).clip(0)


def _open_ranks(F: Floats) -> tuple[Indices, Indices]:
    """The lower and upper corners of the boxes that `F` leaves open, as ranks from 0 to k + 1.

    After Lacour, Klamroth and Fonseca, "A Box Decomposition Algorithm to Compute the Hypervolume
    Indicator" (2017).
    """
    k, m = F.shape
    if m == 2:
        step = np.arange(k + 1)
        return np.column_stack([step, 0 * step]), np.column_stack([step + 1, k + 1 - step])
    # Row j of a corner is the point that stops it in objective j.
    ranks, own = 1 + F.argsort(0).argsort(0), np.eye(m, dtype=bool)
    corners, closed = (k + 1) * own[None].astype(np.int16), []
    for point in ranks[ranks[:, 0].argsort()]:
        cut = (corners.diagonal(axis1=1, axis2=2) > point).all(1)
        old = corners[cut]
        corner, objective = np.nonzero((old * ~own).max(1) < point)
        new = old[corner]
        new[np.arange(len(new)), objective] = point
        closed.append(new[objective == 0])  # later points are all behind these
        corners = np.concatenate([corners[~cut], new[objective > 0]])
    corners = np.concatenate([corners, *closed])
    return np.triu(corners, 1).max(1), corners.diagonal(axis1=1, axis2=2)

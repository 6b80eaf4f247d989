"""The largest level on nodes and straight links, among any number of objectives.

Objectives run along the first axis of every array here.
"""

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.model.weights import AT_BEST, merits_of

# The index knows so many heights of each merit.
HEIGHTS = 128
# Pairs of weights and a node per pass, which keeps them in the processor's cache.
CHUNK_PAIRS = 2**17
# Rounding explains these factors between levels, in single and in double precision.
ROUGHLY, EXACTLY = 1 - 1e-6, 1 - 1e-14


class Skeleton:
    """*Pieces* of a front with the scaled objectives `F`: its `nodes`, and its `links`.

    Given a level to reach, an index of bits lists the few pieces that are high enough in every
    merit, and only those are solved.
    """

    def __init__(self, F: Floats, nodes: Indices, links: Indices) -> None:
        self.ends = np.concatenate([np.column_stack([nodes, nodes]), links]).T
        one, other = F.T[:, self.ends[0]], F.T[:, self.ends[1]]
        at_best = np.maximum(one, other) <= AT_BEST
        self.starts = np.where(at_best, np.inf, merits_of(one))
        self.slopes = np.where(at_best, 0, merits_of(other) - merits_of(one))
        self.nodes = self.starts[:, : len(nodes)].astype(np.float32, order="C")
        tops = self.starts + self.slopes.clip(0)
        self.heights = np.sort(tops, axis=1)[:, :: 1 + tops.shape[1] // HEIGHTS]
        #: Per objective: a bit for each piece, and then for each that exceeds each height.
        self.index = [
            np.packbits(top > np.append(0, heights)[:, None], axis=1)
            for top, heights in zip(tops, self.heights, strict=True)
        ]

    def blends(self, ratios: Floats) -> tuple[Indices, Floats]:
        """For each column of the weights' `ratios`, two nodes and their shares."""
        return self.reaching(ratios, self.node_levels(ratios))[1:3]

    def node_levels(self, ratios: Floats) -> Floats:
        """The level of the best node."""
        count, best = 1 + ratios.shape[1] * self.nodes.shape[1] // CHUNK_PAIRS, []
        for factors in np.array_split((1 / ratios[..., None]).astype(np.float32), count, axis=1):
            levels = factors[0] * self.nodes[0]
            for factor, merits in zip(factors[1:], self.nodes[1:], strict=True):
                np.minimum(levels, factor * merits, out=levels)
            best.append(levels.max(1))
        return np.concatenate(best)

    def reaching(self, ratios: Floats, levels: Floats) -> tuple[Indices, Indices, Floats, Floats]:
        """The columns of `ratios` whose `levels` a piece reaches, and for each of those the best
        piece's two nodes, their shares and its level."""
        needed = ROUGHLY * ratios * levels
        column, piece = self._listed(needed)
        starts, slopes = self.starts.take(piece, axis=1), self.slopes.take(piece, axis=1)
        kept = np.flatnonzero(is_reached(starts, slopes, needed.take(column, axis=1)))
        column, piece, ratios = column[kept], piece[kept], ratios.take(column[kept], axis=1)
        starts, slopes = starts.take(kept, axis=1) / ratios, slopes.take(kept, axis=1) / ratios
        along = _summits(starts, slopes)
        least, second = _two_least(starts + along * slopes)
        # Among equal levels, as of a count, the second least term decides.
        best = np.flatnonzero(_are_largest(second * _are_largest(least, column), column))
        best = best[np.diff(column[best], prepend=-1) > 0]
        shares = np.stack([1 - along[best], along[best]])
        return column[best], self.ends.take(piece[best], axis=1), shares, least[best]

    def _listed(self, needed: Floats) -> tuple[Indices, Indices]:
        """Pairs of a column and a piece that is about as high as it needs in each merit."""
        bits = np.full((needed.shape[1], self.index[0].shape[1]), 255, dtype=np.uint8)
        for table, heights, merit in zip(self.index, self.heights, needed, strict=True):
            bits &= table.take(heights.searchsorted(merit), axis=0)
        full = np.flatnonzero(bits != 0)
        listed = np.flatnonzero(np.unpackbits(bits.take(full)).view(bool))
        column, byte = np.divmod(full, bits.shape[1])
        return column.take(listed >> 3), 8 * byte.take(listed >> 3) + (listed & 7)


def is_reached(starts: Floats, slopes: Floats, needed: Floats) -> Mask:
    """Whether each straight piece has a point that is as high as `needed` in every row."""
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (needed - starts) / (slopes + 0.0)  # the sum turns -0 into 0
    first = np.fmax.reduce(np.where(slopes >= 0, along, 0), initial=0)
    return np.asarray(first <= np.where(slopes < 0, along, 1).min(0, initial=1))


def _summits(starts: Floats, slopes: Floats) -> Floats:
    """How far along each piece its least term is largest: where the last of the rising terms has
    overtaken a falling one."""
    along, falling = np.zeros(starts.shape[1]), slopes < 0
    for start, slope in zip(starts, slopes, strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = np.where(falling, (starts - start) / (slope - slopes), 1)
        np.maximum(along, np.where(slope > 0, crossings.min(0), 0), out=along)
    return np.minimum(along, 1)


def _two_least(terms: Floats) -> tuple[Floats, Floats]:
    least, second = np.full((2, terms.shape[1]), 1e300)
    for term in terms:
        least, second = np.minimum(least, term), np.minimum(second, np.maximum(least, term))
    return least, second


def _are_largest(values: Floats, groups: Indices) -> Mask:
    """Within each run of equal `groups`."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    largest = np.maximum.reduceat(values, starts).repeat(np.diff(starts, append=len(values)))
    return values >= EXACTLY * largest

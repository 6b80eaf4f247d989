"""The least level along the rim of a front of three objectives."""

from itertools import combinations

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.model.levels import AT_BEST, point_terms, stretched

# Links are cut into pieces this short, along which the terms count as straight.
PIECE = 0.025
# For each favourite objective, the other two ratios fall into a grid of this many cells a side.
CELLS = 64


def cells_of(ratios: Floats) -> Indices:
    """The cell of each column of the weights' ratios to the largest."""
    favourite = (ratios[0] < 1) * (1 + (ratios[1] < 1))
    steps = np.minimum(ratios * CELLS, CELLS - 1).astype(int)
    row = np.where(favourite == 0, steps[1], steps[0])
    return (favourite * CELLS + row) * CELLS + np.where(favourite == 2, steps[1], steps[2])


class Rim:
    """Pieces of the rim's `links`, and each node as a piece without length. The nodes have the
    scaled objectives `F`, and those that are `linked` lie on a link or within the surface.

    Each cell lists the few pieces that can have the least level somewhere in it.
    """

    def __init__(self, F: Floats, links: Indices, linked: Mask) -> None:
        counts = np.ceil(np.abs(np.subtract(*F[links.T])).max(1) / PIECE).astype(int)
        link, piece = np.repeat(np.arange(len(links)), counts), _runs(0 * counts, counts)
        self.ends = np.concatenate([np.arange(len(F)).repeat(2).reshape(-1, 2), links[link]])
        self.first = np.r_[np.zeros(len(F)), piece / counts[link]]
        self.length = np.r_[np.zeros(len(F)), 1 / counts[link]]
        one, other = F[self.ends.T].transpose(0, 2, 1)
        start, end = (
            point_terms(one + along * (other - one), np.maximum(one, other) > AT_BEST)
            for along in (self.first, self.first + self.length)
        )
        self.lines = np.concatenate([start, end - start])
        self.rough_lines = self.lines.astype(np.float32)
        cell, listed = _rivals(np.minimum(start, end), np.maximum(start, end))
        needed = np.r_[~linked | (F <= AT_BEST).any(1), np.ones(len(link), dtype=bool)][listed]
        #: The cells in which the rim may beat the surface.
        self.is_near = np.bincount(cell, needed) > 0
        needed |= ~self.is_near[cell]
        self.listed, self.counts = listed[needed], np.bincount(cell[needed])
        self.offsets = self.counts.cumsum() - self.counts

    def best(self, terms: Floats, cells: Indices) -> tuple[Indices, Floats, Floats]:
        """For each column of the weights' `terms`: two nodes, the second's share, and the level."""
        counts = self.counts.take(cells)
        pieces, starts = self.listed.take(_runs(self.offsets[cells], counts)), _starts(counts)
        lines = self.rough_lines.take(pieces, axis=1)
        levels = _crossings(lines, terms.astype(np.float32).repeat(counts, axis=1))[1].min(0)
        ties = np.flatnonzero(levels == np.minimum.reduceat(levels, starts).repeat(counts))
        piece = pieces[ties[ties.searchsorted(starts)]]
        along, levels = _crossings(self.lines.take(piece, axis=1), terms)
        least = levels.min(0)
        along = np.where(levels == least, along, 1).min(0)
        return self.ends[piece], self.first[piece] + along * self.length[piece], least


def _crossings(lines: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """How far along each piece each two of its terms cross, and the levels there. The least level
    is at one of these."""
    start, slope = lines[:3] + terms, lines[3:]
    along, levels = np.empty_like(start), np.empty_like(start)
    for k, (i, j) in enumerate(combinations(range(3), 2)):
        np.clip((start[j] - start[i]) / (slope[i] - slope[j] + 1e-30), 0, 1, out=along[k])
        np.max(start + along[k] * slope, axis=0, out=levels[k])
    return along, levels


def _rivals(low: Floats, high: Floats) -> tuple[Indices, Indices]:
    """Pairs of a cell and a piece, ordered by cell, from the bounds of the pieces' terms.

    Cells are quartered again and again. A piece stays while its best level in the cell is within
    the worst of every other.
    """
    n = low.shape[1]
    # The pieces once for each favourite, whose terms come first.
    bounds = [np.hstack([b, b[[1, 0, 2]], b[[2, 0, 1]]]).astype(np.float32) for b in (low, high)]
    pieces, counts, size = np.arange(3 * n), np.full(3, n), 1
    places = np.zeros((2, 3), dtype=int)
    while size < CELLS:
        size *= 2
        edges = stretched(np.linspace(0, 1, size + 1)).astype(np.float32)
        places = np.hstack([2 * places + [[i], [j]] for i in (0, 1) for j in (0, 1)])
        pieces, counts = np.tile(pieces, 4), np.tile(counts, 4)
        best, worst = (terms.take(pieces, axis=1) for terms in bounds)
        best[1:] += edges[places].repeat(counts, axis=1)
        worst[1:] += edges[places + 1].repeat(counts, axis=1)
        kept = best.max(0) <= np.minimum.reduceat(worst.max(0), _starts(counts)).repeat(counts)
        pieces, counts = pieces[kept], np.add.reduceat(kept, _starts(counts))
    favourite, pieces = np.divmod(pieces, n)
    cell = favourite * CELLS**2 + (places[0] * CELLS + places[1]).repeat(counts)
    order = np.argsort(cell.astype(np.int16), kind="stable")
    return cell[order], pieces[order]


def _starts(counts: Indices) -> Indices:
    return counts.cumsum() - counts


def _runs(firsts: Indices, counts: Indices) -> Indices:
    """Runs of consecutive numbers, end to end."""
    return np.arange(counts.sum()) + (firsts - _starts(counts)).repeat(counts)

"""Evenly spread points: among given ones, on a lattice, and over a mesh."""

from functools import cache

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.mesh import Mesh
from pymoo_psl.model.weights import positions_of

# Farthest-point selection takes quadratic time; from here on a lattice is as even and far quicker.
# With four objectives or more a lattice is less even, and takes over three times as late.
MOST_FARTHEST_POINTS = 4000
# Random points per lattice cell: enough that hardly a cell of the front goes unvisited.
OVERSAMPLING = 6


@cache
def _key_factors(count: int) -> Indices:
    return np.random.default_rng(0).integers(2**62, size=count) * 2 + 1


def row_keys(rows: Indices) -> Indices:
    """One integer for each row of integers; different rows all but surely get different ones."""
    return rows @ _key_factors(rows.shape[1])


def hashes(rows: Floats) -> Indices:
    """The same for floats. Round ones differ only in their high bits, so those are folded down."""
    bits = np.ascontiguousarray(rows + 0.0, dtype=float).view(np.int64)  # the sum turns -0 into 0
    return row_keys(bits ^ (bits >> 32) ^ (bits >> 52))


def float_keys(rows: Floats) -> np.ndarray:
    """One key for each row, to sort and match by; equal rows get equal keys."""
    rows = np.ascontiguousarray(rows + 0.0, dtype=float)  # the sum turns -0 into 0
    return rows.view(f"V{8 * rows.shape[1]}")[:, 0]


def farthest_points(F: Floats, n: int, favour: Floats | None = None) -> Indices:
    """Up to `n` distinct rows: each column's least, then always the farthest from those chosen.

    Each row's squared distances count `favour` times.
    """
    columns = np.ascontiguousarray(F.T, dtype=np.float32 if F.shape[1] > 3 else float)
    squares = (columns**2).sum(0)
    distance = np.full_like(squares, np.inf)
    chosen: list[int] = []
    extremes = list(dict.fromkeys(F.argmin(0).tolist() if len(F) else []))
    while len(chosen) < min(n, len(F)):
        extremes = [row for row in extremes if distance[row] >= 1e-14]
        row = extremes[0] if extremes else int(distance.argmax())
        if distance[row] < 1e-14:
            break
        chosen.append(row)
        new = squares + squares[row] - (2 * columns[:, row]) @ columns
        np.minimum(distance, new if favour is None else new * favour, out=distance)
        distance[row] = 0
    return np.array(chosen, dtype=int)


def lattice_cells(positions: Floats, n: int) -> tuple[Floats, Indices, float]:
    """Lay a lattice over `positions`, so fine that `n` cells or a few more are occupied.

    Returns the cells' centres, one row of `positions` in each, and the lattice's spacing. There
    are fewer than `n` cells only if there are fewer distinct positions.
    """
    n_obj = positions.shape[1]
    spacing = max(float(np.ptp(positions, axis=0).max()), 1e-9) * n ** (-1 / (n_obj - 1))
    too_coarse, too_fine = np.inf, 0.0
    for _ in range(16):
        cells = _nearest_lattice_points(positions / spacing)
        rows = np.unique(row_keys(cells.astype(np.int64)), return_index=True)[1]
        if len(rows) >= n or not too_fine:
            best = cells[rows] * spacing, rows, float(spacing)
        if n <= len(rows) <= 1.02 * n + 2 or len(rows) == len(positions) <= n:
            break
        too_coarse, too_fine = (spacing, too_fine) if len(rows) < n else (too_coarse, spacing)
        if too_coarse < 1.003 * too_fine:
            break
        # Until both sides are known, assume the fewest dimensions that could explain the miss.
        bracketed = too_fine > 0 and too_coarse < np.inf
        spacing *= np.clip(len(rows) / (1.01 * n + 1), 0.1, 10) ** (1 / min(n_obj - 1, 2))
        if bracketed and not too_fine < spacing < too_coarse:
            spacing = np.sqrt(too_fine * too_coarse)
    return best


def _nearest_lattice_points(points: Floats) -> Floats:
    """Round rows that sum to zero to integers that sum to zero (hexagons, for three columns)."""
    rounded = np.rint(points)
    error, excess = rounded - points, rounded @ np.ones(points.shape[1])
    rows = np.flatnonzero(excess)
    for _ in range(points.shape[1]):  # a larger excess is only the rounding of huge numbers
        sign = np.sign(excess[rows])
        worst = (error[rows] * sign[:, None]).argmax(1)
        rounded[rows, worst] -= sign
        error[rows, worst] -= sign
        excess[rows] -= sign
        if not len(rows := rows[excess[rows] != 0]):
            break
    return rounded


def scattered_around(
    positions: Floats, radii: Floats, n: int, rng: np.random.Generator
) -> tuple[Floats, Indices]:
    """About `n` random positions in the balls around `positions`, and the ball of each."""
    dimension = positions.shape[1] - 1
    size = radii ** min(dimension, 2)
    bounds = np.rint(np.cumsum(size) * (n / max(size.sum(), 1e-300))).astype(int)
    ball = np.repeat(np.arange(len(positions)), np.diff(bounds, prepend=0))
    offsets = positions_of(rng.standard_normal((len(ball), dimension + 1)))
    length = radii[ball] * rng.random(len(ball)) ** (1 / dimension)
    offsets *= (length / np.sqrt(np.einsum("km,km->k", offsets, offsets)))[:, None]
    return positions[ball] + offsets, ball


def even_positions(mesh: Mesh, F: Floats, n: int) -> Floats:
    """`n` positions that cover the mesh evenly; `F` holds its nodes' scaled objectives.

    Positions repeat only if the mesh has no links and fewer than `n` nodes.
    """
    if not mesh.reach.any():
        chosen = mesh.positions[even_rows(F, n)]
    elif F.shape[1] == 2:
        chosen = _along_chain(mesh, F, n)
    elif F.shape[1] > 3 and n <= 3 * MOST_FARTHEST_POINTS:
        chosen = _along_links(mesh, F, n)
    else:
        chosen = _over_surface(mesh, F, n)
    return np.resize(chosen, (n, F.shape[1]))


def _along_links(mesh: Mesh, F: Floats, n: int) -> Floats:
    """Four objectives or more, where answers lie on the links. Any sample is sparse there, so it is
    denser where a point dominates more, and on the edges, which bound most of that volume."""
    count = 1 + OVERSAMPLING * max(n, 2000) // (3 * len(mesh.links))
    along = np.arange(1, 2 * count)[:, None, None] / (2 * count)
    one, other = F[mesh.links.T]
    points = np.concatenate([F, *(one + along * (other - one))])
    on_edge = np.r_[mesh.on_edge, np.tile(mesh.on_edge[mesh.links].all(1), len(along))]
    favour = (1 + on_edge) * (1.1 - points).clip(0.1).prod(1) ** (2 / F.shape[1])
    return positions_of(points[farthest_points(points, n, favour.astype(np.float32))])


def _over_surface(mesh: Mesh, F: Floats, n: int) -> Floats:
    """Choose among the nodes and random blends around them."""
    count, rng = OVERSAMPLING * max(n, 2000), np.random.default_rng(0)
    near, node = scattered_around(mesh.positions, 0.6 * mesh.reach, count, rng)
    candidates = np.concatenate([F, mesh.blended(F, near, node)])
    positions = positions_of(candidates)
    if n <= MOST_FARTHEST_POINTS:
        return positions[farthest_points(candidates, n)]
    # A lattice would miss the tips and corners, which the nodes mark exactly.
    nodes = mesh.positions if n >= 2 * len(F) else mesh.positions[np.unique(F.argmin(0))]
    centres = _trimmed(lattice_cells(positions, n - len(nodes))[0], n - len(nodes))
    return np.concatenate([nodes, mesh.blended(mesh.positions, centres)])


def even_rows(F: Floats, n: int) -> Indices:
    """`n` evenly spread rows, or all of them."""
    if n >= len(F):
        return np.arange(len(F))
    if n <= MOST_FARTHEST_POINTS:
        rows = farthest_points(F, n)
    else:
        rows = _trimmed(lattice_cells(positions_of(F), n)[1], n)
    # Rows may lie too close together to be told apart above.
    return np.r_[rows, _trimmed(np.delete(np.arange(len(F)), rows), n - len(rows))]


def _trimmed(rows: np.ndarray, n: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(n, len(rows))).astype(int)]


def _along_chain(mesh: Mesh, F: Floats, n: int) -> Floats:
    """Two objectives: equal steps of arc length along each piece, from end to end."""
    order = np.argsort(mesh.positions[:, 0])
    rank = np.argsort(order)
    linked = np.zeros(len(F) - 1, dtype=bool)
    linked[rank[mesh.links].min(1)] = True
    steps = np.linalg.norm(np.diff(F[order], axis=0), axis=1)
    linked |= steps < 0.5 * steps[linked].sum() / n  # too narrow a hole to show between points
    arc = np.concatenate([[0], np.cumsum(steps)])
    first = np.flatnonzero(np.concatenate([[True], ~linked]))
    last = np.append(first[1:] - 1, len(F) - 1)
    if n < 4 * len(first):  # too few to give every piece its ends
        at = np.union1d(arc, _steps_over_pieces(arc[first], arc[last], 4 * max(n, len(first))))
        dense = np.column_stack([np.interp(at, arc, column) for column in F[order].T])
        return positions_of(dense[np.sort(even_rows(dense, n))])
    at = _steps_over_pieces(arc[first], arc[last], n)
    return np.column_stack([np.interp(at, arc, column) for column in mesh.positions[order].T])


def _steps_over_pieces(starts: Floats, ends: Floats, n: int) -> Floats:
    """`n` points: every piece's start, and the rest shared out by length up to each end."""
    lengths = ends - starts
    running = np.rint(np.cumsum(lengths) * ((n - len(starts)) / max(lengths.sum(), 1e-300))).astype(
        int
    )
    counts = np.diff(running, prepend=0) + 1
    piece = np.repeat(np.arange(len(starts)), counts)
    step = np.arange(len(piece)) - np.searchsorted(piece, piece)
    return starts[piece] + lengths[piece] * step / np.maximum(counts[piece] - 1, 1)

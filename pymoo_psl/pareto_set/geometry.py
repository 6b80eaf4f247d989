"""Facts about the front's shape, from the network alone."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pymoo_psl.arrays import Floats
from pymoo_psl.model.mesh import neighbouring_pairs
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import scattered_around
from pymoo_psl.model.weights import positions_of

# Unlinked neighbours are still one piece unless they are this many usual spacings apart, and this
# share of the front's extent.
HOLE_SPACINGS, LEAST_HOLE = 2.5, 0.02
# A normal is fitted to the nodes within this many links. A patch of them that is narrower than this
# share of its length lacks a dimension.
CURVE_HOPS, SURFACE_HOPS, LEAST_WIDTH = 5, 2, 0.1


def count_pieces(network: Network) -> int:
    positions = network.mesh.positions
    pairs = neighbouring_pairs(positions)
    if len(pairs):
        lengths = np.linalg.norm(np.subtract(*positions[pairs.T]), axis=1)
        pairs = pairs[
            lengths < max(LEAST_HOLE, HOLE_SPACINGS * np.median(lengths) * (len(pairs) > 2))
        ]
    start, end = np.concatenate([pairs, network.links]).T
    graph = coo_array((np.ones(len(start)), (start, end)), (len(positions),) * 2)
    return int(connected_components(graph, directed=False)[0])


def least_on_front(network: Network, cost: Callable[[Floats], Floats]) -> Floats:
    """The scaled objectives, between the nodes too, for which `cost` is least."""
    mesh, F, rng = network.mesh, network.scaled(network.F), np.random.default_rng(0)
    node = cost(F).argmin(0, keepdims=True)
    best, radius = F[node], mesh.reach[node]
    for _ in range(5):
        near = scattered_around(positions_of(best), radius, 64, rng)[0]
        candidates = np.concatenate([best, mesh.features(near) @ F])
        best, radius = candidates[cost(candidates).argmin(0, keepdims=True)], radius / 3
    return best[0]


def normal_at(network: Network, F: Floats) -> Floats:
    """The front's normal near scaled objectives `F`; NaN where it has too few dimensions.

    The front's height along (1, ..., 1) is fitted as a quadratic of the position, over enough
    nodes to average out how far each of them is from optimal.
    """
    mesh, n_obj = network.mesh, len(F)
    blend = mesh.features(positions_of(F[None]))
    near = blend.indices[blend.data > 0]
    for _ in range(CURVE_HOPS if n_obj == 2 else SURFACE_HOPS):
        near = np.union1d(near, mesh.linked[near])
    offsets = mesh.positions[near] - blend @ mesh.positions
    _, sizes, axes = np.linalg.svd(offsets - offsets.mean(0), full_matrices=False)
    if np.count_nonzero(sizes > LEAST_WIDTH * sizes[0]) < n_obj - 1:
        return np.full(n_obj, np.nan)
    axes = axes[: n_obj - 1] / sizes[0]
    along = offsets @ axes.T
    i, j = np.triu_indices(n_obj - 1)
    terms = np.column_stack([np.ones(len(near)), along, along[:, i] * along[:, j]])
    if len(near) <= terms.shape[1]:  # too few nodes to tell the curvature
        terms = terms[:, :n_obj]
    heights = network.scaled(network.F[near]).mean(1)
    slope = np.linalg.lstsq(terms, heights, rcond=1e-6)[0][1:n_obj] @ axes
    return np.abs(1 / n_obj - slope)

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
    """The front's normal near scaled objectives `F`; NaN where it has too few dimensions."""
    mesh, nodes = network.mesh, network.scaled(network.F)
    blend, normal = mesh.features(positions_of(F[None])), np.zeros(len(F))
    for node, share in zip(blend.indices, blend.data, strict=True):
        edges = nodes[mesh.linked[node]] - nodes[node]
        edges /= np.linalg.norm(edges, axis=1, keepdims=True).clip(1e-300)
        _, sizes, directions = np.linalg.svd(edges)
        if np.count_nonzero(sizes > 0.1) >= len(F) - 1:
            normal += share * np.abs(directions[-1])
    return normal if normal.any() else np.full(len(F), np.nan)

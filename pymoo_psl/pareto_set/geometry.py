"""Facts about the front's shape, from the network alone."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.mesh import Mesh, neighbouring_pairs
from pymoo_psl.model.network import Network
from pymoo_psl.model.spread import scattered_around
from pymoo_psl.model.weights import positions_of

# Unlinked neighbours are still one piece unless they are this many usual spacings apart, and this
# share of the front's extent.
HOLE_SPACINGS, LEAST_HOLE = 2.5, 0.02
# Rates are fitted to the nodes within this many links. A patch of them that is narrower than this
# share of its length lacks a dimension.
CURVE_HOPS, SURFACE_HOPS, LEAST_WIDTH = 5, 2, 0.1
# A smaller slope of scaled objectives is rounding.
FLAT = 1e-12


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


def rates_at(network: Network, F: Floats) -> Floats:
    """The trade-off rates near scaled objectives `F`, in the objectives' own units."""
    n_obj, nodes = len(F), network.scaled(network.F)
    blend = network.mesh.features(positions_of(F[None]))
    centre = blend @ network.mesh.positions
    for patch in _neighbourhoods(network.mesh, blend.indices[blend.data > 0], centre):
        near, smooth = patch
        offsets = network.mesh.positions[near] - centre
        _, sizes, axes = np.linalg.svd(offsets - offsets.mean(0), full_matrices=False)
        dimension = np.count_nonzero(sizes > max(LEAST_WIDTH * sizes[0], 1e-12))
        is_curve = dimension == 1 and len(near) > 2 * CURVE_HOPS
        if dimension == n_obj - 1 or is_curve:
            break
    if dimension not in (1, n_obj - 1):
        raise ValueError(
            "The front is a single point, so nothing can be traded."
            if len(nodes) == 1
            else f"Here the front has {dimension} dimensions among {n_obj} objectives, so one "
            "objective cannot be traded for another while the rest stay. Compare two answers of "
            "`best` under different limits instead."
        )
    slopes = _slopes(offsets @ axes[:dimension].T / sizes[0], nodes[near], smooth)
    if dimension == n_obj - 1:
        normal = np.abs(np.linalg.svd(slopes)[2][-1]).clip(FLAT) / network.scale
        rates = normal[:, None] / normal
    else:
        slopes = np.where(np.abs(slopes) > FLAT, slopes, 0) * network.scale
        # No price buys anything of an objective that does not move here.
        rates = np.divide(-slopes, slopes.T, np.full((n_obj, n_obj), np.inf), where=slopes.T != 0)
    np.fill_diagonal(rates, -1)
    return rates


def _neighbourhoods(mesh: Mesh, near: Indices, centre: Floats) -> Iterator[tuple[Indices, bool]]:
    """Ever more nodes around these, and whether they are all linked."""
    n_nodes, n_obj = mesh.positions.shape
    for hops in range(1, 2 * CURVE_HOPS + 1):
        near = np.union1d(near, mesh.linked[near])
        if hops >= (CURVE_HOPS if n_obj == 2 else SURFACE_HOPS):
            yield near, True
    for count in (2 * n_obj - 1, 4 * n_obj) if len(near) <= 2 * CURVE_HOPS else ():
        yield np.ravel(mesh.tree.query(centre, min(count, n_nodes))[1]), False


def _slopes(along: Floats, F: Floats, curved: bool) -> Floats:
    """The derivatives of the objectives `F` by each column of `along`, at its zero.

    The fit averages out how far each node is from optimal. It is quadratic if the front is
    `curved` smoothly and the nodes are enough to tell.
    """
    dimension = along.shape[1]
    i, j = np.triu_indices(dimension)
    terms = np.column_stack([np.ones(len(F)), along, along[:, i] * along[:, j]])
    if not curved or len(F) <= terms.shape[1]:
        terms = terms[:, : 1 + dimension]
    return np.linalg.lstsq(terms, F, rcond=1e-6)[0][1 : 1 + dimension]

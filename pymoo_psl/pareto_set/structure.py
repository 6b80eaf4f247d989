"""How solutions change along a front: constant variables, options, and constraints that bind."""

from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.model.network import Network
from pymoo_psl.pareto_set.limits import CONFIDENCE_SDS
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.pareto_set.table import Table

# Whatever it does, a variable that moves by less than this share of its box is constant. So is one
# that moves by less than the second share both of its box and of its own size.
ROUNDING, NEGLIGIBLE = 1e-6, 1e-4
# Near a smooth optimum a variable hardly changes the objectives, so training leaves it scattered.
# Scatter is within this share of the largest movement, and this many times as rough as the front.
SCATTER_SHARE, SCATTER_ROUGHNESS = 0.15, 4
# A variable that mostly rests on one value only scatters if it is as rough as this.
SPIKE_ROUGHNESS = 0.6
# A constraint is active within this share of its usual size. Nodes keep further inside a curved
# one, by up to this many times the square of a link's length.
ACTIVE_SHARE, CURVED_SHARE = 2e-3, 10
# The most rows that tell a constraint's usual size.
MOST_ROWS = 2000
# Values that are this many times apart may be drawn by their logarithm.
DECADES = 100


def movement(Z: Floats) -> Floats:
    """How far each column moves over the rows, outliers aside."""
    return np.ptp(np.quantile(Z, [0.01, 0.99], axis=0), axis=0)


def spans_decades(values: Floats) -> bool:
    """Whether a logarithmic axis shows these values better, by having their median more central."""
    if not len(values := values[np.isfinite(values)]):
        return False
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    if low <= 0 or high < DECADES * low:
        return False
    linear, logarithmic = (middle - low) / (high - low), np.log(middle / low) / np.log(high / low)
    return bool(abs(logarithmic - 0.5) < abs(linear - 0.5))


def constant_variables(record: Record) -> dict[str, Any]:
    """The variables that do not move, or only scatter around one value, with that value."""
    network, columns, space = record.network, record.columns, record.space
    X = network.decode(network.codes)
    Z, middle = space.to_unit(X, clip=False), np.quantile(X, 0.5, axis=0, method="lower")
    share, own = movement(Z), movement(X)[space.free]
    constant = (share <= ROUNDING) & (share <= 0.01 * share.max())
    constant |= (share <= NEGLIGIBLE) & (own <= NEGLIGIBLE * np.abs(middle[space.free]))
    doubtful = ~constant & (share <= SCATTER_SHARE * share.max())
    if doubtful.any() and len(network.links):
        constant[doubtful] = _scatters(Z[:, doubtful], network)
    constant = space.widened(np.where(space.discrete, np.ptp(Z, axis=0) == 0, constant), True)
    return {
        columns.variables[i]: columns.values(middle[[i]], i).tolist()[0]
        for i in np.flatnonzero(constant).tolist()
    }


def _scatters(Z: Floats, network: Network) -> Mask:
    usual = _roughness(network.mesh.positions, network.links).mean()
    rests = np.ptp(np.quantile(Z, [0.25, 0.75], axis=0), axis=0) == 0
    least = np.maximum(SCATTER_ROUGHNESS * usual, SPIKE_ROUGHNESS * rests)
    return _roughness(Z, network.links) > least


def _roughness(values: Floats, links: Indices) -> Floats:
    """How much each column differs between neighbours, against how much it does overall."""
    between = np.abs(values[links[:, 0]] - values[links[:, 1]]).mean(0)
    return between / np.abs(values - np.median(values, axis=0)).mean(0).clip(1e-300)


def stretches(record: Record) -> dict[str, list[tuple[Any, float, float]]]:
    """Per discrete variable that changes: its values, each with the first objective's range.

    With two objectives these follow the front in order. With more, each value comes once.
    """
    columns, network, found = record.columns, record.network, {}
    along = columns.signs[0] * network.F[:, 0]
    order = np.argsort(along, kind="stable")
    for i in [*columns.options, *columns.binaries, *columns.integers]:
        raw = np.rint(network.codes[:, i])
        if network.F.shape[1] == 2:
            groups = _runs(raw, order)
            if record.nodes.F_error.any():
                groups = _runs(raw, _without_slivers(groups, record.nodes))
        else:
            groups = [order[raw[order] == value] for value in dict.fromkeys(raw[order].tolist())]
        if len(groups) > 1:
            first, last = np.array([group[[0, -1]] for group in groups]).T
            parts = columns.values(raw[first], i), along[first], along[last]
            found[columns.variables[i]] = list(zip(*(part.tolist() for part in parts), strict=True))
    return found


def _runs(values: Floats, rows: Indices) -> list[Indices]:
    """The `rows`, split wherever their value changes."""
    return np.split(rows, np.flatnonzero(np.diff(values[rows])) + 1)


def _without_slivers(runs: list[Indices], nodes: Table) -> Indices:
    """The rows of all runs but those that their errors cannot tell from the row before them."""
    kept = runs[:1]
    for run in runs[1:]:
        apart = np.abs(nodes.F[run] - nodes.F[kept[-1][-1]])
        if (apart > CONFIDENCE_SDS * nodes.F_error[run]).any():
            kept.append(run)
    return np.concatenate(kept)


def active_tolerance(G: Floats, spread: Floats, network: Network) -> Floats:
    """How close to zero each inequality counts as active, given its values `G` in the whole run
    and their `spread` over the box.

    Most of a run's rows lie near the front, however wide the box. A ratio such as
    ``1 - strength / load`` has a long tail on one side, so the nearer side sets the size.
    """
    G, size = G[:: len(G) // MOST_ROWS + 1], spread.copy()
    for side in (G, -G):
        clear = np.sort(np.where(side > ROUNDING * spread, side, np.inf), axis=0)
        middle = np.isfinite(clear).sum(0, keepdims=True) // 2
        size = np.minimum(size, np.take_along_axis(clear, middle, axis=0)[0])
    reach = np.median(network.mesh.reach) if len(network.links) else 0
    return size * np.clip(CURVED_SHARE * reach**2, ACTIVE_SHARE, 10 * ACTIVE_SHARE)

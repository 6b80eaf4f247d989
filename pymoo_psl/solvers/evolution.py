"""The operators of a population search, on whole arrays."""

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.data import Data
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.tuning import (
    COPY_DISTANCE,
    DIFFERENTIAL_SHARE,
    DISTRIBUTION_INDEX,
    MUTATIONS,
    VARIETY,
)
from pymoo_psl.model.spread import float_keys


def offspring(parents: Floats, k: int, space: Space, rng: np.random.Generator) -> Floats:
    """`k` children of `parents`, which are ordered from best to worst."""
    picks = rng.integers(len(parents), size=(3, 3, k)).min(0)  # tournaments of three
    first, second = parents[picks[0]], parents[picks[1]]
    # Half of the variables stay. The others land near one parent or the other.
    size, side = rng.random((2, k, space.n_var), dtype=np.float32)
    spread = np.where(size < 0.5, 2 * size, 0.5 / (1 - size)) ** (1 / (DISTRIBUTION_INDEX + 1))
    share = (side < 0.5) * (0.5 + np.copysign(spread, side - 0.25) / 2)
    Z = first + share * (second - first)
    moved = int(DIFFERENTIAL_SHARE * k)
    Z[:moved] = first[:moved] + 0.5 * (second[:moved] - parents[picks[2, :moved]])

    # A copy of its parent would waste an evaluation, so every copy is mutated too.
    copies = np.flatnonzero(np.abs(Z - first) @ np.ones(space.n_var) < COPY_DISTANCE)
    child = np.concatenate([rng.integers(k, size=int(MUTATIONS * (k - len(copies)))), copies])
    return space.mutate(Z, rng, child)


def survivors(points: Points, size: int, data: Data) -> Points:
    """The `size` best, in order: feasible rows by rank and crowding, then others by violation."""
    feasible = points.feasible
    rows = np.flatnonzero(feasible)
    F, space = data.scale.tilted(points.F[rows]), data.domain.space
    if space.is_mixed:
        rows = rows[_varied(F, float_keys(points.Z[rows][:, space.discrete]), size)]
    else:
        rows = rows[ranked(F, size)]
    if len(rows) < size and len(others := np.flatnonzero(~feasible & ~points.failed)):
        rows = np.concatenate([rows, others[np.argsort(data.violation(points[others]))]])
    return points[rows[:size]]


def _varied(F: Floats, choices: np.ndarray, size: int) -> Indices:
    """As `ranked`, but the best row of each discrete choice moves ahead.

    Or else a few choices would fill all places with small variations of their real variables.
    """
    order = np.r_[(ahead := ranked(F, size)), np.setdiff1d(ranked(F, len(F)), ahead, True)]
    places = np.arange(len(order)) * VARIETY
    firsts = np.sort(np.unique(choices[order], return_index=True)[1])
    places[firsts] = np.minimum(places[firsts], np.arange(len(firsts)))
    return order[np.argsort(places, kind="stable")[:size]]


def ranked(F: Floats, size: int) -> Indices:
    """The first `size` rows in NSGA-II's order: by rank, and then by crowding."""
    if len(F) < 2:
        return np.arange(len(F))
    rank = moocore.pareto_rank(F)
    last = np.partition(rank, size - 1)[size - 1] if len(F) > size else rank.max()
    ahead, tied = np.flatnonzero(rank < last), np.flatnonzero(rank == last)
    columns = F[tied].T
    each, order = np.arange(len(columns))[:, None], columns.argsort(1)
    values, gaps = columns[each, order], np.full(columns.shape, np.inf)
    extent = values[:, -1:] - values[:, :1] + 1e-300
    gaps[each, order[:, 1:-1]] = (values[:, 2:] - values[:, :-2]) / extent
    return np.concatenate([ahead[rank[ahead].argsort()], tied[(-gaps.sum(0)).argsort()]])[:size]

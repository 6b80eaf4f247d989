"""The operators of a population search, on whole arrays."""

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.archive import Archive
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.points import Points

# A parent is the best of this many members drawn at random.
TOURNAMENT = 3
# Distribution indices of simulated binary crossover and polynomial mutation (Deb and Agrawal).
CROSSOVER_INDEX, MUTATION_INDEX = 25, 20
# The share of children made from a difference of members, which follows slanted valleys.
DIFFERENTIAL_SHARE = 0.05
# Mutated variables per child. Of the mutations, some leap anywhere to reach a far basin, and some
# are up to a hundred times finer, to settle in a narrow one.
MUTATIONS, LEAPING_SHARE, FINE_SHARE = 0.7, 0.25, 0.2
# A child this close to its parent, summed over the unit variables, counts as a copy.
COPY_DISTANCE = 1e-2


def random_rows(k: int, domain: Domain, rng: np.random.Generator) -> Floats:
    """A Latin hypercube in the box. Variables without two bounds get sizes from 0.01 to 100."""
    strata = rng.permuted(np.tile(np.arange(k)[:, None], domain.n_var), axis=0)
    Z = (strata + rng.random(strata.shape)) / k
    if (unbounded := np.isinf(domain.upper - domain.lower)).any():
        wide = rng.standard_normal(Z.shape) * 10 ** rng.uniform(-2, 2, (k, 1))
        outside = (wide < domain.lower) | (wide > domain.upper)
        Z = np.where(unbounded, np.where(outside, -wide, wide), Z)
    return Z


def offspring(parents: Floats, k: int, domain: Domain, rng: np.random.Generator) -> Floats:
    """`k` children of `parents`, which are ordered from best to worst."""
    picks = rng.integers(len(parents), size=(TOURNAMENT, 3, k)).min(0)
    first, second = parents[picks[0]], parents[picks[1]]
    # Half of the variables stay. The others land near one parent or the other.
    size, side = rng.random((2, k, domain.n_var), dtype=np.float32)
    spread = np.where(size < 0.5, 2 * size, 0.5 / (1 - size)) ** (1 / (CROSSOVER_INDEX + 1))
    share = (side < 0.5) * (0.5 + np.copysign(spread, side - 0.25) / 2)
    Z = first + share * (second - first)
    moved = int(DIFFERENTIAL_SHARE * k)
    Z[:moved] = first[:moved] + 0.5 * (second[:moved] - parents[picks[2, :moved]])

    # A copy of its parent would waste an evaluation, so every copy is mutated too.
    copies = np.flatnonzero(np.abs(Z - first) @ np.ones(domain.n_var) < COPY_DISTANCE)
    child = np.concatenate([rng.integers(k, size=int(MUTATIONS * (k - len(copies)))), copies])
    count, variable = len(child), rng.integers(domain.n_var, size=len(child))
    leap, kind, fineness = rng.uniform([[-1], [0], [-2]], [[1], [1], [0]], (3, count))
    jump = np.copysign(1 - np.abs(leap) ** (1 / (MUTATION_INDEX + 1)), leap)
    jump = np.where(kind < LEAPING_SHARE, leap, jump * 10 ** (fineness * (kind > 1 - FINE_SHARE)))
    Z[child, variable] += jump * np.maximum(np.abs(Z[child, variable]), 1)
    return np.minimum(np.maximum(Z, domain.lower), domain.upper)


def survivors(points: Points, size: int, archive: Archive) -> Points:
    """The `size` best, in order: feasible rows by rank and crowding, then others by violation."""
    feasible = points.feasible
    rows = np.flatnonzero(feasible)
    if len(rows) > 1:
        rows = rows[_by_rank_and_crowding(archive.scale.tilted(points.F[rows]), size)]
    if len(rows) < size and len(others := np.flatnonzero(~feasible & points.evaluated)):
        rows = np.concatenate([rows, others[np.argsort(archive.violation(points[others]))]])
    return points[rows[:size]]


def _by_rank_and_crowding(F: Floats, size: int) -> Indices:
    """NSGA-II's order, as far as it takes to fill `size` places."""
    rank = moocore.pareto_rank(F)
    last = np.partition(rank, size - 1)[size - 1] if len(F) > size else rank.max()
    ahead, tied = np.flatnonzero(rank < last), np.flatnonzero(rank == last)
    columns = F[tied].T
    each, order = np.arange(len(columns))[:, None], columns.argsort(1)
    values, gaps = columns[each, order], np.full(columns.shape, np.inf)
    extent = values[:, -1:] - values[:, :1] + 1e-300
    gaps[each, order[:, 1:-1]] = (values[:, 2:] - values[:, :-2]) / extent
    return np.concatenate([ahead[rank[ahead].argsort()], tied[(-gaps.sum(0)).argsort()]])

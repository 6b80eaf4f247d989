"""A population search on whole arrays. It finds the basins and pieces that descent then refines."""

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.exchange import Domain
from pymoo_psl.training.archive import Archive, Points

# Distribution indices of simulated binary crossover and polynomial mutation (Deb and Agrawal).
CROSSOVER_INDEX, MUTATION_INDEX = 15, 20
# The share of children made by a difference of members, which follows valleys that are slanted.
DIFFERENTIAL_SHARE = 0.2


def random_rows(k: int, domain: Domain, rng: np.random.Generator) -> Floats:
    """A Latin hypercube in the box. Variables without two bounds get sizes from 0.01 to 100."""
    Z = (
        rng.permuted(np.tile(np.arange(k)[:, None], domain.n_var), axis=0)
        + rng.random((k, domain.n_var))
    ) / k
    if (unbounded := np.isinf(domain.upper - domain.lower)).any():
        free = rng.standard_normal(Z.shape) * 10 ** rng.uniform(-2, 2, (k, 1))
        free = np.where(
            domain.lower == 0, np.abs(free), np.where(domain.upper == 0, -np.abs(free), free)
        )
        Z = np.where(unbounded, free, Z)
    return Z


def offspring(parents: Floats, k: int, domain: Domain, rng: np.random.Generator) -> Floats:
    """`k` children of `parents`, which are ordered from best to worst."""
    n = domain.n_var
    picks = rng.integers(len(parents), size=(5, k))
    first, second = parents[np.minimum(picks[0], picks[1])], parents[np.minimum(picks[2], picks[3])]
    # Half of the variables stay. The others land near one parent or the other.
    u = rng.random((2, k, n), dtype=np.float32)
    spread = np.where(u[0] < 0.5, 2 * u[0], 0.5 / (1 - u[0])) ** np.float32(
        1 / (CROSSOVER_INDEX + 1)
    )
    share = np.where(u[1] < 0.5, 0, 0.5 + np.where(u[1] < 0.75, spread, -spread) / 2)
    Z = first + share * (second - first)
    moved = int(DIFFERENTIAL_SHARE * k)
    Z[:moved] = first[:moved] + 0.5 * (second[:moved] - parents[picks[4, :moved]])

    child, variable = rng.integers(k, size=k), rng.integers(n, size=k)
    side = rng.uniform(-1, 1, k)
    jump = np.sign(side) * (1 - np.abs(side) ** (1 / (MUTATION_INDEX + 1)))
    Z[child, variable] += jump * np.maximum(np.abs(Z[child, variable]), 1)
    return np.minimum(np.maximum(Z, domain.lower), domain.upper)


def survivors(points: Points, size: int, archive: Archive) -> Points:
    """The `size` best, in order: feasible rows by rank and crowding, then by violation."""
    feasible = points.feasible
    rows = np.flatnonzero(feasible)
    if len(rows) > 1:
        rows = rows[_by_rank_and_crowding(archive.scale.tilted(points.F[rows]), size)]
    if len(rows) < size:
        others = np.flatnonzero(~feasible & points.evaluated)
        rows = np.concatenate([rows, others[np.argsort(archive.violation(points[others]))]])
    return points[rows[:size]]


def _by_rank_and_crowding(F: Floats, size: int) -> Indices:
    rank = moocore.pareto_rank(F)
    last = np.partition(rank, size - 1)[size - 1] if len(F) > size else rank.max()
    ahead, tied = np.flatnonzero(rank < last), np.flatnonzero(rank == last)
    columns = F[tied].T
    order = columns.argsort(1)
    each = np.arange(len(columns))[:, None]
    values, gaps = columns[each, order], np.full(columns.shape, np.inf)
    gaps[each, order[:, 1:-1]] = (values[:, 2:] - values[:, :-2]) / (
        values[:, -1:] - values[:, :1] + 1e-300
    )
    return np.concatenate([ahead[rank[ahead].argsort()], tied[(-gaps.sum(0)).argsort()]])

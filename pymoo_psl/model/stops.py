"""The points of a front among which weights choose, where their line misses it."""

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.levels import AT_BEST
from pymoo_psl.model.mesh import Mesh

# Achievements within this share of a usual link are as good as equal.
PRECISION = 0.6
# Points along the rim, in all and between two nodes.
MOST_ON_RIM, MOST_PER_LINK = 1000, 15
# Pairs of a weight vector and a stop per pass, which keeps them in the processor's cache.
CHUNK_PAIRS = 2**17


def lean(n_obj: int) -> float:
    """The factor of the objectives' sum. Below ``1 / (n_obj - 1)``, it moves no meeting point."""
    return min(0.15, 0.6 / (n_obj - 1))


def precision(mesh: Mesh) -> float:
    return PRECISION * float(np.median(mesh.reach)) + 1e-6


def contested(F: Floats) -> Floats:
    """Scaled objectives as the achievement function counts them, before the aspirations."""
    return np.where(F > AT_BEST, F, -2)


class Stops:
    """The nodes of a `mesh`, whose scaled objectives are `F`, and points along its rim.

    Each is a blend of two nodes, its `ends`, in their `shares`.
    """

    def __init__(self, mesh: Mesh, F: Floats) -> None:
        on_rim = mesh.on_rim | (F.min(0) == F).any(1)
        links = mesh.links[on_rim[mesh.links].all(1)]
        count = np.clip((MOST_ON_RIM - on_rim.sum()) // max(len(links), 1), 0, MOST_PER_LINK)
        nodes = np.flatnonzero(on_rim | (F.shape[1] > 2))  # a curve is missed only at its ends
        self.ends = np.concatenate([np.column_stack([nodes, nodes]), np.repeat(links, count, 0)])
        along = np.r_[0 * nodes, np.tile(np.arange(1, count + 1) / (count + 1), len(links))]
        self.shares = np.column_stack([1 - along, along])
        F = np.einsum("ke,kem->km", self.shares, F[self.ends])
        self.columns = contested(F).T.astype(np.float32, order="C")
        self.leans = (lean(F.shape[1]) * F.sum(1)).astype(np.float32)
        self.precision = precision(mesh)
        self.orders = self.columns.argsort(1, kind="stable")

    def best(self, aspirations: Floats, bounds: Floats) -> tuple[Indices, Floats, Floats]:
        """For each row: its stop, the least achievement, and the stop's own less its lean.

        Each of `bounds` is the achievement of some stop. None that is further than that in the
        objective with the most weight needs to be looked at.
        """
        stops, least = np.empty(len(bounds), dtype=int), np.empty(len(bounds))
        favourites, chunk = aspirations.argmin(1), CHUNK_PAIRS // len(self.leans) + 1
        for objective in np.unique(favourites):
            order, group = self.orders[objective], np.flatnonzero(favourites == objective)
            columns, leans = self.columns.take(order, axis=1), self.leans[order]
            group = group[np.argsort(bounds[group])]
            for rows in np.split(group, range(chunk, len(group), chunk)):
                n = max(columns[objective].searchsorted(bounds[rows[-1]] + 2 * self.precision), 1)
                levels = _achievements(columns[:, :n], aspirations[rows].astype(np.float32))
                least[rows] = lowest = levels.min(1)
                levels += (levels > lowest[:, None] + np.float32(self.precision)) * np.float32(10)
                stops[rows] = order[np.subtract(levels, leans[:n], out=levels).argmin(1)]
        return stops, least, (self.columns.T[stops] - aspirations).max(1) - self.leans[stops]


def _achievements(columns: Floats, aspirations: Floats) -> Floats:
    """(k, n), of the n stops whose objectives are `columns`, for k rows of aspirations."""
    levels = columns[0] - aspirations[:, :1]
    for column, aspiration in zip(columns[1:], aspirations.T[1:], strict=True):
        np.maximum(levels, column - aspiration[:, None], out=levels)
    return levels

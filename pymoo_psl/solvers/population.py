"""The population that evolution breeds from."""

from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.data import Data
from pymoo_psl.core.points import Points
from pymoo_psl.core.tuning import EPOCH, LEAST_POPULATION, POPULATION, RELAXED_SHARE
from pymoo_psl.solvers.evolution import offspring, ranked, survivors


class Population:
    """The `members`, from best to worst.

    While the search is `relaxing`, the best rows regardless of constraints are kept too. Their
    children cross what is infeasible.
    """

    def __init__(self, data: Data, rng: np.random.Generator) -> None:
        self.data, self.rng, self.size = data, rng, LEAST_POPULATION
        self.members = self.relaxed = Points.none(data.domain)

    def resize(self, rows: float) -> None:
        """For a run of so many rows."""
        most = min(rows / (4 * EPOCH), self.data.domain.most_rows / EPOCH)
        self.size = int(np.clip(most, LEAST_POPULATION, POPULATION))

    def move(self, moved: Callable[[Points], Points]) -> None:
        self.members, self.relaxed = moved(self.members), moved(self.relaxed)

    def select(self, points: Points, relaxing: bool) -> None:
        self.members = survivors(self.members.joined(points), self.size, self.data)
        if relaxing and len(self.data.domain.room):
            rivals = self.relaxed.joined(points[points.evaluated])
            self.relaxed = rivals[ranked(self.data.scale.tilted(rivals.F), self.size)]

    def children(self, k: int, relaxing: bool) -> Floats:
        """Up to `k` rows that were never evaluated; none only if the space is exhausted."""
        space, count = self.data.domain.space, int(RELAXED_SHARE * k)
        Z = offspring(self.members.Z, k, space, self.rng)
        if relaxing and count and not self.relaxed.feasible.all():
            size = min(len(self.relaxed), len(self.members))
            in_turn = np.stack([self.relaxed.Z[:size], self.members.Z[:size]], axis=1)
            Z[-count:] = offspring(np.concatenate(in_turn), count, space, self.rng)
        return self._unseen(Z)

    def _unseen(self, bred: Floats) -> Floats:
        """Children that repeat a discrete row are mutated until they do not."""
        domain, unseen, k = self.data.domain, self.data.unseen, len(bred)
        space, Z = domain.space, unseen(bred)
        for _ in range(10):
            if len(Z) >= k:
                return Z[:k]
            Z = unseen(np.vstack([Z, bred := space.mutate(bred, self.rng)]))
        if not len(Z):
            small = space.size <= domain.most_rows
            Z = unseen(space.every_row() if small else space.sample(k, self.rng))
        return Z[:k]

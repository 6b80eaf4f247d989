"""The population search between rounds. It finds the basins and pieces that descent refines."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.archive import Archive
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.points import Points
from pymoo_psl.solvers.evolution import offspring, random_rows, survivors

POPULATION, LEAST_POPULATION = 50, 16
# A small budget gets a smaller population, so that it lasts for this many generations.
LEAST_GENERATIONS = 60
# The following are counted in populations' worth of children. Scouting is judged after each burst.
BURST = 16
# Once it has beaten a descent, it goes on until this many have brought no news, but for no
# more than this share of the budget.
PATIENCE, PATIENCE_SHARE = 140, 0.3
# The longest spell between two rounds, unless a fixed budget has no other use.
LONGEST_SPELL = 400
# The most that the first spell and a later one take of the budget that is left.
FIRST_SHARE, LATER_SHARE = 0.1, 0.75


class Scout:
    """Breeds in *spells*, each of one or more *bursts*, each of several *broods* (batches)."""

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        self.domain, self.rng = domain, rng
        self.population, self.size = Points.none(domain), LEAST_POPULATION
        #: Children that may still be bred without news.
        self.patience = 0
        self.spell = Budget(0, 0)
        self.brood = self.broods_left = 0

    def resize(self, all_rows: float) -> None:
        most = min(all_rows / LEAST_GENERATIONS, self.domain.most_rows / 10)
        self.size = int(np.clip(most, LEAST_POPULATION, POPULATION))

    def first_rows(self, starts: Floats) -> Floats:
        """The user's `starts` and a random population, which stays near them where no box says
        what near is."""
        Z = random_rows(self.size, self.domain, self.rng)
        if len(starts):
            unbounded = np.isinf(self.domain.upper - self.domain.lower)
            Z[::2] += unbounded * starts[self.rng.integers(len(starts), size=len(Z[::2]))]
        return np.concatenate([starts, Z.clip(self.domain.lower, self.domain.upper)])

    def start_spell(self, budget: Budget, first: bool, to_the_end: bool) -> None:
        share, longest = (FIRST_SHARE, BURST) if first else (LATER_SHARE, LONGEST_SPELL)
        rows = min(share * budget.rows, longest * POPULATION)
        self.spell = Budget() if to_the_end else Budget(rows, share * budget.generations)

    def start_burst(self, nodes: Points, archive: Archive, calm: bool, budget: Budget) -> None:
        """Around a `calm`, converged front, children need no selection in between, so they come in
        a few large broods."""
        if len(nodes):
            self.select(nodes[self.rng.permutation(len(nodes))[: 3 * self.size]], archive)
        self.brood, self.broods_left = self.size, BURST
        if calm and self.spell.rows < np.inf:
            self.brood, self.broods_left = (
                int(min(BURST * self.size / 2, max(0.02 * budget.rows, self.size))),
                2,
            )
        elif calm and budget.generations == np.inf:
            self.brood = int(min(2 * BURST * self.size, self.domain.most_rows))

    def can_breed(self, budget: Budget) -> bool:
        return budget.affords(1) and self.spell.affords(1)

    def next_brood(self, budget: Budget) -> Floats | None:
        """The burst's next children, or None at its end."""
        if not (self.broods_left and self.can_breed(budget)):
            return None
        k = int(min(self.brood, budget.rows, self.spell.rows))
        self.spell = Budget(self.spell.rows - k, self.spell.generations - 1)
        self.broods_left, self.patience = self.broods_left - 1, self.patience - k
        return self.children(k)

    def children(self, k: int) -> Floats:
        return offspring(self.population.Z, k, self.domain, self.rng)

    def restarts(self, k: int, with_children: bool) -> Floats:
        """Second starts for descent: random points, or also children, for the basins nearby."""
        Z = random_rows(k, self.domain, self.rng)
        if with_children and k > 1:
            Z[1::2] = self.children(k // 2)
        return Z

    def select(self, points: Points, archive: Archive) -> None:
        self.population = survivors(self.population.joined(points), self.size, archive)

    def encourage(self, share: float, all_rows: float) -> None:
        """Allow this `share` of the full patience, which is less on a small budget."""
        full = min(PATIENCE * self.size, PATIENCE_SHARE * all_rows)
        self.patience = max(self.patience, int(share * full))

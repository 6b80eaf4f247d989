"""How the default training shares out its budget."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.exchange import Domain
from pymoo_psl.training.budget import Budget

# Per number of objectives: nodes in the first round, growth per round, and nodes in the last.
# With these, straight links between the last round's nodes lose less than sampling them does.
LADDERS = {2: (12, 4.5, 240), 3: (30, 6.0, 1000)}
MANY_OBJECTIVES_LADDER = (12, 6.0, 2000)  # the first figure is per objective
# Numbers in a descent's starts, and in one batch of difference probes: both bound the memory.
MOST_NODE_NUMBERS, MOST_PROBE_NUMBERS = 1e6, 2e7
# Nodes closer than this many times the noise would dominate each other by chance.
NOISE_SPACING = 10
# With more variables than this, differences may probe a subspace of this many directions.
MOST_FULLY_PROBED, SUBSPACE = 64, 24
# Steps of a coarse and of a fine round, and the generations that surround any round.
COARSE_STEPS, FINE_STEPS, OTHER_GENERATIONS = 20, 12, 4


@dataclass(frozen=True)
class RoundSize:
    nodes: int
    #: Extra rows that start from random points.
    restarts: int
    steps: int
    #: The most rows that the descent may take.
    rows: float
    in_subspace: bool


@dataclass
class Schedule:
    """Sizes each round from the budget that is left and from how the last one went."""

    domain: Domain
    nodes: int = 0
    n_rounds: int = 0
    steps_per_node: float = 10.0
    unsettled: float = 1.0
    #: Raised when a finished run is extended, so that it has something left to do.
    fineness: float = 1.0

    @property
    def ladder(self) -> tuple[int, float, int]:
        m = self.domain.n_obj
        per_objective, growth, last = MANY_OBJECTIVES_LADDER
        first, growth, last = LADDERS.get(m, (per_objective * m, growth, last))
        return first, growth, int(max(first, min(last * self.fineness, self._most_nodes)))

    @property
    def _most_nodes(self) -> float:
        return MOST_NODE_NUMBERS / self.domain.n_var

    @property
    def links_per_node(self) -> float:
        return min(1.0 + 1.6 * (self.domain.n_obj - 2), 12)

    def full(self, noise: Floats) -> int:
        """The nodes of the last round, given the objectives' noise as a share of their ranges."""
        first, _, last = self.ladder
        per_side = 1 / (NOISE_SPACING * float(noise.max()) + 1e-9)
        return int(max(first, min(last, per_side ** min(self.domain.n_obj - 1, 3))))

    def next_round(
        self, budget: Budget, probes: int, noise: Floats, shaken: bool
    ) -> RoundSize | None:
        """The next round, or None if there is no use or no room for one.

        A front that was `shaken`, by scouting or by a new scale, is not yet worth refining.
        """
        (first, growth, _), full, n = self.ladder, self.full(noise), self.domain.n_var
        if budget.generations < OTHER_GENERATIONS + 1 or (self.nodes >= full and not shaken):
            return None
        coarse = shaken or self.unsettled > 0.5
        wanted = min(full, self.nodes * (1.3 if coarse else growth)) if self.n_rounds else first
        size = self._fit(budget, 1 + probes * n, wanted, full, False)
        if probes and n > MOST_FULLY_PROBED:
            room = MOST_PROBE_NUMBERS / (probes * n * n) - 2 * self.domain.n_obj
            if (
                size is not None
                and room >= 1
                and (not self.n_rounds or min(size.nodes, room) >= wanted)
            ):
                return self._fit(budget, 1 + probes * n, min(wanted, room), min(full, room), False)
            return self._fit(budget, 2 + SUBSPACE, wanted, full, True)
        return size

    def _fit(
        self, budget: Budget, price: float, wanted: float, full: float, in_subspace: bool
    ) -> RoundSize | None:
        m = self.domain.n_obj
        corners = m if m == 2 else 2 * m
        affordable = budget.rows / (price * self.steps_per_node + self.links_per_node) - corners
        hurried = budget.generations < 2.5 * FINE_STEPS
        if self.n_rounds:
            last = hurried or affordable < 2.5 * wanted
            nodes, restarts = min(full, affordable) if last else wanted, 0
            if nodes < 0.8 * self.nodes:
                return None
        else:
            if budget.rows < 5 * price * (corners + 1):
                return None
            last = hurried
            nodes = max(1, min(full if last else wanted, (1 if last else 0.3) * affordable - m))
            restarts = m + int(nodes) * (affordable > 10 * nodes and not last)
            restarts *= affordable > 2 * m
        steps = COARSE_STEPS if nodes < 0.4 * self.ladder[2] else FINE_STEPS
        generations = (budget.generations - OTHER_GENERATIONS) * (1 if last else 0.4)
        rows = (budget.rows - nodes * self.links_per_node) * (1 if last else 0.45)
        rows = max(rows, 4 * price * corners * (not self.n_rounds))
        return RoundSize(
            int(nodes), restarts, int(np.clip(generations, 1, steps)), rows, in_subspace
        )

    def record(self, size: RoundSize, steps_per_node: float, unsettled: float) -> None:
        self.nodes, self.n_rounds, self.unsettled = size.nodes, self.n_rounds + 1, unsettled
        # Starts get better as the nodes get denser.
        self.steps_per_node = max(2.0, 0.7 * steps_per_node)

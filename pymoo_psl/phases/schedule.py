"""How many nodes and steps each round gets."""

import math
from dataclasses import dataclass, replace

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Conditions, Domain
from pymoo_psl.core.scale import is_many, is_sparse
from pymoo_psl.core.tuning import (
    FEWEST_STEPS,
    LADDERS,
    LAST_SHARE,
    MOST_FULLY_PROBED,
    MOST_NUMBERS,
    MOST_ROUNDS,
    MOST_STEPS,
    NOISE_ALLOWANCE,
    PRECISION,
    RESTORING_STEPS,
    ROUGH_SHARE,
    ROUND_SHARE,
    SUBSPACE,
)
from pymoo_psl.front.graph import links_per_node
from pymoo_psl.solvers.goals import corner_masks


@dataclass(frozen=True)
class RoundSize:
    nodes: int
    #: Extra rows that start elsewhere.
    restarts: int
    steps: int
    #: The most rows that the solver may take.
    rows: float
    in_subspace: bool = False


@dataclass
class Schedule:
    """Sizes each round from the budget that is left and from how the last one went."""

    domain: Domain
    nodes: int = 0
    n_rounds: int = 0
    last_round: int = MOST_ROUNDS
    steps_per_node: float = 10.0
    #: Whether the last round failed to make a smooth front, so that a search may do better.
    rough: bool = True
    #: Whether solving one goal from two starts has ended in different optima.
    multimodal: bool = False
    #: Raised when a finished run is extended, so that it has something left to do.
    fineness: int = 1

    @property
    def ladder(self) -> tuple[int, float, int]:
        m = self.domain.n_obj
        first, growth, last = LADDERS[max(count for count in LADDERS if count <= m)]
        fitting = MOST_NUMBERS // (self.domain.n_var * 2 * (self.domain.n_out + 2))
        last = max(min(last * self.fineness, fitting), 2 * m)
        return min(first, last), growth, last

    @property
    def tiny(self) -> bool:
        """Whether the last round went well but was so small that anything would improve on it."""
        return not self.rough and self.nodes < self.ladder[0] / 2

    @property
    def telling_steps(self) -> int:
        """After so many steps, nodes that have not settled show a rough landscape."""
        return FEWEST_STEPS * (3 if is_many(self.domain.n_obj) else 1)

    def full(self, noise: Floats) -> int:
        """The nodes of the last round. Too close, `noise` would make them dominate each other."""
        first, _, last = self.ladder
        per_side = 1 / (2 * NOISE_ALLOWANCE * float(noise.max()) + PRECISION)
        return int(max(first, min(last, per_side ** (self.domain.n_obj - 1))))

    def extend(self) -> None:
        self.last_round = self.n_rounds + MOST_ROUNDS
        self.fineness += self.nodes >= self.ladder[2]

    def next_round(
        self, budget: Budget, conditions: Conditions, noise: Floats, moving: bool
    ) -> RoundSize | None:
        """The next round, or None if there is no use or no room for one.

        A front that is still `moving` is refined only slowly. So is a rough one, if rows are short.
        """
        (first, growth, _), full, n = self.ladder, self.full(noise), self.domain.n_var
        rounds_left = self.last_round - self.n_rounds if budget.may_stop else math.inf
        if budget.generations <= RESTORING_STEPS or (self.nodes >= full and not moving):
            return None
        if rounds_left < 1 or self.domain.space.discrete.all():
            return None
        growth = math.sqrt(growth) if moving or (self.rough and not budget.may_stop) else growth
        wanted = min(full, self.nodes * growth) if self.n_rounds else first
        wanted = full if rounds_left == 1 or (self.n_rounds and wanted > full / 1.5) else wanted
        price = conditions.gradient_price(n)
        if price <= MOST_FULLY_PROBED + 1:
            return self._fit(budget, price, wanted, full)
        # A first round may take longer, since there is no subspace yet that would do instead.
        room = 5 * MOST_NUMBERS / (price * n) * (1 if self.n_rounds else 10) - 2 * self.domain.n_obj
        size = self._fit(budget, price, min(wanted, room), min(full, room))
        if size is not None and room >= 1 and (not self.n_rounds or size.nodes >= int(wanted)):
            return size
        size = self._fit(budget, conditions.gradient_price(n, SUBSPACE), wanted, full)
        return size and replace(size, in_subspace=True)

    def _fit(self, budget: Budget, price: float, wanted: float, full: float) -> RoundSize | None:
        """A round of about `wanted` nodes; if no other would fit after it, as many as do fit."""
        m, first = self.domain.n_obj, not self.n_rounds
        corners, links = len(corner_masks(m)), links_per_node(m)
        affordable = budget.rows / (price * self.steps_per_node + links) - corners
        last = budget.generations < (1 if first else 2) * MOST_STEPS
        last |= not first and affordable * ROUND_SHARE * 2 < wanted
        share = LAST_SHARE if last else ROUND_SHARE * (1 + (price > MOST_FULLY_PROBED))
        nodes = min(full if last else wanted, affordable)
        if first:
            nodes = max(1, min(nodes, share * affordable - m))
        if nodes < max(1, self.nodes / (1 + self.rough)) or budget.rows < FEWEST_STEPS * price * (
            corners + 2
        ):
            return None
        # Every corner is tried from a second start, and where rows are plenty so is every node.
        restarts = m + int(nodes) * (affordable > 10 * nodes and not last)
        restarts *= (first or 2 * nodes < self.ladder[2]) and (self.rough or self.multimodal)
        restarts *= affordable * ROUND_SHARE > m
        steps = min(MOST_STEPS, (budget.generations - RESTORING_STEPS - 1) * (1 if last else 0.5))
        rows = share * (budget.rows - nodes * links)
        if first:
            steps_price = price * (corners + nodes + restarts)
            telling = min(self.telling_steps * steps_price, budget.rows / 2)
            rows = max(rows, FEWEST_STEPS * steps_price, telling)
        return RoundSize(int(nodes), restarts, max(1, int(steps)), rows)

    def record(self, size: RoundSize, steps: float, unsettled: float, other_optima: bool) -> None:
        self.nodes, self.n_rounds = size.nodes, self.n_rounds + 1
        self.multimodal |= other_optima
        if unsettled <= ROUGH_SHARE or steps >= self.telling_steps:  # or else it was only cut short
            self.rough = unsettled > ROUGH_SHARE
        # Starts get better as the nodes get denser, which sparse ones never do.
        saving = 1.3 if is_sparse(self.domain.n_obj) else 0.7
        self.steps_per_node = max(2.5, saving * steps + self.telling_steps * unsettled)

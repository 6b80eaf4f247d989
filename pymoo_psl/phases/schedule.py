"""How many nodes and steps each round of descent gets."""

import math
from dataclasses import dataclass, replace

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Conditions, Domain
from pymoo_psl.front.graph import links_per_node
from pymoo_psl.solvers.goals import corner_masks

# Per number of objectives: nodes in the first round, growth per round, and nodes in the last.
# With these, straight links between the last round's nodes lose less than sampling them does.
LADDERS = {2: (12, 4.5, 240), 3: (30, 6.0, 1000)}
MANY_OBJECTIVES_LADDER = (12, 6.0, 2000)  # the first figure is per objective
# Growth per round while the front still moves.
SLOW_GROWTH = 1.3
# A run without a budget ends after this many rounds even if the front still moves.
MOST_ROUNDS = 10
# Numbers in a descent's Jacobians, which bounds the memory.
MOST_JACOBIAN_NUMBERS = 2e6
# Numbers in a step's difference probes, which bounds the time. A first round may take more, as
# there is no subspace yet that would do instead.
MOST_PROBE_NUMBERS, MOST_FIRST_PROBE_NUMBERS = 2e7, 2e8
# Nodes closer than this many times the noise would dominate each other by chance.
NOISE_SPACING = 10
# With more variables than this, differences may probe a subspace of this many directions.
MOST_FULLY_PROBED, SUBSPACE = 64, 24
# Steps of a coarse round, of a fine one and of mending, and the fewest that are worth starting.
COARSE_STEPS, FINE_STEPS, MENDING_STEPS, FEWEST_STEPS = 20, 12, 6, 4
# Corners that a smooth round left unfinished get this many steps, within this share of the budget.
CORNER_STEPS, CORNER_SHARE = 60, 0.08
# Generations that a round takes besides its steps: its starts, a restoring step, and its links.
OTHER_GENERATIONS = 3
# The most that a round takes of the budget that is left. The first is a trial: on a rugged
# landscape it achieves little, and evolution needs the rest.
FIRST_SHARE, MIDDLE_SHARE, LAST_SHARE = 0.2, 0.45, 0.92
# A last round that is larger than the ladder's next takes this share of the nodes it could afford.
LEAP_SHARE = 0.65
# Mending adds at most this share of the nodes.
MENDING_SHARE = 0.15
# A round was rough if more than this share of its nodes did not settle, if fewer of its links
# held, or if its results were so alike that fewer than the second share of nodes were linked.
ROUGH_SHARE, LEAST_LINKED = 0.4, 0.25


@dataclass(frozen=True)
class RoundSize:
    nodes: int
    #: Extra rows that start elsewhere.
    restarts: int
    steps: int
    #: The most rows that the descent may take.
    rows: float
    #: Whether there are rows to spare for second starts at seams.
    generous: bool = False
    in_subspace: bool = False


@dataclass
class Schedule:
    """Sizes each round from the budget that is left and from how the last one went."""

    domain: Domain
    nodes: int = 0
    n_rounds: int = 0
    last_round: int = MOST_ROUNDS
    steps_per_node: float = 10.0
    #: Whether the last round failed to make a smooth front, so that evolution may do better.
    rough: bool = True
    #: Whether descents to one goal have ended in different optima.
    multimodal: bool = False
    #: Raised when a finished run is extended, so that it has something left to do.
    fineness: int = 1

    @property
    def ladder(self) -> tuple[int, float, int]:
        m = self.domain.n_obj
        per_objective, growth, last = MANY_OBJECTIVES_LADDER
        first, growth, last = LADDERS.get(m, (per_objective * m, growth, last))
        numbers = self.domain.n_var * max(self.domain.n_out, 4)
        last = min(last * self.fineness, int(MOST_JACOBIAN_NUMBERS / numbers))
        return min(first, max(last, 2 * m)), growth, max(last, 2 * m)

    @property
    def tiny(self) -> bool:
        """Whether the last round went well but was tiny, so that anything would improve on it."""
        return not self.rough and self.nodes < self.ladder[0] / 2

    def full(self, noise: Floats) -> int:
        """The nodes of the last round, given the objectives' noise as a share of their ranges."""
        first, _, last = self.ladder
        per_side = 1 / (NOISE_SPACING * float(noise.max()) + 1e-9)
        return int(max(first, min(last, per_side ** min(self.domain.n_obj - 1, 3))))

    def extend(self) -> None:
        self.last_round = self.n_rounds + MOST_ROUNDS
        if self.nodes >= self.ladder[2]:
            self.fineness = min(2 * self.fineness, 8)

    def next_round(
        self, budget: Budget, conditions: Conditions, noise: Floats, moving: bool
    ) -> RoundSize | None:
        """The next round, or None if there is no use or no room for one.

        A front that is rough, or still `moving`, is not worth refining.
        """
        (first, growth, _), full, n = self.ladder, self.full(noise), self.domain.n_var
        if budget.generations < OTHER_GENERATIONS or (self.nodes >= full and not moving):
            return None
        if budget.may_stop and self.n_rounds >= self.last_round:
            return None
        growth = SLOW_GROWTH if moving else math.sqrt(growth) if self.rough else growth
        wanted = min(full, self.nodes * growth) if self.n_rounds else first
        if budget.may_stop and self.n_rounds == self.last_round - 1:
            wanted = full
        probes, price = conditions.probes, conditions.gradient_price(n)
        if not probes or n <= MOST_FULLY_PROBED:
            return self._fit(budget, price, wanted, full)
        room = MOST_PROBE_NUMBERS / (probes * n * n) - 2 * self.domain.n_obj
        if not self.n_rounds and probes * n * n * 2 * self.domain.n_obj < MOST_FIRST_PROBE_NUMBERS:
            room = max(room, 1)
        size = self._fit(budget, price, min(wanted, room), min(full, room))
        if size is not None and room >= 1 and (not self.n_rounds or size.nodes >= int(wanted)):
            return size
        size = self._fit(budget, conditions.gradient_price(n, SUBSPACE), wanted, full)
        return size and replace(size, in_subspace=True)

    def _fit(self, budget: Budget, price: float, wanted: float, full: float) -> RoundSize | None:
        """A round of about `wanted` nodes; if no other would fit after it, as many as do fit."""
        m, corners = self.domain.n_obj, len(corner_masks(self.domain.n_obj))
        affordable = (
            budget.rows / (price * self.steps_per_node + links_per_node(self.domain.n_obj))
            - corners
        )
        last = budget.generations < (2.5 if self.n_rounds else 1) * FINE_STEPS
        if self.n_rounds:
            last |= affordable < 2.5 * wanted
            # A leap far past the nodes that are known takes more steps than the last round did.
            most = min(full, affordable, max(wanted, LEAP_SHARE * affordable))
            nodes, share = (most, LAST_SHARE) if last else (wanted, MIDDLE_SHARE)
            if nodes < 0.8 * self.nodes or nodes < 1:
                return None
        else:
            if budget.rows < (FEWEST_STEPS + 1) * price * (corners + 1):
                return None
            share = FIRST_SHARE if self.domain.n_var <= MOST_FULLY_PROBED else MIDDLE_SHARE
            share = LAST_SHARE if last else share
            nodes = max(1, min(full if last else wanted, share * affordable - m))
        coarse = nodes < 0.4 * self.ladder[2] or not self.n_rounds
        # Every corner is tried from a second start, and where rows are plenty so is every node.
        restarts = m + int(nodes) * (affordable > 10 * nodes and not last)
        restarts *= coarse and (self.rough or self.multimodal) and affordable > 4 * m
        steps = (budget.generations - OTHER_GENERATIONS) * (1 if last else MIDDLE_SHARE)
        steps = min(steps, COARSE_STEPS if coarse else FINE_STEPS)
        rows = share * (budget.rows - nodes * links_per_node(self.domain.n_obj))
        if not self.n_rounds:
            rows = max(rows, FEWEST_STEPS * price * (corners + nodes + restarts))
        return RoundSize(int(nodes), restarts, max(1, int(steps)), rows, affordable > 1.3 * nodes)

    def mending(self, budget: Budget, conditions: Conditions, like: RoundSize) -> RoundSize | None:
        """A pass of mending that probes as the round `like` did, if there is room for one."""
        price = conditions.gradient_price(self.domain.n_var, SUBSPACE if like.in_subspace else None)
        affordable = budget.rows / (price * FEWEST_STEPS + 2 * links_per_node(self.domain.n_obj))
        nodes = int(min(MENDING_SHARE * self.nodes, affordable))
        if nodes < 2 or budget.generations < MENDING_STEPS + 2 * OTHER_GENERATIONS:
            return None
        rows = budget.rows - 2 * nodes * links_per_node(self.domain.n_obj)
        return RoundSize(nodes, 0, MENDING_STEPS, rows, in_subspace=like.in_subspace)

    def corners(self, budget: Budget, like: RoundSize) -> RoundSize:
        """More steps for the corners alone: where they end sets the extent of every later round."""
        steps = int(min(CORNER_STEPS, CORNER_SHARE * budget.generations))
        return RoundSize(0, 0, steps, CORNER_SHARE * budget.rows, in_subspace=like.in_subspace)

    def record(self, size: RoundSize, steps: float, unsettled: float, other_optima: bool) -> None:
        self.nodes, self.n_rounds = size.nodes, self.n_rounds + 1
        self.multimodal |= other_optima
        if unsettled <= ROUGH_SHARE or steps >= FEWEST_STEPS:  # or else it was only cut short
            self.rough = unsettled > ROUGH_SHARE
        # Starts get better as the nodes get denser.
        self.steps_per_node = max(2.5, 0.7 * steps + FEWEST_STEPS * unsettled)

    def record_links(self, linked_nodes: int, holds: Mask) -> None:
        failed = int((~holds).sum()) > (1 - ROUGH_SHARE) * len(holds)
        self.rough |= failed or linked_nodes < LEAST_LINKED * self.nodes

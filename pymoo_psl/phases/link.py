"""Checking which neighbouring nodes may be blended."""

import numpy as np

from pymoo_psl.arrays import Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.front.graph import MOST_LATTICE_OBJECTIVES
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State

# Each pass may halve the gaps that are too long for one link.
LINK_PASSES = 5


class Link(Phase):
    """Evaluates the midpoint of each new pair of neighbours, as far as the budget goes."""

    activity = "link"

    def __init__(self) -> None:
        self.passes_left = LINK_PASSES
        self.pairs: Indices = np.empty((0, 2), dtype=int)

    def ask(self, state: State, budget: Budget) -> Request | None:
        if not self.passes_left:
            return None
        bridging = state.aimed and state.domain.n_obj <= MOST_LATTICE_OBJECTIVES
        pairs = state.front.unchecked_pairs(state.data.scale, bridging)
        self.pairs = pairs[: int(min(budget.rows, len(pairs), state.domain.most_rows))]
        if len(self.pairs) and budget.generations >= 1:
            return Request(state.front.midpoints(self.pairs))
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.data.record(request, reply)
        before, noise = len(state.front.nodes), state.conditions.noise
        state.front = state.front.with_checked(self.pairs, reply.Y, state.data.scale, noise)
        self.passes_left = (self.passes_left - 1) * (len(state.front.nodes) > before)

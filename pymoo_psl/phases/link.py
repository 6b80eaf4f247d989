"""Checking which neighbouring nodes may be blended."""

import numpy as np

from pymoo_psl.arrays import Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.scale import is_many
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State


class Link(Phase):
    """Evaluates the midpoint of each new pair of neighbours, as far as the budget goes."""

    activity = "link"

    def __init__(self) -> None:
        #: Each pass may halve the gaps that are too long for one link.
        self.passes_left = 5
        self.pairs: Indices = np.empty((0, 2), dtype=int)

    def ask(self, state: State, budget: Budget) -> Request | None:
        domain, Z = state.domain, state.front.nodes.Z
        if not self.passes_left or budget.generations < 1 or np.array_equal(Z, state.linked.Z):
            return None
        bridging = state.aimed and not is_many(domain.n_obj)
        pairs = state.front.unchecked_pairs(state.data.scale, bridging)
        if domain.space.has_discrete:
            pairs = pairs[domain.space.can_blend(*Z[pairs.T])]
        self.pairs = pairs[: int(min(budget.rows, len(pairs), domain.most_rows))]
        if len(self.pairs) == len(pairs):
            state.linked = state.front.nodes
        return Request(domain.space.midpoints(*Z[self.pairs.T])) if len(self.pairs) else None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        middles, before = state.data.record(request, reply), len(state.front.nodes)
        noise = state.conditions.noise
        state.front = state.front.with_checked(self.pairs, middles, state.data.scale, noise)
        self.passes_left = (self.passes_left - 1) * (len(state.front.nodes) > before)

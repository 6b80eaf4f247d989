"""The searches between rounds. They find the basins and pieces that a round then refines."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import gained
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.scale import is_many
from pymoo_psl.core.tuning import (
    EPOCH,
    IDLE_SHARE,
    MOST_EVOLVED_VARIABLES,
    MOVING_GAIN,
    PATIENCE,
    POPULATION,
    SEARCH_SHARE,
    SIDE_SHARE,
    STALLED_SHARE,
    STEP_GENERATIONS,
    SURGING_GAIN,
)
from pymoo_psl.phases.base import Phase, Search
from pymoo_psl.phases.evolve import Evolve, Screen, Shift, Vary
from pymoo_psl.phases.hop import Hop
from pymoo_psl.phases.interpolate import Interpolate
from pymoo_psl.phases.searches import Adapt, Cut, Descend
from pymoo_psl.phases.spending import only_searches_remain, spendable
from pymoo_psl.phases.state import Stage, State

SEARCHES: tuple[type[Search], ...] = (
    Adapt,
    Cut,
    Screen,
    Hop,
    Evolve,
    Vary,
    Shift,
    Descend,
    Interpolate,
)


class Explore(Phase):
    """Runs one epoch after another, until they stall or have used their share of the budget.

    Each search that looks promising gets one epoch. After that they share the rows by the
    hypervolume that each has lately gained per row.
    """

    def __init__(self) -> None:
        self.allowance: Budget | None = None
        #: The epoch that is under way, what it has cost, and the best objectives before it.
        self.search: Search | None = None
        self.cost = 0
        self.before: Floats = np.empty(0)
        #: Whether the last epoch was one of evolution, and gained very much.
        self.surging = False
        #: The searches that found nothing to do.
        self.idle: set[str] = set()

    def ask(self, state: State, budget: Budget) -> Request | None:
        self.allowance = self.allowance or self._begin(state, budget)
        left = spendable(state, budget)
        while True:
            if self.search is None:
                self.search, self.cost = self._next(state, budget)(), 0
                self.activity, self.before = self.search.activity, state.data.best.F
            if (request := self.search.ask(state, left.within(self.allowance))) is not None:
                return request
            self.search = None
            if not self.cost and self.activity != Evolve.activity:
                self.idle.add(self.activity)
                continue
            self._judge(state, budget)
            if self.surging:
                self.allowance = replace(self.allowance, rows=max(self.allowance.rows, self.cost))
            more = self.cost and left.within(self.allowance).affords(1)
            if state.patience <= 0 or not more:
                return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.search is not None
        assert self.allowance is not None
        self.search.tell(state, request, reply)
        rows = state.conditions.price(request)
        self.allowance = Budget(self.allowance.rows - rows, self.allowance.generations - 1)
        exact = request.gradients and not state.conditions.probes
        cost = max(rows, state.population.size * (STEP_GENERATIONS if exact else 1))
        self.cost, state.patience = self.cost + cost, state.patience - cost

    def _begin(self, state: State, budget: Budget) -> Budget:
        """The allowance. A first or smooth front gets only a short look."""
        if state.stage is Stage.SOLVED and state.schedule.n_rounds:
            state.merge()
            state.searched_gain = 0.0
        state.stage = Stage.EXPLORED
        state.population.resize(state.rows + budget.rows)
        if state.domain.space.discrete.all() or only_searches_remain(state, budget):
            return Budget()
        if state.domain.n_var > MOST_EVOLVED_VARIABLES:
            return Budget(0)
        share = SEARCH_SHARE if state.schedule.n_rounds else SIDE_SHARE
        rows = min(share * budget.rows, 3 * PATIENCE * POPULATION)
        return Budget(max(rows, 1), share * budget.generations)

    def _next(self, state: State, budget: Budget) -> type[Search]:
        if not state.has_solved or (state.converged and not state.schedule.multimodal):
            return Evolve
        kinds = [kind for kind in SEARCHES if kind.suits(state) and kind.activity not in self.idle]
        kinds = [kind for kind in kinds if _spent(state, budget) >= kind.begins]
        accounts = [state.accounts[kind.activity] for kind in kinds]
        for kind, account in zip(kinds, accounts, strict=True):
            if not account.epochs and kind.is_promising(state):
                return kind
        rates = np.array([account.rate for account in accounts]) + 1e-300
        costs = [a.cost or kind.first_cost(state) for kind, a in zip(kinds, accounts, strict=True)]
        waited = np.array([state.rows - account.ended for account in accounts]) / costs
        stalled = rates.max() * EPOCH * state.population.size < state.notable_gain
        share = STALLED_SHARE if stalled and not budget.may_stop else IDLE_SHARE
        owed = share * waited * (not self.surging)
        return kinds[np.maximum(rates, owed * rates.max()).argmax()]

    def _judge(self, state: State, budget: Budget) -> None:
        gain, data = state.merge() * (not state.schedule.tiny), state.data
        state.searched_gain += gain
        if not state.has_solved:
            return
        if gain > state.notable_gain or not data.best:
            state.encourage(fully=gain > MOVING_GAIN or not (budget.may_stop and data.best))
        surge = MOVING_GAIN if budget.may_stop else SURGING_GAIN
        self.surging = gain > surge and self.activity == Evolve.activity and bool(data.best)
        if data.best and budget.rows < np.inf and not (state.convex or is_many(data.best.n_obj)):
            # Rows that only fill gaps can wait, so they count for more as the budget runs out.
            filled = gained(data.scale(self.before), data.scale(data.best.F))
            gain += filled * _spent(state, budget) ** 3
        account = state.accounts[self.activity]
        account.rate += (gain / max(self.cost, 1) - account.rate) / min(2, account.epochs + 1)
        account.epochs += 1
        account.cost, account.ended = max(self.cost, EPOCH * state.population.size), state.rows


def _spent(state: State, budget: Budget) -> float:
    """The share of the rows that is used up."""
    return state.rows / max(state.rows + budget.rows, 1)

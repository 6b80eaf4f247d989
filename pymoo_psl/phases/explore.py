"""The searches between rounds. They find the basins and pieces that a round then refines."""

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.tuning import (
    EPOCH,
    HOPED_RATE,
    IDLE_SHARE,
    MOST_EVOLVED_VARIABLES,
    MOVING_GAIN,
    PATIENCE,
    POPULATION,
    SEARCH_SHARE,
    SIDE_SHARE,
    STEP_GENERATIONS,
)
from pymoo_psl.phases.base import Phase, Search
from pymoo_psl.phases.evolve import Evolve, Screen
from pymoo_psl.phases.hop import Hop
from pymoo_psl.phases.searches import Adapt, Cut, Descend
from pymoo_psl.phases.state import Stage, State

SEARCHES: tuple[type[Search], ...] = (Adapt, Cut, Screen, Hop, Evolve, Descend)


class Explore(Phase):
    """Runs one epoch after another, until they stall or have used their share of the budget.

    Each search that looks promising gets one epoch. After that they share the rows by the
    hypervolume that each has lately gained per row.
    """

    def __init__(self) -> None:
        self.allowance: Budget | None = None
        #: The epoch that is under way, and what it has cost.
        self.search: Search | None = None
        self.cost = 0
        #: The searches that found nothing to do.
        self.idle: set[str] = set()

    def ask(self, state: State, budget: Budget) -> Request | None:
        self.allowance = self.allowance or self._begin(state, budget)
        left = state.spendable(budget).within(self.allowance)
        while True:
            if self.search is None:
                kind = self._next(state)
                self.search, self.activity, self.cost = kind(), kind.activity, 0
            if (request := self.search.ask(state, left)) is not None:
                return request
            self.search = None
            if not self.cost and self.activity != Evolve.activity:
                self.idle.add(self.activity)
                continue
            self._judge(state, budget)
            if state.patience <= 0 or not (self.cost and left.affords(1)):
                return None

    def _next(self, state: State) -> type[Search]:
        if not state.has_solved or (state.converged and not state.schedule.multimodal):
            return Evolve
        kinds = [kind for kind in SEARCHES if kind.suits(state) and kind.activity not in self.idle]
        accounts = [state.accounts[kind.activity] for kind in kinds]
        untried = [k for k, account in zip(kinds, accounts, strict=True) if not account.epochs]
        if promising := [kind for kind in untried if kind.is_promising(state)]:
            return promising[0]
        rates = np.array([a.rate if a.epochs else HOPED_RATE for a in accounts]) + 1e-300
        waited = np.array([(state.rows - account.ended) / account.cost for account in accounts])
        return kinds[np.maximum(rates, IDLE_SHARE * waited * rates.max()).argmax()]

    def _judge(self, state: State, budget: Budget) -> None:
        gain = state.merge() * (not state.schedule.tiny)
        state.searched_gain += gain
        if not state.has_solved:
            return
        if gain > state.notable_gain or not state.data.best:
            state.encourage(fully=gain > MOVING_GAIN or not (budget.may_stop and state.data.best))
        account = state.accounts[self.activity]
        account.rate += (gain / max(self.cost, 1) - account.rate) / min(2, account.epochs + 1)
        account.epochs += 1
        account.cost, account.ended = max(self.cost, EPOCH * state.population_size), state.rows

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.search is not None
        assert self.allowance is not None
        self.search.tell(state, request, reply)
        rows = state.conditions.price(request)
        self.allowance = Budget(self.allowance.rows - rows, self.allowance.generations - 1)
        exact = request.gradients and not state.conditions.probes
        cost = max(rows, state.population_size * (STEP_GENERATIONS if exact else 1))
        self.cost, state.patience = self.cost + cost, state.patience - cost

    def _begin(self, state: State, budget: Budget) -> Budget:
        """The allowance. A first or smooth front gets only a short look."""
        if state.stage is Stage.SOLVED and state.schedule.n_rounds:
            state.merge()
            state.searched_gain = 0.0
        state.stage = Stage.EXPLORED
        state.resize_population(budget)
        # With no round to follow, a fixed budget has no better use than to keep looking.
        if not (state.domain.space.discrete.all() or state.only_searches_remain(budget)):
            if state.domain.n_var > MOST_EVOLVED_VARIABLES:
                return Budget(0)
            share = SEARCH_SHARE if state.schedule.n_rounds else SIDE_SHARE
            rows = min(share * budget.rows, 3 * PATIENCE * POPULATION)
            return Budget(max(rows, 1), share * budget.generations)
        return Budget()

"""The population search between rounds. It finds the basins and pieces that solvers refine."""

from math import inf

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import POPULATION, Stage, State
from pymoo_psl.solvers.evolution import offspring

# Beyond this many variables, random changes find nothing that gradients do not.
MOST_EVOLVED_VARIABLES = 300
# The generations after which the gain is judged.
EPOCH = 16
# The most generations between two rounds, unless a fixed budget has no other use.
MOST_GENERATIONS = 400
# The most that evolution takes of the budget that is left, before the first round and later.
FIRST_SHARE, LATER_SHARE = 0.1, 0.75


class Evolve(Phase):
    """Breeds in epochs until it stalls or, with `to_the_end`, until a round fits again."""

    activity = "evolve"

    def __init__(self, to_the_end: bool = False) -> None:
        self.to_the_end = to_the_end
        #: What is left for this phase; None until it has begun.
        self.allowance: Budget | None = None
        #: The size of this epoch's generations, and how many are left.
        self.children = self.generations = 0

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.allowance is None and not self._begin(state, budget):
            return None
        while not (self.generations and self._affordable(state, budget)):
            if not self._goes_on(state, budget):
                return None
            self._begin_epoch(state, budget)
        assert self.allowance is not None
        k = int(min(self.children, state.spendable(budget).rows, self.allowance.rows))
        self.allowance = Budget(self.allowance.rows - k, self.allowance.generations - 1)
        self.generations, state.patience = self.generations - 1, state.patience - k
        return Request(offspring(state.population.Z, k, state.domain.space, state.rng))

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.select(state.data.record(request, reply))

    def _begin(self, state: State, budget: Budget) -> bool:
        first, state.stage = not state.schedule.n_rounds, Stage.EVOLVED
        if not self.to_the_end:
            state.evolved_gain = 0.0
            # With no round to follow, a fixed budget has no better use than to keep looking.
            self.to_the_end = not budget.may_stop and state.next_round(budget) is None
            state.resize_population(budget)
        share, longest = (FIRST_SHARE, EPOCH) if first else (LATER_SHARE, MOST_GENERATIONS)
        rows = min(share * budget.rows, longest * POPULATION)
        self.allowance = Budget() if self.to_the_end else Budget(rows, share * budget.generations)
        if state.domain.n_var > MOST_EVOLVED_VARIABLES and not self.to_the_end:
            if first:
                state.merge()
            return False
        self._begin_epoch(state, budget)
        return True

    def _begin_epoch(self, state: State, budget: Budget) -> None:
        """Around a converged front, children need no selection in between, so they come in a few
        large generations."""
        size, nodes = state.population_size, state.front.nodes
        converged = not state.schedule.rough and state.evolved_gain <= state.notable_gain
        if len(nodes):
            state.select(nodes[state.rng.permutation(len(nodes))[: 3 * size]])
        self.children, self.generations = size, EPOCH
        if converged and not self.to_the_end:
            self.children = int(min(EPOCH * size / 2, max(0.02 * budget.rows, size)))
            self.generations = 2
        elif converged and budget.generations == inf:
            self.children = int(min(2 * EPOCH * size, state.domain.most_rows))

    def _affordable(self, state: State, budget: Budget) -> bool:
        assert self.allowance is not None
        return state.spendable(budget).affords(1) and self.allowance.affords(1)

    def _goes_on(self, state: State, budget: Budget) -> bool:
        """Judge the epoch that has ended."""
        gain = state.merge() * (not state.schedule.tiny)
        state.evolved_gain += gain
        if state.schedule.n_rounds and (gain > state.notable_gain or not state.data.best):
            state.encourage(1, budget)
        affordable = self._affordable(state, budget)
        if self.to_the_end and state.next_round(budget) is None:
            state.stage = Stage.EVOLVED if affordable else Stage.SPENT
            return affordable
        return affordable and state.patience > 0

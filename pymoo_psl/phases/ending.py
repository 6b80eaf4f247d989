"""The last phases, which see to it that no good solution is lost."""

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.tuning import EPOCH, MOST_BEST_ROWS
from pymoo_psl.front.graph import links_per_node
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.spending import wanted_nodes
from pymoo_psl.phases.state import Stage, State


class Settle(Phase):
    """Takes in what evolution found last."""

    def ask(self, state: State, budget: Budget) -> None:
        state.merge()
        if state.keeps_to_its_own:
            state.front = state.trained


class Fill(Link):
    """A tight budget leaves few nodes, so the midpoints of their links become nodes too."""

    def __init__(self) -> None:
        super().__init__()
        self.passes_left = 0

    def ask(self, state: State, budget: Budget) -> Request | None:
        while (request := super().ask(state, budget)) is None:
            room = int(min(budget.rows / (2 * links_per_node(state.domain.n_obj)), MOST_BEST_ROWS))
            missing = min(wanted_nodes(state, budget) - len(state.front.nodes), room)
            if missing <= 0 or len(state.front.links) <= 1 or budget.generations < 2:
                return None
            state.front = state.front.halved(state.data.scale, missing)
            super().__init__()
        return request


class Complete(Phase):
    """Makes a node of every solution that the mesh does not match."""

    def ask(self, state: State, budget: Budget) -> None:
        state.data.update()
        state.front, state.seen = state.completed(state.data), state.data.best


class UseUp(Phase):
    """What a fixed budget has left goes to evolution, and what that finds is kept."""

    activity = "evolve"

    def ask(self, state: State, budget: Budget) -> Request | None:
        if budget.affords(1) and not (budget.may_stop or budget.timed):
            Z = state.children(int(min(budget.rows, EPOCH * state.population.size)))
            if len(Z):
                return Request(Z)
        state.data.update()
        if state.data.best is not state.seen:
            state.front = state.completed(state.data, state.seen)
        state.stage = Stage.DONE
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.select(state.data.record(request, reply))

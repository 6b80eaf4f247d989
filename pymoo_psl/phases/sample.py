"""The first rows."""

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.tuning import MOST_FAILED_ROWS
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import Stage, State


class Sample(Phase):
    """Evaluates the user's starts and random rows, until some do not fail."""

    activity = "sample"

    def __init__(self) -> None:
        self.asked = False

    def ask(self, state: State, budget: Budget) -> Request | None:
        state.population.resize(state.rows + budget.rows)
        size, starts = state.population.size, state.task.starts
        hopeless = state.rows >= MOST_FAILED_ROWS or not budget.affords(size)
        hopeless |= state.data.exhausted
        if hopeless or (self.asked and len(state.population.members)):
            state.stage = Stage.SOLVED if len(state.population.members) else Stage.DONE
            return None
        most = min(len(starts), (budget.rows - size) / 3, state.domain.most_rows)
        starts = starts[np.linspace(0, len(starts) - 1, int(most)).astype(int)]
        self.asked = True
        Z = np.concatenate([starts, state.domain.space.sample(size, state.rng, starts)])
        return Request(Z) if len(Z := state.data.unseen(Z)) else self.ask(state, budget)

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.select(state.data.record(request, reply))

"""Finding the objectives' scale before a network is trained."""

from dataclasses import replace

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.scalarizations import HV1

# The most rows, and the largest share of the budget, that the survey takes.
SURVEY_ROWS, SURVEY_SHARE = 5000, 0.25


class Survey(Phase):
    """A short default run, with a state of its own."""

    activity = "survey"

    def __init__(self, state: State) -> None:
        task = replace(state.task, scalarization=HV1(), zooms=False)
        self.training = DefaultTraining(task, state.rng)
        self.generations = 0

    def ask(self, state: State, budget: Budget) -> Request | None:
        rows = min(SURVEY_ROWS, SURVEY_SHARE * (state.rows + budget.rows)) - state.rows
        generations = SURVEY_SHARE * (self.generations + budget.generations) - self.generations
        if rows < 1 or generations < 1:
            return None
        return self.training.ask(Budget(rows, generations), state.conditions)

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        self.training.tell(reply)
        self.generations += 1

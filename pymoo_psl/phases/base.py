"""What a phase is."""

from abc import ABC, abstractmethod

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.tuning import EPOCH
from pymoo_psl.phases.state import State


class Phase(ABC):
    """One step of a plan. It holds only its own progress; what outlasts it goes into the state."""

    #: What `verbose` shows.
    activity = ""

    @abstractmethod
    def ask(self, state: State, budget: Budget) -> Request | None:
        """The next batch, or None when the phase is over."""

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.data.record(request, reply)


class Search(Phase):
    """One epoch of a search between rounds. `Explore` chooses among them."""

    #: The share of the budget that is spent before it runs.
    begins = 0.0

    @staticmethod
    def suits(state: State) -> bool:
        return True

    @staticmethod
    def is_promising(state: State) -> bool:
        """Whether it is worth a first epoch while the other searches still gain."""
        return True

    @staticmethod
    def first_cost(state: State) -> float:
        """About how many rows the first epoch takes."""
        return EPOCH * state.population.size

"""What a phase is."""

from abc import ABC, abstractmethod

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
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

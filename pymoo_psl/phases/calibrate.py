"""Measuring the noise and checking the gradient route."""

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.tuning import FEWEST_STEPS
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State


class Calibrate(Phase):
    """Before the first round, and again at a front far from there, or that an exact route led to.

    It takes place near the unit variables `Z`, or by default near the middle of the front.
    """

    activity = "calibrate"

    def __init__(self, Z: Floats | None = None) -> None:
        self.Z, self.asked = Z, False

    def ask(self, state: State, budget: Budget) -> Request | None:
        again = state.schedule.n_rounds == 1 and not state.conditions.probes
        if self.asked or state.domain.space.discrete.all() or (state.calibrated and not again):
            return None
        self.asked = state.calibrated = True
        if not budget.affords(120, FEWEST_STEPS):  # twice the most that it takes
            return None
        return Request(state.central.Z if self.Z is None else self.Z, calibrate=True)

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        state.data.keep_probes(reply)

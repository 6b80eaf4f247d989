"""The default plan: evolve a population, then solve and link ever finer rounds of nodes."""

from dataclasses import replace

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Conditions, Request
from pymoo_psl.core.tuning import DEFAULT_ROWS
from pymoo_psl.front.pruning import pruned
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.calibrate import Calibrate
from pymoo_psl.phases.ending import Complete, Fill, Settle, UseUp
from pymoo_psl.phases.ends import SolveEnds
from pymoo_psl.phases.explore import Explore
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.refine import Refine
from pymoo_psl.phases.review import Review
from pymoo_psl.phases.sample import Sample
from pymoo_psl.phases.solve import SolveRound
from pymoo_psl.phases.spending import must_spend, next_round
from pymoo_psl.phases.state import Stage, State
from pymoo_psl.phases.zoom import Zoom
from pymoo_psl.plans.training import Outcome, Training


def next_phases(state: State, budget: Budget) -> list[Phase]:
    """The opening, one round, or the ending."""
    if state.stage is Stage.NEW:
        return [Sample()]
    if state.stage is Stage.SOLVED:
        return [Explore(), Calibrate()]
    if state.stage is Stage.EXPLORED and (size := next_round(state, budget)) is not None:
        return [SolveRound(size), Link(), Review(), SolveEnds(), Zoom()]
    if state.stage is Stage.EXPLORED and not state.refined:
        return [Link(), Refine(), Link()]
    if state.stage is Stage.EXPLORED and must_spend(state, budget):
        return [Explore()]
    if state.stage is not Stage.DONE:
        return [Settle(), Link(), Fill(), Complete(), Link(), UseUp()]
    return []


class DefaultTraining(Training):
    """Learns a mesh: optimised solutions, called *nodes*, and the links that may be blended."""

    last_row = DEFAULT_ROWS

    def next_phases(self, budget: Budget) -> list[Phase]:
        return next_phases(self.state, budget)

    def ask(self, budget: Budget, conditions: Conditions) -> Request | None:
        if budget.may_stop:
            rows = min(budget.rows, self.last_row - self.state.rows)
            budget = replace(budget, rows=max(0, rows))
        return super().ask(budget, conditions)

    def resume(self) -> None:
        super().resume()
        self.last_row = self.state.rows + DEFAULT_ROWS
        self.state.schedule.extend()
        self.state.stage = Stage.SOLVED if len(self.state.population.members) else Stage.NEW

    @property
    def progress(self) -> float:
        schedule = self.state.schedule
        return 0.9 * float(np.sqrt(min(1, schedule.nodes / schedule.ladder[2])))

    def outcome(self) -> Outcome:
        state, data = self.state, self.standing()
        front = state.front
        if not self.finished:
            front = state.trained if state.keeps_to_its_own else state.completed(data)
        gain = state.searched_gain
        if not state.schedule.n_rounds or state.schedule.rough or state.moving:
            gain = state.late_gain(state.front.nodes.F, data.scale)
        return Outcome(data, pruned(front, data.scale), gain, state.complete)

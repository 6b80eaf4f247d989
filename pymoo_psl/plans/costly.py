"""The plan for small budgets and for noise: models choose the rows, and carry the set."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import Front
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.infill import Design, HandOver, Infill
from pymoo_psl.phases.knowledge import Knowledge, Turn, estimated
from pymoo_psl.phases.noise import CheckNoise
from pymoo_psl.plans.costly_rows import hands_over, modelled_rows
from pymoo_psl.plans.costly_set import better_of, may_refine, predicted_outcome
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome
from pymoo_psl.surrogate import Surrogate


@dataclass
class View:
    """What was worked out for onlookers at one `moment`. Training itself never reads it."""

    moment: tuple[int, bool]
    surrogate: Surrogate
    outcome: Outcome | None = None


class ModelTraining(DefaultTraining):
    """Models for as long as evaluations are few or noisy, and then the default plan."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        self.knowledge = Knowledge.none(task.domain)
        self.view: View | None = None

    def next_phases(self, budget: Budget) -> list[Phase]:
        state, known = self.state, self.knowledge
        if known.turn is not Turn.OVER and (rows := modelled_rows(state, budget, known)):
            return [Design(known, rows) if known.turn is Turn.DUE else Infill(known, rows)]
        if known.turn is not Turn.OVER:
            return [HandOver(known)] if hands_over(state, budget, known) else []
        if CheckNoise.is_due(state, budget, known):
            return [CheckNoise(known)]
        return super().next_phases(budget)

    def resume(self) -> None:
        super().resume()
        self.knowledge.resume(self.state.rows)

    # For onlookers

    @property
    def modelling(self) -> bool:
        """Whether the models chose the latest rows."""
        return self.knowledge.turn is not Turn.OVER

    @property
    def progress(self) -> float:
        if not self.modelling:
            return super().progress
        rows = self.state.rows
        return 0.99 * rows / (rows + modelled_rows(self.state, Budget(), self.knowledge) + 1)

    def standing(self) -> Data:
        if not self.knowledge.noisy:
            return super().standing()
        return estimated(self.state, self._looked_at().surrogate)

    def standard_errors(self, Z: Floats) -> Floats | None:
        if not self.knowledge.noisy:
            return None
        surrogate = self._looked_at().surrogate
        return (surrogate.predict(Z)[1] * (surrogate.noise > 0))[:, : surrogate.n_obj]

    def outcome(self) -> Outcome:
        state, known = self.state, self.knowledge
        if not self.modelling:
            evaluated = super().outcome()
            if evaluated.complete or not (self.finished and may_refine(known.surrogate, evaluated)):
                return evaluated
        elif not known.can_model(state.data.rows):
            return Outcome(data := state.data.updated(), Front.of(data.best), 1.0, False)
        view = self._looked_at()
        if view.outcome is None:
            view.outcome = predicted_outcome(state, view.surrogate, known.repairs)
            if not self.modelling:
                view.outcome = better_of(evaluated, view.outcome, view.surrogate)
        return view.outcome

    def _looked_at(self) -> View:
        """With models of all rows so far. Only a finished run takes the time to be thorough."""
        rows = self.state.data.rows
        moment = self.state.rows + len(rows), self.finished
        if self.view is None or self.view.moment != moment:
            surrogate = self.knowledge.surrogate.updated(rows.Z, rows.Y, self.finished)
            self.view = View(moment, surrogate)
        return self.view

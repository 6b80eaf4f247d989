"""The plan for small budgets and for noise: models choose the rows, and carry the set."""

from dataclasses import dataclass, replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominating, gained
from pymoo_psl.core.task import Task
from pymoo_psl.core.tuning import LATE_SHARE
from pymoo_psl.front.graph import Front
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.infill import FEWEST_ROWS, Design, Infill, Knowledge, estimated
from pymoo_psl.phases.noise import CheckNoise, notable_noise
from pymoo_psl.phases.state import Stage
from pymoo_psl.plans.costly_rows import LEAST_DEFAULT_ROWS, LEAST_SECONDS, last_modelled_row
from pymoo_psl.plans.costly_set import learned_on, predicted_volume
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome
from pymoo_psl.surrogate import Surrogate

# A run with fewer generations than this leaves it to the calibration to notice noise.
LEAST_TESTING_GENERATIONS = 20
# Models that miss by less than this share of the ranges leave little to gain.
ACCURATE = 1e-3
# A predicted set replaces an evaluated one only for this share of hypervolume.
WORTH_PREDICTING = 1e-4


@dataclass
class _View:
    """What was worked out for onlookers at one `moment`. Training itself never reads it."""

    moment: tuple[int, bool]
    surrogate: Surrogate
    outcome: Outcome | None = None


class ModelTraining(DefaultTraining):
    """Models for as long as evaluations are few or noisy, and then the default plan."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        self.knowledge = Knowledge.none(task.domain)
        #: The counts of rows at which this part of the run began, and at which the models stop.
        self.first_row, self.last_modelled = 0, 0.0
        #: Whether that allows for noise; None before it was worked out.
        self.planned_for_noise: bool | None = None
        #: Whether the models chose the latest rows.
        self.modelling = False
        #: Whether a design has shown how many rows a time limit allows.
        self.timed = False
        self.noise_checks = 0
        self._view: _View | None = None

    def next_phases(self, budget: Budget) -> list[Phase]:
        state, known = self.state, self.knowledge
        if LEAST_SECONDS <= budget.seconds < np.inf and not (self.timed or state.rows):
            self.timed = self.modelling = True
            return [Design(known, np.inf)]
        if self.planned_for_noise != known.noisy:
            self.planned_for_noise = known.noisy
            last = self.last_modelled = last_modelled_row(
                state, budget, known.noisy, self.first_row
            )
            if last > state.rows:
                self.modelling = True
                return [Design(known, last), Infill(known, last)]
        if self.modelling:
            if not self._hands_over(budget):
                return []
            self.modelling = False
            state.select(state.data.best or state.data.closest)
        if self._noise_check_due(budget):
            self.noise_checks += 1
            return [CheckNoise(known.test)]
        return super().next_phases(budget)

    def _hands_over(self, budget: Budget) -> bool:
        if self.knowledge.noisy or self.state.rows < self.last_modelled:
            return False
        if self.state.task.costly and (budget.may_stop or budget.rows == np.inf):
            return False
        return budget.affords(LEAST_DEFAULT_ROWS)

    def _noise_check_due(self, budget: Budget) -> bool:
        """After the first sample, and once more if the calibration finds the values rough."""
        state = self.state
        if state.stage in (Stage.NEW, Stage.DONE) or state.domain.space.discrete.all():
            return False
        if (state.conditions.noise > notable_noise(state)).any():
            return self.noise_checks < 2
        return not self.noise_checks and budget.generations >= LEAST_TESTING_GENERATIONS

    def resume(self) -> None:
        super().resume()
        self.first_row, self.planned_for_noise = self.state.rows, None

    # For onlookers

    @property
    def progress(self) -> float:
        if self.modelling and self.last_modelled:
            return 0.99 * min(1.0, self.state.rows / self.last_modelled)
        return super().progress

    def standing(self) -> Data:
        if not (self.modelling and self.knowledge.noisy):
            return super().standing()
        return estimated(self.state, self._looked_at().surrogate, self.state.data.rows)

    def standard_errors(self, Z: Floats) -> Floats | None:
        if not (self.modelling and self.knowledge.noisy):
            return None
        surrogate = self._looked_at().surrogate
        return (surrogate.predict(Z)[1] * (surrogate.noise > 0))[:, : surrogate.n_obj]

    def outcome(self) -> Outcome:
        if not (self.modelling or (self.finished and self.knowledge.surrogate.models)):
            return super().outcome()
        data = self.state.data.updated()
        if not len(data.best) or (~data.rows.failed).sum() < FEWEST_ROWS:
            return Outcome(data, Front.of(data.best), 1.0, False)
        if not self.modelling and (evaluated := super().outcome()).complete:
            return evaluated
        view = self._looked_at()
        if view.outcome is None:
            surrogate = view.surrogate
            view.outcome = self._learned(surrogate) if self.modelling else self._better(evaluated)
        return view.outcome

    def _looked_at(self) -> _View:
        """With models of all rows so far. Only a finished run takes the time to be thorough."""
        rows = self.state.data.rows
        moment = self.state.rows + len(rows), self.finished
        if self._view is None or self._view.moment != moment:
            surrogate = self.knowledge.surrogate.updated(rows.Z, rows.Y, self.finished)
            self._view = _View(moment, surrogate)
        return self._view

    def _learned(self, surrogate: Surrogate) -> Outcome:
        state, rows = self.state, self.state.data.rows
        if not len((data := estimated(state, surrogate, rows)).best):
            return Outcome(data, Front.of(data.best), 1.0, False)
        front, predicted, errors = learned_on(surrogate, state.task, data.best)
        earlier = [F for count, F in state.history if count <= (1 - LATE_SHARE) * state.rows]
        old, new = data.scale(earlier[-1] if earlier else data.best.F[:0]), data.scale(data.best.F)
        gain = gained(old, new[dominating(new, old)]) if earlier else 1.0
        outcome = Outcome(data, front, gain, _accurate(surrogate, data), (), predicted, errors)
        noise = surrogate.noise if surrogate.noise.any() else None
        return replace(outcome, model_errors=surrogate.errors, rows=rows, noise=noise)

    def _better(self, evaluated: Outcome) -> Outcome:
        """A coarse mesh of evaluated nodes gives way to a set on the models, if those are accurate
        and say that it is better."""
        surrogate, data = self._looked_at().surrogate, evaluated.data
        if not _accurate(surrogate, data):
            return evaluated
        learned = self._learned(surrogate)
        old, new = (predicted_volume(o.front, surrogate, data) for o in (evaluated, learned))
        return learned if new > old * (1 + WORTH_PREDICTING) else evaluated


def _accurate(surrogate: Surrogate, data: Data) -> bool:
    return bool((surrogate.errors[: surrogate.n_obj] < ACCURATE * data.scale.range).all())

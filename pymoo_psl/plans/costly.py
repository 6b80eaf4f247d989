"""The plan for small budgets and for noise: models choose the rows, and carry the set."""

from dataclasses import replace

import numpy as np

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
from pymoo_psl.plans.costly_set import learned_on
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome

# Models choose the rows of budgets up to this, with at most so many variables and objectives.
MOST_MODELLED_ROWS, MOST_VARIABLES, MOST_OBJECTIVES = 2000, 40, 6
# The default plan needs this many rows, and this many more per variable, up to a hundred of them.
LEAST_DEFAULT_ROWS, LEAST_PER_VARIABLE = 120, 5
# Without a budget: the rows per variable of a costly run and its fewest, and a noisy run's rows.
COSTLY_ROWS_PER_VARIABLE, LEAST_COSTLY_ROWS, NOISY_ROWS = 20, 100, 5000
# A run with fewer generations than this leaves it to the calibration to notice noise.
LEAST_TESTING_GENERATIONS = 20
# Models that miss by less than this share of the ranges leave little to gain.
ACCURATE = 1e-3


class ModelTraining(DefaultTraining):
    """Models where evaluations are few or noisy, and else the default plan."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        self.knowledge = Knowledge.none(task.domain)
        #: Whether the models choose the rows; None until the budget is known.
        self.modelling: bool | None = None
        #: The count of rows at which the models stop.
        self.last_modelled: float | None = None
        self.noise_checks = 0
        #: The last outcome, and the count of rows that it came from.
        self._outcome: tuple[int, Outcome] | None = None

    def next_phases(self, budget: Budget) -> list[Phase]:
        state, known = self.state, self.knowledge
        if self.modelling is None:
            self.modelling = self._wants_models(budget)
        if known.noisy and not self.modelling:
            self.modelling, self.last_modelled = True, None
        if self.modelling and self.last_modelled is None:
            last = self.last_modelled = self._last_modelled(budget)
            return [Design(known, last), Infill(known, last)]
        if self.modelling and self.last_modelled is not None:
            if state.rows < self.last_modelled or not self._goes_on(budget):
                return []
            if known.noisy:
                self.last_modelled = None
                return self.next_phases(budget)
            self.modelling = False
            state.select(state.data.best or state.data.closest)
        if self._noise_check_due(budget):
            self.noise_checks += 1
            return [CheckNoise(known.test)]
        return super().next_phases(budget)

    def _planned_rows(self, budget: Budget) -> float:
        """Of the whole run."""
        rows = min(budget.rows, budget.generations * (self.state.task.batch_size or np.inf))
        return self.state.rows + rows

    def _wants_models(self, budget: Budget) -> bool:
        domain, costly, rows = self.state.domain, self.state.task.costly, self._planned_rows(budget)
        if costly is not None:
            return costly and self.state.rows < MOST_MODELLED_ROWS
        if budget.timed:
            return False
        if domain.n_var > MOST_VARIABLES or domain.n_obj > MOST_OBJECTIVES:
            return rows < LEAST_DEFAULT_ROWS + LEAST_PER_VARIABLE * min(domain.n_var, 100)
        return rows <= MOST_MODELLED_ROWS

    def _last_modelled(self, budget: Budget) -> float:
        state, rows = self.state, self._planned_rows(budget)
        if budget.timed:
            return np.inf if self.knowledge.noisy else MOST_MODELLED_ROWS
        if rows == np.inf or (budget.may_stop and rows > NOISY_ROWS):
            costly = max(LEAST_COSTLY_ROWS, COSTLY_ROWS_PER_VARIABLE * state.domain.n_var)
            return state.rows + (costly if state.task.costly else NOISY_ROWS)
        if self.knowledge.noisy or rows < 1.5 * MOST_MODELLED_ROWS:
            return rows
        return MOST_MODELLED_ROWS

    def _goes_on(self, budget: Budget) -> bool:
        """Whether a fixed budget has more rows than the models were given."""
        return not budget.may_stop and LEAST_DEFAULT_ROWS <= budget.rows < np.inf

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
        self.modelling, self.last_modelled = None if self.modelling else False, None

    @property
    def progress(self) -> float:
        if self.modelling and self.last_modelled:
            return 0.99 * min(1.0, self.state.rows / self.last_modelled)
        return super().progress

    def standing(self) -> Data:
        if not self.knowledge.surrogate.noise.any():
            return super().standing()
        return estimated(self.state, self.knowledge.surrogate, self.state.data.rows)

    def outcome(self) -> Outcome:
        if not self.modelling:
            return super().outcome()
        rows = self.state.data.rows
        if self._outcome is None or self._outcome[0] != len(rows):
            self._outcome = len(rows), self._on_models()
        return self._outcome[1]

    def _on_models(self) -> Outcome:
        state, rows, data = self.state, self.state.data.rows, self.state.data.updated()
        if not len(data.best) or (~rows.failed).sum() < FEWEST_ROWS:
            return Outcome(data, Front.of(data.best), 1.0, False)
        surrogate = self.knowledge.surrogate.updated(rows.Z, rows.Y, thorough=True)
        if not len((data := estimated(state, surrogate, rows)).best):
            return Outcome(data, Front.of(data.best), 1.0, False)
        front, predicted, errors = learned_on(surrogate, state.task, data.best, 0)
        earlier = [F for count, F in state.history if count <= (1 - LATE_SHARE) * state.rows]
        old, new = data.scale(earlier[-1] if earlier else data.best.F[:0]), data.scale(data.best.F)
        gain = gained(old, new[dominating(new, old)]) if earlier else 1.0
        accurate = (surrogate.errors[: rows.n_obj] < ACCURATE * data.scale.range).all()
        outcome = Outcome(data, front, gain, bool(accurate), predicted=predicted, errors=errors)
        noise = surrogate.noise if surrogate.noise.any() else None
        return replace(outcome, model_errors=surrogate.errors, rows=rows, noise=noise)

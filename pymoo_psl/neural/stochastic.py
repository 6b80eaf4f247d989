"""The plan of training a network by stochastic gradients."""

from dataclasses import replace

import numpy as np
import torch

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import gained
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.task import Task
from pymoo_psl.evaluation.answers import as_numpy
from pymoo_psl.evaluation.shared_problem import Family
from pymoo_psl.evaluation.torch_problem import tracing
from pymoo_psl.neural.learner import Learner, SharedLearner, checked_copy
from pymoo_psl.neural.recipes import ExactRecipe, NoisyRecipe, PaperRecipe, Recipe, SharedRecipe
from pymoo_psl.neural.settings import NeuralSettings
from pymoo_psl.neural.state import NeuralState
from pymoo_psl.neural.survey import Survey
from pymoo_psl.neural.table import LinkTable, Tabulate, front_of
from pymoo_psl.neural.train import Train
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.calibrate import Calibrate
from pymoo_psl.plans.training import Outcome, Training
from pymoo_psl.scalarizations._base import LEAST_WEIGHT

# A run is complete if its last quarter surely gained less, and so would the survey's rows.
COMPLETE_GAIN = 0.01
# The steps that fit a user's network to the survey's solutions. They evaluate nothing.
IMITATION_STEPS = 100


class StochasticTraining(Training):
    """Survey the scale, train the network, then evaluate it on a table: the front's nodes.

    `family` is that of a `SharedProblem`, and `noisy` says whether calls draw new mini-batches.
    """

    state: NeuralState

    def __init__(
        self,
        task: Task,
        rng: np.random.Generator,
        settings: NeuralSettings,
        noisy: bool,
        device: torch.device | str,
        family: Family | None = None,
    ) -> None:
        super().__init__(task, rng)
        kind = PaperRecipe if settings.paper else NoisyRecipe if noisy else ExactRecipe
        recipe: Recipe = SharedRecipe(task, settings, family) if family else kind(task, settings)
        self.state, self.device = NeuralState(recipe, rng), torch.device(device)
        self.state.calibrated = noisy
        self._start_learner(task.starts)
        #: It stands in for the network until that has answered.
        self.survey = None if noisy or self.state.scale else Survey(self.state)
        self.queue, self.planned = [self.survey] if self.survey else [], False

    def next_phases(self, budget: Budget) -> list[Phase]:
        if self.planned:
            return []
        state, self.planned = self.state, True
        if not state.n_steps:
            self._adopt_survey()
        first = as_numpy(state.learner.solutions(state.recipe.sample(2, state.rng)))
        return [Calibrate(first), Train(), Tabulate(), LinkTable()]

    def _start_learner(self, known: Floats) -> None:
        state = self.state
        recipe, own = state.recipe, state.recipe.settings.network
        if own is None:
            with tracing():
                network = recipe.network(known, state.rng).to(self.device)
        else:
            inputs, seed = recipe.sample(5, state.rng), int(state.rng.integers(2**63))
            network = checked_copy(own, inputs, state.domain.n_var, self.device, seed)
        kind = SharedLearner if isinstance(recipe, SharedRecipe) else Learner
        state.learner = kind(network, *recipe.optimizer(network), state.domain, recipe.outlier)

    def _adopt_survey(self) -> None:
        """Keep its scale. Any network but the paper's starts from what the survey found."""
        if self.survey is None:
            return
        state, survey = self.state, self.survey.training
        data, state.calibrated = survey.standing(), survey.state.calibrated
        if len(data.best) > 1:
            padding = state.recipe.padding * data.scale.range * (state.task.ideal is None)
            state.scale = Scale(data.scale.ideal - padding, data.scale.range + padding)
        state.surveyed = data.best or data.closest
        if state.surveyed and state.recipe.settings.network is None:
            self._start_learner(state.surveyed.Z)
        elif state.scale is not None and isinstance(state.recipe, ExactRecipe):
            self._imitate_survey(state.scale)

    def _imitate_survey(self, scale: Scale) -> None:
        """The user's network may start anywhere, such as where a concave front has no gradient."""
        state, known = self.state, self.state.surveyed
        loss = state.task.scalarization.in_units(scale.ideal, scale.range)
        inputs, F = state.recipe.sample(state.recipe.batch, state.rng), scale(known.F)
        directions = loss.directions(inputs.clip(LEAST_WEIGHT))
        levels = [loss.level(F, np.tile(one, (len(F), 1))) for one in directions]
        state.learner.imitate(inputs, known.Z[np.argmin(levels, axis=1)], IMITATION_STEPS)

    def add_known(self, X: Floats, Y: Floats) -> None:
        """Known rows can only inform the survey."""
        if self.survey is not None:
            self.survey.training.add_known(X, Y)

    def resume(self) -> None:
        """The rate goes on as if the run had been planned that long."""
        super().resume()
        self.state.planned_steps = self.state.n_steps + self.state.recipe.steps
        self.planned, self.state.table = False, None

    @property
    def _surveying(self) -> Training | None:
        under_way = self.state.latest is None
        return self.survey.training if self.survey and under_way else None

    @property
    def progress(self) -> float:
        return 0.99 * self.state.share_done

    def standing(self) -> Data:
        return self._surveying.standing() if self._surveying else self.state.latest_data()

    def outcome(self) -> Outcome:
        if self._surveying:
            return replace(self._surveying.outcome(), recent_gain=1.0, complete=False)
        outcome, state = self._outcome(), self.state
        if not state.conditions.resamples:
            return outcome
        count = 1 if state.latest_errors is None else state.repeats
        return replace(outcome, mini_batches=count, errors_at=state.errors_at)

    def _outcome(self) -> Outcome:
        state, data = self.state, self.standing()
        if state.table is None:
            return Outcome(data, front_of(data.best, data.scale), 1.0, False)
        front = state.table.front
        gain = max(self._late_gain(1 / 4, data)[1], self._missed(front.nodes, data))
        complete = state.n_steps >= state.recipe.steps and gain < COMPLETE_GAIN
        return Outcome(data, front, self._late_gain(1 / 10, data)[0], complete, state.layers)

    def _missed(self, nodes: Points, data: Data) -> float:
        """The share of hypervolume that the survey's rows would add."""
        surveyed = self.state.surveyed[self.state.surveyed.feasible]
        return gained(data.scale(nodes.F), data.scale(surveyed.F)) if nodes and surveyed else 0.0

    def _late_gain(self, share: float, data: Data) -> tuple[float, float]:
        """By how many ranges, at least and at most, the last `share` of the steps beat as many
        before them."""
        curve = np.array(self.state.curve)
        if (count := int(share * len(curve))) < 2:
            return 0.0, 1.0
        # Losses that can all be fitted have no range left, and are judged by how far they fell.
        unit = np.maximum(data.scale.range, 0.05 * (curve[0] - curve[-count:].mean(0)))
        before, last = (curve[-2 * count :] / unit).mean(1).reshape(2, count)
        error = np.sqrt((np.diff(before).var() + np.diff(last).var()) / 2 / count)
        least, most = np.clip(before.mean() - last.mean() + np.array([-2, 2]) * error, 0, 1)
        return float(least), float(most)

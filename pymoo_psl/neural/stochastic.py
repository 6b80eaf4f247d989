"""Training of dense layers by stochastic gradients: the paper's recipe, and models' parameters.

One step reads: sample directions, predict, evaluate, scalarize, update.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import Front, distinct, links_per_node
from pymoo_psl.model.layers import forward
from pymoo_psl.neural.dense import Dense, on_device
from pymoo_psl.neural.recipe import Recipe
from pymoo_psl.neural.row_gradients import RowGradients
from pymoo_psl.neural.running_scale import RunningScale
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.calibrate import Calibrate
from pymoo_psl.phases.state import State
from pymoo_psl.plans.default import DefaultTraining
from pymoo_psl.plans.training import Outcome, Training
from pymoo_psl.scalarizations import HV1

# The most rows, and the largest share of the budget, spent on finding unknown scales.
SURVEY_ROWS, SURVEY_SHARE = 5000, 0.25
# A tight budget shrinks the batch, down to this size, before it leaves fewer steps than this.
LEAST_BATCH, LEAST_STEPS = 4, 100
# The objectives' steepness takes a backward pass each, so it is measured only this often.
STEEPNESS_INTERVAL = 20
# The width of the constraints' penalty in unit variables, at the start and at the end.
PENALTY_WIDTHS = (1e-2, 5e-4)
# The largest share of the budget for the final table and its links.
TABLE_SHARE = 0.15
# How often a noisy problem's table and links are evaluated, to average them.
REPEATS = 12
# Nodes closer than this share of the ranges count as one.
SAME_NODE = 1e-5

Listener = Callable[[Request, Reply], None]


class _Stages(Phase):
    """Runs a training's stages: methods that return a request, or else move on to another."""

    def __init__(self, training: "StochasticTraining") -> None:
        self.training = training
        self.listener: Listener | None = None

    def ask(self, state: State, budget: Budget) -> Request | None:
        while self.training.stage is not None:
            if (request := self.training.stage(budget)) is not None:
                return request
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        if self.listener is not None:
            self.listener(request, reply)


class StochasticTraining(Training):
    """Trains the recipe's layers, then evaluates them on a table of codes: the front's nodes."""

    def __init__(self, task: Task, rng: np.random.Generator, recipe: Recipe, device: str) -> None:
        super().__init__(task, rng)
        self.task, self.domain, self.rng = task, task.domain, rng
        self.stage: Callable[[Budget], Request | None] | None = self._begin
        self.step = _Stages(self)
        self.recipe, self.device = recipe, torch.device(device)
        self.dense = Dense.of(recipe.layers(task, rng), recipe.n_frozen, self.device)
        self.optimiser = recipe.optimiser(task)
        limits = np.array([self.domain.lower, self.domain.upper])
        self.box = on_device(limits, self.device) if np.isfinite(limits).any() else None
        self.noisy = self.calibrated = False

        self.scale: Scale | None = None
        if task.ideal is not None and task.nadir is not None:
            self.scale = Scale(task.ideal, task.nadir - task.ideal)
        self.running_scale = RunningScale(task.ideal, task.nadir)
        self.steepness: Floats = np.empty(0)
        #: A short default run that finds the scale. It stands in until the layers have answered.
        self.survey: DefaultTraining | None = None
        self.n_surveyed = 0

        self.n_steps, self.planned_steps, self.share_done = 0, recipe.steps(task), 0.0
        self.batch = self.repeats = 0
        #: The codes that were asked for last, their way through the layers, and their outputs.
        self.codes: Floats = np.empty((0, 0))
        self.trace: list[torch.Tensor] = []
        self.outputs: list[Floats] = []
        #: The last batch or table, as codes, and the layers as they were when it was evaluated.
        self.latest, self.latest_dense = Points.none(self.domain), self.dense

    @property
    def progress(self) -> float:
        return 0.99 * self.share_done

    def next_phases(self, budget: Budget) -> list[Phase]:
        return [] if self.stage is None else [self.step]

    def _asking(self, activity: str, request: Request, listener: Listener | None) -> Request:
        self.step.activity, self.step.listener = activity, listener
        return request

    def resume(self) -> None:
        """The rate goes on as if the run had been planned that long."""
        super().resume()
        self.planned_steps = self.n_steps + self.recipe.steps(self.task)
        self.batch, self.stage = 0, self._step

    def outcome(self) -> Outcome:
        if self.survey is not None:
            return replace(self.survey.outcome(), recent_gain=1.0, complete=False)
        layers = self.latest_dense.in_numpy
        if self.stage is not None:
            return Outcome(*self._tabulated(), 1.0, False, layers)
        complete = self.n_steps >= self.recipe.steps(self.task)
        return Outcome(self.state.data.updated(), self.state.front, 0.0, complete, layers)

    def standing(self) -> Data:
        if self.survey is not None:
            return self.survey.standing()
        return self.state.data.updated() if self.stage is None else self._tabulated()[0]

    def solutions(self, codes: Floats) -> Floats:
        return codes if self.survey is not None else self._predicted(self.latest_dense, codes)

    def _predicted(self, dense: Dense, codes: Floats) -> Floats:
        """Exactly what a finished set with these layers will predict."""
        return forward(dense.in_numpy, codes).clip(self.domain.lower, self.domain.upper)

    def _record(self, points: Points) -> None:
        self.latest, self.latest_dense, self.survey = points, self.dense, None

    def _tabulated(self) -> tuple[Data, Front]:
        data = Data(self.domain, self.task.ideal, self.task.nadir)
        data.add(self.latest)
        nodes = self.latest[self.latest.feasible]
        nodes = nodes[non_dominated(nodes.F)]
        return data, Front.of(nodes[distinct(data.scale(nodes.F), SAME_NODE)])

    # Before training

    def _begin(self, budget: Budget) -> None:
        self.noisy = self.calibrated = self.state.conditions.resamples
        self.stage = self._calibrate
        if self.scale is None and not self.noisy:
            self.survey = DefaultTraining(replace(self.task, scalarization=HV1()), self.rng)
            self.stage = self._survey

    def _survey(self, budget: Budget) -> Request | None:
        """Only the scale is kept: the layers still start cold."""
        assert self.survey is not None
        rows = min(SURVEY_ROWS, SURVEY_SHARE * (self.state.rows + budget.rows)) - self.state.rows
        generations = SURVEY_SHARE * (self.n_surveyed + budget.generations) - self.n_surveyed
        request = self.survey.ask(Budget(rows, generations), self.state.conditions)
        if request is not None and rows > 0 and generations >= 1:
            return self._asking("survey", request, self._surveyed)
        data, self.stage = self.survey.standing(), self._calibrate
        self.scale = data.scale if len(data.best) > 1 else None
        return None

    def _surveyed(self, request: Request, reply: Reply) -> None:
        assert self.survey is not None
        self.survey.tell(reply)
        self.n_surveyed += 1
        self.calibrated |= request.calibrate

    def _calibrate(self, budget: Budget) -> Request | None:
        self.stage = self._step
        self.state.calibrated = self.calibrated
        Z = self._predicted(self.dense, self.recipe.sample(self.task, 2, self.rng))
        request = Calibrate(Z).ask(self.state, budget)
        return request and self._asking("calibrate", request, None)

    # Training

    def _step(self, budget: Budget) -> Request | None:
        if (left := self._steps_left(budget)) < 1:
            self.outputs, self.stage = [], self._table
            return None
        self.share_done = (self.n_steps + 0.5) / (self.n_steps + left)
        self.codes = self.recipe.sample(self.task, self.batch, self.rng)
        self.trace = self.dense.trace(on_device(self.codes, self.device))
        Z = self.trace[-1] if self.box is None else self.trace[-1].clamp(*self.box)
        return self._asking("train", Request(Z, gradients=True), self._stepped)

    def _steps_left(self, budget: Budget) -> float:
        """Fit the batch and the table's repeats to the budget, and count the steps in between."""
        if not self.batch:
            most = REPEATS if self.noisy else 1
            self.repeats = int(np.clip(TABLE_SHARE * budget.generations / 2, 1, most))
        kept_back = min(TABLE_SHARE * (self.state.rows + budget.rows), self._table_rows)
        price = self.state.conditions.gradient_price(self.domain.n_var)
        gradients = min(budget.rows - kept_back, 1e18) // price
        if not self.batch or budget.timed:  # the first estimates of a row's time are too high
            fitting = min(max(gradients // LEAST_STEPS, LEAST_BATCH), gradients)
            self.batch = int(np.clip(fitting, max(self.batch, 1), self.recipe.batch(self.task)))
        left = min(gradients // self.batch, budget.generations - 2 * self.repeats)
        return min(left, self.planned_steps - self.n_steps) if budget.may_stop else left

    def _stepped(self, request: Request, reply: Reply) -> None:
        batch = Points(self.codes, reply.Y, self.domain.n_obj)
        self.n_steps += 1
        if not batch.evaluated.any():
            return
        self._record(batch)
        if not self.state.history or self.state.rows > 1.05 * self.state.history[-1][0]:
            self.state.history.append((self.state.rows, batch.F[batch.feasible]))
        self._update(self._gradient(batch, RowGradients(reply, self.domain, self.device)))

    def _gradient(self, batch: Points, gradients: RowGradients) -> torch.Tensor:
        """Of each row's loss and penalty, by its unit variables."""
        if not len(self.steepness) or self.n_steps % STEEPNESS_INTERVAL == 0:
            self.steepness = gradients.steepness()
        scale = self.scale or self.running_scale.after(batch.F[batch.evaluated], self.steepness)
        loss = self.task.scalarization.in_units(scale.ideal, scale.range)
        F = np.where(gradients.evaluated, scale(batch.F), 0)
        slopes = self.recipe.slopes(loss, F, self.codes, lambda: gradients.gram(scale.range))
        factors = slopes / scale.range / len(batch)
        if self.scale is None:
            # The ranges grow from zero, which must not make the first gradients dwarf all others.
            factors /= (self.steepness / scale.range).mean() or 1.0
        gradient = gradients.of_sum(factors)
        if not batch.C.shape[1]:
            return gradient
        width = float(np.interp(self.share_done, (0, 1), PENALTY_WIDTHS))
        return gradient + gradients.of_penalty(np.abs(factors) @ self.steepness, width)

    def _update(self, gradient: torch.Tensor) -> None:
        if self.box is not None:
            # An output beyond a bound feels only gradients that lead back inside.
            beyond = self.trace[-1] - self.trace[-1].clamp(*self.box)
            gradient = gradient.masked_fill(beyond.sign() * gradient < 0, 0)
        gradients = self.dense.gradients(self.trace, gradient)
        if (clip := self.task.scalarization.clip) is not None:
            norm = torch.stack([part.norm() for part in gradients]).norm()
            gradients = [part * (clip / norm).clamp(max=1) for part in gradients]
        parts = self.optimiser.step(self.dense.parts, gradients, self.share_done)
        self.dense = self.dense.with_parts(parts)

    # After training

    @property
    def _table_rows(self) -> int:
        """For the whole table, its links, and on a noisy problem its nodes beside the links."""
        per_node = 1 + links_per_node(self.domain.n_obj) + self.noisy
        return int(self.recipe.table_size(self.task) * self.repeats * per_node)

    def _table(self, budget: Budget) -> Request | None:
        """Evaluate evenly spread codes. A short budget saves on both their number and repeats."""
        if not self.outputs:
            share = min(1, budget.rows / self._table_rows)
            repeats = max(1, round(self.repeats * share**0.75))
            size = int(self.recipe.table_size(self.task) * min(1, share * self.repeats / repeats))
            self.repeats, self.codes = repeats, self.recipe.table(self.task, max(2, size), self.rng)
        if (request := self._repeated("table", budget)) is not None:
            return request
        self.state.data, self.state.front = self._tabulated()
        self.state.history.append((self.state.rows, self.state.front.nodes.F))
        self.outputs, self.stage = [], self._links if len(self.latest) else None
        return None

    def _links(self, budget: Budget) -> Request | None:
        """Evaluate the middle of each pair of neighbours.

        On a noisy problem the nodes go along, to tell how much harder these mini-batches are.
        """
        nodes, scale = self.state.front.nodes, self.state.data.scale
        if not self.outputs:
            most = min(budget.rows / self.repeats - self.noisy * len(nodes), 1e18)
            self._pairs = self.state.front.unchecked_pairs(scale, bridging=False)[
                : max(0, int(most))
            ]
            self.codes = np.vstack(
                [self.state.front.midpoints(self._pairs), *[nodes.Z] * self.noisy]
            )
            if not len(self.codes):  # still a generation, so that n_gen is met
                self.codes = self.latest.Z[:1]
        if (request := self._repeated("link", budget)) is not None:
            return request
        if self.outputs and len(self._pairs):
            Y, noise = _averaged(self.outputs)
            middles, again = np.split(Y, [len(self._pairs)])
            if self.noisy:
                middles = middles - np.nan_to_num(again - nodes.Y).mean(0)
            noise = np.maximum(noise, self.state.conditions.noise)
            self.state.front = self.state.front.with_checked(self._pairs, middles, scale, noise)
        self.stage = None
        return None

    def _repeated(self, activity: str, budget: Budget) -> Request | None:
        """The codes once more, until they have been evaluated often enough."""
        if len(self.outputs) >= self.repeats or not budget.affords(len(self.codes)):
            return None
        Z = self._predicted(self.dense, self.codes)
        return self._asking(activity, Request(Z), self._measured)

    def _measured(self, request: Request, reply: Reply) -> None:
        self.outputs.append(reply.Y)
        table = Points(self.codes, _averaged(self.outputs)[0], self.domain.n_obj)
        if self.step.activity == "table" and table.evaluated.any():
            self._record(table)
        elif self.latest_dense is not self.dense:
            self.dense = self.latest_dense  # the last update left the region that evaluates


def _averaged(repeats: list[Floats]) -> tuple[Floats, Floats]:
    """Each row's mean over the repeats that did not fail, and each output's standard error."""
    Y = np.ma.masked_invalid(repeats)
    error = Y.std(0).mean(0).filled(0) / np.sqrt(len(repeats))
    return Y.mean(0).filled(np.nan), error

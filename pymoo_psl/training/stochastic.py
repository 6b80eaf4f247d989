"""Training of dense layers by stochastic gradients: the paper's recipe, and models' parameters.

One step reads: sample directions, predict, evaluate, scalarize, update.
"""

from dataclasses import replace

import numpy as np
import torch

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.exchange import Conditions, Pullback, Reply, Request
from pymoo_psl.model.layers import Layer, forward
from pymoo_psl.training.archive import Archive, Points, Scale, non_dominated
from pymoo_psl.training.base import Outcome, Task, Training
from pymoo_psl.training.budget import Budget
from pymoo_psl.training.front import Front, distinct
from pymoo_psl.training.local import LocalTraining
from pymoo_psl.training.recipe import Recipe

# The most rows, and the largest share of the budget, spent on finding unknown scales.
SURVEY_ROWS, SURVEY_SHARE = 5000, 0.25
# A tight budget shrinks the batch before it leaves fewer steps than this.
LEAST_STEPS = 50
# A violated constraint pulls this many times as hard as the loss, fading in over this distance.
PENALTY, PENALTY_WIDTH = 3.0, 1e-2
# Beyond the table itself: its links, and the repeats that average a noisy problem.
TABLE_SHARE = 0.15


class StochasticTraining(Training):
    """Trains the recipe's layers, then evaluates them on a table of codes: the front's nodes."""

    def __init__(self, task: Task, rng: np.random.Generator, recipe: Recipe, device: str) -> None:
        super().__init__(task, rng)
        self.recipe, self.device = recipe, torch.device(device)
        self.layers = [
            Layer(self._tensor(weight), self._tensor(bias), activation)
            for weight, bias, activation in recipe.layers(task, rng)
        ]
        self.optimiser = recipe.optimiser(task)
        self.lower, self.upper = self._tensor(self.domain.lower), self._tensor(self.domain.upper)
        self.n_steps, self.share_done = 0, 0.0
        self.scale: Scale | None = None
        self.survey: LocalTraining | None = None
        self.latest = Points.none(self.domain)  # the last batch, as codes
        if task.ideal is not None and task.nadir is not None:
            self.scale = Scale(task.ideal, task.nadir - task.ideal)
        elif recipe.surveys:
            self.survey = LocalTraining(replace(task, scalarization=recipe.surveyor), rng)

    def _tensor(self, values: Floats) -> torch.Tensor:
        with torch.inference_mode(False):
            return torch.tensor(values, dtype=torch.float32, device=self.device)

    @property
    def progress(self) -> float:
        return 0.99 * self.share_done

    def resume(self) -> None:
        self.n_steps, self.stage = 0, self._step

    def outcome(self) -> Outcome:
        archive, front = self.archive, self.front
        if self.stage is not None or not len(front.nodes):
            archive, front = self._tabulated(self.latest)
        complete = self.stage is None and self.n_steps >= self.recipe.steps_for(self.task)
        return Outcome(
            archive, front, self._numpy_layers(), 0.0 if self.stage is None else 1.0, complete
        )

    def standing(self) -> Archive:
        return self._tabulated(self.latest)[0] if self.stage is not None else self.archive.updated()

    def _numpy_layers(self) -> tuple[Layer, ...]:
        return tuple(
            Layer(*(part.detach().cpu().numpy().copy() for part in (weight, bias)), activation)
            for weight, bias, activation in self.layers
        )

    def solutions(self, codes: Floats) -> Floats:
        """Exactly what the finished network will predict."""
        return forward(self._numpy_layers(), codes).clip(self.domain.lower, self.domain.upper)

    def _begin(self, budget: Budget) -> Request | None:
        """Find the scales if the recipe needs them. The layers still start cold."""
        self.stage = self._step
        if self.survey is None:
            return None
        rows = min(SURVEY_ROWS, SURVEY_SHARE * (self.rows + budget.rows)) - self.rows
        allowance = Budget(rows, budget.generations - 0.75 * self._generations(budget))
        if (request := self.survey.ask(allowance, self.conditions)) is not None:
            self.stage = self._begin
            return self._asking("survey", request, self._surveyed)
        archive, self.survey = self.survey.archive.updated(), None
        self.scale = archive.scale if len(archive.best) else None
        return None

    def _generations(self, budget: Budget) -> float:
        self._all_generations = getattr(self, "_all_generations", min(budget.generations, 1e9))
        return self._all_generations

    def _surveyed(self, request: Request, reply: Reply) -> None:
        assert self.survey is not None
        self.survey.tell(reply)

    def _step(self, budget: Budget) -> Request | None:
        price = 1 + self.conditions.probes * self.domain.n_var
        rows = budget.rows - min(TABLE_SHARE * (self.rows + budget.rows), self._table_rows)
        if not self.n_steps:
            self.batch = int(np.clip(rows / price / LEAST_STEPS, 2, self.recipe.batch(self.task)))
        left = min(rows // (price * self.batch), budget.generations - 2)
        if budget.may_stop:
            left = min(left, self.recipe.steps_for(self.task) - self.n_steps)
        if left < 1:
            self.stage = self._table
            return None
        self.share_done = self.n_steps / (self.n_steps + left)
        self._codes = self.recipe.sample(self.task, self.batch, self.rng)
        with torch.no_grad():
            Z = forward(self.layers, self._tensor(self._codes), torch).clamp(self.lower, self.upper)
        return self._asking("train", Request(Z, gradients=True), self._stepped)

    def _stepped(self, request: Request, reply: Reply) -> None:
        m = self.domain.n_obj
        batch = Points(self._codes, reply.Y, m)
        self.n_steps += 1
        if not batch.evaluated.any():
            return
        self.latest = batch
        scale = self.scale or self.recipe.running_scale(batch)
        if self.n_steps % max(1, self.n_steps // 10) == 0:
            self.history.append((self.rows, batch.F[batch.feasible]))
        pull = reply.pullback or self._pullback(np.nan_to_num(reply.jacobian))
        F = np.nan_to_num(scale(batch.F))
        slopes = self.recipe.slopes(
            self.task, scale, F, self._codes, lambda: self._gram(pull, scale)
        )
        cotangent = np.zeros_like(reply.Y)
        cotangent[:, :m] = slopes / scale.range * batch.evaluated[:, None]
        gradient = self._with_penalties(pull(cotangent), batch, pull)
        self._update(gradient.nan_to_num_(0.0, 0.0, 0.0) / len(batch))

    def _pullback(self, J: Floats) -> Pullback:
        return lambda cotangent: self._tensor(np.einsum("ko,kon->kn", cotangent, J))

    def _gradients(self, pull: Pullback, output: int) -> torch.Tensor:
        return pull(np.tile(np.eye(self.domain.n_out)[output], (len(self._codes), 1)))

    def _gram(self, pull: Pullback, scale: Scale) -> Floats:
        J = torch.stack([self._gradients(pull, i) / size for i, size in enumerate(scale.range)], 1)
        return (J @ J.mT).double().cpu().numpy()

    def _with_penalties(self, gradient: Array, batch: Points, pull: Pullback) -> Array:
        """An exact penalty on each row's distance to the constraints, ``g / |grad g|``."""
        strength = PENALTY * gradient.norm(dim=1, keepdim=True)
        width = PENALTY_WIDTH * (1.05 - self.share_done)
        for index, values in enumerate(batch.C.T):
            normal = self._gradients(pull, batch.n_obj + index)
            length = normal.norm(dim=1, keepdim=True).clamp(1e-30)
            distance = self._tensor(values)[:, None] / length
            gradient = gradient + strength * torch.sigmoid(distance / width + 4) * normal / length
        return gradient

    def _update(self, gradient: torch.Tensor) -> None:
        trained = [part for layer in self.layers[self.recipe.n_frozen :] for part in layer[:2]]
        with torch.inference_mode(False), torch.enable_grad():
            for part in trained:
                part.requires_grad_()
            Z = forward(self.layers, self._tensor(self._codes), torch)
            # An output beyond a bound feels only gradients that lead back inside.
            outward = ((self.lower > Z) & (gradient > 0)) | ((self.upper < Z) & (gradient < 0))
            gradients = torch.autograd.grad(Z, trained, gradient.masked_fill(outward, 0))
        with torch.no_grad():
            if (clip := self.task.scalarization.clip) is not None:
                norm = torch.stack([part.norm() for part in gradients]).norm()
                gradients = tuple(part * (clip / norm).clamp(max=1) for part in gradients)
            self.optimiser.step(trained, gradients, self.share_done)

    @property
    def _table_rows(self) -> int:
        return self.recipe.table_size(self.task) * (self.recipe.repeats + 2 * self.domain.n_obj - 3)

    def _table(self, budget: Budget) -> Request | None:
        """Evaluate evenly spread codes; on a noisy problem several times over."""
        size = self.recipe.table_size(self.task) * min(1, budget.rows / self._table_rows)
        self._codes = self.recipe.table(self.task, max(2, int(size)), self.rng)
        self._values: list[Floats] = []
        self.stage = self._repeat_table
        return None

    def _repeat_table(self, budget: Budget) -> Request | None:
        if len(self._values) < self.recipe.repeats and budget.affords(
            len(self._codes), 1 + bool(self._values)
        ):
            return self._asking("table", Request(self.solutions(self._codes)), self._tabled)
        if self._values:
            self.latest = Points(self._codes, np.mean(self._values, axis=0), self.domain.n_obj)
        if len(self._values) > 1:
            spread = np.nan_to_num(np.std(self._values, axis=0)).mean(0)
            self.conditions = Conditions(self.conditions.probes, spread)
        self._noise = self.conditions.noise
        self.archive, self.front = self._tabulated(self.latest)
        self.history.append((self.rows, self.front.nodes.F))
        return self._link(budget, then=self._end)

    def _linked(self, request: Request, reply: Reply) -> None:
        self.conditions = replace(self.conditions, noise=self._noise)
        super()._linked(request, reply)

    def _tabled(self, request: Request, reply: Reply) -> None:
        self._values.append(reply.Y)

    def _tabulated(self, table: Points) -> tuple[Archive, Front]:
        archive = Archive(self.domain, self.task.ideal, self.task.nadir)
        archive.add(table)
        archive.update()
        nodes = table[table.feasible]
        nodes = nodes[non_dominated(nodes.F)]
        return archive, Front.of(nodes[distinct(archive.scale(nodes.F), 1e-5)])

    def _end(self, budget: Budget) -> None:
        self.stage = None

"""The defaults of stochastic training, for each kind of problem and for the hypervolume paper."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.task import Task
from pymoo_psl.evaluation.shared_problem import Family
from pymoo_psl.model.layers import ACTIVATIONS
from pymoo_psl.model.spread import farthest_points
from pymoo_psl.neural.networks import Blend, Perceptron, random_layers
from pymoo_psl.neural.settings import NeuralSettings, OptimizerFactory
from pymoo_psl.scalarizations import EPO, HV1, HV2, RayScalarization, Scalarization
from pymoo_psl.solvers.goals import Goals

Gram = Callable[[], Floats]

# Short memories suit short runs. The tiny `eps` lets Adam move variables with tiny gradients.
ADAM = partial(torch.optim.Adam, betas=(0.8, 0.95), eps=1e-20, fused=True)
# Adam's rate for a user's own network is this over the most inputs of any unit, up to a limit.
OWN_NETWORK_PACE, OWN_NETWORK_RATE = 0.6, 0.02


@dataclass(frozen=True)
class Recipe(ABC):
    """Holds no state. The network's *inputs* each stand for one direction."""

    task: Task
    settings: NeuralSettings

    #: The length of a run without a budget, and the directions in a step.
    steps: ClassVar[int]
    batch: ClassVar[int]
    #: Of the Dirichlet distribution of weights, with three objectives or more.
    concentration = 0.8
    #: With two, weights are drawn from this far beyond 0 and 1, to train the ends themselves.
    overhang = 0.06
    #: The passes over the table's links that a budget of generations keeps room for.
    link_passes = 1
    #: The share of its range by which an estimated ideal point is moved away from the front.
    padding = 0.0
    #: The longest gradient of a row, as a multiple of the batch's median.
    outlier: ClassVar[float | None] = None

    @property
    def n_obj(self) -> int:
        return self.task.domain.n_obj

    @abstractmethod
    def network(self, known: Floats, rng: np.random.Generator) -> nn.Module:
        """Before training; `known` holds the unit variables of good solutions, if any."""

    @abstractmethod
    def rate(self) -> float:
        """The peak rate of `optimizer` on `network`."""

    def optimizer(self, network: nn.Module) -> tuple[OptimizerFactory, float | None]:
        """With its peak rate, or None for the optimiser's own."""
        settings = self.settings
        if settings.optimizer is not None:
            return settings.optimizer, settings.rate
        if settings.rate or settings.network is None:
            return ADAM, settings.rate or self.rate()
        widths = [part[0].numel() for part in network.parameters() if part.ndim > 1 and len(part)]
        return ADAM, min(OWN_NETWORK_PACE / max([1, *widths]), OWN_NETWORK_RATE)

    @property
    def clip(self) -> float | None:
        """The longest gradient that a step follows."""
        return self.task.scalarization.clip

    @property
    def corner_share(self) -> float:
        """The share of the run that first trains each objective alone."""
        return 0.0

    @property
    def table_size(self) -> int:
        """The directions that are evaluated after training, if the budget allows."""
        return min(400 if self.n_obj == 2 else 1600, self.task.domain.most_rows)

    def repeats(self, steps: float) -> float:
        """How often the table of a run of so many `steps` is worth evaluating, to average it."""
        return 1

    def table(self, k: int, rng: np.random.Generator) -> Floats:
        """Evenly spread inputs, the corners included."""
        if self.n_obj == 2:
            return np.linspace([0, 1], [1, 0], k)
        weights = np.vstack([np.eye(self.n_obj), rng.dirichlet(np.full(self.n_obj, 0.5), 10 * k)])
        return weights[farthest_points(-weights, k)]

    def sample(self, k: int, rng: np.random.Generator) -> Floats:
        """Random inputs for one step."""
        if self.n_obj > 2:
            return rng.dirichlet(np.full(self.n_obj, self.concentration), k)
        strata = (np.arange(k) + rng.random(k)) / k
        first = ((1 + 2 * self.overhang) * strata - self.overhang).clip(0, 1)
        return np.column_stack([first, 1 - first])

    @abstractmethod
    def slopes(self, loss: Scalarization, F: Floats, inputs: Floats, gram: Gram) -> Floats:
        """The derivative of each row's loss by its scaled objectives `F`."""


def _softened(
    loss: Scalarization, F: Floats, directions: Floats, temperature: float, gram: Gram
) -> Floats:
    """A soft mean of the slopes of the loss's planes, within `temperature` ranges of `F`."""
    goals = Goals(loss, directions, np.zeros(F.shape, dtype=bool), F[:, :0])
    _, _, (heights, planes) = goals.planes(np.arange(len(F)), F, np.full(len(F), temperature), gram)
    return np.einsum("kp,kpm->km", ACTIVATIONS["softmax"](heights / temperature, np), planes)


def _levelled(slopes: Floats, least: float) -> Floats:
    """Each row sums to one, so that all train alike, and keeps a `least` share of each objective,
    so that none is only weakly optimal."""
    return slopes / np.abs(slopes).sum(1, keepdims=True).clip(1e-300) + least


class ExactRecipe(Recipe):
    """For problems that answer the same each time: a small perceptron on weights."""

    steps, batch, widths = 350, 64, (64, 64)
    padding, outlier = 0.1, 10.0
    # In ranges of the objectives. At a hard maximum's kink, the steps would never settle.
    temperature, least_share = 0.06, 1e-3

    def network(self, known: Floats, rng: np.random.Generator) -> nn.Module:
        """It starts as the mean of the known solutions, and moves in units of their extent."""
        widths = [self.n_obj, *self.widths, self.task.domain.n_var]
        *hidden, last = random_layers(widths, "linear", self.sample(widths[1], rng), rng)
        extent = np.ptp(known, axis=0) if len(known) else np.zeros(widths[-1])
        size = np.maximum(extent, 0.2 * extent.max()) if extent.any() else 1.0
        last = last._replace(weight=0 * last.weight, bias=0 * last.bias)
        return Perceptron([*hidden, last], _centre(self.task, known), size)

    def rate(self) -> float:
        return 0.01

    def slopes(self, loss: Scalarization, F: Floats, inputs: Floats, gram: Gram) -> Floats:
        directions = loss.directions(inputs.clip(self.least_share))
        return _levelled(_softened(loss, F, directions, self.temperature, gram), self.least_share)


class NoisyRecipe(Recipe):
    """For mini-batches: a blend of a few whole solutions, which all start at one."""

    # Enough to match a model per weight that took 1,000 steps, since the blend learns together.
    steps, concentration = 800, 0.5
    # In ranges of the objectives. A hard maximum would chase the noise.
    temperature, least_share = 0.1, 0.01
    # The part that all solutions share moves at this share of their rate. At the same rate, it
    # would drag along one that wants to go the other way. In a box it stays put: on a concave
    # front, a solution that was dragged onto a bound finds no gradient that leads back.
    shared_pace = 0.7
    # After so many full steps in one direction, a variable speeds up. Any sooner, networks overfit.
    reach = 150

    @property
    def batch(self) -> int:  # type: ignore[override]
        return 3 * self.n_obj

    @property
    def corner_share(self) -> float:
        """Where a concave front's gradient vanishes, nothing leads back. So the ends move apart
        before a range can shrink to nothing; but a model's start is better kept together."""
        return 0.1 if _boxed(self.task).any() or not len(self.task.starts) else 0.0

    @property
    def table_size(self) -> int:
        return 25 if self.n_obj == 2 else min(100, self.task.domain.most_rows)

    def repeats(self, steps: float) -> float:
        return min(12, steps / 13)

    def network(self, known: Floats, rng: np.random.Generator) -> nn.Module:
        pace = 0.0 if _boxed(self.task).any() else self.shared_pace
        # Only Adam's steps are as long as its rate, whatever the gradient.
        rate = self.settings.rate or self.rate()
        reach = None if self.settings.optimizer else rate * self.reach
        return Blend(self.n_obj, _centre(self.task, known), pace, reach)

    def rate(self) -> float:
        """Wider layers start with smaller weights and need smaller steps, so without a box the
        rate follows the start's median size."""
        sizes = np.abs(_centre(self.task, self.task.starts)[~_boxed(self.task)])
        return (
            float(np.clip(0.45 * np.median(sizes[sizes > 0]), 1e-3, 0.1)) if sizes.any() else 0.02
        )

    def slopes(self, loss: Scalarization, F: Floats, inputs: Floats, gram: Gram) -> Floats:
        weights = inputs.clip(self.least_share)
        if not isinstance(loss, RayScalarization):
            return _levelled(_softened(loss, F, weights, self.temperature, gram), self.least_share)
        # Noise evens out the planes, which then leaves a weighted sum.
        slopes = weights * _softened(loss, F, loss.aim(1 - inputs), self.temperature, gram)
        return _levelled(slopes, self.least_share)


@dataclass(frozen=True)
class SharedRecipe(NoisyRecipe):
    """For a large module, whose mixing shares are the weights themselves."""

    family: Family
    link_passes, step_length = 3, 1.5
    # Its solutions lie on a line, or a plane, which the corners pin down best. They go first, or
    # an objective that is best at the start would hold back the move that all share.
    corner_share, overhang = 0.1, 0.25

    @property
    def batch(self) -> int:  # type: ignore[override]
        return self.n_obj

    @property
    def table_size(self) -> int:
        return 9 if self.n_obj == 2 else 10 * self.n_obj

    def repeats(self, steps: float) -> float:
        return min(12, steps / 100)

    def sample(self, k: int, rng: np.random.Generator) -> Floats:
        """Each weight vector comes in all its rotations. Then even the smallest batch has its mean
        in the middle of the front, where the running scale expects it."""
        weights = super().sample(-(-k // self.n_obj), rng)
        return np.vstack([np.roll(weights, shift, 1) for shift in range(self.n_obj)])[:k]

    def network(self, known: Floats, rng: np.random.Generator) -> nn.Module:
        return self.family

    def rate(self) -> float:
        """Larger models need smaller steps. A full one of Adam has the same length in all."""
        return float(self.step_length / np.sqrt(sum(part.numel() for part in self.family.start)))


class PaperRecipe(Recipe):
    """Zhang et al. (NeurIPS 2023): angles in, three ReLU layers, a sigmoid onto the box, and plain
    SGD. They give no learning rate, so it follows from the scalarization."""

    batch, widths = 256, (64, 64, 64)
    padding = 0.05
    # The hypervolume losses are powers and divide by the direction, so they are steeper than the
    # rest. EPO has a tenth of the steps.
    # The rate is cut for a gradient that is longer than the second number. One step from a
    # direction near an axis could otherwise throw all solutions onto the sigmoid's flat tail.
    rates = ((HV1, 0.03, 4.0), (HV2, 0.02, None), (EPO, 0.25, None), (Scalarization, 0.4, 0.06))
    # As in the authors' code, since the hypervolume losses divide by a direction's entries.
    direction_limits = (0.01, 0.99)

    @property
    def steps(self) -> int:  # type: ignore[override]
        return 100 if isinstance(self.task.scalarization, EPO) else 1000

    def network(self, known: Floats, rng: np.random.Generator) -> nn.Module:
        widths = [self.n_obj - 1, *self.widths, self.task.domain.n_var]
        bends = rng.uniform(0, np.pi / 2, widths[1::-1])
        last = "sigmoid" if _boxed(self.task).all() else "linear"
        return Perceptron(random_layers(widths, last, bends, rng))

    def rate(self) -> float:
        return self._rate_and_clip()[0]

    @property
    def clip(self) -> float | None:
        chosen = self.settings.rate or self.settings.optimizer
        return super().clip or (None if chosen else self._rate_and_clip()[1])

    def _rate_and_clip(self) -> tuple[float, float | None]:
        return next(row[1:] for row in self.rates if isinstance(self.task.scalarization, row[0]))

    def optimizer(self, network: nn.Module) -> tuple[OptimizerFactory, float | None]:
        if self.settings.optimizer is not None:
            return super().optimizer(network)
        return torch.optim.SGD, self.settings.rate or self.rate()

    def sample(self, k: int, rng: np.random.Generator) -> Floats:
        # Uniform angles are not uniform on the sphere, so draw the directions first.
        shape, on_sphere = (k, self.n_obj), self.task.scalarization.on_sphere
        return _angles(
            np.abs(rng.standard_normal(shape)) if on_sphere else rng.exponential(1, shape)
        )

    def table(self, k: int, rng: np.random.Generator) -> Floats:
        return _angles(super().table(k, rng))

    def slopes(self, loss: Scalarization, F: Floats, inputs: Floats, gram: Gram) -> Floats:
        directions = _directions(inputs)
        if not loss.on_sphere:
            directions /= directions.sum(1, keepdims=True)
        return loss.gradient(F, directions.clip(*self.direction_limits), gram)


def _boxed(task: Task) -> Mask:
    return np.isfinite(task.domain.upper - task.domain.lower)


def _centre(task: Task, known: Floats) -> Floats:
    return known.mean(0) if len(known) else 0.5 * _boxed(task)


def _angles(directions: Floats) -> Floats:
    """The m - 1 polar angles of each direction."""
    tails = np.sqrt(np.cumsum(directions[:, ::-1] ** 2, axis=1))[:, ::-1]
    return np.arctan2(tails[:, 1:], directions[:, :-1])


def _directions(angles: Floats) -> Floats:
    ones = np.ones((len(angles), 1))
    return np.hstack([ones, np.cumprod(np.sin(angles), axis=1)]) * np.hstack([np.cos(angles), ones])

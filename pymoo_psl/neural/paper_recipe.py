"""The hypervolume paper's own settings."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.task import Task
from pymoo_psl.model.layers import Layer
from pymoo_psl.neural.optimisers import SGD
from pymoo_psl.neural.recipe import Gram, Recipe, even_weights
from pymoo_psl.scalarizations import EPO, HV1, HV2, Scalarization

HIDDEN_WIDTHS = (64, 64, 64)
BATCH, STEPS, EPO_STEPS = 256, 1000, 100
# The hypervolume losses are powers and divide by the direction, so they are steeper than the rest.
# EPO often follows one objective's whole gradient, where the others weigh it by a direction.
RATES, OTHER_RATE = {HV1: 0.02, HV2: 0.02, EPO: 0.1}, 0.2
# As in the authors' code, since the hypervolume losses divide by a direction's entries.
DIRECTION_LIMITS = (0.01, 0.99)


@dataclass(frozen=True)
class PaperRecipe(Recipe):
    """Zhang et al. (NeurIPS 2023): angles in, three ReLU layers, a sigmoid onto the box, and plain
    SGD. They give no learning rate, so by default it follows from the scalarization."""

    rate: float | None = None

    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]:
        domain = task.domain
        widths = [domain.n_obj - 1, *HIDDEN_WIDTHS, domain.n_var]
        boxed = np.isfinite(domain.upper - domain.lower).all()
        activations = ["relu"] * len(HIDDEN_WIDTHS) + ["sigmoid" if boxed else "linear"]
        first, *others = [
            _random_layer(n_in, n_out, activation, rng)
            for n_in, n_out, activation in zip(widths[:-1], widths[1:], activations, strict=True)
        ]
        # Each first unit bends inside the range of the angles. Otherwise all directions share
        # nearly the same features, and the majority drags the rest into the sigmoid's flat tails.
        bends = rng.uniform(0, np.pi / 2, first.weight.shape)
        return [first._replace(bias=-(first.weight * bends).sum(0)), *others]

    def optimiser(self, task: Task) -> SGD:
        return SGD(self.rate or RATES.get(type(task.scalarization), OTHER_RATE))

    def batch(self, task: Task) -> int:
        return BATCH

    def steps(self, task: Task) -> int:
        return EPO_STEPS if isinstance(task.scalarization, EPO) else STEPS

    def table_size(self, task: Task) -> int:
        return min(400 if task.domain.n_obj == 2 else 1600, task.domain.most_rows)

    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        # Uniform angles are not uniform on the sphere, so draw the directions first.
        shape = k, task.domain.n_obj
        on_sphere = task.scalarization.on_sphere
        return _angles(
            np.abs(rng.standard_normal(shape)) if on_sphere else rng.exponential(1, shape)
        )

    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        return _angles(even_weights(task.domain.n_obj, k, rng))

    def slopes(self, loss: Scalarization, F: Floats, codes: Floats, gram: Gram) -> Floats:
        directions = _directions(codes)
        if not loss.on_sphere:
            directions /= directions.sum(1, keepdims=True)
        return loss.gradient(F, directions.clip(*DIRECTION_LIMITS), gram)


def _random_layer(n_in: int, n_out: int, activation: str, rng: np.random.Generator) -> Layer:
    """torch's default, with He's gain before a ReLU so that the angle reaches the last layer."""
    weight, bias = (rng.uniform(-1, 1, shape) / np.sqrt(n_in) for shape in ((n_in, n_out), n_out))
    return Layer(weight * (np.sqrt(6) if activation == "relu" else 1), bias, activation)


def _angles(directions: Floats) -> Floats:
    """The m - 1 polar angles of each direction."""
    tails = np.sqrt(np.cumsum(directions[:, ::-1] ** 2, axis=1))[:, ::-1]
    return np.arctan2(tails[:, 1:], directions[:, :-1])


def _directions(angles: Floats) -> Floats:
    ones = np.ones((len(angles), 1))
    return np.hstack([ones, np.cumprod(np.sin(angles), axis=1)]) * np.hstack([np.cos(angles), ones])

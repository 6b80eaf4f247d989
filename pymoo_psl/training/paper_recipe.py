"""The hypervolume paper's own settings."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.model.layers import Layer
from pymoo_psl.scalarizations import EPO, HV1, HV2
from pymoo_psl.training.archive import Scale
from pymoo_psl.training.base import Task
from pymoo_psl.training.optimisers import SGD
from pymoo_psl.training.recipe import Gram, Recipe, even_weights


@dataclass
class PaperRecipe(Recipe):
    """Zhang et al. (NeurIPS 2023): angles in, three ReLU layers of 64, a sigmoid onto the box,
    plain SGD on batches of 256, and 1000 steps (EPO 100). They give no learning rate."""

    rate: float | None = None
    surveys = True

    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]:
        domain = task.domain
        widths = [domain.n_obj - 1, 64, 64, 64, domain.n_var]
        boxed = np.isfinite(domain.upper - domain.lower).all()
        activations = ["relu"] * 3 + ["sigmoid" if boxed else "linear"]
        return [
            Layer(
                rng.uniform(-1, 1, (n_in, n_out))
                * np.sqrt((6 if activation == "relu" else 1) / n_in),
                rng.uniform(-1, 1, n_out) / np.sqrt(n_in),
                activation,
            )
            for n_in, n_out, activation in zip(widths, widths[1:], activations, strict=False)
        ]

    def optimiser(self, task: Task) -> SGD:
        # The hypervolume losses are powers, and steeper than the others.
        steep = isinstance(task.scalarization, HV1 | HV2)
        return SGD(self.rate or (0.03 if steep else 0.2))

    def batch(self, task: Task) -> int:
        return 256

    def steps_for(self, task: Task) -> int:
        return 100 if isinstance(task.scalarization, EPO) else 1000

    def table_size(self, task: Task) -> int:
        return 400 if task.domain.n_obj == 2 else 1600

    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        # Uniform angles are not uniform on the sphere, so draw the directions first.
        shape = k, task.domain.n_obj
        on_sphere = task.scalarization.on_sphere
        return _angles(
            np.abs(rng.standard_normal(shape)) if on_sphere else rng.exponential(1, shape)
        )

    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        return _angles(even_weights(task.domain.n_obj, k, rng))

    def slopes(self, task: Task, scale: Scale, F: Floats, codes: Floats, gram: Gram) -> Floats:
        scalarization, directions = task.scalarization, _directions(codes)
        if not scalarization.on_sphere:
            directions /= directions.sum(1, keepdims=True)
        loss = scalarization.in_units(scale.ideal, scale.range)
        return loss.gradient(F, directions.clip(0.01, 0.99), gram)


def _angles(directions: Floats) -> Floats:
    """The m - 1 polar angles of each direction."""
    tails = np.sqrt(np.cumsum(directions[:, ::-1] ** 2, axis=1))[:, ::-1]
    return np.arctan2(tails[:, 1:], directions[:, :-1])


def _directions(angles: Floats) -> Floats:
    ones = np.ones((len(angles), 1))
    return np.hstack([ones, np.cumprod(np.sin(angles), axis=1)]) * np.hstack([np.cos(angles), ones])

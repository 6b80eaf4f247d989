"""Settings for noisy losses of a model's parameters."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.task import Task
from pymoo_psl.model.layers import ACTIVATIONS, Layer
from pymoo_psl.neural.optimisers import Adam
from pymoo_psl.neural.recipe import Gram, Recipe, even_weights
from pymoo_psl.scalarizations import RayScalarization, Scalarization
from pymoo_psl.solvers.goals import Goals

# Enough to match a model per weight that took 1,000 steps, since the features learn together.
STEPS, ROWS_PER_OBJECTIVE = 800, 3
# Adam's rate in unit variables: for a box, and wherever the start tells nothing of their size.
RATE = 0.02
# Wider layers start with smaller weights and need smaller steps, so without a box the rate is this
# share of the start's median size, within these limits.
RATE_PER_SIZE, RATE_LIMITS = 0.45, (1e-3, 0.1)
# The part that all features share moves at this share of their rate. At the same rate, it would
# drag along a feature that wants to go the other way. In a box it stays put: on a concave front, a
# feature that was dragged onto a bound finds no gradient that leads back.
SHARED_PACE = 0.7
# In ranges of the objectives. A hard maximum would chase the noise.
TEMPERATURE = 0.1
# With two objectives, about this share of the rows trains each end of the front itself.
END_SHARE = 0.06
# Every objective keeps this share of the step, so that no row is only weakly optimal.
LEAST_SHARE = 0.01


@dataclass(frozen=True)
class ModelRecipe(Recipe):
    """A few wide features, which all start at one solution. A code is a vector of weights."""

    n_frozen = 1

    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]:
        m = task.domain.n_obj
        corners, middle = np.eye(m), np.full((1, m), 1 / m)
        groups = corners, middle, (corners + middle) / 2, (1 - corners) / (m - 1)
        centres = np.unique(np.vstack(groups), axis=0)
        variance = ((corners[0] - middle) ** 2).sum() / 16  # a width of half the centres' spacing
        # Normalised Gaussian features are the softmax of a linear layer.
        return [
            Layer(centres.T / variance, -0.5 * (centres**2).sum(1) / variance, "softmax"),
            Layer(np.zeros((len(centres), task.domain.n_var)), _start(task), "linear"),
        ]

    def optimiser(self, task: Task) -> Adam:
        sizes = np.abs(_start(task)[~_boxed(task)])
        rate = RATE
        if sizes.any():
            rate = float(np.clip(RATE_PER_SIZE * np.median(sizes[sizes > 0]), *RATE_LIMITS))
        return Adam((rate, 0.0 if _boxed(task).any() else SHARED_PACE * rate))

    def batch(self, task: Task) -> int:
        return ROWS_PER_OBJECTIVE * task.domain.n_obj

    def steps(self, task: Task) -> int:
        return STEPS

    def table_size(self, task: Task) -> int:
        return 25 if task.domain.n_obj == 2 else min(100, task.domain.most_rows)

    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        if task.domain.n_obj > 2:
            return rng.dirichlet(np.full(task.domain.n_obj, 0.5), k)
        strata = (np.arange(k) + rng.random(k)) / k
        first = ((1 + 2 * END_SHARE) * strata - END_SHARE).clip(0, 1)
        return np.column_stack([first, 1 - first])

    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        return even_weights(task.domain.n_obj, k, rng)

    def slopes(self, loss: Scalarization, F: Floats, codes: Floats, gram: Gram) -> Floats:
        """A soft mean of the loss's planes. Each row sums to one, so that all train alike."""
        weights = directions = codes.clip(LEAST_SHARE)
        if isinstance(loss, RayScalarization):
            directions = loss.aim(1 - codes)
        goals = Goals(loss, directions, np.zeros(F.shape, dtype=bool), F[:, :0])
        reach = np.full(len(F), TEMPERATURE)
        _, _, (heights, planes) = goals.planes(np.arange(len(F)), F, reach, gram)
        slopes = np.einsum("kp,kpm->km", ACTIVATIONS["softmax"](heights / TEMPERATURE, np), planes)
        if isinstance(loss, RayScalarization):
            slopes *= weights  # so that noise, which evens out the planes, leaves a weighted sum
        return slopes / np.abs(slopes).sum(1, keepdims=True).clip(1e-300) + LEAST_SHARE


def _boxed(task: Task) -> np.ndarray:
    return np.isfinite(task.domain.upper - task.domain.lower)


def _start(task: Task) -> Floats:
    return task.starts.mean(0) if len(task.starts) else 0.5 * _boxed(task)

"""Settings for noisy losses of a model's parameters."""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.special import softmax

from pymoo_psl.arrays import Floats
from pymoo_psl.model.layers import Layer
from pymoo_psl.scalarizations import LEAST_WEIGHT, RayScalarization
from pymoo_psl.training.archive import Scale
from pymoo_psl.training.base import Task
from pymoo_psl.training.goals import Goals
from pymoo_psl.training.optimisers import Adam
from pymoo_psl.training.recipe import Gram, Recipe, even_weights


@dataclass
class ModelRecipe(Recipe):
    """For noisy losses of many parameters: a few wide features that all start at one solution."""

    rate: float = 3e-2
    steps: int = 1000
    temperature: float = 0.1
    n_frozen = 1
    repeats = 8

    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]:
        domain, m = task.domain, task.domain.n_obj
        centres = even_weights(m, 5 if m == 2 else min(comb(m + 1, 2), 3 * m), rng)
        width = 0.5 * np.sort(np.linalg.norm(centres - centres[0], axis=1))[1]
        middle = np.where(np.isfinite(domain.upper - domain.lower), 0.5, 0.0)
        start = task.starts.mean(0) if len(task.starts) else middle
        # Normalised Gaussian features are the softmax of a linear layer.
        return [
            Layer(centres.T / width**2, -0.5 * (centres**2).sum(1) / width**2, "softmax"),
            Layer(np.zeros((len(centres), domain.n_var)), start, "linear"),
        ]

    def optimiser(self, task: Task) -> Adam:
        return Adam(self.rate)

    def batch(self, task: Task) -> int:
        return 4 * task.domain.n_obj

    def steps_for(self, task: Task) -> int:
        return self.steps

    def table_size(self, task: Task) -> int:
        return int(min(20 * task.domain.n_obj + 1, task.domain.most_rows))

    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        if task.domain.n_obj > 2:
            return rng.dirichlet(np.full(task.domain.n_obj, 0.7), k)
        first = (np.arange(k) + rng.random(k)) / k
        return np.column_stack([first, 1 - first])

    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        return even_weights(task.domain.n_obj, k, rng)

    def slopes(self, task: Task, scale: Scale, F: Floats, codes: Floats, gram: Gram) -> Floats:
        """The loss's planes, averaged softly: a hard maximum would chase the noise."""
        loss = task.scalarization.in_units(scale.ideal, scale.range)
        directions = codes.clip(LEAST_WEIGHT)
        if isinstance(loss, RayScalarization):
            directions = loss.aim(1 - codes)
        goals = Goals(loss, directions, np.zeros(F.shape, dtype=bool), F[:, :0])
        reach = np.full(len(F), self.temperature)
        _, _, (heights, slopes) = goals.planes(np.arange(len(F)), F, reach, gram)
        return np.einsum("kp,kpm->km", softmax(heights / self.temperature, axis=1), slopes)

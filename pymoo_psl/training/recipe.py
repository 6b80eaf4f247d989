"""The settings of stochastic training: its layers, directions, optimiser and budget."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.model.layers import Layer
from pymoo_psl.model.spread import farthest_points
from pymoo_psl.scalarizations import HV1
from pymoo_psl.training.archive import Points, Scale
from pymoo_psl.training.base import Task
from pymoo_psl.training.optimisers import SGD, Adam

Gram = Callable[[], Floats]


class Recipe(ABC):
    """A *code* is what the layers take in: it stands for one direction."""

    #: Whether unknown scales are found by a short default run before training.
    surveys = False
    surveyor = HV1()
    #: Leading layers that are not trained.
    n_frozen = 0
    #: How often the final table is evaluated.
    repeats = 1

    @abstractmethod
    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]: ...

    @abstractmethod
    def optimiser(self, task: Task) -> SGD | Adam: ...

    @abstractmethod
    def batch(self, task: Task) -> int: ...

    @abstractmethod
    def steps_for(self, task: Task) -> int: ...

    @abstractmethod
    def table_size(self, task: Task) -> int: ...

    @abstractmethod
    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        """Random codes for one step."""

    @abstractmethod
    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        """Evenly spread codes."""

    @abstractmethod
    def slopes(self, task: Task, scale: Scale, F: Floats, codes: Floats, gram: Gram) -> Floats:
        """The loss's derivative by the scaled objectives `F`."""

    def running_scale(self, batch: Points) -> Scale:
        """The scale from the batches so far, for when none is known."""
        F = batch.F[batch.evaluated]
        self._first = getattr(self, "_first", F.mean(0))
        now = np.stack([F.min(0), F.max(0)])
        self._extent = 0.9 * getattr(self, "_extent", now) + 0.1 * now
        low, high = self._extent
        size = np.maximum(high - low, np.abs(low + high))
        return Scale(low, np.where(size > 0, size, 1.0))


def even_weights(n_obj: int, k: int, rng: np.random.Generator) -> Floats:
    """`k` weights that cover the simplex, its corners first."""
    if n_obj == 2:
        return np.linspace([0, 1], [1, 0], k)
    weights = np.vstack([np.eye(n_obj), rng.dirichlet(np.full(n_obj, 0.5), 10 * k)])
    return weights[farthest_points(-weights, k)]

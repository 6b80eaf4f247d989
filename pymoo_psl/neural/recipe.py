"""The settings of stochastic training: its layers, directions, optimiser and budget."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.task import Task
from pymoo_psl.model.layers import Layer
from pymoo_psl.model.spread import farthest_points
from pymoo_psl.neural.optimisers import SGD, Adam
from pymoo_psl.scalarizations import Scalarization

Gram = Callable[[], Floats]


class Recipe(ABC):
    """Holds no state. A *code* is what the layers take in: it stands for one direction."""

    #: Leading layers that are not trained.
    n_frozen = 0

    @abstractmethod
    def layers(self, task: Task, rng: np.random.Generator) -> list[Layer]:
        """The layers before training."""

    @abstractmethod
    def optimiser(self, task: Task) -> SGD | Adam:
        """A new optimiser."""

    @abstractmethod
    def batch(self, task: Task) -> int:
        """The directions in one step, if the budget allows."""

    @abstractmethod
    def steps(self, task: Task) -> int:
        """The length of a run without a budget."""

    @abstractmethod
    def table_size(self, task: Task) -> int:
        """The directions that are evaluated after training, if the budget allows."""

    @abstractmethod
    def sample(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        """Random codes for one step."""

    @abstractmethod
    def table(self, task: Task, k: int, rng: np.random.Generator) -> Floats:
        """Evenly spread codes."""

    @abstractmethod
    def slopes(self, loss: Scalarization, F: Floats, codes: Floats, gram: Gram) -> Floats:
        """The derivative of each row's loss by its scaled objectives `F`."""


def even_weights(n_obj: int, k: int, rng: np.random.Generator) -> Floats:
    """`k` weights that cover the simplex, its corners included."""
    if n_obj == 2:
        return np.linspace([0, 1], [1, 0], k)
    weights = np.vstack([np.eye(n_obj), rng.dirichlet(np.full(n_obj, 0.5), 10 * k)])
    return weights[farthest_points(-weights, k)]

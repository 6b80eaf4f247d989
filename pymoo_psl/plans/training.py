"""What every kind of training offers, and the runner that works through a plan's phases."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Conditions, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import Front
from pymoo_psl.model.layers import Layer
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State


@dataclass(frozen=True, eq=False)
class Outcome:
    """The set so far."""

    data: Data
    front: Front
    #: The share of hypervolume that the last part of training still gained.
    recent_gain: float
    #: Whether there is evidence that more evaluations would gain little.
    complete: bool
    #: A neural network, which turns the nodes' inputs into unit variables.
    layers: tuple[Layer, ...] = ()
    #: Which nodes a model predicted, and the standard error of each node's objectives.
    predicted: Mask | None = None
    errors: Floats | None = None
    #: Per output, the error of its model on rows that it had not seen.
    model_errors: Floats | None = None
    #: The evaluated rows to fit the models to again, and the noise of each output in one of them.
    rows: Points | None = None
    noise: Floats | None = None
    #: How many mini-batches the nodes' values are means of, and their standard errors by their F.
    mini_batches: int = 0
    errors_at: Callable[[Floats], Floats] | None = None


class Training(ABC):
    """Asks for rows and is told their values. It sees numbers only, and pickles at any point."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.state = State(task, rng)
        #: The phase that is under way, and those that wait.
        self.queue: list[Phase] = []
        self.request: Request | None = None
        self.finished = False

    @abstractmethod
    def next_phases(self, budget: Budget) -> list[Phase]:
        """The plan: what to do when the queue is empty. No phases end the training."""

    def ask(self, budget: Budget, conditions: Conditions) -> Request | None:
        """The next batch, or None when training has finished."""
        self.state.observe(conditions)
        while not self.finished:
            if not self.queue:
                self.queue = self.next_phases(budget)
                self.finished = not self.queue
            elif (request := self.queue[0].ask(self.state, budget)) is not None:
                self.request = request
                return request
            else:
                self.queue.pop(0)
        return None

    def tell(self, reply: Reply) -> None:
        assert self.request is not None
        self.state.rows += self.state.conditions.price(self.request)
        self.queue[0].tell(self.state, self.request, reply)

    def add_known(self, X: Floats, Y: Floats) -> None:
        """Take in raw rows that no request is waiting for. They may lie outside the bounds."""
        self.state.add_known(Points(self.space.to_unit(X, clip=False), Y, self.state.domain.n_obj))

    def resume(self) -> None:
        """Take up a finished training again."""
        self.finished = False

    @property
    def space(self) -> Space:
        """The space of the last request, and of the outcome."""
        return self.state.domain.space

    @property
    def activity(self) -> str:
        return self.queue[0].activity if self.queue else ""

    def standing(self) -> Data:
        """The best solutions so far. Like `outcome`, but quicker."""
        return self.state.data.updated()

    def standard_errors(self, Z: Floats) -> Floats | None:
        """Of the objectives that `standing` gives for these rows; None if those are exact."""
        return None

    @abstractmethod
    def outcome(self) -> Outcome:
        """The result so far. It evaluates nothing and leaves the training as it is."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """Roughly how much of a run without a budget is done, from 0 to 1."""

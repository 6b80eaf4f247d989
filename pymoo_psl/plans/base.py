"""What every kind of training shares: the ask/tell cycle, the archive and the front."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.archive import Archive
from pymoo_psl.core.budget import Budget, cost
from pymoo_psl.core.exchange import Conditions, Domain, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.front.graph import Front
from pymoo_psl.model.layers import Layer
from pymoo_psl.scalarizations import Scalarization

Stage = Callable[[Budget], Request | None]


@dataclass(frozen=True, eq=False)
class Task:
    """What to learn. `ideal` and `nadir` are the user's; `starts` are in unit variables."""

    domain: Domain
    scalarization: Scalarization
    starts: Floats
    ideal: Floats | None = None
    nadir: Floats | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The network so far. `layers` turn the nodes' codes into unit variables."""

    archive: Archive
    front: Front
    layers: tuple[Layer, ...]
    #: The share of hypervolume that the last part of training still gained.
    recent_gain: float
    #: Whether the nodes are as many as they will get, and have settled.
    complete: bool


class Training(ABC):
    """A state machine that pickles at any point.

    A stage is a method that either returns a request, naming the listener for its reply, or moves
    on to another stage. Training has finished when there is no stage.
    """

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.task, self.domain, self.rng = task, task.domain, rng
        self.conditions = Conditions(1, np.zeros(task.domain.n_out))
        self.stage: Stage | None = self._begin
        self.activity = ""
        self.rows = 0
        self.front = Front.of(Points.none(task.domain))
        self.archive = Archive(task.domain, task.ideal, task.nadir)
        #: The rows evaluated so far and the objectives of the best solutions, now and then.
        self.history: list[tuple[int, Floats]] = []

    def ask(self, budget: Budget, conditions: Conditions) -> Request | None:
        """The next batch, or None when training has finished."""
        self.conditions = conditions
        while self.stage is not None:
            if (request := self.stage(budget)) is not None:
                return request
        return None

    def tell(self, reply: Reply) -> None:
        self.rows += cost(self._request, self.conditions.probes)
        if self._listener is not None:
            self._listener(self._request, reply)

    def _asking(
        self, activity: str, request: Request, listener: Callable[[Request, Reply], None] | None
    ) -> Request:
        self.activity, self._request, self._listener = activity, request, listener
        return request

    def solutions(self, codes: Floats) -> Floats:
        """The unit variables that the `Z` of nodes and of the archive stand for."""
        return codes

    def standing(self) -> Archive:
        """The best solutions so far. Like `outcome`, but quicker."""
        return self.archive.updated()

    @abstractmethod
    def _begin(self, budget: Budget) -> Request | None: ...

    @abstractmethod
    def resume(self) -> None:
        """Take up a finished training again."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """The result so far. It evaluates nothing and leaves the training as it is."""

    @property
    @abstractmethod
    def progress(self) -> float:
        """Roughly how much of a default run is done, from 0 to 1."""

"""What every solver is given, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.solvers.goals import Goals


@dataclass(frozen=True, eq=False)
class Job:
    """Improve each of `starts` on its own goal, in at most `steps` generations.

    A row has settled when it is feasible, could gain less than its `tolerance`, and is within
    `slack` of its goal along the front. Both are shares of the ranges in `scale`.
    """

    starts: Floats
    goals: Goals
    domain: Domain
    scale: Scale
    steps: int
    tolerance: Floats
    slack: float
    #: Orthonormal directions to probe, where probing every variable costs too much.
    basis: Floats | None = None


class Solver(ABC):
    """Asks for one batch per step, until every row has settled or the steps are used up."""

    def __init__(self, job: Job) -> None:
        self.job, k, domain = job, len(job.starts), job.domain
        #: Each row's best feasible point, NaN while it has none, and its goal's value there.
        self.best = Points(job.starts.copy(), np.full((k, domain.n_out), np.nan), domain.n_obj)
        self.best_level = np.full(k, np.inf)
        self.settled = np.zeros(k, dtype=bool)
        self.moving: Indices = np.arange(k)
        #: The steps that each row has paid for in full.
        self.n_steps = np.zeros(k)

    @property
    def started(self) -> bool:
        return bool(self.n_steps.any())

    def remember(self, points: Points, level: Floats, allowance: Floats | float = 0) -> None:
        """Keep each moving row's point if it is feasible and no more than `allowance` worse."""
        better = points.feasible & (level < self.best_level[self.moving] + allowance)
        rows = self.moving[better]
        self.best.Z[rows], self.best.Y[rows] = points.Z[better], points.Y[better]
        self.best_level[rows] = level[better]

    @abstractmethod
    def ask(self) -> Request | None:
        """The next batch, or None when done. Asking again before `tell` changes nothing."""

    @abstractmethod
    def tell(self, reply: Reply) -> None: ...

    @abstractmethod
    def wind_up(self) -> None:
        """The budget is nearly spent: finish with as few rows as possible."""

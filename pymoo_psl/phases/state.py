"""All that changes in a run and outlasts a phase."""

from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.data import Data
from pymoo_psl.core.dominance import dominating, gained
from pymoo_psl.core.exchange import Conditions, Domain
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale, is_many, is_sparse
from pymoo_psl.core.space import Space
from pymoo_psl.core.task import Task
from pymoo_psl.core.tuning import (
    COARSENESS,
    EPOCH,
    LATE_SHARE,
    LEAST_POPULATION,
    LONGEST_LINK,
    MOVING_GAIN,
    NOTABLE_GAIN,
    PATIENCE,
    PRECISION,
    SLACK,
)
from pymoo_psl.front.graph import Front
from pymoo_psl.front.merging import completed, with_gains
from pymoo_psl.phases.schedule import Schedule
from pymoo_psl.scalarizations import RayScalarization
from pymoo_psl.solvers.base import Job
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.population import Population


class Stage(Enum):
    NEW = auto()
    #: A sample or a round has ended.
    SOLVED = auto()
    EXPLORED = auto()
    DONE = auto()


@dataclass
class Account:
    """How a kind of search has done."""

    epochs: int = 0
    #: The share of hypervolume that it lately gained per row.
    rate: float = 0.0
    #: The rows of its last epoch, and the count of all rows when that ended.
    cost: int = 0
    ended: int = 0


class State:
    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.task, self.rng, domain = task, rng, task.domain
        self.stage = Stage.NEW
        self.conditions = Conditions(1, np.zeros(domain.n_out))
        self.calibrated = False
        #: How many rows were evaluated, and the rows themselves.
        self.rows, self.data = 0, Data(domain, task.ideal, task.nadir)
        #: Now and then, the count of rows and the objectives of the best solutions.
        self.history: list[tuple[int, Floats]] = []

        #: The front, and the same as the last round left it.
        self.front = self.trained = Front.of(Points.none(domain))
        #: The best rows when the front was last completed; both after they were last merged.
        self.seen = Points.none(domain)
        self.merged = self.front, self.seen
        self.schedule = Schedule(domain)
        #: The distance between the last round's nodes.
        self.spacing = LONGEST_LINK
        self.ends_solved = self.refined = False
        #: Before each refinement since the last round, what the mesh was estimated to lose.
        self.losses: list[float] = []
        #: The last round's solutions, beaten ones too.
        self.solved = self.front.nodes
        #: What `Review` makes of the landscape.
        self.convex = self.coupled = False
        #: The nodes when all of their neighbours were last known to be checked.
        self.linked = self.front.nodes

        self.population = Population(self.data, rng)
        #: The rows that the searches may still take without a gain.
        self.patience = 0
        #: What the searches have gained since the last round.
        self.searched_gain = 0.0
        self.accounts: dict[str, Account] = defaultdict(Account)

    @property
    def domain(self) -> Domain:
        return self.task.domain

    def observe(self, conditions: Conditions) -> None:
        self.conditions, self.data.noise = conditions, conditions.noise[: self.domain.n_obj]

    def add_known(self, points: Points) -> None:
        self.select(self.data.add_known(points))

    def move_to(self, space: Space) -> None:
        """Start again in another unit box, with all that is known."""
        old, domain = self.domain.space, replace(self.domain, space=space)

        def moved(points: Points) -> Points:
            return replace(points, Z=space.to_unit(old.to_raw(points.Z)))

        self.task = replace(self.task, domain=domain, starts=self.task.starts[:0])
        self.data.move_to(domain, moved)
        self.front = self.trained = Front.of(moved(self.front.nodes))
        self.population.move(moved)
        self.schedule = Schedule(domain)
        self.stage, self.patience = Stage.NEW, 0
        self.calibrated = self.ends_solved = False

    # The front

    @property
    def aimed(self) -> bool:
        """Whether the scalarization can be aimed at any point of the front."""
        return isinstance(self.task.scalarization, RayScalarization)

    @property
    def keeps_to_its_own(self) -> bool:
        """A loss that cannot be aimed keeps only the nodes that it trained itself."""
        return not self.aimed and len(self.trained.nodes) > 0

    @property
    def noise(self) -> Floats:
        """Of the objectives, as shares of their ranges."""
        return self.data.noise / self.data.scale.range

    @property
    def notable_gain(self) -> float:
        """Many objectives leave more to find between the nodes, which does not count."""
        return NOTABLE_GAIN * max(1, self.domain.n_obj - 2) ** 2

    @property
    def moving(self) -> bool:
        """Whether the front has moved too far since the last round to be worth refining."""
        return self.searched_gain > max(MOVING_GAIN, self.notable_gain)

    @property
    def converged(self) -> bool:
        """Whether the last round was smooth, and no search has beaten it."""
        return not self.schedule.rough and self.searched_gain <= self.notable_gain

    @property
    def complete(self) -> bool:
        """Whether there is evidence that more rows would gain little. Where there are several
        optima a better one may remain, and among many objectives more nodes always gain."""
        full = self.schedule.nodes >= self.schedule.full(self.noise)
        unsure = self.schedule.multimodal or is_many(self.domain.n_obj)
        return self.data.exhausted or (full and self.converged and not unsure)

    @property
    def has_solved(self) -> bool:
        """Whether there has been a round, or never will be one."""
        return self.schedule.n_rounds > 0 or bool(self.domain.space.discrete.all())

    @property
    def starts(self) -> Points:
        """Where solvers start: the best solutions, or else the least infeasible."""
        return self.data.best or self.population.members[: LEAST_POPULATION // 2]

    @property
    def central(self) -> Points:
        """Two of the `starts`: the nearest to the middle of the front, and a typical one."""
        starts = self.starts
        order = np.argsort(self.data.scale(starts.F).max(1) if self.data.best else [0])
        return starts[order[[0, len(order) // 2]]]

    def merge(self) -> float:
        """Bring better rows into the front, and tell the share of hypervolume gained; while nothing
        is feasible, the share of violation lost."""
        violation = self.data.shortfall
        self.data.update()
        if not len(self.data.best):
            return 1 - self.data.shortfall / violation
        if self.merged == (self.front, self.data.best):
            return 0.0
        self.front, gain = with_gains(self.front, self.data, self.spacing)
        self.merged = self.front, self.data.best
        self.history.append((self.rows, self.front.nodes.F.copy()))
        return gain

    def best_until(self, rows: float) -> Floats | None:
        """The best objectives as they last stood within so many rows, if that is on record."""
        return next((F for count, F in reversed(self.history) if count <= rows), None)

    def late_gain(self, F: Floats, scale: Scale) -> float:
        """The share of hypervolume by which `F` beats what was known before the run's last part."""
        if (earlier := self.best_until((1 - LATE_SHARE) * self.rows)) is None:
            return 1.0
        old, new = scale(earlier), scale(F)
        return gained(old, new[dominating(new, old)])

    def completed(self, data: Data, seen: Points | None = None) -> Front:
        if self.keeps_to_its_own or not data.best:
            return self.front
        # A round may lack its links yet.
        front = self.front if len(self.front.pairs) or seen is not None else self.trained
        if is_sparse(self.domain.n_obj) and not self.schedule.rough:
            return with_gains(front, data, self.spacing)[0]
        return completed(front, data, self.spacing, seen)

    # The searches

    def select(self, points: Points) -> None:
        self.population.select(points, relaxing=not self.converged)

    def children(self, k: int) -> Floats:
        return self.population.children(k, relaxing=not self.converged)

    def encourage(self, fully: bool) -> None:
        """Let the searches go on without a gain: for two epochs, or long enough to find another
        basin, which a convex landscape does not have."""
        generations = PATIENCE if fully and not self.convex else 2 * EPOCH
        self.patience = max(self.patience, generations * self.population.size)

    def job(self, starts: Floats, goals: Goals, steps: int, basis: Floats | None = None) -> Job:
        """Corners are solved more precisely than the rest, to follow the faint tilt."""
        domain, starts = self.domain, self.domain.space.snap(starts)
        if not self.conditions.probes:  # an exact derivative may be infinite on a bound
            inside = np.where(domain.space.discrete, 0, PRECISION**2)
            starts = np.clip(starts, domain.lower + inside, domain.upper - inside)
        coarseness = 1 if domain.n_obj == 2 or is_sparse(domain.n_obj) else COARSENESS
        tolerance = PRECISION * np.where(goals.corners.any(1), 0.01, coarseness)
        slack = SLACK * self.spacing
        return Job(starts, goals, domain, self.data.scale, steps, tolerance, slack, basis)

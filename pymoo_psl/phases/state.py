"""All that changes in a run and outlasts a phase."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Conditions, Domain
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import Front, links_per_node
from pymoo_psl.front.merging import completed, with_gains
from pymoo_psl.phases.aims import COARSEST_SPACING, Round
from pymoo_psl.phases.schedule import RoundSize, Schedule
from pymoo_psl.scalarizations import RayScalarization
from pymoo_psl.solvers.evolution import survivors

POPULATION, LEAST_POPULATION = 50, 16
# A small budget gets a smaller population, so that it lasts for this many generations.
LEAST_GENERATIONS = 60
# Once evolution has beaten a round, it goes on until this many generations have gained nothing,
# but for no more than this share of the budget.
PATIENCE, PATIENCE_SHARE = 140, 0.3
# Shares of hypervolume that evolution gains: enough to count, and enough to move the front.
NOTABLE_GAIN, MOVING_GAIN = 1e-4, 3e-3
# So does a round that changes an objective's range by this much, as a logarithm.
MOVING_RESCALING = 0.3
# The most of a budget that is kept back for the last links, and the generations that they take.
LINK_SHARE, LINK_GENERATIONS = 0.05, 2
# The fewest solutions that a result should have, and the most of a budget kept back for that.
LEAST_SOLUTIONS, FILL_SHARE = 100, 0.12


class Stage(Enum):
    NEW = auto()
    #: A sample or a round has ended.
    SOLVED = auto()
    EVOLVED = auto()
    #: The search has spent its part of the budget.
    SPENT = auto()
    DONE = auto()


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
        #: The best rows when the front was last completed.
        self.seen = Points.none(domain)
        self.schedule = Schedule(domain)
        #: Of the last round: its size, the distance between its nodes, its unsettled corners, and
        #: how far it changed the objectives' ranges.
        self.size: RoundSize | None = None
        self.spacing = 0.1
        self.corners: Round | None = None
        self.rescaling = 0.0
        self.tails_followed = False

        self.population, self.population_size = Points.none(domain), LEAST_POPULATION
        #: The children that may still be bred without a gain.
        self.patience = 0
        #: What evolution has gained since the last round.
        self.evolved_gain = 0.0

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
        self.population, self.schedule = moved(self.population), Schedule(domain)
        self.stage, self.patience, self.rescaling = Stage.NEW, 0, 0.0
        self.calibrated = self.tails_followed = False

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
        """A coarse front leaves more to find that does not count, as do many objectives."""
        coarseness = min(self.spacing, COARSEST_SPACING) * max(1, self.domain.n_obj - 2) ** 2
        return max(NOTABLE_GAIN, 0.01 * coarseness)

    @property
    def moving(self) -> bool:
        """Whether the front has moved too far since the last round to be worth refining."""
        gained = self.evolved_gain > max(MOVING_GAIN, self.notable_gain)
        return gained or self.rescaling > MOVING_RESCALING

    @property
    def starts(self) -> Points:
        """Where solvers start: the best solutions, or else the least infeasible."""
        return self.data.best if len(self.data.best) else self.population[:8]

    @property
    def central(self) -> Points:
        """Two of the `starts`: the nearest to the middle of the front, and a typical one."""
        starts = self.starts
        order = np.argsort(self.data.scale(starts.F).max(1)) if self.data.best else [0] * 8
        return starts[np.take(order, [0, len(starts) // 2])]

    def merge(self) -> float:
        """Bring better rows into the front, and tell the share of hypervolume gained; while nothing
        is feasible, the share of violation lost."""
        violation = self.data.shortfall
        self.data.update()
        if not len(self.data.best):
            return 1 - self.data.shortfall / violation
        self.front, gain = with_gains(self.front, self.data, self.spacing)
        self.history.append((self.rows, self.front.nodes.F.copy()))
        return gain

    def completed(self, data: Data, seen: Points | None = None) -> Front:
        if self.keeps_to_its_own or not data.best:
            return self.front
        return completed(self.front, data, self.spacing, seen)

    # The population

    def resize_population(self, budget: Budget) -> None:
        most = min((self.rows + budget.rows) / LEAST_GENERATIONS, self.domain.most_rows / 10)
        self.population_size = int(np.clip(most, LEAST_POPULATION, POPULATION))

    def select(self, points: Points) -> None:
        rivals = self.population.joined(points)
        self.population = survivors(rivals, self.population_size, self.data)

    def encourage(self, share: float, budget: Budget) -> None:
        """Allow this `share` of the full patience, which is less on a small budget."""
        full = min(PATIENCE * self.population_size, PATIENCE_SHARE * (self.rows + budget.rows))
        self.patience = max(self.patience, int(share * full))

    # The budget

    @property
    def enough_nodes(self) -> int:
        """With two objectives, the result's table also has the middle of every link."""
        return LEAST_SOLUTIONS // 2 + 3 if self.domain.n_obj == 2 else LEAST_SOLUTIONS

    def spendable(self, budget: Budget) -> Budget:
        """The budget less what it takes to link the solutions that evolution adds."""
        total, n_obj = self.rows + budget.rows, self.domain.n_obj
        loose = len(self.data.best) if self.schedule.rough or self.moving else 20
        rows = min(LINK_SHARE * total, loose * links_per_node(n_obj))
        if n_obj == 2 and self.schedule.nodes < self.enough_nodes:
            rows = max(rows, min(FILL_SHARE * total, 2 * self.enough_nodes))
        generations = budget.generations - LINK_GENERATIONS
        return replace(budget, rows=budget.rows - rows, generations=generations)

    def next_round(self, budget: Budget) -> RoundSize | None:
        # Until the route is known, assume the cheapest.
        conditions = self.conditions if self.calibrated else replace(self.conditions, probes=0)
        return self.schedule.next_round(self.spendable(budget), conditions, self.noise, self.moving)

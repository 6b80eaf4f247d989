"""Finishing the ends of the front, which set the extent of every later round."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import (
    END_SHIFT,
    END_STEPS,
    FEWEST_STEPS,
    LEAST_POPULATION,
    MOST_DENSE_VARIABLES,
    OTHER_SCALE,
    PRECISION,
    SIDE_SHARE,
)
from pymoo_psl.phases.solve import Solve
from pymoo_psl.phases.spending import spendable
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.adaptive import Adaptive
from pymoo_psl.solvers.base import Solver
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.sqp.descent import SQP


class SolveEnds(Solve):
    """Minimises each objective alone with far less tilt, for as long as that moves its end.

    The tilt cuts off the tail of an objective that spans decades. Unlike the outliers that it is
    there for, a tail survives being solved.
    """

    def __init__(self) -> None:
        super().__init__()
        self.objectives: Indices | None = None
        #: Whether gradients lead no farther. A tail may be too flat for them, but not for values.
        self.stalled = False

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        data, m = state.data, state.domain.n_obj
        if self.objectives is None:
            if state.ends_solved or state.schedule.rough or len(data.best) < 2:
                return None
            self.objectives = np.arange(m)
        left, price = spendable(state, budget), state.conditions.gradient_price(state.domain.n_var)
        rows = SIDE_SHARE * left.rows
        steps = int(min(END_STEPS, SIDE_SHARE * left.generations))
        if rows < FEWEST_STEPS * price * m or not steps or state.noise.max() > PRECISION / 100:
            return None
        state.ends_solved = True
        goals = Goals.alone(state.task.scalarization, self.objectives, state.domain)
        job = state.job(data.best.Z[data.extremes[self.objectives]], goals, steps)
        # Counting the objective for more, instead of the others for less, keeps the tolerance.
        bulk, focus = data.scale.bulk / data.most_bulk, OTHER_SCALE / data.most_bulk
        job = replace(job, scale=replace(data.scale, bulk=bulk, focus=focus))
        if self.stalled:
            return Adaptive(job, LEAST_POPULATION, END_SHIFT, state.rng), rows
        return SQP(job), rows

    def finish(self, state: State, solver: Solver) -> bool:
        assert self.objectives is not None
        F = solver.job.scale(solver.best.F)
        moved = state.data.most_bulk[self.objectives] > np.finfo(float).eps
        moved &= (F.max(1) > 1 + END_SHIFT) & (F < 0)[solver.job.goals.corners]
        moved &= solver.settled | self.stalled
        if moved.any():
            state.data.keep_tails(self.objectives[moved], solver.best[moved])
        in_tail = state.data.most_bulk[self.objectives] < 1
        few = state.domain.n_var <= MOST_DENSE_VARIABLES
        self.stalled = few and not (self.stalled or moved.any())
        self.objectives = self.objectives[in_tail if self.stalled else moved]
        return len(self.objectives) > 0

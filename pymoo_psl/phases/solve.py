"""The phases in which a solver improves the nodes."""

from abc import abstractmethod

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.scale import is_sparse
from pymoo_psl.core.tuning import (
    END_SHIFT,
    FEWEST_STEPS,
    LEAST_SEPARATION,
    OTHER_SCALE,
    RESTORING_STEPS,
    SLACK,
    STRAGGLER_SHARE,
    SUBSPACE,
)
from pymoo_psl.front.graph import Front, distinct
from pymoo_psl.phases.aims import plan_round, probing_basis
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.schedule import RoundSize
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.base import Solver
from pymoo_psl.solvers.sqp.descent import SQP


class Solve(Phase):
    """Runs a solver within the rows that `start` allows it."""

    activity = "solve"

    def __init__(self) -> None:
        self.solver: Solver | None = None
        self.last_row = 0.0

    @abstractmethod
    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        """The solver and the most rows for it, or None if there is nothing to solve."""

    def finish(self, state: State, solver: Solver) -> bool:
        """Make use of the results, which are in the data already. Tell whether to start again."""
        return False

    def is_over(self, solver: Solver) -> bool:
        """Whether the rows that still move are not worth more steps."""
        return False

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.solver is None:
            if (started := self.start(state, budget)) is None:
                return None
            self.solver, self.last_row = started[0], state.rows + started[1]
        solver, price = self.solver, state.conditions.price
        if (request := solver.ask()) is not None and solver.started:
            rows = min(budget.rows, self.last_row - state.rows)
            if price(request) + RESTORING_STEPS * len(request.Z) > rows or self.is_over(solver):
                solver.wind_up()
                request = solver.ask()
        if request is not None and budget.affords(price(request), 2):
            return request
        state.data.update()
        self.solver = None
        return self.ask(state, budget) if self.finish(state, solver) else None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.solver is not None
        state.data.record(request, reply)
        self.solver.tell(reply)


class SolveRound(Solve):
    """Solves the corners and a lattice of directions. The results replace the nodes."""

    def __init__(self, size: RoundSize) -> None:
        super().__init__()
        self.size = size
        #: The goal that each row pursues. A goal's first row has its own number.
        self.aims = np.empty(0, dtype=int)

    def start(self, state: State, budget: Budget) -> tuple[Solver, float]:
        size, basis = self.size, None
        starts, goals, self.aims, state.spacing = plan_round(state, size)
        if size.in_subspace:
            known = state.front.nodes.joined(state.population.members[:1])
            basis = probing_basis(known.Z, SUBSPACE, state.rng)
        return SQP(state.job(starts, goals, size.steps, basis)), size.rows

    def is_over(self, solver: Solver) -> bool:
        """A step for a few stragglers takes as long as one for all. The ends are waited for,
        and second starts for a while."""
        steps, first = solver.n_steps.max(), self.aims[solver.moving] == solver.moving
        moving = solver.moving[first | (steps < 2 * FEWEST_STEPS)]
        few = len(moving) < STRAGGLER_SHARE * len(self.aims) and steps >= FEWEST_STEPS
        return few and not (moving < solver.job.domain.n_obj).any()

    def finish(self, state: State, solver: Solver) -> bool:
        data, job, first = state.data, solver.job, self.aims == np.arange(len(self.aims))
        level = np.where(solver.settled & solver.best.evaluated, solver.best_level, np.nan)
        other_optima = bool((np.abs(level - level[self.aims]) > 2 * job.slack).any())
        effort = solver.n_steps[first].mean(), 1 - solver.settled[first].mean()
        was_smooth = not state.schedule.rough
        state.schedule.record(self.size, *effort, other_optima)
        rescaling = np.abs(np.log(data.scale.range / job.scale.range)).max()
        state.calibrated &= rescaling < np.log(OTHER_SCALE)  # rounding errors go with the values
        state.ends_solved &= rescaling < END_SHIFT

        # Each goal's best row. A tie goes to the first, which is like its neighbours.
        order = np.argsort(solver.best_level + SLACK * job.slack * ~first, kind="stable")
        rows = order[np.unique(self.aims[order], return_index=True)[1]]
        rows = rows[solver.best.evaluated[rows] & (state.aimed | ~job.goals.corners[rows].any(1))]
        nodes = solver.best[rows]
        if is_sparse(state.domain.n_obj) and not state.schedule.rough:
            nodes = nodes[solver.settled[rows]]
            # Solved nodes are too few here to give up those of the last round.
            nodes = nodes.joined(state.solved) if was_smooth else nodes
        state.solved, admitted = nodes, data.admits(nodes)
        nodes = nodes[admitted if state.aimed or admitted.any() else non_dominated(nodes.F)]
        separate = distinct(data.scale(nodes.F), LEAST_SEPARATION * state.spacing)
        state.front, state.linked, state.refined = Front.of(nodes[separate]), nodes[:0], False
        state.losses = []
        return False

"""The phases in which a solver improves the nodes."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.scale import Scale
from pymoo_psl.front.graph import LEAST_SEPARATION, Front, distinct
from pymoo_psl.phases.aims import Round, plan_mending, plan_round, probing_basis
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.schedule import FEWEST_STEPS, SUBSPACE, RoundSize
from pymoo_psl.phases.state import Stage, State
from pymoo_psl.solvers.base import Job, Solver
from pymoo_psl.solvers.evolution import offspring
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.sqp.descent import SQP

# A tail is followed this many times as closely at each attempt, while it grows by this share.
TAIL_FOCUS, LEAST_TAIL = 1000, 0.002


class Solve(Phase):
    """Runs a solver on the goals that `aim` chooses, within their share of the budget."""

    activity = "solve"

    def __init__(self, kind: type[Solver] = SQP) -> None:
        self.kind = kind
        #: Once begun: the goals, their solver, and the count of rows at which it must stop.
        self.running: tuple[Round, Solver, float] | None = None

    @abstractmethod
    def aim(self, state: State, budget: Budget) -> tuple[Round, RoundSize] | None:
        """The goals and the budget for them, or None if there is nothing to solve."""

    def scale(self, state: State) -> Scale:
        return state.data.scale

    def finish(self, state: State, goals: Round, solver: Solver) -> None:
        """Make use of the results, which are in the data already."""

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.running is None:
            if (aims := self.aim(state, budget)) is None:
                return None
            self.running = aims[0], self._solver(state, *aims), state.rows + aims[1].rows
        (goals, solver, last_row), price = self.running, state.conditions.price
        if (request := solver.ask()) is not None and solver.started:
            rows = min(budget.rows, last_row - state.rows)
            if price(request) + 2 * len(request.Z) > rows or goals.stalled(solver):
                solver.wind_up()
                request = solver.ask()
        if request is not None and budget.affords(price(request), 2):
            return request
        state.data.update()
        self.finish(state, goals, solver)
        self.running = None
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.running is not None
        state.data.record(request, reply)
        self.running[1].tell(reply)

    def _solver(self, state: State, goals: Round, size: RoundSize) -> Solver:
        domain, starts, basis = state.domain, goals.starts, None
        if not state.conditions.probes:  # an exact derivative may be infinite on a bound
            starts = np.clip(starts, domain.lower + 1e-12, domain.upper - 1e-12)
        if size.in_subspace:
            known = state.front.nodes.joined(state.population[:1])
            basis = probing_basis(known.Z, SUBSPACE, state.rng)
        precision = goals.tolerance, goals.slack
        job = Job(starts, goals.goals, domain, self.scale(state), size.steps, *precision, basis)
        return self.kind(job)


class SolveRound(Solve):
    """Solves the corners and a lattice of directions. The results replace the nodes."""

    def __init__(self, size: RoundSize, kind: type[Solver] = SQP) -> None:
        super().__init__(kind)
        self.size = size

    def aim(self, state: State, budget: Budget) -> tuple[Round, RoundSize]:
        first, size, space = not state.schedule.n_rounds, self.size, state.domain.space
        # Two objectives leave so few directions that the holes can be tried again each round.
        everywhere = first or state.moving or state.domain.n_obj == 2
        reach = None if everywhere else 0.7 * state.spacing
        # Second starts are random points, and later also children, for the basins nearby.
        restarts = space.sample(size.restarts, state.rng)
        if not first and size.restarts > 1:
            restarts[1::2] = offspring(state.population.Z, size.restarts // 2, space, state.rng)
        known = state.front, state.starts
        return plan_round(
            state.task, *known, size, reach, restarts, state.data.scale, state.rng
        ), size

    def finish(self, state: State, goals: Round, solver: Solver) -> None:
        data, rows = state.data, goals.winners(solver)
        state.schedule.record(self.size, *goals.effort(solver), goals.found_other_optima(solver))
        state.rescaling = float(np.abs(np.log(data.scale.range / solver.job.scale.range)).max())
        state.size, state.spacing = self.size, goals.spacing
        state.corners = goals.unfinished_corners(solver)
        nodes = solver.best[rows[state.aimed | ~goals.goals.corners[rows].any(1)]]
        admitted = data.admits(nodes)
        nodes = nodes[admitted if state.aimed or admitted.any() else non_dominated(nodes.F)]
        separate = distinct(data.scale(nodes.F), LEAST_SEPARATION * state.spacing)
        state.front = Front.of(nodes[separate])


class Review(Phase):
    """Judges a round by its links. After a rough one, evolution gets more of the budget."""

    def ask(self, state: State, budget: Budget) -> None:
        state.trained, state.stage = state.front, Stage.SOLVED
        state.schedule.record_links(len(np.unique(state.front.links)), state.front.holds)
        if state.schedule.rough:
            state.encourage(0.5, budget)


class SolveCorners(Solve):
    """More steps for corners that were still on their way: they set every later round's extent."""

    def aim(self, state: State, budget: Budget) -> tuple[Round, RoundSize] | None:
        assert state.size is not None
        assert state.corners is not None
        size = state.schedule.corners(state.spendable(budget), state.size)
        price = state.conditions.gradient_price(state.domain.n_var) * len(state.corners.starts)
        if not state.schedule.rough and 0 < FEWEST_STEPS * price <= size.rows and size.steps:
            return state.corners, size
        return None


class FollowTails(Solve):
    """Solves each objective's end again with far less tilt, for as long as that moves it.

    The tilt cuts off the tail of an objective that spans decades. Unlike the outliers that it is
    there for, a tail survives being solved.
    """

    def __init__(self) -> None:
        super().__init__()
        self.objectives: Indices | None = None

    def ask(self, state: State, budget: Budget) -> Request | None:
        while (request := super().ask(state, budget)) is None and self._due(state):
            pass
        return request

    def _due(self, state: State) -> bool:
        return self.objectives is not None and len(self.objectives) > 0

    def scale(self, state: State) -> Scale:
        # Counting the objective for more, instead of the others for less, keeps the tolerance.
        focus = TAIL_FOCUS / state.data.most_bulk
        return replace(
            state.data.scale, bulk=state.data.scale.bulk * focus / TAIL_FOCUS, focus=focus
        )

    def aim(self, state: State, budget: Budget) -> tuple[Round, RoundSize] | None:
        assert state.size is not None
        data, m, objectives = state.data, state.domain.n_obj, self.objectives
        self.objectives = None
        if objectives is None:
            state.tails_followed &= not state.moving
            if state.tails_followed or state.schedule.rough or len(data.best) < 2:
                return None
            objectives = np.arange(m)
        size = state.schedule.corners(state.spendable(budget), state.size)
        price = state.conditions.gradient_price(state.domain.n_var) * len(objectives)
        if size.rows < 2 * FEWEST_STEPS * price or not size.steps or state.noise.max() > 1e-8:
            return None
        state.tails_followed, corners = True, np.eye(m, dtype=bool)[objectives]
        margins = state.domain.margins(np.zeros((len(corners), len(state.domain.room))))
        goals = Goals(state.task.scalarization, np.full(corners.shape, 1 / m), corners, margins)
        starts = data.best.Z[data.extremes[objectives]]
        return Round(starts, goals, np.arange(len(starts)), state.spacing), size

    def finish(self, state: State, goals: Round, solver: Solver) -> None:
        data, ends = state.data, solver.best
        beyond = solver.job.scale(ends.F).max(1) > 1 + LEAST_TAIL
        lower = (solver.job.scale(ends.F) < 0)[goals.goals.corners]
        objectives = goals.goals.corners.argmax(1)[beyond & lower & solver.settled]
        self.objectives = objectives[data.most_bulk[objectives] > 1e-15]
        if len(self.objectives):
            data.most_bulk = data.most_bulk.copy()
            data.most_bulk[self.objectives] /= 30 * TAIL_FOCUS  # so that the end is surely kept
            data.add_again(ends[ends.evaluated])


class Mend(Solve):
    """After the last round, adds and links nodes at creases and at the ends of pieces."""

    def __init__(self, pushes: tuple[float, ...]) -> None:
        super().__init__()
        self.pushes, self.begun = pushes, False
        self.replaced = np.empty(0, dtype=int)
        self.link: Link | None = None

    def ask(self, state: State, budget: Budget) -> Request | None:
        if not self.begun:
            if not state.schedule.n_rounds:
                return None
            state.merge()
            self.begun, state.evolved_gain = True, 0.0
            if not (state.aimed and state.front.holds.any() and state.next_round(budget) is None):
                return None
        while self.pushes or self.running or self.link:
            if self.link is not None:
                if (request := self.link.ask(state, budget)) is not None:
                    return request
                self.link = None
            elif (request := super().ask(state, budget)) is not None:
                return request
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        (super().tell if self.link is None else self.link.tell)(state, request, reply)

    def aim(self, state: State, budget: Budget) -> tuple[Round, RoundSize] | None:
        assert state.size is not None
        size = state.schedule.mending(state.spendable(budget), state.conditions, state.size)
        if size is None or not state.front.holds.any():
            self.pushes = ()
            return None
        push, self.pushes = self.pushes[0], self.pushes[1:]
        goals, self.replaced = plan_mending(
            state.task, state.front, size.nodes, state.spacing, push, state.data.scale
        )
        return (goals, size) if len(goals.starts) else None

    def finish(self, state: State, goals: Round, solver: Solver) -> None:
        nodes, separation = solver.best[goals.winners(solver)], 0.5 * LEAST_SEPARATION
        nodes = nodes[state.data.admits(nodes)]
        state.front = state.front.mended(
            nodes, self.replaced, state.data.scale, separation * state.spacing
        )
        self.link = Link()

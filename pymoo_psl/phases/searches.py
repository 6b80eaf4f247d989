"""Epochs of the solvers that serve where gradient steps stall."""

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import (
    ADAPTIVE_GOALS,
    ADAPTIVE_STEPS,
    BLEND,
    ENDS,
    EPOCH,
    FEWEST_STEPS,
    GROW,
    LIN,
    MOST_DENSE_VARIABLES,
    MOST_GOALS,
    MOST_REACH,
    MOST_STEPS,
    WIDE_STEP,
)
from pymoo_psl.model.spread import even_rows
from pymoo_psl.phases.aims import best_suited, goals_through, spread_goals
from pymoo_psl.phases.solve import Solve
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.adaptive import Adaptive
from pymoo_psl.solvers.base import Job, Solver
from pymoo_psl.solvers.cutting_planes import CuttingPlanes
from pymoo_psl.solvers.sqp.descent import SQP


class Adapt(Solve):
    """Runs of the adaptive strategy: in turn afresh in the whole box, and from the best known."""

    activity = "adapt"

    @staticmethod
    def suits(state: State) -> bool:
        return state.domain.n_var <= MOST_DENSE_VARIABLES and not state.domain.space.discrete.all()

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        domain, runs = state.domain, state.accounts[self.activity].epochs
        growth, afresh = np.sqrt(2) ** (runs // 2 * GROW), runs % 2 == 0
        steps = int(ADAPTIVE_STEPS * np.sqrt(domain.n_var) * growth)
        size = int((4 + 3 * np.log(domain.n_var)) * growth)
        most = min(budget.rows / (steps * size), domain.most_rows / size)
        if (count := int(min(ADAPTIVE_GOALS, most))) < domain.n_obj or budget.generations < steps:
            return None
        goals = spread_goals(state, count, linear=afresh or LIN)
        starts = best_suited(state, goals, count)
        if afresh:
            starts = (domain.space.sample(count, state.rng) + 1.5) / 4
        sigma = WIDE_STEP if afresh else MOST_REACH
        return Adaptive(state.job(starts, goals, steps), size, sigma, state.rng), budget.rows


class Descend(Solve):
    """Gradient steps for a few goals, from the best known: more of them with each epoch."""

    activity = "descend"

    @staticmethod
    def suits(state: State) -> bool:
        return state.schedule.rough and not state.domain.space.discrete.all()

    def solver_for(self, job: Job, state: State) -> Solver:
        return SQP(job, state.curvatures)

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        price = state.conditions.gradient_price(state.domain.n_var)
        wanted = min(state.domain.n_obj + 1 + state.accounts[self.activity].epochs, MOST_GOALS)
        count = int(min(wanted, budget.rows / (2 * FEWEST_STEPS * price)))
        if count < 1 or budget.generations < MOST_STEPS:
            return None
        goals = spread_goals(state, count, linear=state.convex)
        if (
            count > 2
            and (end := state.rng.integers(ENDS * state.domain.n_obj)) < state.domain.n_obj
        ):
            goals.corners[goals.directions[:, end].argmax(), end] = True
        job = state.job(best_suited(state, goals, count), goals, MOST_STEPS)
        return self.solver_for(job, state), budget.rows


class Cut(Descend):
    """The same by cutting planes, from every tangent that is kept."""

    activity = "cut"

    @staticmethod
    def suits(state: State) -> bool:
        return state.schedule.rough and state.convex

    def solver_for(self, job: Job, state: State) -> Solver:
        return CuttingPlanes(job, state.data.tangents, state.rng)


class Hop(Descend):
    """Changes counts and choices of the best solutions, and solves the real variables again: only
    then can a neighbouring choice be judged."""

    activity = "hop"

    @staticmethod
    def suits(state: State) -> bool:
        discrete = state.domain.space.discrete
        return bool(discrete.any() and not discrete.all()) and len(state.data.best) > 0

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        data, price = state.data, state.conditions.gradient_price(state.domain.n_var)
        rows = min(budget.rows, EPOCH * state.population_size)
        count = int(rows / (FEWEST_STEPS * price))
        if count < 1 or budget.generations < MOST_STEPS:
            return None
        spread = data.best[even_rows(data.scale(data.best.F), state.population_size)]
        one, other = state.rng.integers(len(spread), size=(2, count))
        F, space = data.scale(spread.F), state.domain.space
        # Half start between two solutions, and half from a neighbour of one.
        share = state.rng.uniform(-0.25, 0.5, (count, 1)) * (np.arange(count) % 2)[:, None] * BLEND
        starts = spread.Z[one] + share * ~space.unordered * (spread.Z[other] - spread.Z[one])
        same = space.can_blend(space.snap(starts), spread.Z[one])
        starts[same] = space.neighbours(space.snap(starts[same]), spread.Z, state.rng)
        targets = (
            F[one] + share * (F[other] - F[one]) + state.rng.normal(0, MOST_REACH, F[one].shape)
        )
        return SQP(
            state.job(starts, goals_through(state, targets), FEWEST_STEPS), state.curvatures
        ), rows

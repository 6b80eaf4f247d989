"""Epochs of the solvers that serve where gradient steps stall."""

import math

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import (
    ADAPTIVE_GOALS,
    ADAPTIVE_STEPS,
    FEWEST_STEPS,
    MOST_DENSE_VARIABLES,
    MOST_GOALS,
    MOST_REACH,
    MOST_STEPS,
    WIDE_STEP,
)
from pymoo_psl.phases.aims import best_suited, spread_goals
from pymoo_psl.phases.base import Search
from pymoo_psl.phases.solve import Solve
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.adaptive import Adaptive
from pymoo_psl.solvers.base import Job, Solver
from pymoo_psl.solvers.cutting_planes import CuttingPlanes
from pymoo_psl.solvers.sqp.descent import SQP


class Adapt(Solve, Search):
    """Runs of the adaptive strategy: in turn afresh in the whole box, and from the best known.

    Each pair of runs is larger and longer than the last. A convex landscape needs no fresh start.
    """

    activity = "adapt"

    @staticmethod
    def suits(state: State) -> bool:
        wanted = state.schedule.rough or state.coupled or state.refined
        n_var, discrete = state.domain.n_var, state.domain.space.discrete
        return wanted and n_var <= MOST_DENSE_VARIABLES and not discrete.all()

    @staticmethod
    def is_promising(state: State) -> bool:
        return state.coupled

    @staticmethod
    def first_cost(state: State) -> float:
        return ADAPTIVE_GOALS * math.prod(_size_and_steps(state.domain.n_var, 1))

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        domain, runs = state.domain, state.accounts[self.activity].epochs
        growth, afresh = 2 ** (runs // 2), not (runs % 2 or state.convex)
        size, steps = _size_and_steps(domain.n_var, growth)
        most = min(budget.rows / (steps * size), domain.most_rows / size)
        if (count := int(min(ADAPTIVE_GOALS, most))) < domain.n_obj or budget.generations < steps:
            return None
        goals = spread_goals(state, count, linear=afresh or state.convex)
        if not afresh and count >= 2 * domain.n_obj:
            goals.corners[: domain.n_obj] = np.eye(domain.n_obj)
        starts = best_suited(state, goals, count)
        if afresh:
            starts = (domain.space.sample(count, state.rng) + 1.5) / 4
        sigma = WIDE_STEP if afresh else MOST_REACH
        return Adaptive(state.job(starts, goals, steps), size, sigma, state.rng), budget.rows


def _size_and_steps(n_var: int, growth: int) -> tuple[int, int]:
    return growth * int(4 + 3 * math.log(n_var)), growth * int(ADAPTIVE_STEPS * math.sqrt(n_var))


class Descend(Solve, Search):
    """Gradient steps for a few goals, from the best known: more of them with each epoch."""

    activity = "descend"

    @staticmethod
    def suits(state: State) -> bool:
        return state.schedule.rough and not state.domain.space.discrete.all()

    @staticmethod
    def is_promising(state: State) -> bool:
        return state.convex

    def solver_for(self, job: Job, state: State) -> Solver:
        return SQP(job)

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        price = state.conditions.gradient_price(state.domain.n_var)
        wanted = min(state.domain.n_obj + 1 + state.accounts[self.activity].epochs, MOST_GOALS)
        count = int(min(wanted, budget.rows / (2 * FEWEST_STEPS * price)))
        if count < 1 or budget.generations < MOST_STEPS:
            return None
        goals = spread_goals(state, count, linear=state.convex)
        if count > 2:
            end = state.rng.integers(state.domain.n_obj)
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

"""Epochs of the solvers that serve where gradient steps stall."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import (
    ADAPTIVE_SHARE,
    ADAPTIVE_STEPS,
    EPOCH,
    FEWEST_STEPS,
    FIRST_STEP,
    MOST_DENSE_VARIABLES,
    MOST_GOALS,
    MOST_REACH,
    MOST_STEPS,
)
from pymoo_psl.model.spread import even_rows
from pymoo_psl.phases.aims import best_suited, few_goals, goals_through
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
        n, space = state.domain.n_var, state.domain.space
        total = 4 * state.rows if budget.may_stop else state.rows + budget.rows
        rows, steps = min(budget.rows, ADAPTIVE_SHARE * total), ADAPTIVE_STEPS * np.sqrt(n)
        least = 4 + int(3 * np.log(n))
        count = int(min(state.domain.n_obj + 1, rows / (steps * least)))
        if not count or budget.generations < steps:
            return None
        runs = state.accounts[Adapt.activity].epochs
        goals, afresh = few_goals(state, count), runs % 2 == 0
        starts: Floats = best_suited(state, goals, count)
        if afresh:
            starts = (space.sample(count, state.rng) + 0.5) / 2
        size = int(min(rows / (count * steps), state.domain.most_rows / count))
        job = state.job(starts, goals, int(steps))
        return Adaptive(job, size, FIRST_STEP / (1 if afresh else 4), state.rng), rows


class Descend(Solve):
    """Gradient steps for a few goals, from the best known: more of them with each epoch."""

    activity = "descend"

    @staticmethod
    def suits(state: State) -> bool:
        return state.schedule.rough and not state.domain.space.discrete.all()

    def solver_for(self, job: Job, state: State) -> Solver:
        return SQP(job)

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        price = state.conditions.gradient_price(state.domain.n_var)
        wanted = min(state.domain.n_obj + 1 + state.accounts[self.activity].epochs, MOST_GOALS)
        count = int(min(wanted, budget.rows / (2 * FEWEST_STEPS * price)))
        if not count or budget.generations < MOST_STEPS:
            return None
        goals = few_goals(state, count)
        job = state.job(best_suited(state, goals, count), goals, MOST_STEPS)
        return self.solver_for(job, state), budget.rows


class Cut(Descend):
    """The same by cutting planes, from every tangent that is kept."""

    activity = "cut"

    @staticmethod
    def suits(state: State) -> bool:
        return state.schedule.rough and len(state.data.tangents.Z) > 0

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
        if not count or budget.generations < MOST_STEPS:
            return None
        spread = even_rows(data.scale(data.best.F), state.population_size)
        parents = data.best[state.rng.choice(spread, count)]
        starts = state.domain.space.neighbours(parents.Z, data.best.Z[spread], state.rng)
        targets = data.scale(parents.F) + state.rng.normal(0, MOST_REACH, parents.F.shape)
        return SQP(state.job(starts, goals_through(state, targets), FEWEST_STEPS)), rows

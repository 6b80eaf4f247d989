"""Phases and solvers on plain functions, with no pymoo and no evaluator in between."""

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Conditions, Domain, Reply
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.core.task import Task
from pymoo_psl.phases.state import State
from pymoo_psl.scalarizations import HV1


class Function:
    """`f` gives a list of columns for raw rows: `n_obj` objectives, then inequalities."""

    def __init__(self, f, n_var, n_obj=2, xl=0.0, xu=1.0, **kinds):
        self.f, self.seen = f, []
        space = Space.of(np.full(n_var, xl, float), np.full(n_var, xu, float), **kinds)
        n_out = len(f(space.to_raw(np.full((1, n_var), 0.5))))
        self.domain = Domain(space, n_obj, np.full(n_out - n_obj, np.inf))
        self.conditions = Conditions(1, np.zeros(n_out), n_discrete=int(space.discrete.sum()))

    def values(self, Z):
        self.seen.append(self.domain.space.to_raw(Z))
        return np.column_stack(self.f(self.seen[-1])).astype(float)

    def points(self, Z):
        Z = np.array(Z, dtype=float)
        return Points(Z, self.values(Z), self.domain.n_obj)

    def reply(self, request):
        if request.calibrate:
            return Reply(np.empty((0, self.domain.n_out)))
        Z, Y = request.Z, self.values(request.Z)
        if not request.gradients:
            return Reply(Y)
        J = np.zeros((*Y.shape, Z.shape[1]))
        for i in np.flatnonzero(~self.domain.space.discrete):
            step = np.where(Z[:, i, None] < 0.5, 3e-8, -3e-8)
            J[:, :, i] = (self.values(Z + step * np.eye(Z.shape[1])[i]) - Y) / step
        return Reply(Y, J)

    def task(self):
        return Task(self.domain, HV1(), np.empty((0, self.domain.n_var)))

    def state(self, seed=0):
        state = State(self.task(), np.random.default_rng(seed))
        state.observe(self.conditions)
        return state

    def run(self, state, *phases, rows=np.inf, may_stop=True):
        """Work through `phases` within `rows` more rows, and tell how many they took."""
        first = state.rows
        for phase in phases:
            while request := phase.ask(state, Budget(first + rows - state.rows, may_stop=may_stop)):
                state.rows += self.conditions.price(request)
                phase.tell(state, request, self.reply(request))
        return state.rows - first

    def solve(self, solver):
        while request := solver.ask():
            solver.tell(self.reply(request))
        return solver

    def train(self, training, rows=np.inf):
        def left():
            return Budget(rows - training.state.rows, may_stop=rows == np.inf)

        while request := training.ask(left(), self.conditions):
            training.tell(self.reply(request))
        return training.outcome()

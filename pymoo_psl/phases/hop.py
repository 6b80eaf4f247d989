"""Moves among counts and choices, with the real variables solved again."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.tuning import (
    EPOCH,
    HOP_STEPS,
    MOST_REACH,
    MOST_SLOPES,
    MOST_STEPS,
    SLOPED_SHARE,
)
from pymoo_psl.model.spread import even_rows
from pymoo_psl.phases.aims import goals_through
from pymoo_psl.phases.base import Search
from pymoo_psl.phases.solve import Solve
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.base import Solver
from pymoo_psl.solvers.sqp.descent import SQP


class Hop(Solve, Search):
    """A neighbouring choice can be judged only when its real variables are solved again.

    Where they are solved already, the slope over a count's two neighbours is also that of the
    solved objectives (the envelope theorem), so half of the moves follow such slopes. The others
    are random, for labels and for counts that only a constraint holds.
    """

    activity = "hop"

    @staticmethod
    def suits(state: State) -> bool:
        return state.domain.space.is_mixed and len(state.data.best) > 0

    def __init__(self) -> None:
        super().__init__()
        self.parents: Points | None = None
        self.slopes: Floats = np.empty((0, 0))

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.parents is not None:
            return super().ask(state, budget)
        data, space = state.data, state.domain.space
        counts = np.flatnonzero(space.discrete & ~space.unordered)
        counts = state.rng.permutation(counts)[:MOST_SLOPES]
        price = HOP_STEPS * state.conditions.gradient_price(space.n_var) + len(counts)
        count = int(min(budget.rows, EPOCH * state.population.size / 3) / price)
        if count < 2 or budget.generations < MOST_STEPS:
            return None
        spread = even_rows(data.scale(data.best.F), count)
        self.parents = data.best[np.resize(state.rng.permutation(spread), count)]
        if not len(counts):
            return super().ask(state, budget)
        Z = self.parents.Z[: int(count * SLOPED_SHARE), None, None]
        moves = np.array([1, -1])[:, None, None] * np.eye(space.n_var)[counts]
        return Request(space.stepped(Z, moves).reshape(-1, space.n_var))

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        if self.solver is not None:
            return super().tell(state, request, reply)
        assert self.parents is not None
        probes, k = state.data.record(request, reply), int(len(self.parents) * SLOPED_SHARE)
        rise = np.subtract(*state.data.scale(probes.F).sum(1).reshape(k, 2, -1).swapaxes(0, 1))
        apart = np.subtract(*request.Z.reshape(k, 2, rise.shape[1], -1).swapaxes(0, 1)) != 0
        self.slopes = np.einsum("kc,kcn->kn", np.nan_to_num(rise), apart)
        return None

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        assert self.parents is not None
        space, rng, k = state.domain.space, state.rng, len(self.slopes)
        starts = space.neighbours(self.parents.Z, state.data.best.Z, rng)
        if k:
            steepest = np.abs(self.slopes).max(1, keepdims=True) + 1e-300
            moves = np.rint(-self.slopes / steepest * rng.geometric(0.6, (k, 1)))
            starts[:k] = space.stepped(self.parents.Z[:k], moves)
        targets = state.data.scale(self.parents.F) + rng.normal(0, MOST_REACH, self.parents.F.shape)
        job = state.job(starts, goals_through(state, targets), HOP_STEPS)
        return SQP(job), budget.rows

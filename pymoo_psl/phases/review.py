"""Judging a round: what kind of landscape it met, and so which searches are worth trying."""

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import is_sparse
from pymoo_psl.core.tuning import (
    CLEAR_LEAD,
    CONVEX_SHARE,
    COUPLED_SHARE,
    MOST_STEPS,
    POPULATION,
    ROUGH_SHARE,
    SIDE_SHARE,
)
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import Stage, State


class Review(Phase):
    """After a rough round the searches get more of the budget.

    It also swaps variables between pairs of solutions. If variables act each by itself, the two
    children together are as good as their parents, and crossover is the way to go on. If they
    nearly always are worse, the variables are `coupled`.
    """

    activity = "review"

    def __init__(self) -> None:
        self.parents: Points | None = None

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.parents is not None:
            return None
        schedule, discrete = state.schedule, state.domain.space.has_discrete
        state.trained, state.stage, holds = state.front, Stage.SOLVED, state.front.holds
        # A round leaves discrete variables as they were, however smoothly it went.
        broken = holds.sum() < ROUGH_SHARE * len(holds) and not is_sparse(state.domain.n_obj)
        schedule.rough |= discrete or broken
        schedule.multimodal |= broken
        doubtful = schedule.rough or schedule.multimodal
        state.convex = not doubtful or state.data.tangents.convex_share > CONVEX_SHARE
        if schedule.rough:
            state.encourage(fully=schedule.n_rounds == 1 or not budget.may_stop)
        solutions, count = state.solved, POPULATION // 2
        if state.convex or discrete or schedule.n_rounds > 1 or len(solutions) < 2:
            return None
        if not budget.affords(2 * count / SIDE_SHARE, MOST_STEPS):
            return None
        one = state.rng.integers(len(solutions), size=count)
        other = (one + state.rng.integers(1, len(solutions), count)) % len(solutions)
        self.parents = solutions[np.r_[one, other]]
        swapped = np.tile(state.rng.random((count, state.domain.n_var)) < 0.5, (2, 1))
        return Request(np.where(swapped, np.roll(self.parents.Z, count, axis=0), self.parents.Z))

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.parents is not None
        children, scale = state.data.record(request, reply), state.data.scale
        loss = (scale(children.F) - scale(self.parents.F)).sum(1).reshape(2, -1).sum(0)
        differs = [(np.roll(self.parents.Z, k, 0) != children.Z).any(1) for k in (0, len(loss))]
        pairs = np.all(differs, axis=0).sum() / 2  # whose children are no mere copies
        state.coupled = bool((loss > CLEAR_LEAD).sum() > COUPLED_SHARE * pairs)

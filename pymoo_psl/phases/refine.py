"""Adding nodes where the mesh loses the most."""

from dataclasses import replace

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import (
    FEWEST_STEPS,
    LEAST_REFINEMENT,
    LEAST_SEPARATION,
    MOST_FULLY_PROBED,
    MOST_REFINEMENTS,
    MOST_STEPS,
    PRECISION,
    REFINED_SHARE,
    SLACK,
)
from pymoo_psl.front.graph import distinct, links_per_node
from pymoo_psl.phases.aims import goals_through
from pymoo_psl.phases.solve import Solve
from pymoo_psl.phases.spending import spendable
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.base import Solver
from pymoo_psl.solvers.sqp.descent import SQP


class Refine(Solve):
    """After the last round, aims between the neighbours whose link cuts across a crease or is
    missing. Starting from both of them finds where two branches meet, or a piece ends.

    A rough front gets two passes, and a smooth one more for as long as they pay.
    """

    def __init__(self) -> None:
        super().__init__()
        self.pairs = np.empty((0, 2), dtype=int)

    def start(self, state: State, budget: Budget) -> tuple[Solver, float] | None:
        front, scale, m = state.front, state.data.scale, state.domain.n_obj
        state.refined = True
        if not (state.aimed and front.holds.any()) or m > 2:
            return None
        pairs = np.vstack([front.pairs, front.unchecked_pairs(scale, bridging=True)])
        lengths = front.lengths(pairs, scale)
        losses = lengths * lengths
        losses[np.flatnonzero(front.holds)] = front.deviations(scale) * front.lengths(
            front.links, scale
        )
        past = state.losses = [*state.losses, losses.sum()]
        if len(past) > 2 and (state.schedule.rough or past[-2] - past[-1] < LEAST_REFINEMENT):
            return None
        left, price = spendable(state, budget), state.conditions.gradient_price(state.domain.n_var)
        affordable = left.rows / (2 * (FEWEST_STEPS * price + links_per_node(m))) / 2
        worst = np.argsort(-losses)[: int(min(affordable, REFINED_SHARE * len(pairs) + 1))]
        self.pairs = pairs[worst[losses[worst] > PRECISION / 2]]
        if not len(self.pairs) or left.generations < MOST_STEPS or price > MOST_FULLY_PROBED:
            return None
        state.refined = len(past) >= MOST_REFINEMENTS
        ends, targets = (
            self.pairs.T.ravel(),
            np.tile(scale(front.nodes.F)[self.pairs].mean(1), (2, 1)),
        )
        margins = state.domain.margins(front.margins(scale, state.spacing)[ends])
        goals = replace(goals_through(state, targets), margins=margins)
        job = state.job(front.nodes.Z[ends], goals, MOST_STEPS // 2)
        return SQP(replace(job, slack=SLACK * lengths[worst].min())), left.rows / 2

    def finish(self, state: State, solver: Solver) -> bool:
        front, scale, best = state.front, state.data.scale, solver.best
        nodes = best[best.evaluated]
        nodes = nodes[state.data.admits(nodes)]
        separation = LEAST_SEPARATION**2 * state.spacing
        nodes = nodes[distinct(scale(nodes.F), separation)]
        nodes = nodes[front.mesh(scale).tree.query(scale.positions(nodes.F))[0] > separation]
        state.front = front.with_nodes(nodes, scale).only(
            np.r_[state.data.admits(front.nodes), np.ones(len(nodes), dtype=bool)]
        )
        return False

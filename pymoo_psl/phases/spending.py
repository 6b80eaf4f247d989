"""What the budget leaves for rounds and searches, once the ending is provided for."""

from dataclasses import replace

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.tuning import LEAST_SOLUTIONS, MOST_BEST_ROWS, SHARE_WHEN_ROUGH, SIDE_SHARE
from pymoo_psl.front.graph import links_per_node
from pymoo_psl.phases.schedule import RoundSize
from pymoo_psl.phases.state import State


def enough_nodes(n_obj: int) -> int:
    """With two objectives, the result's table also has the middle of every link."""
    return LEAST_SOLUTIONS // 2 + 3 if n_obj == 2 else LEAST_SOLUTIONS


def wanted_nodes(state: State, budget: Budget) -> int:
    """A fixed budget goes on checking a curve's links, in ever shorter pieces."""
    n_obj, rugged = state.domain.n_obj, state.schedule.rough and not state.convex
    if budget.may_stop or n_obj > 2 or rugged:
        return enough_nodes(n_obj)
    most = min(MOST_BEST_ROWS, state.domain.most_rows) / 4
    return int(min(max(SIDE_SHARE * (state.rows + budget.rows), enough_nodes(n_obj)), most))


def spendable(state: State, budget: Budget) -> Budget:
    """The budget less what it takes to link the solutions that the searches add."""
    total, n_obj = state.rows + budget.rows, state.domain.n_obj
    loose = max(len(state.data.best), 2 * enough_nodes(n_obj)) * links_per_node(n_obj)
    share = SIDE_SHARE * (1 + (n_obj == 2 and state.schedule.nodes < enough_nodes(n_obj)))
    rows = min(share * total, max(loose, wanted_nodes(state, budget)))
    rows *= not state.domain.space.discrete.all()
    return replace(budget, rows=budget.rows - rows, generations=budget.generations - 2)


def must_spend(state: State, budget: Budget) -> bool:
    """Whether a fixed budget has rows left for the searches."""
    return not (budget.may_stop or state.data.exhausted) and spendable(state, budget).affords(1)


def only_searches_remain(state: State, budget: Budget) -> bool:
    return state.refined and not (budget.may_stop or next_round(state, budget))


def next_round(state: State, budget: Budget) -> RoundSize | None:
    # Until the route is known, assume the cheapest.
    conditions = state.conditions if state.calibrated else replace(state.conditions, probes=0)
    left, schedule = spendable(state, budget), state.schedule
    # On a convex landscape, the first round may have been rough only for its poor starts.
    if schedule.rough and schedule.n_rounds > state.convex and not budget.may_stop:
        left = replace(left, rows=left.rows * SHARE_WHEN_ROUGH)
    return schedule.next_round(left, conditions, state.noise, state.moving)

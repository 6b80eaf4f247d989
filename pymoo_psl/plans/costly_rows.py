"""How many of a run's rows the models choose."""

from math import inf

import numpy as np

from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import gained
from pymoo_psl.core.tuning import NOTABLE_GAIN
from pymoo_psl.phases.knowledge import USABLE, Knowledge, Turn, is_accurate
from pymoo_psl.phases.state import State

# Of each of these budgets, the models choose so many rows. The default plan does more with what is
# left, as its own searches get room, and takes a small part of the time.
BUDGETS, OPENINGS = (1000, 2000, 10_000), (1000, 500, 0)
# With `costly`, they choose up to so many. More rows than that no longer improve them.
MOST_COSTLY_ROWS = 2000
# Accurate models have nothing left to learn. After the first so many rows, which look for other
# pieces of the front, they give way if the second are left for the default plan.
LEAST_OPENING, AMPLE_ROWS = 120, 1000
# They must miss by less than this share of the ranges, or their further rows would do more.
LEARNED = 1e-4
# Beyond these sizes, gradients do more with any budget that allows them.
MOST_REAL_VARIABLES, MOST_VARIABLES, MOST_OBJECTIVES, MOST_OUTPUTS = 40, 100, 6, 40
# The default plan needs this many rows, and this many more per variable, up to a hundred of them.
LEAST_DEFAULT_ROWS, LEAST_PER_VARIABLE = 120, 5
# It needs this many generations too. In fewer, the models take this many rows for each.
LEAST_DEFAULT_GENERATIONS, GENERATION_ROWS = 10, 50
# A shorter time limit leaves too little for the models' own work.
LEAST_SECONDS = 15
# Without a budget: the rows per variable of a costly run and its fewest, and a noisy run's rows.
COSTLY_PER_VARIABLE, LEAST_COSTLY_ROWS, NOISY_ROWS = 20, 100, 5000


def modelled_rows(state: State, budget: Budget, known: Knowledge) -> int:
    """How many more rows the models are to choose."""
    if known.exhausted or not budget.affords(1):
        return 0
    rows = min(budget.rows, _last_row(state, budget, known) - state.rows)
    return int(rows) if rows >= 1 else 0


def hands_over(state: State, budget: Budget, known: Knowledge) -> bool:
    """Whether the default plan goes on where the models stop."""
    if known.noisy or known.exhausted:
        return False
    if state.task.costly and _is_open(state, budget, known):
        return False
    return known.turn is Turn.DUE or budget.affords(LEAST_DEFAULT_ROWS)


def _is_open(state: State, budget: Budget, known: Knowledge) -> bool:
    """Whether the rows have no limit, or only a far cap."""
    rows = state.rows + budget.rows - known.first_row
    return rows == inf or (budget.may_stop and rows >= BUDGETS[-1])


def _open_rows(state: State, budget: Budget, known: Knowledge) -> float:
    """The last row where the user has not said how many there may be."""
    costly = state.task.costly
    if not budget.may_stop:  # only the generations are limited
        used = (state.rows - known.first_row) // GENERATION_ROWS
        few = used + budget.generations < LEAST_DEFAULT_GENERATIONS
        wanted = costly or known.noisy or (few and costly is None and _suits_models(state))
        return state.rows + wanted * budget.generations * (1 if costly else GENERATION_ROWS)
    if costly:
        return known.first_row + max(LEAST_COSTLY_ROWS, COSTLY_PER_VARIABLE * state.domain.n_var)
    return known.first_row + NOISY_ROWS if known.noisy else 0


def _last_row(state: State, budget: Budget, known: Knowledge) -> float:
    """The count of rows at which the models stop."""
    task, total = state.task, state.rows + budget.rows
    if _is_open(state, budget, known):
        return _open_rows(state, budget, known)
    if known.noisy:
        return total
    if task.costly:
        return total if total < MOST_COSTLY_ROWS + AMPLE_ROWS else MOST_COSTLY_ROWS
    if task.costly is False or (known.turn is Turn.DUE and budget.seconds < LEAST_SECONDS):
        return 0
    least = LEAST_DEFAULT_ROWS + LEAST_PER_VARIABLE * min(state.domain.n_var, 100)
    if not _suits_models(state):
        return total if total < least else 0
    if budget.generations < LEAST_DEFAULT_GENERATIONS and total <= BUDGETS[1]:
        return total
    if (
        state.rows >= LEAST_OPENING
        and budget.rows >= AMPLE_ROWS
        and is_accurate(known.surrogate, state.data, LEARNED)
    ):
        return 0
    if budget.rows >= least and _have_stalled(state, known):
        return 0
    last = float(np.interp(total, BUDGETS, OPENINGS))
    return total if total - last < least else last


def _have_stalled(state: State, known: Knowledge) -> bool:
    """Whether the models are poor, and as many of their rows as an opening has gained nothing."""
    data, earlier = state.data, state.best_until(state.rows - LEAST_OPENING)
    if known.turn is not Turn.ON or earlier is None or is_accurate(known.surrogate, data, USABLE):
        return False
    return gained(data.scale(earlier), data.scale(data.best.F)) < NOTABLE_GAIN


def _suits_models(state: State) -> bool:
    domain = state.domain
    return (
        not state.task.differentiable
        and (~domain.space.discrete).sum() <= MOST_REAL_VARIABLES
        and domain.n_var <= MOST_VARIABLES
        and domain.n_obj <= MOST_OBJECTIVES
        and domain.n_out <= MOST_OUTPUTS
    )

"""How many of a run's rows the models choose."""

from math import inf

from pymoo_psl.core.budget import Budget
from pymoo_psl.phases.state import State

# Models choose all rows of budgets up to this, and the opening of those below the second.
MOST_MODELLED_ROWS, LEAST_CHEAP_ROWS = 2000, 10_000
# The rows of an opening per variable, their fewest and their most.
OPENING_PER_VARIABLE, LEAST_OPENING, MOST_OPENING = 30, 120, 400
# Beyond these sizes, descent does more with a budget that allows it at all.
MOST_VARIABLES, MOST_OBJECTIVES, MOST_OUTPUTS = 40, 6, 40
# The default plan needs this many rows, and this many more per variable, up to a hundred of them.
LEAST_DEFAULT_ROWS, LEAST_PER_VARIABLE = 120, 5
# A shorter time limit leaves too little for the models' own work.
LEAST_SECONDS = 30
# Without a budget: the rows per variable of a costly run and its fewest, and a noisy run's rows.
COSTLY_PER_VARIABLE, LEAST_COSTLY_ROWS, NOISY_ROWS = 20, 100, 5000


def last_modelled_row(state: State, budget: Budget, noisy: bool, first_row: int) -> float:
    """The count of rows at which the models stop, in a run or an extension from `first_row`."""
    task, domain, total = state.task, state.domain, state.rows + budget.rows
    if total == inf or (budget.may_stop and total >= first_row + LEAST_CHEAP_ROWS):
        rows = max(LEAST_COSTLY_ROWS, COSTLY_PER_VARIABLE * domain.n_var)
        rows = rows if task.costly else NOISY_ROWS if noisy else 0
        return first_row + (max(rows, budget.generations) if rows and not budget.may_stop else rows)
    if noisy:
        return inf if budget.timed else total
    if task.costly is False or (budget.seconds < LEAST_SECONDS and not task.costly):
        return 0
    all_rows = MOST_MODELLED_ROWS if budget.timed else total
    if task.costly:
        return all_rows if total < 1.5 * MOST_MODELLED_ROWS else MOST_MODELLED_ROWS
    large = domain.n_var > MOST_VARIABLES or domain.n_obj > MOST_OBJECTIVES
    if large or domain.n_out > MOST_OUTPUTS or task.differentiable:
        least = LEAST_DEFAULT_ROWS + LEAST_PER_VARIABLE * min(domain.n_var, 100)
        return all_rows if total < least else 0
    if total <= MOST_MODELLED_ROWS:
        return all_rows
    if total >= LEAST_CHEAP_ROWS or (budget.generations < inf and task.batch_size is None):
        return 0
    return min(max(OPENING_PER_VARIABLE * domain.n_var, LEAST_OPENING), MOST_OPENING)

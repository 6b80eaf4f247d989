"""Fitting the unit box to the solutions, where the bounds are far wider than they are."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.tuning import MOST_STEPS, OTHER_SCALE, ROUND_SHARE
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.state import State

# The steps that are tried, down to the last that a float can take.
STEPS = 10.0 ** -np.arange(1, 15)


class Zoom(Phase):
    """Finds how far each variable must move to matter, and starts again in a box of that size.

    A box is too wide if a tiny step takes a solution off the whole front, and each longer one much
    farther still. On a rugged function they do not, and its box holds the better basins.
    Difference probes, first steps and mutations are all measured in the unit box.
    """

    activity = "zoom"

    def __init__(self) -> None:
        #: The steps to try next; none when the phase is over.
        self.steps: Floats = np.array([1 / OTHER_SCALE])

    def ask(self, state: State, budget: Budget) -> Request | None:
        data, space = state.data, state.domain.space
        wide = (data.spread[: state.domain.n_obj] > OTHER_SCALE * data.scale.range).any()
        rows = 2 * len(STEPS) * space.n_var
        if not (wide or len(data.best) < 2) or not (len(self.steps) and state.task.zooms):
            return None
        if not budget.affords(rows / ROUND_SHARE, MOST_STEPS) or rows > state.domain.most_rows:
            return None
        moves = np.eye(space.n_var) * ~(space.discrete | space.logarithmic)
        moves = np.outer(self.steps, [1, -1])[:, :, None, None] * moves
        return Request(space.snap(state.central.Z[0] + moves.reshape(-1, space.n_var)))

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        centre, space = state.central[:1], state.domain.space
        change = _change(state, centre, state.data.record(request, reply))
        # A bound, a failure or a penalty may lie on one side.
        moved = np.abs(request.Z - centre.Z).max(1)
        change[moved < 0.5 * np.repeat(self.steps, 2 * space.n_var)] = np.nan
        change = np.fmin.reduce(change.reshape(len(self.steps), 2, -1), axis=1)
        if len(self.steps) == 1:
            self.steps = STEPS if (change > 1).any() else STEPS[:0]
            return
        self.steps, last = STEPS[:0], np.logical_and.accumulate(change > 1).sum(0) - 1
        steady = (last >= 0) & ~(change[:2] < 3 * change[1:3]).any(0) & ~(change[-1] > 1)
        shortening = np.sqrt(change[last, np.arange(space.n_var)].clip(1, 100))
        lengths = np.where(steady, 2 * STEPS[last] / shortening, 1)
        if lengths.min() <= 2 / OTHER_SCALE:
            lengths = np.maximum(lengths, np.ptp(state.starts.Z, axis=0)).clip(max=1)
            low = np.clip(centre.Z[0] - lengths / 2, space.lower, space.upper - lengths)
            low[lengths == 1] = 0
            state.move_to(space.zoomed(space.origin + low * space.width, lengths * space.width))


def _change(state: State, centre: Points, points: Points) -> Floats:
    """How far `points` are from `centre`, in the front's ranges. Without a front there are only
    the sizes of its own objectives, or of its violation, to go by."""
    data = state.data
    if not len(data.best):
        return np.abs(data.violation(points) / data.violation(centre) - 1) * 2
    size = data.scale.range if len(data.best) > 1 else np.abs(centre.F[0])
    return (np.abs(points.F - centre.F) / np.where(size > 0, size, np.inf)).max(1)

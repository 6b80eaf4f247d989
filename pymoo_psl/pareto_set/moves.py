"""Changes to the discrete variables of one row: one at a time, and then several together."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.pareto_set.limits import Limits

# A variable with more values than this moves by these steps; any other tries them all.
MOST_VALUES, STEPS = 16, np.array([-16, -4, -2, -1, 1, 2, 4, 16])
# The most changes that are made together, in turn. Few suit a problem whose variables interact.
TOGETHER = (2, 4, np.inf)
# The most branches of one integer programme.
MOST_BRANCHES = 200


def single_moves(
    z: Floats, space: Space, limits: Limits, most: int, rng: np.random.Generator
) -> Floats:
    """Up to `most` rows that differ from `z` in one discrete variable, the nearest first."""
    x, listed = space.to_raw(z[None])[0], limits.listed
    changes = [np.empty((0, 3))]
    for i in rng.permutation(np.flatnonzero(space.discrete))[:most]:
        column = int(space.free[i])
        low, high = float(space.xl[column]), float(space.xu[column])
        if (values := listed.get(column)) is None:
            every = space.unordered[i] or high - low < MOST_VALUES
            values = np.arange(low, high + 1) if every else x[column] + STEPS
        values = rng.permutation(values[(values != x[column]) & (low <= values) & (values <= high)])
        distance = np.abs(values - x[column])
        if space.unordered[i]:
            distance = 1 + np.arange(len(values)) // MOST_VALUES
        changes.append(np.column_stack([distance, np.full(len(values), column), values]))
    table = np.concatenate(changes)
    _, columns, values = table[np.argsort(table[:, 0], kind="stable")[:most]].T
    X = np.tile(x, (len(values), 1))
    X[np.arange(len(X)), columns.astype(int)] = values
    return np.where(space.discrete, space.to_unit(X), z)


def combined_moves(centre: Points, moved: Points, objective: int) -> Floats:
    """The best rows around the one row `centre`, if the effects of its single moves add up."""
    outputs = np.r_[objective, centre.n_obj : centre.Y.shape[1]]
    effects, steps = (moved.Y - centre.Y)[:, outputs], moved.Z - centre.Z
    known = np.isfinite(effects).all(1)
    effects, steps = effects[known], steps[known]
    if len(steps) < 2:
        return steps[:0]
    size = np.abs(effects).max(0).clip(1e-300)
    gains, *loads = (effects / size).T
    slack = np.clip(-centre.C[0], -1e6 * size[1:], 1e6 * size[1:]) / size[1:]
    changes = (steps != 0).T[steps.any(0)]
    # The rows are the constraints, one move per variable, and the number of moves.
    matrix, room = np.vstack([*loads, changes, np.ones(len(steps))]), [*slack, *[1] * len(changes)]
    results = (
        milp(
            gains,
            constraints=LinearConstraint(matrix, ub=[*room, most]),
            integrality=1,
            bounds=Bounds(0, 1),
            options={"node_limit": MOST_BRANCHES},
        )
        for most in TOGETHER
    )
    chosen = [np.rint(result.x) for result in results if result.x is not None]
    return centre.Z + np.reshape(chosen, (-1, len(steps))) @ steps

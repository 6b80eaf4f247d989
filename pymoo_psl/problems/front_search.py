"""A dense search for the front of a cheap problem that has few variables and no closed form."""

from collections.abc import Callable

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices

_GRID_LEVELS = 11
_STEP_SIZES = np.geomspace(0.2, 0.005, 60)


def search_front(objectives: Callable[[Floats], Floats], n_var: int, n_cells: int) -> Floats:
    """Non-dominated rows of the unit box, one per cell of a grid with `n_cells` per objective.

    A coarse grid of solutions finds every piece of the front, and ever smaller random steps refine
    them. The steps are seeded, so the answer is always the same.
    """
    rng = np.random.default_rng(0)
    X = np.indices([_GRID_LEVELS] * n_var).reshape(n_var, -1).T / (_GRID_LEVELS - 1)
    F = objectives(X)
    visited = [(X, F)]
    for step_size in _STEP_SIZES:
        kept = _best_per_cell(F, n_cells)
        X, F = X[kept], F[kept]
        # Half of the variables stay, which keeps a solution on the faces that it has reached.
        steps = rng.normal(0, step_size, X.shape) * (rng.random(X.shape) < 0.5)
        moved = np.clip(X + steps, 0, 1)
        values = objectives(moved)
        visited.append((moved, values))
        X, F = np.vstack([X, moved]), np.vstack([F, values])
    # A row that lost its cell may be the only one to dominate a survivor at the front's edge.
    X, F = map(np.vstack, zip(*visited, strict=True))
    return X[_best_per_cell(F, n_cells)]


def _best_per_cell(F: Floats, n_cells: int) -> Indices:
    """The non-dominated row with the least sum in each cell, and the best row of each objective."""
    front = np.flatnonzero(moocore.is_nondominated(F))
    scaled = (F[front] - F[front].min(axis=0)) / np.ptp(F[front], axis=0)
    order = scaled.sum(axis=1).argsort()
    cells = (scaled[order] * n_cells).astype(int) @ (n_cells + 1) ** np.arange(F.shape[1])
    _, first = np.unique(cells, return_index=True)
    return front[np.union1d(order[first], scaled.argmin(axis=0))]

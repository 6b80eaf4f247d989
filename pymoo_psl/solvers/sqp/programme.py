"""The quadratic programme of one step, for a whole batch at once.

minimise  t + d' B d / 2   subject to   c_i + A_i d <= t   for the first `n_planes` rows,
                                        c_j + A_j d <= 0   for the others,
                                        low <= d <= high.
"""

from collections.abc import Callable

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.tuning import (
    BOUND_PASSES,
    FEW_ROWS,
    MOST_CONSTRAINTS,
    MOST_DENSE_VARIABLES,
    RIDGE,
    SHARED_PASSES,
)
from pymoo_psl.solvers.sqp.least_squares import one_by_one

# (batch rows, vectors (k, p, n), held variables (k, n), their steps (k, n)) -> three arrays.
# With ``H`` the inverse of ``B`` on the free variables: each vector times ``H``; the step that
# minimises ``d' B d`` given the held steps; and ``B d`` for each of those, the last one first.
Reduced = Callable[[Indices, Floats, Mask, Floats], tuple[Floats, Floats, Floats | None]]


def solve_step(
    A: Floats,
    c: Floats,
    n_planes: int,
    low: Floats,
    high: Floats,
    reduced: Reduced,
    guess: Floats,
) -> tuple[Floats, Floats, Mask]:
    """The step (k, n), the multipliers (k, p), and which variables are held at a bound.

    `guess` holds earlier multipliers. Rows of `A` should be about one long.
    """
    if c.shape[1] > n_planes + MOST_CONSTRAINTS:
        urgency = np.where(np.arange(c.shape[1]) < n_planes, np.inf, c)
        nearest = np.argsort(-urgency, axis=1, kind="stable")[:, : n_planes + MOST_CONSTRAINTS]
        taken, multipliers = (np.arange(len(c))[:, None], nearest), np.zeros_like(c)
        step, multipliers[taken], held = solve_step(
            A[taken], c[taken], n_planes, low, high, reduced, guess[taken]
        )
        return step, multipliers, held
    pull = np.einsum("kp,kpn->kn", guess, A)
    held = ((low == 0) & (pull > 0)) | ((high == 0) & (pull < 0))
    step, multipliers = np.zeros_like(low), guess.copy()
    rows: Indices = np.arange(len(A))
    hold, d, active = held, step, guess > 0
    may_go_alone = A.shape[2] <= MOST_DENSE_VARIABLES
    for turn in range(1, BOUND_PASSES + 1):
        moves, d, forces = reduced(rows, A, hold, d * hold)
        Q = moves @ A.transpose(0, 2, 1)
        mu = _dual(Q, c + np.einsum("kpn,kn->kp", A, d), n_planes, active)
        wanted = d - np.einsum("kp,kpn->kn", mu, moves)
        d = np.minimum(np.maximum(wanted, low), high)
        pull = np.einsum("kp,kpn->kn", mu, A)
        if forces is not None:
            pull += forces[:, 0] - np.einsum("kp,kpn->kn", mu, forces[:, 1:])
        change = (d != wanted) | (hold & (low < high) & np.where(d == low, pull < 0, pull > 0))
        step[rows], multipliers[rows], held[rows] = d, mu, hold
        again = np.flatnonzero(change.any(1))
        if may_go_alone and len(again) and (len(again) <= FEW_ROWS or turn == SHARED_PASSES):
            at, box, may_go_alone = rows[again], (low[again], high[again]), False
            eye = np.tile(np.eye(A.shape[2]), (len(at), 1, 1))
            H = reduced(at, eye, np.zeros_like(held[at]), np.zeros_like(step[at]))[0]
            found, *solution = one_by_one(A[again], c[again], n_planes, *box, H)
            at, again = at[found], again[~found]
            step[at], multipliers[at], held[at] = (part[found] for part in solution)
        if not len(again) or (turn >= SHARED_PASSES and A.shape[2] <= MOST_DENSE_VARIABLES):
            break
        hold, active = (hold ^ change)[again], mu[again] > 0
        rows = rows[again]
        A, c, d, low, high = (part[again] for part in (A, c, d, low, high))
    return step, multipliers, held


def solved(systems: Floats, right: Floats) -> Floats:
    """`np.linalg.solve`, except that one singular system does not spoil the others."""
    try:
        return np.linalg.solve(systems, right)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(np.nan_to_num(systems, posinf=0, neginf=0)) @ right


def _dual(Q: Floats, c: Floats, n_planes: int, active: Mask) -> Floats:
    """Maximise ``c' mu - mu' Q mu / 2`` over ``mu >= 0`` whose first `n_planes` sum to one.

    An active-set method that changes one index at a time.
    """
    k, p = c.shape
    system = np.zeros((k, p + 1, p + 1))
    system[:, :p, :p] = Q
    np.einsum("kii->ki", system)[:, :p] += RIDGE * (np.abs(np.einsum("kii->ki", Q)) + 1e-3)
    system[:, p, :n_planes] = system[:, :n_planes, p] = 1
    right = np.ones((k, p + 1))
    right[:, :p] = c
    used = np.ones((k, p + 1), dtype=bool)
    used[:, :p] = active
    used[:, 0] |= ~active[:, :n_planes].any(1)
    solution, rows, identity = np.zeros((k, p + 1)), np.arange(k), np.eye(p + 1)
    for _ in range(2 * p + 2):
        reduced = np.where(used[:, :, None] & used[:, None], system, identity)
        x = solved(reduced, (right * used)[:, :, None])[:, :, 0]
        solution[rows] = x
        violated = right - np.einsum("kij,kj->ki", system, x)
        # Dropping a negative multiplier comes before adding a violated row.
        fault = np.where(used, -1e30 * x, violated)[:, :p]
        worst = fault.argmax(1)
        again = np.flatnonzero(fault[np.arange(len(rows)), worst] > 1e-14)
        if not len(again):
            break
        rows, system, right, used = rows[again], system[again], right[again], used[again]
        used[np.arange(len(rows)), worst[again]] ^= True
    return np.maximum(solution[:, :p], 0)

"""One step of sequential quadratic programming: from linearised outputs to a proposal."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.points import Tangents
from pymoo_psl.core.tuning import LEAST_PENALTY, LEAST_TURN, OVERSHOOT
from pymoo_psl.solvers.goals import ABSENT
from pymoo_psl.solvers.sqp.programme import Reduced, solve_step


@dataclass(frozen=True, eq=False)
class Step:
    """A full step for each row, and what the model says about it, in units of the objectives."""

    d: Floats
    multipliers: Floats  # of the planes here, the planes beside, and the constraints
    held: Mask  # variables at a bound
    prices: Floats  # the Lagrangian's factor for each output
    penalties: Floats  # the merit's factor for each violation
    promise: Floats  # the fall in merit
    gain: Floats  # the part of it that is not mere movement along the front
    curvature: Floats  # d' B d
    at_kink: Mask  # whether the planes beside shaped the step


def dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("kn,kn->k", a, b)


def solve(
    here: Tangents,
    beside: Tangents,
    planes: tuple[Floats, Floats],
    domain: Domain,
    reduced: Reduced,
    guess: Floats,
    restoring: Mask,
    clearance: float,
) -> Step:
    """The step from `here`, for a loss modelled by `planes` (heights at most zero, and slopes).

    The objectives' tangents at a second point `beside` bound the model too. If a kink such as
    ``max(stress1, stress2)`` lies between the two, the step follows it instead of zigzagging.
    Rows that are `restoring` ignore the loss and only regain feasibility. The step keeps a
    `clearance`, in box widths, from every inequality.
    """
    m, (heights, slopes) = domain.n_obj, planes
    apart = here.Z - beside.Z
    error = here.V[:, :m] - beside.V[:, :m] - np.einsum("kmn,kn->km", beside.J[:, :m], apart)
    distance = np.abs(apart).max(1, keepdims=True)
    drop = np.abs(np.einsum("kpm,km->kp", slopes, error))
    A_here, A_beside = slopes @ here.J[:, :m], slopes @ beside.J[:, :m]
    turn = np.abs(A_here - A_beside).max(2)
    kinked = (turn > LEAST_TURN * distance * np.abs(A_here).max(2)) & (distance > 0)
    C, gradients = here.V[:, m:], here.J[:, m:]
    norms = np.sqrt(np.einsum("kqn,kqn->kq", gradients, gradients)).clip(1e-150)
    if restoring.any():
        A_here[restoring] = A_beside[restoring] = 0
        C = C + OVERSHOOT * np.maximum(C, 0) * restoring[:, None]
    A = [A_here, A_beside, gradients / norms[..., None]]
    c = [
        heights,
        np.where(kinked, heights - drop, ABSENT),
        (C / norms + clearance * np.isinf(domain.room)).clip(ABSENT, -ABSENT),
    ]
    rows, offsets, p = np.concatenate(A, axis=1), np.concatenate(c, axis=1), heights.shape[1]
    box, mu = (domain.lower - here.Z, domain.upper - here.Z), np.zeros_like(offsets)
    used = np.flatnonzero((offsets > ABSENT).any(0))
    d, mu[:, used], held = solve_step(
        rows[:, used], offsets[:, used], (used < 2 * p).sum(), *box, reduced, guess[:, used]
    )

    mu_here, mu_beside, mu_limits = mu[:, :p], mu[:, p : 2 * p], mu[:, 2 * p :]
    rise = np.einsum("kpn,kn->kp", rows, d)
    after, curvature = offsets + rise, -dot(mu, rise)
    penalties = 2 * mu_limits + LEAST_PENALTY
    regained = np.maximum(c[2], 0) - np.maximum(after[:, 2 * p :], 0)
    prices = np.einsum("kp,kpm->km", mu_here + mu_beside, slopes)
    return Step(
        d=d,
        multipliers=mu,
        held=held,
        prices=np.concatenate([prices, mu_limits / norms], axis=1),
        penalties=penalties / norms,
        promise=dot(penalties, regained) - after[:, : 2 * p].max(1),
        gain=np.abs(curvature) + dot(mu_beside, drop) + dot(mu_limits, np.abs(c[2])),
        curvature=curvature,
        at_kink=np.asarray(mu_beside.any(1)),
    )

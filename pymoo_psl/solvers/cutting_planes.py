"""A level bundle method, for outputs that are the largest of many smooth terms.

Every tangent that the run has measured bounds its output from below. A step is the shortest that
takes all of them down to a target level (Lemaréchal, Nemirovskii and Nesterov, 1995).
"""

import numpy as np
from scipy.optimize import nnls

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points, Tangents
from pymoo_psl.core.tuning import FIRST_STEP, MOST_REACH, OVERSHOOT, PRECISION
from pymoo_psl.solvers.base import Job, Solver


class CuttingPlanes(Solver):
    """All goals share the `tangents`, which are in the outputs' own units."""

    def __init__(self, job: Job, tangents: Tangents, rng: np.random.Generator) -> None:
        super().__init__(job)
        self.tangents, self.rng, self.steps_left = tangents, rng, job.steps
        #: How far below its best level each goal aims.
        self.ambition = np.full(len(job.starts), MOST_REACH)
        self.closest, self.Z = (
            Points(job.starts.copy(), self.best.Y.copy(), self.best.n_obj),
            job.starts,
        )

    def ask(self) -> Request | None:
        return Request(self.Z, True) if len(self.moving) and self.steps_left else None

    def wind_up(self) -> None:
        self.steps_left = 0

    def tell(self, reply: Reply) -> None:
        assert reply.jacobian is not None
        job, rows = self.job, self.moving
        points = Points(self.Z if reply.Z is None else reply.Z, reply.Y, job.domain.n_obj)
        self.tangents = self.tangents.joined(Tangents(points.Z, points.Y, reply.jacobian))
        level = job.goals.level(rows, job.scale.tilted(np.nan_to_num(points.F)))
        level[~points.feasible] = np.inf
        reached = (level < self.best_level[rows] - self.ambition[rows] / 2) & self.started
        self.ambition[rows] *= np.where(points.evaluated, 1 + reached, 0.5)
        self.remember(points, level)
        self.closest.Z[rows[points.evaluated]] = points.Z[points.evaluated]
        self.closest.Y[rows[points.evaluated]] = points.Y[points.evaluated]
        self.n_steps[rows] += 1
        self.steps_left -= 1
        proposals = {row: z for row in rows if (z := self._proposal(row)) is not None}
        self.moving = np.array(list(proposals), dtype=int)
        self.settled[np.setdiff1d(rows, self.moving)] = True
        Z = np.reshape(list(proposals.values()), (-1, job.domain.n_var))
        # A difference across a kink is no tangent, and steps end exactly on kinks.
        self.Z = job.domain.space.snap(Z + PRECISION * self.rng.uniform(-1, 1, Z.shape))

    def _proposal(self, row: int) -> Floats | None:
        """The nearest point at the goal's target level, which gives way until there is one."""
        job, at, m = self.job, np.array([row]), self.job.domain.n_obj
        centre = (self.best if self.best.evaluated[row] else self.closest)[at]
        if not (centre.evaluated[0] and len(self.tangents.Z)):
            return None
        z, y, J = centre.Z[0], centre.Y[0], self.tangents.J * ~job.domain.space.discrete
        # Where an output is not convex, a tangent passes above the centre. Mirror it below.
        errors = np.abs(y - self.tangents.V - np.einsum("pon,pn->po", J, z - self.tangents.Z))
        F = job.scale.tilted(centre.F)
        _, unit, (heights, slopes) = job.goals.planes(
            at, F, self.ambition[at], lambda: np.eye(m)[None]
        )
        mixing = slopes[0] @ (job.scale.tilt.T / job.scale.range)
        planes, lows = mixing @ J[:, :m], heights - errors[:, :m] @ np.abs(mixing).T
        limits, values = J[:, m:], y[m:] - errors[:, m:]
        # Constraints keep a margin that shrinks with the ambition, or curved ones are never met.
        margins = np.linalg.norm(limits, axis=2) / np.linalg.norm(planes, axis=2).mean().clip(
            1e-300
        )
        margins = np.minimum(OVERSHOOT * margins, job.domain.room)
        A = np.concatenate([planes * centre.feasible[0], limits], axis=1).reshape(-1, len(z))
        while (ambition := self.ambition[row] / unit[0]) > job.tolerance[row]:
            room = -np.hstack([(lows + ambition) * centre.feasible[0], values + ambition * margins])
            d = _shortest(A, room.ravel(), job.domain.lower - z, job.domain.upper - z)
            if d is not None and (np.abs(d).max() < FIRST_STEP or not centre.feasible[0]):
                return z + d
            self.ambition[row] /= 2
        return None


def _shortest(A: Floats, b: Floats, low: Floats, high: Floats) -> Floats | None:
    """The shortest ``d`` between `low` and `high` with ``A d <= b``, if there is one.

    As a non-negative least-squares problem (Lawson and Hanson, "Solving Least Squares Problems").
    """
    eye = np.eye(len(low))
    A, b = np.vstack([A, eye, -eye]), np.concatenate([b, high, -low])
    norms = np.linalg.norm(A, axis=1).clip(1e-300)
    near = np.flatnonzero(b < norms)
    system = -np.column_stack([A[near], b[near].clip(-norms[near])]).T / norms[near]
    try:
        residual = (
            system @ nnls(system, np.eye(len(system))[-1])[0] if len(near) else 0 * system.sum(1)
        )
    except RuntimeError:  # it ran out of iterations
        return None
    return residual[:-1] / (1 - residual[-1]) if 1 - residual[-1] > PRECISION else None

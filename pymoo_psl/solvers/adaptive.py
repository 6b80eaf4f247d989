"""An evolution strategy that adapts its covariance (CMA-ES), for a batch of goals at once.

It needs no gradients and sees through ripples, steps and rotations. The formulas are those of
Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
"""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.tuning import RIDGE
from pymoo_psl.solvers.base import Job, Solver


class Adaptive(Solver):
    """Draws `size` rows per goal and step, at first `sigma` box widths around its start.

    Each goal has its own mean and step size. They share the covariance, and so learn it sooner.
    """

    def __init__(self, job: Job, size: int, sigma: float, rng: np.random.Generator) -> None:
        super().__init__(job)
        (k, n), self.rng, self.size = job.starts.shape, rng, size
        self.mean, self.sigma = job.starts.copy(), np.full(k, sigma)
        self.covariance, self.root = np.eye(n), np.eye(n)
        self.path, self.sigma_path = np.zeros((2, k, n))
        self.steps_left = job.steps
        self._draw()

    def ask(self) -> Request | None:
        if not (len(self.moving) and self.steps_left):
            return None
        return Request(self.job.domain.space.snap(self.Z.reshape(-1, self.Z.shape[2])))

    def wind_up(self) -> None:
        self.steps_left = 0

    def tell(self, reply: Reply) -> None:
        job, rows, request = self.job, self.moving, self.ask()
        assert request is not None
        points = Points(reply.rows(request), reply.Y, job.domain.n_obj)
        level = job.goals.level(rows.repeat(self.size), job.scale.tilted(np.nan_to_num(points.F)))
        level = np.where(points.feasible, level, np.inf).reshape(len(rows), -1)
        # Each constraint counts in units of its spread in this generation.
        excess = np.maximum(points.C, 0).reshape(len(rows), self.size, -1)
        excess = (excess / (np.fmax.reduce(excess, axis=1, keepdims=True) + 1e-300)).sum(2)
        order = np.lexsort([excess, level], axis=1)
        first = order[:, 0] + self.size * np.arange(len(rows))
        self.remember(points[first], level.ravel()[first])
        self._adapt(np.take_along_axis(self.Z, order[:, : self.size // 2, None], axis=1))
        self.n_steps[rows] += 1
        self.steps_left -= 1
        spread = np.ptp(level.clip(max=1e300), axis=1)
        self.settled[rows] = (spread < job.tolerance[rows]) & (level[:, 0] < np.inf)
        self.moving = rows[~self.settled[rows]]
        self._draw()

    def _draw(self) -> None:
        rows, domain = self.moving, self.job.domain
        normal = self.rng.standard_normal((len(rows), self.size, domain.n_var))
        Z = self.mean[rows, None] + self.sigma[rows, None, None] * normal @ self.root
        self.Z = np.clip(Z, domain.lower, domain.upper)

    def _adapt(self, parents: Floats) -> None:
        """From each moving goal's better half of the generation, the best first."""
        rows, (_, count, n) = self.moving, parents.shape
        weights = np.log(count + 0.5) - np.log(np.arange(1, count + 1))
        weights /= weights.sum()
        mass = 1 / (weights @ weights)
        c_sigma, c_path = (mass + 2) / (n + mass + 5), (4 + mass / n) / (n + 4 + 2 * mass / n)
        c_one = 2 / ((n + 1.3) ** 2 + mass)
        pooled = mass * len(rows)
        c_rank = min(1 - c_one, 2 * (pooled - 1.75 + 1 / pooled) / ((n + 2) ** 2 + pooled))
        damping = 1 + c_sigma + 2 * max(0, np.sqrt((mass - 1) / (n + 1)) - 1)

        steps = (parents - self.mean[rows, None]) / self.sigma[rows, None, None]
        shift = weights @ steps
        self.mean[rows] += self.sigma[rows, None] * shift
        white = np.linalg.solve(self.root, shift.T).T
        for path, c, move in ((self.sigma_path, c_sigma, white), (self.path, c_path, shift)):
            path[rows] = (1 - c) * path[rows] + np.sqrt(c * (2 - c) * mass) * move
        length = np.linalg.norm(self.sigma_path[rows], axis=1) / np.sqrt(n - 0.5)
        self.sigma[rows] *= np.exp(np.minimum(c_sigma / damping * (length - 1), 1))
        learned = c_rank * ((steps.mT * weights) @ steps).sum(0)
        learned += c_one * self.path[rows].T @ self.path[rows]
        self.covariance = (1 - c_one - c_rank) * self.covariance + learned / len(rows)
        values, vectors = np.linalg.eigh(self.covariance)
        self.root = vectors * np.sqrt(values.clip(RIDGE * values[-1] + 1e-300)) @ vectors.T

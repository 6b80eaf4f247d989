"""BFGS estimates of inverse Hessians, one for each row of a batch."""

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.tuning import MOST_DENSE_VARIABLES, MOST_GROWTH, STORED_STEPS
from pymoo_psl.solvers.sqp.programme import solved


class DenseCurvature:
    def __init__(self, k: int, n_var: int) -> None:
        self.H = np.zeros((k, n_var, n_var))
        self.limits = np.zeros(k)

    def reset(self, rows: Indices, sizes: Floats) -> None:
        """Start from multiples of the identity."""
        self.H[rows] = sizes[:, None, None] * np.eye(self.H.shape[1])
        self.limits[rows] = MOST_GROWTH * sizes

    def times(self, rows: Indices, A: Floats) -> Floats:
        """Each of the vectors ``A[i]`` (p, n) times the inverse Hessian of ``rows[i]``."""
        return A @ self.H[rows]

    def reduced(
        self, rows: Indices, A: Floats, held: Mask, steps: Floats
    ) -> tuple[Floats, Floats, Floats | None]:
        """See `programme.Reduced`. The Hessian's block for the free variables has the inverse
        ``H - H[:, held] @ inv(H[held, held]) @ H[held]``."""
        H, free = self.H[rows], ~held[:, None]
        moves = (A * free) @ H
        forces = np.zeros((len(A), A.shape[1] + 1, A.shape[2]))
        forces[:, 0] = steps / np.einsum("kii->ki", H).clip(1e-300)
        # Variables that have always been held are not coupled to the rest.
        if not len(at := np.flatnonzero((held & (np.count_nonzero(H, axis=2) > 1)).any(1))):
            return moves * free, steps, forces
        H, pinned = H[at], held[at, None]
        block = np.where(pinned & pinned.mT, H, np.eye(H.shape[1]))
        wanted = np.concatenate([steps[at, None], -moves[at] * pinned], axis=1)
        forces[at] = solved(block, wanted.mT).mT
        shifts, steps = forces[at] @ H, steps.copy()
        steps[at] += shifts[:, 0] * ~held[at]
        moves[at] += shifts[:, 1:]
        return moves * free, steps, forces

    def update(self, rows: Indices, s: Floats, y: Floats, growth: Floats) -> None:
        """Scale by `growth`, then learn that the step `s` changed the gradient by `y`."""
        H = self.H[rows] * growth[:, None, None]
        Hy = np.einsum("kij,kj->ki", H, y)
        s = s / (sy := np.einsum("kn,kn->k", s, y)[:, None])
        u = 0.5 * (sy + np.einsum("kn,kn->k", y, Hy)[:, None]) * s - Hy
        H += np.stack([s, u], axis=2) @ np.stack([u, s], axis=1)
        limits = self.limits[rows]
        if len(at := np.flatnonzero(np.einsum("kii->ki", H).max(1) > limits)):
            # Adding a little curvature in every direction shrinks only the longest ones.
            H[at] = solved(np.eye(H.shape[1]) + 2 * H[at] / limits[at, None, None], H[at])
        self.H[rows] = H


class LimitedCurvature:
    """L-BFGS: time and memory in proportion to the number of variables."""

    def __init__(self, k: int, n_var: int) -> None:
        self.sizes, self.limits = np.zeros((2, k))
        self.n_var = n_var
        self.steps: list[tuple[Floats, Floats]] = []  # s / (s . y) and y; zero where none was made
        self.products: list[Floats] = []

    def reset(self, rows: Indices, sizes: Floats) -> None:
        self.sizes[rows], self.limits[rows] = sizes, MOST_GROWTH * sizes

    def times(self, rows: Indices, A: Floats) -> Floats:
        A, undone = A.copy(), []
        for (s, y), sy in zip(self.steps[::-1], self.products[::-1], strict=True):
            s, y = s[rows], y[rows]
            along = A @ s[:, :, None]
            A -= along * y[:, None]
            undone.append((s, y, along * sy[rows, None, None]))
        A *= self.sizes[rows, None, None]
        for s, y, along in undone[::-1]:
            A += (along - A @ y[:, :, None]) * s[:, None]
        return A

    def reduced(
        self, rows: Indices, A: Floats, held: Mask, steps: Floats
    ) -> tuple[Floats, Floats, Floats | None]:
        """See `programme.Reduced`. Any coupling of held variables to free ones is left out."""
        return self.times(rows, A * ~held[:, None]) * ~held[:, None], steps, None

    def update(self, rows: Indices, s: Floats, y: Floats, growth: Floats) -> None:
        k, sy = len(self.sizes), np.einsum("kn,kn->k", s, y)
        step, product = np.zeros((2, k, self.n_var)), np.zeros(k)
        step[0, rows], step[1, rows], product[rows] = s / sy[:, None], y, sy
        self.steps = [*self.steps, (step[0], step[1])][-STORED_STEPS:]
        self.products = [*self.products, product][-STORED_STEPS:]
        lengths = np.einsum("kn,kn->k", s, s) / np.einsum("kn,kn->k", y, y)
        self.sizes[rows] = np.minimum(np.sqrt(lengths), self.limits[rows])


def curvature_for(k: int, n_var: int) -> DenseCurvature | LimitedCurvature:
    kind = DenseCurvature if n_var <= MOST_DENSE_VARIABLES else LimitedCurvature
    return kind(k, n_var)

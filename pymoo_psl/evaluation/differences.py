"""Gradients from difference probes, and the noise that decides their step."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.space import Space

# In box widths. The least step suits double precision; the largest is for real noise.
LEAST_STEP, LARGEST_STEP = 3e-8, 0.05
# From this step on, the bias of a one-sided difference outweighs the cost of a second probe.
TWO_SIDED_STEP = 5e-3
# The most numbers in one call of the problem.
MOST_NUMBERS = 4_000_000
# Three short lines from one point. The finest that shows change at every step shows the noise.
LINE_SPACINGS = (1e-6, 1e-4, 1e-2)
LINE_POINTS = 8


@dataclass(frozen=True)
class Differences:
    """Lays out probes inside the box, and turns their values into Jacobians."""

    step: float = LEAST_STEP

    @classmethod
    def for_noise(cls, noise: Floats, Y: Floats) -> "Differences":
        """The step that balances `noise` against curvature, given the values of `noise_lines`."""
        longest = Y[-LINE_POINTS:]
        change = np.fmax.reduce(longest) - np.fmin.reduce(longest)
        slope = np.where(change > 0, change, np.inf) / (LINE_SPACINGS[-1] * LINE_POINTS)
        return cls(float(np.clip(np.sqrt((noise / slope).max()), LEAST_STEP, LARGEST_STEP)))

    @property
    def probes(self) -> int:
        return 2 if self.step >= TWO_SIDED_STEP else 1

    def _offsets(self, Z: Floats, space: Space) -> Floats:
        """Each variable's signed steps, (k, probes, n)."""
        step = self.step * np.maximum(np.abs(Z), 1)
        if self.probes == 1:
            return np.where(Z + step <= space.upper, step, -step)[:, None]
        ends = np.minimum(Z + step, space.upper), np.maximum(Z - step, space.lower)
        return np.stack(ends, axis=1) - Z[:, None]

    def _variables_per_part(self, Z: Floats) -> int:
        return max(1, MOST_NUMBERS // (Z.size * self.probes))

    def n_parts(self, Z: Floats, space: Space, basis: Floats | None) -> int:
        n_real = int(np.count_nonzero(~space.discrete))
        return 1 if basis is not None else max(1, -(-n_real // self._variables_per_part(Z)))

    def part(self, index: int, Z: Floats, space: Space, basis: Floats | None) -> Floats:
        """One part of the rows `Z` followed by their probes. No discrete variable moves."""
        k, n = Z.shape
        if basis is not None:
            # A slanted probe could leave the box either way, so these start from just inside it.
            margin = self.step * ~space.discrete
            starts = np.clip(Z, space.lower + margin, space.upper - margin)[:, None]
            probes = starts + margin * np.vstack([np.zeros(n), basis])
            return np.concatenate([Z, probes.reshape(-1, n)])
        count, first = self._variables_per_part(Z), k * (index == 0)
        moved = np.flatnonzero(~space.discrete)[index * count :][:count]
        rows = np.empty((first + len(moved) * self.probes * k, n))
        rows[:first] = Z[:first]
        probes = rows[first:].reshape(len(moved), self.probes, k, n)
        probes[:] = Z
        probes[np.arange(len(moved)), :, :, moved] += self._offsets(Z, space).T[moved]
        return rows

    def jacobian(
        self, Z: Floats, Y: Floats, outlying: Mask | None, space: Space, basis: Floats | None
    ) -> Floats:
        """(k, n_out, n) from the values `Y` of all parts. It is NaN where a probe failed, and where
        it stepped to or from an `outlying` value."""
        (k, n), n_out, real = Z.shape, Y.shape[1], ~space.discrete
        if outlying is not None:
            Y = Y.copy()
            if basis is None:
                own = np.tile(outlying[:k], (len(Y) // k - 1, 1))
            else:
                own = outlying[:k].repeat(len(basis) + 1, axis=0)
            Y[k:][outlying[k:] != own] = np.nan
        if basis is not None:
            slanted = Y[k:].reshape(k, len(basis) + 1, n_out)
            slopes = np.nan_to_num(slanted[:, 1:] - slanted[:, :1]) / self.step
            return slopes.transpose(0, 2, 1) @ (basis * real)
        probes = Y[k:].reshape(-1, self.probes, k, n_out).transpose(2, 1, 3, 0)
        offsets = self._offsets(Z, space)[:, :, None, real]
        if self.probes == 1:
            rise, run = probes[:, 0] - Y[:k, :, None], offsets[:, 0]
        else:
            rise, run = probes[:, 0] - probes[:, 1], offsets[:, 0] - offsets[:, 1]
        if not space.has_discrete:
            return np.ascontiguousarray(rise / run)
        J = np.zeros((k, n_out, n))
        J[:, :, real] = rise / run
        return J


def inside(Z: Floats, space: Space) -> tuple[Floats, Floats]:
    """Rows near `Z` but off its bounds and kinks, and directions with room to move."""
    rng, real = np.random.default_rng(0), ~space.discrete
    low, high = space.lower + 0.02 * real, space.upper - 0.02 * real
    Z = np.clip(Z + real * rng.uniform(-0.005, 0.005, Z.shape), low, high)
    signs = np.where(rng.random(Z.shape) < 0.5, 1, -1)
    signs = np.where(low + 0.1 > Z, 1, np.where(high - 0.1 < Z, -1, signs))
    return Z, real * signs * rng.uniform(0.3, 1, Z.shape)


def noise_lines(z: Floats, direction: Floats) -> Floats:
    """The rows whose values `measured_noise` needs."""
    distances = np.outer(LINE_SPACINGS, 1 + np.arange(LINE_POINTS)).ravel()
    return z + distances[:, None] * direction


def measured_noise(Y: Floats) -> Floats:
    """Each output's noise, from high-order differences, in which smooth change cancels.

    After Moré and Wild, "Estimating Computational Noise" (2011). Rounding shows as noise only on
    a line that is coarse enough for the rounded value to move.
    """
    lines = Y.reshape(len(LINE_SPACINGS), LINE_POINTS, -1)
    fourth = np.diff(lines, 4, axis=1)
    known = np.isfinite(fourth).sum(1)
    # The fourth difference of unit noise has the variance 70.
    noise = np.sqrt(np.nansum(fourth**2, axis=1) / (70 * np.maximum(known, 1)))
    usable = (np.diff(lines, axis=1) != 0).all(1) & (known > 0)
    finest = usable.argmax(0)
    return np.where(usable.any(0), noise[finest, np.arange(Y.shape[1])], 0.0)

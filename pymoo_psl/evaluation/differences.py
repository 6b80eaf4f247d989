"""Gradients from difference probes, and the noise that decides their step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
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

    def rows(self, Z: Floats, space: Space, basis: Floats | None) -> Iterator[Floats]:
        """The rows `Z` and then their probes, in parts that bound the memory; usually in one."""
        k, n = Z.shape
        if basis is None:
            offsets = self._offsets(Z, space).transpose(2, 1, 0)
            width = max(1, MOST_NUMBERS // (k * n * self.probes))
            for start in range(0, n, width):
                count, first = min(width, n - start), k * (start == 0)
                rows = np.empty((first + count * self.probes * k, n))
                rows[:first] = Z[:first]
                probes = rows[first:].reshape(count, self.probes, k, n)
                probes[:] = Z
                np.einsum("ipki->ipk", probes[..., start : start + count])[:] += offsets[start:][
                    :count
                ]
                yield rows
            return
        # A slanted probe could leave the box either way, so these start from just inside it.
        inside = np.clip(Z, space.lower + self.step, space.upper - self.step)[:, None]
        probes = inside + self.step * np.vstack([np.zeros(n), basis])
        yield np.concatenate([Z, probes.reshape(-1, n)])

    def jacobian(self, Z: Floats, Y: Floats, space: Space, basis: Floats | None) -> Floats:
        """(k, n_out, n) from the values `Y` of `rows`; NaN where a probe failed."""
        k, n = Z.shape
        if basis is not None:
            slanted = Y[k:].reshape(k, len(basis) + 1, -1)
            slopes = np.nan_to_num(slanted[:, 1:] - slanted[:, :1]) / self.step
            return slopes.transpose(0, 2, 1) @ basis
        probes, offsets = (
            Y[k:].reshape(n, self.probes, k, -1).transpose(2, 1, 0, 3),
            self._offsets(Z, space),
        )
        if self.probes == 1:
            rise, run = probes[:, 0] - Y[:k, None], offsets[:, 0]
        else:
            rise, run = probes[:, 0] - probes[:, 1], offsets[:, 0] - offsets[:, 1]
        return np.ascontiguousarray((rise / run[..., None]).transpose(0, 2, 1))


def noise_lines(z: Floats, direction: Floats) -> Floats:
    """The rows whose values `measured_noise` needs."""
    distances = np.outer(LINE_SPACINGS, np.arange(LINE_POINTS)).ravel()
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

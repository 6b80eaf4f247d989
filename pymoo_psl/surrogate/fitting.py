"""The most probable settings of one output's process and warps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.surrogate.kernel import Kernel
from pymoo_psl.surrogate.process import Process
from pymoo_psl.surrogate.warp import Bends, Warp

# The settings are logarithms: these four, and then each variable's length and bend.
ROUGH, FINENESS, NUGGET, WIDTH = range(4)
LENGTHS, BENDS = slice(4, None, 2), slice(5, None, 2)
# The first three's bounds, and their log-normal prior's medians and deviations.
BOUNDS = np.log([[1e-9, 1e2], [0.3, 100], [1e-11, 100]])
MEDIANS, SPREADS = np.log([1e-2, 1.0, 1e-7]), np.array([5.0, 1.0, 8.0])
# How far the lengths are from their mean, and that from the rows' extent, as such deviations.
LENGTHS_APART, LENGTHS_TOGETHER = 1.0, 1.5
BEND_SPREAD, MOST_BEND = 0.5, 9
# A warp is straight when it is this many times as wide as the values.
STRAIGHT = 10
# Values tie if they differ by less than this share of the warp's least width.
TIE = 0.02
# An output has a floor if this many rows share its least value.
FLOOR_ROWS = 3


@dataclass(frozen=True, eq=False)
class Parts:
    """What settings stand for. `nugget` is a value's usual noise variance, over the signal's."""

    bends: Bends
    kernel: Kernel
    warp: Warp
    nugget: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """One output's values `y` at the rows `Z`."""

    Z: Floats
    y: Floats
    unordered: Mask
    #: Where the warp is steepest, and its least width. For a noisy output, that is its width.
    centre: float
    narrowest: float
    #: Each value's noise variance, over the usual one.
    variances: Floats
    #: Under noise: each value's further draws, and their warped scatter over its usual variance.
    repeats: Floats
    scatter: Floats
    noisy: bool = False

    def for_fitting(self, most: int) -> "Evidence":
        """The first rows, but few of those on a floor: settings that predict such ties perfectly
        would win, whatever they make of the other rows."""
        floor = self.y - self.y.min() <= 1e-9 * np.ptp(self.y)
        floor &= self.centre < self.y.min() and np.isfinite(self.narrowest)
        kept = ~floor | (floor.cumsum() <= FLOOR_ROWS)
        rows, per_row = np.flatnonzero(kept)[:most], ("Z", "y", "variances", "repeats", "scatter")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_row})

    @cached_property
    def extent(self) -> float:
        return float(np.log(0.5 * np.linalg.norm(np.ptp(self.Z, axis=0)) or 1.0))

    @cached_property
    def widths(self) -> Floats:
        """The warp's least and largest."""
        if self.noisy:
            return np.full(2, self.narrowest)
        widest = STRAIGHT * (np.abs(self.y - self.centre).max() or 1.0)
        return np.array([np.clip(self.narrowest or widest, 1e-100 * widest, widest), widest])

    @cached_property
    def bounds(self) -> Floats:
        variable = np.array([[self.extent - 6, self.extent + 8], [-MOST_BEND, MOST_BEND]])
        return np.vstack([BOUNDS, np.log(self.widths), np.tile(variable, (self.Z.shape[1], 1))])

    @cached_property
    def shares(self) -> Floats:
        """How much each row counts for the warp. Values that tie count as one: a warp could make
        them as likely as it pleased, by being steep there."""
        bins = np.rint(self.y / (TIE * self.widths[0]))
        _, at, counts = np.unique(bins, return_inverse=True, return_counts=True)
        return len(at) / len(counts) / counts[at]

    def fresh_starts(self) -> list[Floats]:
        """Settings for a gentle output with long tails, and for a wavy one without."""
        width = min(np.median(np.abs(self.y - self.centre)) or np.inf, 100 * self.widths[0])
        n_var = self.Z.shape[1]
        nugget = 1e-2 if self.noisy else 1e-4
        gentle = np.log([0.1, 1, nugget, width]), [self.extent, 0] * n_var
        wavy = np.log([0.1, 1, nugget / 100, self.widths[1]]), [self.extent - 1.2, 0] * n_var
        return [np.concatenate(gentle), np.concatenate(wavy)]

    def parts(self, settings: Floats) -> Parts:
        values = np.exp(settings)
        kernel = Kernel(values[LENGTHS], values[ROUGH], values[FINENESS], self.unordered)
        warp = Warp(self.centre, self.narrowest if self.noisy else values[WIDTH])
        return Parts(Bends(settings[BENDS]), kernel, warp, values[NUGGET])

    def process(self, parts: Parts, K: Floats | None = None) -> Process:
        Z, t = parts.bends(self.Z), parts.warp(self.y)
        process = Process.of(parts.kernel, Z, t, parts.nugget * self.variances, K)
        # Repeats tell the size of the noise, and through the nugget that of the signal.
        squares = len(t) * process.scale**2 + self.scatter.sum() / parts.nugget
        return replace(process, scale=np.sqrt(squares / (len(t) + self.repeats.sum())) + 1e-100)

    def loss(self, settings: Floats) -> tuple[float, Floats]:
        """Minus the logarithm of the settings' probability, up to a constant, and its gradient."""
        parts, repeats = self.parts(settings), self.repeats.sum()
        kernel, warp, Z = parts.kernel, parts.warp, parts.bends(self.Z)
        K, rough, slopes, rough_slopes = kernel.parts(Z, Z, slopes=True)
        process = self.process(parts, K)
        scale, stretch = process.scale, np.hypot(self.y - warp.centre, warp.width)
        loss = np.log(scale / process.whitener.diagonal()).sum() + self.shares @ np.log(stretch)
        loss += repeats * (np.log(scale) + settings[NUGGET] / 2)

        # Twice the loss's derivative by the covariance.
        half = lapack.dlauum(process.whitener, lower=1, overwrite_c=1)[0]
        half = blas.dsyr(-1.0, process.weights / scale, lower=1, a=half, overwrite_a=1)
        pulls = half + half.T
        np.fill_diagonal(pulls, half.diagonal())
        slopes *= pulls
        penalty, gradient = self._prior(settings)
        gradient[ROUGH] += np.vdot(pulls, rough) / 2
        gradient[FINENESS] -= kernel.by_lengths(Z, rough_slopes * pulls).sum() / 2
        gradient[NUGGET] += parts.nugget * pulls.diagonal() @ self.variances / 2
        gradient[NUGGET] += (repeats - self.scatter.sum() / parts.nugget / scale**2) / 2
        if not self.noisy:
            gradient[WIDTH] = process.weights @ warp.by_width(self.y) / scale**2
            gradient[WIDTH] += self.shares @ (warp.width / stretch) ** 2
        gradient[LENGTHS] += kernel.by_lengths(Z, slopes) / 2
        gradient[BENDS] += (kernel.by_rows(Z, Z, slopes) * parts.bends.by_bends(self.Z)).sum(0)
        return loss + penalty, gradient

    def _prior(self, settings: Floats) -> tuple[float, Floats]:
        lengths, slope = settings[LENGTHS], np.zeros(len(settings))
        first = (settings[:WIDTH] - MEDIANS) / SPREADS
        together = (lengths.mean() - self.extent) / LENGTHS_TOGETHER
        # A variable may have no effect at all, or a singular one, so these priors have long tails.
        apart, bends = (lengths - lengths.mean()) / LENGTHS_APART, settings[BENDS] / BEND_SPREAD
        costs = np.hypot(1, [apart, bends])
        slope[:WIDTH] = first / SPREADS
        slope[LENGTHS] = (apart / costs[0] - (apart / costs[0]).mean()) / LENGTHS_APART
        slope[LENGTHS] += together / LENGTHS_TOGETHER / len(lengths)
        slope[BENDS] = bends / costs[1] / BEND_SPREAD
        return 0.5 * (first @ first + together**2) + costs.sum(), slope

    def best_settings(self, starts: list[Floats], steps: int) -> Floats:
        """The best that L-BFGS reaches from any of `starts`."""
        options = {"maxfun": steps, "gtol": 0.05, "ftol": 1e-5, "maxls": 6}
        method = {"method": "L-BFGS-B", "jac": True, "bounds": self.bounds, "options": options}
        results = [minimize(self.loss, start.clip(*self.bounds.T), **method) for start in starts]
        return min(results, key=lambda result: result.fun).x

"""The variables, scaled to a unit box. Nothing else in training knows their kinds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pymoo_psl.arrays import Array, Floats, Indices, Mask
from pymoo_psl.core.tuning import DISTRIBUTION_INDEX, LEAPING_SHARE, OTHER_SCALE, PRECISION


@dataclass(frozen=True, eq=False)
class Space:
    """Maps unit variables to raw ones: ``X[:, free] = origin + Z * width``.

    At first a variable with two bounds runs from 0 to 1, and others keep their own units, measured
    from their one bound or from zero. For a `logarithmic` variable, the formula gives the logarithm
    of its raw value. A `discrete` one takes whole raw values, which are mere labels if it is
    `unordered`. Variables with equal bounds are left out of all but `xl` and `xu`.
    """

    xl: Floats
    xu: Floats
    free: Indices
    discrete: Mask
    unordered: Mask
    logarithmic: Mask
    origin: Floats
    width: Floats
    lower: Floats
    upper: Floats
    _tensors: dict[Any, list[Array]] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        xl: Floats,
        xu: Floats,
        discrete: Mask | None = None,
        unordered: Mask | None = None,
        logarithms: bool = False,
    ) -> "Space":
        """From raw bounds, and masks over all variables. `logarithms` allows logarithmic ones."""
        free, none = np.flatnonzero(xl < xu), np.zeros(len(xl), dtype=bool)
        discrete, unordered = (none[free] if m is None else m[free] for m in (discrete, unordered))
        low, high = xl[free], xu[free]
        logarithmic = logarithms & (low > 0) & (high >= OTHER_SCALE * low) & (high < np.inf)
        low, high = (np.log(x, out=x.astype(float), where=logarithmic) for x in (low, high))
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        width = np.where(np.isfinite(high - low), high - low, 1.0)
        limits = (low - origin) / width, (high - origin) / width
        return cls(xl, xu, free, discrete, unordered, logarithmic, origin, width, *limits)

    def zoomed(self, origin: Floats, width: Floats) -> "Space":
        """The same variables and bounds, with another unit box."""
        space = replace(self, origin=origin, width=width)
        lower, upper = space.to_unit(np.stack([self.xl, self.xu]), clip=False)
        return replace(space, lower=lower, upper=upper)

    def within(self, xl: Floats, xu: Floats) -> "Space":
        """The same unit variables, between tighter raw bounds. These must admit a whole number."""
        whole = self.widened(self.discrete, False)
        xl, xu = np.where(whole, np.ceil(xl), xl), np.where(whole, np.floor(xu), xu)
        lower, upper = self.to_unit(np.stack([xl, xu]))
        return replace(self, lower=lower, upper=upper)

    @property
    def n_var(self) -> int:
        return len(self.free)

    @cached_property
    def has_discrete(self) -> bool:
        return bool(self.discrete.any())

    @cached_property
    def is_mixed(self) -> bool:
        return self.has_discrete and not self.discrete.all()

    @cached_property
    def has_logarithmic(self) -> bool:
        return bool(self.logarithmic.any())

    @cached_property
    def size(self) -> float:
        """How many different rows there are."""
        counts = np.where(self.discrete, (self.xu - self.xl)[self.free] + 1, np.inf)
        with np.errstate(over="ignore"):
            return float(counts.prod())

    @cached_property
    def grain(self) -> Floats:
        """Unit variables this close are as good as equal. In a tiny box, rounding sets that."""
        return PRECISION + 1e-13 * np.abs(self.origin) / self.width

    # Units

    def to_raw(self, Z: Floats) -> Floats:
        X: Floats = Z * self.width
        X += self.origin
        if self.has_logarithmic:
            np.exp(X, out=X, where=self.logarithmic)
        if self.has_discrete:
            np.rint(X, out=X, where=self.discrete)
        X = self.widened(X, self.xl)
        return np.minimum(np.maximum(X, self.xl, out=X), self.xu, out=X)

    def to_unit(self, X: Floats, clip: bool = True) -> Floats:
        X = X[:, self.free].astype(float, copy=False)
        if self.has_logarithmic:
            np.log(np.maximum(X, 1e-300), out=X, where=self.logarithmic)
        Z = (X - self.origin) / self.width
        return self.snap(Z) if clip else Z

    def stretch(self, X: Floats) -> Floats:
        """The derivative of each free raw variable by its unit variable, at the raw rows `X`."""
        return np.where(self.logarithmic, X[:, self.free], 1.0) * self.width

    def widened(self, values: np.ndarray, fixed: Floats | float) -> np.ndarray:
        """Values of the free variables, with `fixed` filled in for the others."""
        if len(self.free) == len(self.xl):
            return values
        wide = np.full((*values.shape[:-1], len(self.xl)), fixed, dtype=values.dtype)
        wide[..., self.free] = values
        return wide

    def to_raw_tensor(self, Z: Array) -> Array:
        """`to_raw` for a torch tensor of plain real variables, on its device and differentiable."""
        if (Z.device, Z.dtype) not in self._tensors:
            parts = self.origin, self.width, np.where(self.xl == self.xu, self.xl, 0)
            self._tensors[Z.device, Z.dtype] = [Z.new_tensor(part) for part in parts]
        origin, width, fixed = self._tensors[Z.device, Z.dtype]
        X = origin.addcmul(Z, width)
        if len(self.free) < len(self.xl):
            varying, X = X, fixed.repeat(len(Z), 1)
            X[:, self.free] = varying
        return X

    # Allowed rows

    def snap(self, Z: Floats) -> Floats:
        """The nearest rows that are allowed."""
        Z = np.minimum(np.maximum(Z, self.lower), self.upper)
        if self.has_discrete:
            Z = np.where(self.discrete, self.to_unit(self.to_raw(Z), clip=False), Z)
        return Z

    def allows(self, Z: Floats) -> Mask:
        return np.asarray((self.snap(Z) == Z).all(1))

    def can_blend(self, A: Floats, B: Floats) -> Mask:
        """Which pairs of rows have only allowed rows between them."""
        return np.asarray((A[:, self.discrete] == B[:, self.discrete]).all(1))

    def midpoints(self, A: Floats, B: Floats) -> Floats:
        """Halfway in raw units, since that is how a finished set blends its solutions."""
        if self.has_logarithmic:
            return self.to_unit(0.5 * (self.to_raw(A) + self.to_raw(B)))
        return 0.5 * (A + B)

    # Random rows

    def sample(self, k: int, rng: np.random.Generator, near: Floats | None = None) -> Floats:
        """A Latin hypercube in the unit box. Variables without two bounds get sizes from 0.01 to
        100, and in half of the rows lie around a row of `near`."""
        Z = latin_hypercube(k, self.n_var, rng)
        if self.has_discrete:  # the first and the last value get a whole share too
            Z += (self.discrete & ~self.logarithmic) * (Z - 0.5) / self.width
        if self.has_logarithmic:  # a tiny lower bound may only stand for zero
            Z[::2] = np.where(
                self.logarithmic, 1 + np.log(Z[::2].clip(1e-300)) / self.width, Z[::2]
            )
        if (unbounded := np.isinf(self.upper - self.lower)).any():
            wide = rng.standard_normal(Z.shape) * 10 ** rng.uniform(-2, 2, (k, 1))
            outside = (wide < self.lower) | (wide > self.upper)
            Z = np.where(unbounded, np.where(outside, -wide, wide), Z)
        if near is not None and len(near):
            Z[::2] += unbounded * near[rng.integers(len(near), size=len(Z[::2]))]
        return self.snap(Z)

    def every_row(self) -> Floats:
        """Of a small space whose variables are all discrete."""
        axes = [np.arange(*ends, dtype=float) for ends in zip(self.xl, self.xu + 1, strict=True)]
        return self.to_unit(np.reshape(np.meshgrid(*axes), (len(self.xl), -1)).T)

    def mutate(self, Z: Floats, rng: np.random.Generator, rows: Indices | None = None) -> Floats:
        """`Z` with one random variable changed in each of `rows`, by default in all."""
        Z, rows = Z.copy(), np.arange(len(Z)) if rows is None else rows
        count, variable = len(rows), rng.integers(self.n_var, size=len(rows))
        leap, kind = rng.uniform(-1, 1, count), rng.random(count)
        jump = np.copysign(1 - np.abs(leap) ** (1 / (DISTRIBUTION_INDEX + 1)), leap)
        jump = np.where(kind < LEAPING_SHARE, leap, jump) * np.maximum(np.abs(Z[rows, variable]), 1)
        if self.has_discrete:
            whole = self._whole_jumps(Z[rows, variable], variable, jump, rng)
            jump = np.where(self.discrete[variable], whole, jump)
        Z[rows, variable] += jump
        return self.snap(Z)

    def stepped(self, Z: Floats, steps: Floats) -> Floats:
        """`Z` with whole numbers of `steps` added to its discrete variables."""
        Z, steps = np.broadcast_arrays(Z, steps)
        X = self.to_raw(Z.reshape(-1, self.n_var)) + self.widened(steps.reshape(-1, self.n_var), 0)
        return np.where(steps == 0, Z, self.to_unit(X).reshape(Z.shape))

    def neighbours(self, Z: Floats, others: Floats, rng: np.random.Generator) -> Floats:
        """`Z` with one discrete variable changed in each row: by a step, or as far as two of the
        `others` differ in it."""
        rows, variable = np.arange(len(Z)), rng.choice(np.flatnonzero(self.discrete), len(Z))
        one, other = others[rng.integers(len(others), size=(2, len(Z))), variable]
        jump = (one - other) * rng.random(len(Z)) ** 2 + rng.choice([-1e-300, 1e-300], len(Z))
        Z = Z.copy()
        Z[rows, variable] += self._whole_jumps(Z[rows, variable], variable, jump, rng)
        return self.snap(Z)

    def _whole_jumps(
        self, z: Floats, variable: Indices, jump: Floats, rng: np.random.Generator
    ) -> Floats:
        """At least one step, turning back at a bound; among labels, to any other."""
        lower, upper, step = self.lower[variable], self.upper[variable], 1 / self.width[variable]
        step = np.where(self.logarithmic[variable], 0, step)
        jump = np.copysign(np.maximum(np.abs(jump), step), jump)
        jump = np.where(np.where(jump > 0, z >= upper, z <= lower), -jump, jump)
        other = rng.random(len(z))  # labels always span the unit interval
        other = np.floor(other * self.width[variable]) * step
        return np.where(self.unordered[variable], other + step * (other > z - step / 2) - z, jump)


def latin_hypercube(k: int, n: int, rng: np.random.Generator) -> Floats:
    strata = rng.permuted(np.tile(np.arange(k)[:, None], n), axis=0)
    return (strata + rng.random(strata.shape)) / k

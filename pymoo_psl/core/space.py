"""The variables, scaled to a unit box."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pymoo_psl.arrays import Array, Floats, Indices, Mask

# The distribution index of polynomial mutation (Deb and Agrawal). Some mutations leap anywhere to
# reach a far basin, and some are up to a hundred times finer, to settle in a narrow one.
MUTATION_INDEX, LEAPING_SHARE, FINE_SHARE = 20, 0.25, 0.2


@dataclass(frozen=True, eq=False)
class Space:
    """Maps unit variables to the problem's own: ``X[:, free] = origin + Z * width``.

    A variable with two bounds runs from 0 to 1. Others keep their own units, measured from their
    one bound or from zero. Variables with equal bounds are left out.
    """

    xl: Floats
    xu: Floats
    free: Indices
    origin: Floats
    width: Floats
    lower: Floats
    upper: Floats
    _tensors: dict[Any, list[Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, xl: Floats, xu: Floats) -> "Space":
        free = np.flatnonzero(xl < xu)
        low, high = xl[free], xu[free]
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        width = np.where(np.isfinite(high - low), high - low, 1.0)
        return cls(xl, xu, free, origin, width, (low - origin) / width, (high - origin) / width)

    def to_raw(self, Z: Floats) -> Floats:
        X: Floats = Z * self.width
        X += self.origin
        X = self.widened(X, self.xl)
        return np.minimum(X, self.xu, out=X)

    def widened(self, values: Floats, fixed: Floats | float) -> Floats:
        """Values of the free variables, with `fixed` filled in for the others."""
        if len(self.free) == len(self.xl):
            return values
        wide = np.full((*values.shape[:-1], len(self.xl)), fixed, dtype=values.dtype)
        wide[..., self.free] = values
        return wide

    def to_raw_tensor(self, Z: Array) -> Array:
        """`to_raw` for a torch tensor, on its device and differentiable."""
        if (Z.device, Z.dtype) not in self._tensors:
            parts = self.origin, self.width, np.where(self.xl == self.xu, self.xl, 0)
            self._tensors[Z.device, Z.dtype] = [Z.new_tensor(part) for part in parts]
        origin, width, fixed = self._tensors[Z.device, Z.dtype]
        X = origin.addcmul(Z, width)
        if len(self.free) < len(self.xl):
            varying, X = X, fixed.repeat(len(Z), 1)
            X[:, self.free] = varying
        return X

    def to_unit(self, X: Floats, clip: bool = True) -> Floats:
        Z = (X[:, self.free] - self.origin) / self.width
        return self.snap(Z) if clip else Z

    @property
    def n_var(self) -> int:
        return len(self.free)

    def within(self, xl: Floats, xu: Floats) -> "Space":
        """The same unit variables, between tighter raw bounds."""
        lower, upper = self.to_unit(np.stack([xl, xu]))
        return replace(self, lower=lower, upper=upper)

    def snap(self, Z: Floats) -> Floats:
        """The nearest rows that are allowed."""
        return np.minimum(np.maximum(Z, self.lower), self.upper)

    def allows(self, Z: Floats) -> Mask:
        return np.asarray((self.snap(Z) == Z).all(1))

    def sample(self, k: int, rng: np.random.Generator, near: Floats | None = None) -> Floats:
        """A Latin hypercube in the box. Variables without two bounds get sizes from 0.01 to 100,
        and in half of the rows lie around a row of `near`."""
        strata = rng.permuted(np.tile(np.arange(k)[:, None], self.n_var), axis=0)
        Z = (strata + rng.random(strata.shape)) / k
        if (unbounded := np.isinf(self.upper - self.lower)).any():
            wide = rng.standard_normal(Z.shape) * 10 ** rng.uniform(-2, 2, (k, 1))
            outside = (wide < self.lower) | (wide > self.upper)
            Z = np.where(unbounded, np.where(outside, -wide, wide), Z)
        if near is not None and len(near):
            Z[::2] += unbounded * near[rng.integers(len(near), size=len(Z[::2]))]
        return self.snap(Z)

    def mutate(self, Z: Floats, rng: np.random.Generator, rows: Indices | None = None) -> Floats:
        """`Z` with one random variable changed in each of `rows`, by default in all."""
        Z, rows = Z.copy(), np.arange(len(Z)) if rows is None else rows
        count, variable = len(rows), rng.integers(self.n_var, size=len(rows))
        leap, kind, fineness = rng.uniform([[-1], [0], [-2]], [[1], [1], [0]], (3, count))
        jump = np.copysign(1 - np.abs(leap) ** (1 / (MUTATION_INDEX + 1)), leap)
        jump *= 10 ** (fineness * (kind > 1 - FINE_SHARE))
        jump = np.where(kind < LEAPING_SHARE, leap, jump)
        Z[rows, variable] += jump * np.maximum(np.abs(Z[rows, variable]), 1)
        return self.snap(Z)

"""The variables, scaled to a unit box."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymoo_psl.arrays import Array, Floats, Indices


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

    def to_unit(self, X: Floats) -> Floats:
        return np.clip((X[:, self.free] - self.origin) / self.width, self.lower, self.upper)

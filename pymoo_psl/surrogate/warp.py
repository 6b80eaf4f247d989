"""Monotone maps of an output and of the variables, under which the output is easier to model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymoo_psl.arrays import Floats


@dataclass(frozen=True)
class Warp:
    """``asinh((y - centre) / width)``: straight near the centre, and a logarithm beyond."""

    centre: float
    width: float

    def __call__(self, y: Floats) -> Floats:
        return np.arcsinh((y - self.centre) / self.width)

    def inverse(self, t: Floats) -> Floats:
        return self.centre + self.width * np.sinh(t.clip(-250, 250))

    def stretch(self, t: Floats) -> Floats:
        """The derivative of `inverse`."""
        return self.width * np.cosh(t.clip(-250, 250))

    def by_width(self, y: Floats) -> Floats:
        """The derivative by the logarithm of `width`."""
        return -(y - self.centre) / np.hypot(y - self.centre, self.width)


@dataclass(frozen=True, eq=False)
class Bends:
    """Maps each unit variable onto itself, ``exp(bend)`` times as steeply at 0 as at 1.

    That is the logarithm of a raw variable whose bounds have this ratio. Beyond 0 and 1, rows keep
    their distances.
    """

    bends: Floats

    @cached_property
    def _safe(self) -> Floats:
        return np.where(np.abs(self.bends) < 1e-5, 1e-5, self.bends)

    def __call__(self, Z: Floats) -> Floats:
        inside = np.minimum(np.maximum(Z, 0), 1)
        return np.log1p(np.expm1(self._safe) * inside) / self._safe + (Z - inside)

    def slopes(self, Z: Floats) -> Floats:
        inside, growth = np.minimum(np.maximum(Z, 0), 1), np.expm1(self._safe)
        return np.where(inside == Z, growth / self._safe / (1 + growth * inside), 1)

    def by_bends(self, Z: Floats) -> Floats:
        inside, growth = np.minimum(np.maximum(Z, 0), 1), np.expm1(self._safe)
        return ((1 + growth) * inside / (1 + growth * inside) - self(inside)) / self._safe

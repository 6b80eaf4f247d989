"""The weighted sum."""

from collections.abc import Callable
from dataclasses import dataclass

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.scalarizations._base import Scalarization


@dataclass(frozen=True)
class Linear(Scalarization):
    """``sum_i w_i * f_i``. It reaches only the convex parts of a front."""

    def __call__(self, F: Array, weights: Array) -> Array:
        return (weights * F).sum(-1)

    def level(self, F: Floats, weights: Floats) -> Floats:
        return self(F, weights)

    def planes(
        self, F: Floats, weights: Floats, reach: Floats, gram: Callable[[], Floats]
    ) -> tuple[Floats, Floats]:
        return self(F, weights)[:, None], weights[:, None]

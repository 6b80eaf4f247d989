"""The weighted maximum of the objectives, hard and smooth."""

from dataclasses import dataclass

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.scalarizations._base import (
    LEAST_WEIGHT,
    RayScalarization,
    Scalarization,
    check_positive,
)


@dataclass(frozen=True)
class Tchebycheff(RayScalarization):
    """``max_i w_i * f_i``, measured from the ideal point."""

    def __call__(self, F: Array, weights: Array) -> Array:
        return self.terms(F, weights).amax(-1)

    def aim(self, F: Floats) -> Floats:
        weights = 1 / F.clip(LEAST_WEIGHT)
        return weights / weights.sum(1, keepdims=True)

    def slopes(self, weights: Array) -> Array:
        return weights


@dataclass(frozen=True)
class SmoothTchebycheff(Scalarization):
    """``smoothing * log(sum_i exp(w_i * f_i / smoothing))``.

    It exceeds the hard maximum by at most ``smoothing * log(m)``, and turns into the weighted sum
    as `smoothing` grows. Lin et al., "Smooth Tchebycheff Scalarization for Multi-Objective
    Optimization" (ICML 2024).
    """

    smoothing: float = 0.01

    def __post_init__(self) -> None:
        check_positive("smoothing", self.smoothing)

    def __call__(self, F: Array, weights: Array) -> Array:
        return self.smoothing * (weights * F / self.smoothing).logsumexp(-1)

"""The two losses of Zhang et al., "Hypervolume Maximization: A Geometric View of Pareto Set
Learning" (NeurIPS 2023). Their mean over directions on the unit sphere measures hypervolume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.scalarizations._base import RayScalarization, check_positive, on_unit_sphere


@dataclass(frozen=True)
class HV1(RayScalarization):
    """``-rho**m`` with ``rho = min_i (r_i - f_i) / w_i``, or ``-rho`` where that is negative.

    ``rho`` is the distance from the reference point ``r`` to the solution's corner along ``w``.
    The reference lies `offset` ranges beyond the nadir point, unless `reference` gives it in the
    problem's own units.
    """

    offset: float = 0.6
    reference: Sequence[float] | None = None
    on_sphere = True

    def __post_init__(self) -> None:
        if not 0 <= self.offset < np.inf:
            raise ValueError(
                f"`offset` is {self.offset!r}, which puts the reference point on the wrong side "
                "of the front. Pass zero or more."
            )

    def __call__(self, F: Array, weights: Array) -> Array:
        rho = -self.terms(F, weights).amax(-1)
        return -(rho.clip(0) ** F.shape[-1]) - rho.clip(None, 0)

    def in_units(self, ideal: Floats, scale: Floats) -> "HV1":
        if self.reference is None:
            return self
        return replace(self, reference=tuple((np.asarray(self.reference) - ideal) / scale))

    def check(self, n_obj: int, best: Floats | None = None) -> None:
        if self.reference is None:
            return
        reference = np.asarray(self.reference, dtype=float)
        if reference.shape != (n_obj,) or not np.isfinite(reference).all():
            raise ValueError(
                f"The reference point is {reference.tolist()}, but the problem has {n_obj} "
                f"objectives. Pass {n_obj} finite values."
            )
        if best is not None and (reference <= best).any():
            raise ValueError(
                f"The reference point {reference.tolist()} is on the wrong side of the front, "
                f"whose best values are {best.tolist()}. Pass values above the worst that matter."
            )

    def _beyond_reference(self, F: Array) -> Array:
        if self.reference is None:
            return F - (1 + self.offset)
        return F - getattr(F, "new_tensor", np.asarray)(self.reference)

    def directions(self, weights: Floats) -> Floats:
        """Rays through the front and a fifth beyond it. Most others would only find its edges."""
        return self.aim(1.2 * (1 - weights / weights.max(1, keepdims=True)))

    def aim(self, F: Floats) -> Floats:
        beyond = self._beyond_reference(F)
        return on_unit_sphere(np.where((beyond > 0).all(1, keepdims=True), beyond, -beyond))

    def slopes(self, weights: Array) -> Array:
        return 1 / weights

    def terms(self, F: Array, weights: Array) -> Array:
        return super().terms(self._beyond_reference(F), weights)


@dataclass(frozen=True)
class HV2(RayScalarization):
    """``max_i (f_i / w_i) ** m``: the volume between the ideal point and the front.

    Its gradient grows without limit near the axes, so steps are limited to the norm `clip`.
    """

    clip: float | None = 4.0
    on_sphere = True

    def __post_init__(self) -> None:
        check_positive("clip", self.clip)

    def __call__(self, F: Array, weights: Array) -> Array:
        return self.terms(F, weights).amax(-1).clip(0) ** F.shape[-1]

    def directions(self, weights: Floats) -> Floats:
        return self.aim(1 / weights)

    def aim(self, F: Floats) -> Floats:
        return on_unit_sphere(F)

    def slopes(self, weights: Array) -> Array:
        return 1 / weights

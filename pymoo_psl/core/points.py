"""Rows of variables with their outputs."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.tuning import CLEAR_LEAD, MOST_REMEMBERED, POPULATION
from pymoo_psl.model.spread import hashes


@dataclass(frozen=True, eq=False)
class Points:
    """Rows of unit variables `Z` with their outputs `Y`."""

    Z: Floats
    Y: Floats
    n_obj: int

    @classmethod
    def none(cls, domain: Domain) -> "Points":
        return cls(np.empty((0, domain.n_var)), np.empty((0, domain.n_out)), domain.n_obj)

    def __len__(self) -> int:
        return len(self.Z)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Points":
        if isinstance(rows, slice):
            return Points(self.Z[rows], self.Y[rows], self.n_obj)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows  # `take` is quicker
        return Points(self.Z.take(rows, axis=0), self.Y.take(rows, axis=0), self.n_obj)

    def joined(self, *others: "Points") -> "Points":
        parts = (self, *others)
        Z, Y = np.concatenate([p.Z for p in parts]), np.concatenate([p.Y for p in parts])
        return Points(Z, Y, self.n_obj)

    @property
    def F(self) -> Floats:
        return self.Y[:, : self.n_obj]

    @property
    def C(self) -> Floats:
        return self.Y[:, self.n_obj :]

    @property
    def evaluated(self) -> Mask:
        return ~np.isnan(self.Y[:, 0])

    @property
    def failed(self) -> Mask:
        """A row that is neither this nor `evaluated` has only its constraints."""
        return np.isnan(self.Y[:, -1])

    @property
    def feasible(self) -> Mask:
        return np.asarray((self.C <= 0).all(1)) if self.C.shape[1] else self.evaluated


@dataclass(eq=False)
class Tangents:
    """Rows of unit variables `Z`, their outputs `V`, and the Jacobians `J`."""

    Z: Floats
    V: Floats
    J: Floats

    @classmethod
    def at(cls, Z: Floats, n_out: int) -> "Tangents":
        """With all values and slopes zero."""
        return cls(Z.copy(), np.zeros((len(Z), n_out)), np.zeros((len(Z), n_out, Z.shape[1])))

    def __getitem__(self, rows: Indices | Mask) -> "Tangents":
        return Tangents(self.Z[rows], self.V[rows], self.J[rows])

    def __setitem__(self, rows: Indices, other: "Tangents") -> None:
        self.Z[rows], self.V[rows], self.J[rows] = other.Z, other.V, other.J

    @property
    def convex_share(self) -> float:
        """How often a recent tangent passes below another row, in the least convex output."""
        Z, V, J = (part[-POPULATION:] for part in (self.Z, self.V, self.J))
        rise = np.einsum("ion,ijn->ijo", J, Z - Z[:, None])
        below = V[:, None] + rise - CLEAR_LEAD * np.abs(rise) <= V
        return float(below.mean((0, 1)).min()) if len(Z) else 0.0

    def joined(self, other: "Tangents") -> "Tangents":
        """With those of `other` that are known in full, and without the oldest if too many."""
        other = other[np.flatnonzero(np.isfinite(other.J.sum((1, 2)) + other.V[:, 0]))]
        pairs = (self.Z, other.Z), (self.V, other.V), (self.J, other.J)
        return Tangents(*(np.concatenate(pair)[-MOST_REMEMBERED:] for pair in pairs))


def among(points: Points, others: Points) -> Mask:
    """Which points have exactly the objectives of one of the others."""
    ours, theirs = hashes(points.F), hashes(others.F)
    if len(ours) < len(theirs):  # sort the shorter
        theirs = theirs[_is_in(theirs, ours)]
    return _is_in(ours, theirs)


def _is_in(keys: Indices, others: Indices) -> Mask:
    if not len(others):
        return np.zeros(len(keys), dtype=bool)
    others = np.sort(others)
    return others.take(others.searchsorted(keys), mode="clip") == keys

"""Rows of solutions in the package's own terms: raw variables and minimised objectives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.evaluation.outputs import violation
from pymoo_psl.evaluation.rows import Rows, joined

# Where a row's values are from, from the most direct to the least: evaluated by this query,
# evaluated earlier, and estimated by a model.
SOURCES = PROBLEM, TABLE, MODEL = "problem", "table", "model"
NUMBERS = ("X", "F", "G", "H", "F_error")


@dataclass(frozen=True, eq=False)
class Table:
    X: Floats
    F: Floats
    G: Floats
    H: Floats
    #: The standard error of `F`; zero where that is exact.
    F_error: Floats
    sources: np.ndarray
    extras: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        X: Floats,
        outputs: Iterable[Floats],
        source: str | np.ndarray,
        F_error: Floats | None = None,
        extras: Mapping[str, np.ndarray] | None = None,
    ) -> "Table":
        """From F, G and H, and one source for all rows or one for each."""
        F, G, H = outputs
        F_error = np.zeros_like(F) if F_error is None else F_error
        return cls(X, F, G, H, F_error, np.full(len(F), source, dtype="U7"), dict(extras or {}))

    def __len__(self) -> int:
        return len(self.F)

    def __getitem__(self, rows: Indices | Mask | slice) -> "Table":
        X, F, G, H, F_error = (getattr(self, name)[rows] for name in NUMBERS)
        extras = {name: column[rows] for name, column in self.extras.items()}
        return Table(X, F, G, H, F_error, self.sources[rows], extras)

    def joined(self, *others: "Table") -> "Table":
        parts = [part for part in (self, *others) if len(part)] or [self]
        if len(parts) == 1:
            return parts[0]
        X, F, G, H, F_error, sources = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in (*NUMBERS, "sources")
        )
        extras = joined([Rows(part.F, part.F, part.extras) for part in parts]).extras
        return Table(X, F, G, H, F_error, sources, extras)

    @property
    def predicted(self) -> Mask:
        return np.asarray(self.sources == MODEL)

    @property
    def feasible(self) -> Mask:
        return ~np.isnan(self.F).any(1) & (violation(self.G, self.H) <= 0)

    def front(self) -> "Table":
        """The rows that no other dominates; of equal ones, the first."""
        return self[non_dominated(self.F)]

    def as_stored(self) -> "Table":
        return replace(self, sources=np.where(self.predicted, MODEL, TABLE))

    def extra(self, name: str) -> np.ndarray:
        """One extra output, which is NaN if no row has it."""
        return self.extras.get(name, np.full(len(self), np.nan))


def flat_extras(extras: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One column of a table for each extra output, or for each of its numbers: ``name[i]``."""
    flat = {}
    for name, cells in extras.items():
        if cells.ndim == 1:
            flat[name] = cells
        else:
            numbers = cells.reshape(len(cells), np.prod(cells.shape[1:]))
            flat |= {f"{name}[{i}]": column for i, column in enumerate(numbers.T)}
    return flat

"""Evaluated rows, as the problem gave them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymoo_psl.arrays import Array, Floats
from pymoo_psl.core.exchange import Pullback

# Keys of `out`, or of an individual, that are no extra output.
PYMOO_KEYS = frozenset(
    ("X", "F", "G", "H", "CV", "dF", "dG", "dH", "ddF", "ddG", "ddH")
) | frozenset(("n_gen", "n_iter", "rank", "crowding", "config"))


@dataclass(frozen=True, eq=False)
class Rows:
    """Raw variables `X`, and `values`: F, G and H side by side, in the problem's own signs."""

    X: Array
    values: Floats
    #: The other keys of `out`: per row a float, or else any object.
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    #: (k, n_values, n_var), from an exact route.
    jacobian: Floats | None = None
    #: In its place, if `X` is a tensor of unit variables.
    pullback: Pullback | None = None

    @classmethod
    def blank(cls, X: Floats, n_values: int) -> "Rows":
        return cls(X, np.full((len(X), n_values), np.nan))

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> "Rows":
        extras = {name: column[rows] for name, column in self.extras.items()}
        jacobian = None if self.jacobian is None else self.jacobian[rows]
        return Rows(self.X[rows], self.values[rows], extras, jacobian)


def joined(parts: Sequence[Rows]) -> Rows:
    """One after the other. What only some of them have is missing in the others."""
    if len(parts) == 1:
        return parts[0]
    X, values = np.concatenate([p.X for p in parts]), np.concatenate([p.values for p in parts])
    names = dict.fromkeys(name for part in parts for name in part.extras)
    extras = {name: _joined([p.extras.get(name) for p in parts], parts) for name in names}
    jacobians = [part.jacobian for part in parts]
    exact = any(jacobian is not None for jacobian in jacobians)
    return Rows(X, values, extras, _joined(jacobians, parts) if exact else None)


def _joined(columns: list[np.ndarray | None], parts: Sequence[Rows]) -> np.ndarray:
    given = [column for column in columns if column is not None]
    alike = len({column.shape[1:] for column in given}) == 1
    if not alike or any(column.dtype == object for column in given):
        pairs = zip(columns, parts, strict=True)
        return as_column([cell for c, p in pairs for cell in ([None] * len(p) if c is None else c)])
    shape = given[0].shape[1:]
    pairs = zip(columns, parts, strict=True)
    return np.concatenate([np.full((len(p), *shape), np.nan) if c is None else c for c, p in pairs])


def as_column(cells: Any) -> np.ndarray:
    """Floats if every cell is a number, None or an array of one shape, and otherwise objects."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        column = cells.astype(float, copy=False)
        return column[:, 0] if column.shape[1:] == (1,) else column
    cells = cells.tolist() if isinstance(cells, np.ndarray) and cells.dtype != object else cells
    try:
        numbers = np.array([np.nan if cell is None else cell for cell in cells])
        if numbers.dtype.kind in "biuf":
            return as_column(numbers)
    except ValueError:  # arrays of several shapes
        pass
    return np.fromiter(cells, dtype=object, count=len(cells))


def extras_of(out: Mapping[Any, Any], k: int) -> dict[str, np.ndarray]:
    """Those other keys of `out` that hold something for each of `k` rows."""
    return {
        name: as_column(cells)
        for name, cells in out.items()
        if isinstance(name, str) and name not in PYMOO_KEYS and not name.startswith("__")
        if (isinstance(cells, list) or np.ndim(cells)) and len(cells) == k
    }


def same_values(new: Floats, old: Floats, usual: Floats) -> bool:
    """But for the digits that a spreadsheet drops, in outputs of the size of the `usual` ones."""
    size = np.median(np.abs(usual[np.isfinite(usual).all(1)]), axis=0)
    return bool((np.abs(new - old) <= 1e-6 * (np.abs(old) + size)).all())

"""A large model's parameters for every trade-off: one shared base, and low-rank differences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Array, Floats, Indices

# The most parameters, over all rows, that are built at once.
MOST_NUMBERS = 1_000_000_000
# Rows of more parameters than this are built only when they are read.
MOST_EAGER = 1_000_000


def mixed(base: Array, left: Array, right: Array, mix: Array) -> Array:
    """``base + sum_j mix[j] * left[:, j] @ right[j]``, for NumPy arrays or torch tensors.

    Shapes: `base` (size,), `left` (rows, m, rank), `right` (m, rank, columns), `mix` (m,). The
    product may have a few more entries than `base`, which are dropped.
    """
    values = (left * mix[:, None]).reshape(len(left), -1) @ right.reshape(-1, right.shape[-1])
    values = values.reshape(-1)
    if len(values) > len(base):
        values = values[: len(base)]
    values += base
    return values


@dataclass(frozen=True, eq=False)
class Expansion:
    """Turns a row of mixing shares, one per objective, into all the parameters."""

    #: Per tensor: its size, and the rows, columns and rank of its differences.
    shapes: Indices
    #: The tensors' arguments of `mixed`, each flattened and joined.
    base: Floats
    left: Floats
    right: Floats

    @property
    def n_var(self) -> int:
        return len(self.base)

    def tensors(self, n_obj: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Each tensor's base, left and right factor, as views."""
        parts = (
            np.split(values, np.cumsum(sizes)[:-1])
            for values, sizes in zip(self._parts, self._sizes(n_obj), strict=True)
        )
        for (_, rows, columns, rank), base, left, right in zip(self.shapes, *parts, strict=True):
            yield base, left.reshape(rows, n_obj, rank), right.reshape(n_obj, rank, columns)

    def __call__(self, mixes: Floats) -> Floats:
        """(m,) -> (n_var,), or (k, m) -> (k, n_var), in the precision of the training."""
        rows = np.atleast_2d(mixes).astype(self.base.dtype)
        if len(rows) > max(1, MOST_NUMBERS // self.n_var):
            raise ValueError(
                f"{len(rows):,} solutions of {self.n_var:,} parameters are past the limit of "
                f"{MOST_NUMBERS:,} numbers. Take them one at a time."
            )
        X, start = np.empty((len(rows), self.n_var), self.base.dtype), 0
        for base, left, right in self.tensors(rows.shape[1]):
            for x, mix in zip(X, rows, strict=True):
                x[start : start + len(base)] = mixed(base, left, right, mix)
            start += len(base)
        return X.reshape(*mixes.shape[:-1], self.n_var)

    def rows(self, mixes: Floats) -> "Floats | Expanded":
        return self(mixes) if self.n_var <= MOST_EAGER else Expanded(self, mixes)

    def arrays(self) -> dict[str, np.ndarray]:
        """What a saved set holds of this."""
        return {f"expansion_{name}": values for name, values in vars(self).items()}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray], n_obj: int) -> "Expansion | None":
        """The checked expansion among a file's arrays, if there is one."""
        if "expansion_shapes" not in arrays:
            return None
        found = cls(*(arrays[f"expansion_{name}"] for name in ("shapes", "base", "left", "right")))
        size, rows, columns, _ = found.shapes.T
        fits = found.shapes.dtype.kind == "i" and (size <= rows * columns).all()
        for values, sizes in zip(found._parts, found._sizes(n_obj), strict=True):
            fits = fits and values.shape == (sizes.sum(),) and np.isfinite(values).all()
        if not fits or (found.shapes < 1).any():
            raise ValueError("its shared parameters and their differences do not fit together")
        return found

    @property
    def _parts(self) -> tuple[Floats, Floats, Floats]:
        return self.base, self.left, self.right

    def _sizes(self, n_obj: int) -> tuple[Indices, Indices, Indices]:
        size, rows, columns, rank = self.shapes.T
        return size, rows * n_obj * rank, n_obj * rank * columns


@dataclass(frozen=True, eq=False, repr=False)
class Expanded:
    """Rows of parameters that are built when read: by index, in a loop, or by `np.asarray`."""

    expansion: Expansion
    mixes: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.mixes.shape[:-1], self.expansion.n_var

    @property
    def ndim(self) -> int:
        return self.mixes.ndim

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Floats:
        if self.ndim == 1:
            return self.expansion(self.mixes)[key]
        rows, *columns = key if isinstance(key, tuple) else (key,)
        return self.expansion(self.mixes[rows])[(..., *columns)]

    def __iter__(self) -> Iterator[ArrayLike]:
        return iter(np.asarray(self)) if self.ndim == 1 else map(self.expansion, self.mixes)

    def each(self) -> list["Expanded"]:
        """The rows, none of them built."""
        return [Expanded(self.expansion, mix) for mix in self.mixes]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.expansion(self.mixes), dtype)

    def __repr__(self) -> str:
        return f"<parameters of shape {self.shape}, built when read>"

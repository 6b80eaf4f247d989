"""A large model's parameters for every trade-off: one shared base, and low-rank differences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pymoo_psl.arrays import Array, Floats, Indices

# The most parameters, over all rows, that are built at once.
MOST_NUMBERS = 1_000_000_000
# Rows of more parameters than this are built only when they are read.
MOST_EAGER = 1_000_000


class Terms(NamedTuple):
    """One tensor of the model for every mix of m objectives, as NumPy arrays or torch tensors.

    Each trade-off goes its own share of the way that all have `moved` from the `start`, since some
    objectives are best served by staying there, and adds a low-rank difference.
    """

    start: Array  # (size,)
    moved: Array  # (size,)
    shares: Array  # (m,)
    left: Array  # (rows, m, rank)
    right: Array  # (m, rank, columns); rows * columns may be a little more than the size

    def at(self, mix: Array) -> tuple[Array, Array, Array]:
        """The number and the two matrices of ``start + share * moved + left @ right``.

        The differences count from the even mix. Otherwise they would spend their steps on what all
        the trade-offs share.
        """
        left = (self.left * (mix - mix.mean())[:, None]).reshape(len(self.left), -1)
        return mix @ self.shares, left, self.right.reshape(left.shape[1], -1)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Turns a row of mixing shares, one per objective, into all the parameters."""

    #: Per tensor: its size, and the rows, columns and rank of its differences.
    shapes: Indices
    #: Each term of all the tensors, flattened and joined.
    joined: Terms

    @property
    def n_var(self) -> int:
        return len(self.joined.start)

    def tensors(self) -> Iterator[Terms]:
        """Each tensor's terms, as views."""
        m = len(self.joined.shares) // len(self.shapes)
        parts = map(np.split, self.joined, np.cumsum(self._sizes(m), axis=1)[:, :-1])
        for (_, rows, columns, rank), *flat, left, right in zip(self.shapes, *parts, strict=True):
            yield Terms._make([*flat, left.reshape(rows, m, rank), right.reshape(m, rank, columns)])

    def __call__(self, mixes: Floats) -> Floats:
        """(m,) -> (n_var,), or (k, m) -> (k, n_var), in the precision of the training."""
        rows = np.atleast_2d(mixes).astype(self.joined.start.dtype)
        if len(rows) > max(1, MOST_NUMBERS // self.n_var):
            raise ValueError(
                f"{len(rows):,} solutions of {self.n_var:,} parameters are past the limit of "
                f"{MOST_NUMBERS:,} numbers. Take them one at a time."
            )
        X = np.empty((len(rows), self.n_var), rows.dtype)
        places = np.split(X, np.cumsum(self.shapes[:-1, 0]), axis=1)
        for terms, place in zip(self.tensors(), places, strict=True):
            for x, mix in zip(place, rows, strict=True):
                share, left, right = terms.at(mix)
                x[:] = (left @ right).ravel()[: len(x)]
                x += terms.start + share * terms.moved
        return X.reshape(*mixes.shape[:-1], self.n_var)

    def rows(self, mixes: Floats) -> "Floats | Expanded":
        return self(mixes) if self.n_var <= MOST_EAGER else Expanded(self, mixes)

    def arrays(self) -> dict[str, np.ndarray]:
        """What a saved set holds of this."""
        named = {"shapes": self.shapes, **self.joined._asdict()}
        return {f"expansion_{name}": values for name, values in named.items()}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray], n_obj: int) -> "Expansion | None":
        """The checked expansion among a file's arrays, if there is one."""
        if "expansion_shapes" not in arrays:
            return None
        joined = Terms._make(arrays[f"expansion_{name}"] for name in Terms._fields)
        found = cls(arrays["expansion_shapes"], joined)
        size, rows, columns, _ = found.shapes.T
        fits = found.shapes.dtype.kind == "i" and (size <= rows * columns).all()
        for values, sizes in zip(joined, found._sizes(n_obj), strict=True):
            fits = fits and values.shape == (sizes.sum(),) and np.isfinite(values).all()
        if not fits or (found.shapes < 1).any():
            raise ValueError("its shared parameters and their differences do not fit together")
        return found

    def _sizes(self, m: int) -> Indices:
        """Of each term (5,) of each tensor."""
        size, rows, columns, rank = self.shapes.T
        return np.array([size, size, np.full_like(size, m), rows * m * rank, m * rank * columns])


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

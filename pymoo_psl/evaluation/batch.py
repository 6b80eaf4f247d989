"""Rows that wait for their values, which may come in any order and in any number of parts."""

from dataclasses import dataclass, field
from math import inf

import numpy as np

from pymoo_psl.arrays import Array, Indices, Mask
from pymoo_psl.evaluation.rows import Rows, joined


@dataclass(eq=False)
class Batch:
    X: Array
    #: The exact route that is to give gradients too, if any.
    route: str | None = None
    #: Whether rows are evaluated again even if their values are known.
    repeat: bool = False
    #: Whether the route is on trial, so that it may turn out not to work.
    trial: bool = False
    #: The rows from this one on are difference probes.
    n_solutions: float = inf
    #: The batch that the caller still holds rows of, if these only keep idle workers busy.
    spare_for: "Batch | None" = None

    #: `X` before any repair.
    asked: Array = field(init=False)
    #: The rows that have not been sent anywhere yet, in order.
    open: Indices = field(init=False)
    n_needed: int = field(init=False)
    n_filled: int = field(default=0, init=False)
    #: Per row, the one that stands for it, if some are equal.
    originals: Indices | None = field(default=None, init=False)
    #: The rows that were answered from memory.
    recalled: Indices | None = field(default=None, init=False)
    #: Whether rows that were given out after its last have come back before it is complete.
    overtaken: bool = field(default=False, init=False)
    _parts: list[tuple[Indices, Rows]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.asked, self.open = self.X, np.arange(len(self.X))
        self.n_needed = len(self.X)

    @property
    def complete(self) -> bool:
        return self.n_filled == self.n_needed

    def merge_equals(self, originals: Indices) -> None:
        self.originals, self.open = originals, np.unique(originals)
        self.n_needed = len(self.open)

    def send(self, rows: Indices) -> None:
        """These of the open rows, in order, are no longer open."""
        leading = not len(rows) or rows[-1] == self.open[len(rows) - 1]
        self.open = self.open[len(rows) :] if leading else np.setdiff1d(self.open, rows, True)

    def fill(self, indices: Indices, rows: Rows) -> None:
        if len(indices):
            self._parts.append((indices, rows))
            self.n_filled += len(indices)

    @property
    def newest(self) -> Rows:
        return self._parts[-1][1]

    def new_rows(self) -> Rows | None:
        """Those that have values and were not known before, in no order."""
        parts = [rows for indices, rows in self._parts if indices is not self.recalled]
        return joined(parts) if parts else None

    def gathered(self, n_values: int) -> tuple[Rows, Mask | None, Mask | None]:
        """All rows in order, which of them are pending, and which are new. None means the usual."""
        k = len(self.X)
        if len(self._parts) == 1 and self.n_filled == k and self.recalled is None:
            indices, rows = self._parts[0]
            if (indices[1:] > indices[:-1]).all():
                return rows, None, None
        place = np.full(k, -1)
        if self._parts:
            place[np.concatenate([indices for indices, _ in self._parts])] = range(self.n_filled)
        new = place >= 0
        if self.recalled is not None:
            new[self.recalled] = False
        place = place if self.originals is None else place[self.originals]
        pending = place < 0
        place[pending] = self.n_filled + np.arange(pending.sum())
        rows = joined([*(rows for _, rows in self._parts), Rows.blank(self.X[pending], n_values)])
        return rows[place], pending if pending.any() else None, new

"""Evaluated rows, found again by their variables."""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha1
from itertools import groupby

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.rows import Rows, joined
from pymoo_psl.evaluation.tables.layout import plain

# In box widths: what the way to unit variables and back may change, but less than any probe.
SAME_ROW = 1e-10
# Of a row with more variables than this only a digest is kept, unless it came back changed.
LONG_ROW = 100
# Extra outputs of more bytes per row than the first are bulky, and may take the second in all.
BULKY_BYTES, MOST_BULKY_BYTES = 256, 50_000_000


def keys_of(X: Floats) -> list[bytes]:
    X = np.ascontiguousarray(X + 0.0)  # minus zero becomes zero
    if X.shape[1] > LONG_ROW:
        return [sha1(row, usedforsecurity=False).digest() for row in X]
    return X.view(f"V{X.shape[1] * X.itemsize}").ravel().tolist()


def _bytes(column: np.ndarray) -> int:
    return sum(map(sys.getsizeof, column)) if column.dtype == object else column.nbytes


class Memory:
    """Training keeps only unit variables and stacked outputs. This keeps the rest of a row."""

    def __init__(self) -> None:
        self.chunks: list[Rows] = []
        self.starts = [0]
        self.places: dict[bytes, int] = {}
        self.foreign: set[int] = set()
        self.extra_names: dict[str, None] = {}
        #: The chunks with bulky extra outputs, oldest first, with the bytes of each of those.
        self.bulky: dict[int, dict[str, int]] = {}
        self.room = MOST_BULKY_BYTES

    def __len__(self) -> int:
        return self.starts[-1]

    def add(
        self,
        rows: Rows,
        round_trip: Floats | None = None,
        asked: Sequence[Floats] = (),
        foreign: bool = False,
    ) -> None:
        """The rows are also found by what a `round_trip` through unit variables makes of them, and
        by what was `asked` for, unless that is another row. Among the further columns of `foreign`
        rows, only those count that the problem gives as extra outputs too."""
        if foreign:
            self.foreign.add(len(self.chunks))
        else:
            self.extra_names.update(dict.fromkeys(rows.extras))
        places = range(len(self), len(self) + len(rows))
        for X in asked:
            for key, place in zip(keys_of(X), places, strict=True):
                self.places.setdefault(key, place)
        for X in (rows.X,) if round_trip is None else (round_trip, rows.X):
            self.places.update(zip(keys_of(X), places, strict=True))
        sizes = {name: _bytes(column) for name, column in rows.extras.items()}
        if sizes := {name: size for name, size in sizes.items() if size > BULKY_BYTES * len(rows)}:
            self.bulky[len(self.chunks)] = sizes
            self.room -= sum(sizes.values())
        digested = round_trip is None and rows.X.shape[1] > LONG_ROW
        X = np.empty((len(rows), 0)) if digested else rows.X
        self.chunks.append(Rows(X, rows.values, rows.extras))
        self.starts.append(places.stop)

    def make_room(self, wanted: Floats) -> None:
        """Forget the bulky outputs of the older half of the rows, but for those `wanted`."""
        older, places = list(self.bulky)[: (len(self.bulky) + 1) // 2], self._places_of(wanted)
        at_risk = (places >= 0) & (places < self.starts[older[-1] + 1])
        saved = self._at(places[at_risk], wanted[at_risk]) if at_risk.any() else None
        for i in older:
            rows, sizes = self.chunks[i], self.bulky.pop(i)
            light = {name: column for name, column in rows.extras.items() if name not in sizes}
            self.chunks[i] = Rows(rows.X, rows.values, light)
            self.room += sum(sizes.values())
        if saved is not None:
            self.add(saved, wanted[at_risk])
        self.room = max(self.room, MOST_BULKY_BYTES // 2)  # the wanted ones may take more

    def recall(self, batch: Batch) -> None:
        """Fill in the rows that are known, and let one row stand for those that equal it."""
        keys, first = keys_of(batch.X), dict[bytes, int]()
        originals = np.array([first.setdefault(key, i) for i, key in enumerate(keys)], dtype=int)
        if len(first) < len(keys):
            batch.merge_equals(originals)
        known = {i: self.places[key] for key, i in first.items() if key in self.places}
        if known and batch.route is None:
            batch.recalled = np.array(list(known))
            batch.send(batch.recalled)
            batch.fill(
                batch.recalled, self._at(np.array(list(known.values())), batch.X[batch.recalled])
            )

    def restored(self, X: Floats, space: Space) -> tuple[Floats, dict[str, np.ndarray]]:
        """The rows `X` exactly as they were evaluated, and their extra outputs, where known."""
        if not len(self) or not len(X):
            return X, {}
        places = self._places_of(X)
        if (missed := places < 0).any() and (self.extra_names or self.foreign):
            places[missed] = self._places_near(X[missed], space)
        found = places >= 0
        blank = Rows.blank(X[~found], self.chunks[0].values.shape[1])
        rows = joined([self._at(places[found], X[found]), blank]) if found.any() else blank
        rows = rows[np.argsort(np.argsort(~found, kind="stable"))]
        return np.clip(rows.X, space.xl, space.xu), rows.extras

    def _places_of(self, X: Floats) -> Indices:
        """-1 for a row that is not known."""
        return np.array([self.places.get(key, -1) for key in keys_of(X)], dtype=int)

    def _places_near(self, X: Floats, space: Space) -> Indices:
        whole = [i for i, chunk in enumerate(self.chunks) if chunk.X.shape[1]]
        known = np.concatenate([X[:0], *(self.chunks[i].X for i in whole)])
        places = np.concatenate([*(np.arange(*self.starts[i : i + 2]) for i in whole), [-1]])
        tree = KDTree(space.to_unit(known, clip=False), balanced_tree=False)
        return places[tree.query(space.to_unit(X), p=np.inf, distance_upper_bound=SAME_ROW)[1]]

    def _chunk(self, i: int) -> Rows:
        rows = self.chunks[i]
        if i not in self.foreign:
            return rows
        given = {plain(name): column for name, column in rows.extras.items()}
        extras = {name: rows.extras.get(name, given.get(plain(name))) for name in self.extra_names}
        return Rows(rows.X, rows.values, {n: c for n, c in extras.items() if c is not None})

    def _at(self, places: Indices, X: Floats) -> Rows:
        """The rows at `places`, which were found by `X`."""
        order, parts = np.argsort(places), []
        for i, group in groupby(order, lambda row: bisect_right(self.starts, places[row]) - 1):
            inside = list(group)
            part = self._chunk(i)[places[inside] - self.starts[i]]
            parts.append(part if part.X.shape[1] else replace(part, X=X[inside]))
        return joined(parts)[np.argsort(order)]

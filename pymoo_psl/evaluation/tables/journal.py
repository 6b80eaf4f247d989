"""A run's journal: what it writes, and what it replays from an earlier run."""

import copy
import os
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.elementwise import RowFunction, Wrap, completed
from pymoo_psl.evaluation.memory import keys_of
from pymoo_psl.evaluation.rows import Rows, as_column
from pymoo_psl.evaluation.simulator import Simulator
from pymoo_psl.evaluation.tables import journal_note
from pymoo_psl.evaluation.tables.journal_file import JournalFile

# The key of `out` by which a worker says that it has written its row.
WRITTEN = "is in the journal"


class Journal:
    """A rerun with the same seed asks for the same rows, and is given them from here one by one."""

    def __init__(self, path: str | os.PathLike[str], simulator: Simulator, seed: Any) -> None:
        path = Path(path).expanduser().resolve()
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"Cannot write the journal {path}. Name a file in a folder that exists."
            )
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"Cannot write the journal {path}: permission denied. Name another.")
        self.file, self.simulator = JournalFile(path, simulator.columns), simulator
        #: How often each row has been counted in this run, as evaluated or as replayed.
        self.counted: Counter[bytes] = Counter()
        self.seed, self.note = seed, {} if self.file.create() else journal_note.note_of(path)
        journal_note.check_names(self.note, self.file)
        self.read()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"outdated": True}

    def claim(self) -> None:
        """Check that the rows are this problem's, and note that they are."""
        journal_note.check_values(self.note, self.file, self.simulator, self.rows, self.asked)
        journal_note.write_note(self.file, self.simulator, self.seed)

    def for_queries(self) -> "Journal":
        """The same file's rows that queries have evaluated, which no budget counts."""
        other = copy.copy(self)  # outdated, like any copy
        other.file, other.counted = replace(self.file, of_queries=True), Counter()
        return other

    def complete(self, batch: Batch, evaluate: Callable[[Indices, Wrap], Rows | None]) -> int:
        """Fill a batch from here as far as that goes, and the rest from `evaluate`, which is
        written down. Gives the count of the first kind."""
        found, known = self.replayed(batch.X)
        batch.fill(np.flatnonzero(found), known)
        if len(indices := np.flatnonzero(~found)):
            self.outdated = True  # in case it raises, with some rows written
            if (rows := evaluate(indices, self.row_by_row(batch.route))) is not None:
                batch.fill(indices, self.write(rows, batch.X[indices]))
            self.outdated = False
        return len(known)

    # Replaying

    def read(self) -> None:
        """Find the rows on disk that this run has not counted."""
        self.rows, self.asked = self.file.read()
        self.waiting: dict[bytes, deque[int]] = {}
        counted = self.counted.copy()
        for place, key in enumerate(keys_of(self.asked)):
            counted[key] -= 1
            if counted[key] < 0:
                self.waiting.setdefault(key, deque()).append(place)
        self._n_waiting, self.outdated = sum(map(len, self.waiting.values())), False

    @property
    def n_waiting(self) -> int:
        if self.outdated:
            self.read()
        return self._n_waiting

    def replayed(self, X: Floats) -> tuple[Mask, Rows]:
        """Which of the rows `X` are waiting here, and those rows."""
        if self.outdated:
            self.read()
        found, places = np.zeros(len(X), dtype=bool), []
        for i, key in enumerate(keys_of(X)):
            if key in self.waiting:
                found[i] = True
                places.append(self.waiting[key].popleft())
                self.counted[key] += 1
                if not self.waiting[key]:
                    del self.waiting[key]
        self._n_waiting -= len(places)
        return found, self.rows[np.array(places, dtype=int)]

    def rest(self) -> tuple[Rows, Floats]:
        """All rows that are still waiting, and how they were asked for."""
        places: Indices = np.sort([place for queue in self.waiting.values() for place in queue])
        self.counted.update({key: len(queue) for key, queue in self.waiting.items()})
        self.waiting, self._n_waiting = {}, 0
        return self.rows[places], self.asked[places]

    # Writing

    def write(self, rows: Rows, asked: Floats) -> Rows:
        """Append those rows that no worker has, and give all back as the problem gave them."""
        extras = dict(rows.extras)
        left = extras.pop(WRITTEN, np.zeros(len(rows))) != 1
        rows = replace(rows, extras=extras)
        if left.any():
            self.file.append(rows[left], asked[left])
        self.counted.update(keys_of(asked))
        return rows

    def row_by_row(self, route: str | None) -> Wrap:
        """Has an elementwise problem write each row where it is evaluated, as soon as it is."""
        light = copy.copy(self.simulator)  # it travels to the workers
        light.repair, light.keywords = None, {}
        return partial(_Writing, light, self.file, route is not None)


@dataclass(frozen=True, eq=False)
class _Writing:
    """pymoo's function of one row, which also appends that row to the journal."""

    simulator: Simulator
    file: JournalFile
    slopes: bool
    function: RowFunction

    def __call__(self, x: Any) -> dict[str, Any]:
        asked = self.simulator.columns.to_raw([x])
        out, written = completed(self.function(x), self.simulator.problem), False
        # The main process writes the row if this one cannot see the file, and names a bad `out`.
        with suppress(OSError, ValueError, KeyError, TypeError):
            if self.file.path.exists():
                self.file.append(self._row(asked, out), asked)
                written = True
        return {**out, WRITTEN: written}

    def _row(self, asked: Floats, out: dict[str, Any]) -> Rows:
        problem = self.simulator.problem
        batch: dict[str, Any] = {k: [v] if k == "X" else as_column([v]) for k, v in out.items()}
        for key, count in zip(routes.KEYS, routes.counts(problem), strict=True):
            if count:
                batch[key] = np.reshape(np.array(out[key], dtype=float), (1, count))
                if batch.pop(f"d{key}", None) is not None and self.slopes:
                    batch[f"d{key}"] = np.reshape(out[f"d{key}"], (1, count, problem.n_var))
        return self.simulator.rows(asked, batch)

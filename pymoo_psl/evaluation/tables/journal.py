"""A run's journal: what it writes, and what it replays from an earlier run."""

import copy
import json
import os
import re
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.elementwise import RowFunction, Wrap, completed
from pymoo_psl.evaluation.memory import keys_of
from pymoo_psl.evaluation.rows import Rows, as_column, same_values
from pymoo_psl.evaluation.simulator import Simulator
from pymoo_psl.evaluation.tables.journal_file import JournalFile
from pymoo_psl.model.columns import listed

# The key of `out` by which a worker says that it has written its row.
WRITTEN = "is in the journal"


def _note_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def _note_of(path: Path) -> dict[str, Any]:
    """Nothing for a journal that was moved without its note."""
    try:
        return dict(json.loads(_note_path(path).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def seed_for(journal: str | os.PathLike[str]) -> int:
    """For a run that was given no seed: that of the journal's last run, or else a new one."""
    path = Path(journal).expanduser().resolve()
    noted = _note_of(path).get("seed") if path.is_file() else None
    return noted if isinstance(noted, int) else int(np.random.default_rng().integers(2**32))


class Journal:
    """A rerun with the same seed asks for the same rows, and is given them from here one by one.

    A note beside the file, in JSON, says which problem and seed the rows are from.
    """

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
        self.seed = int(seed) if isinstance(seed, int | np.integer) else None
        self.note = {} if self.file.create() else _note_of(path)
        self._check_names()
        self.read()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"outdated": True}

    # Whose it is

    @property
    def _identity(self) -> dict[str, Any]:
        simulator = self.simulator
        return {
            "problem": type(simulator.problem).__name__,
            "columns": list(simulator.columns.places),
            "bounds": [simulator.xl.tolist(), simulator.xu.tolist()],
        }

    def _check_names(self) -> None:
        ours, noted = self.simulator.columns.places, self.note.get("columns", [])

        def is_foreign(name: str) -> bool:
            goes_on_counting = re.fullmatch(r"[xf]\d+", name) and f"{name[0]}0" in ours
            return bool(name in noted or goes_on_counting or re.fullmatch(r"[GH]\[\d+\]", name))

        if foreign := list(filter(is_foreign, self.file.other_names())):
            raise ValueError(
                f"{self.file.source} has the column {listed(foreign)}, which this problem lacks, "
                "so it is another problem's. Name another file."
            )

    def claim(self) -> None:
        """Note that the journal is this problem's. If it was another class's, or had other bounds,
        one of its rows is evaluated again first, and must come out the same."""
        simulator, identity, path = self.simulator, self._identity, _note_path(self.file.path)
        if simulator.can_run and any(self.note.get(key, v) != v for key, v in identity.items()):
            usable = np.isfinite(self.rows.values).all(1) & simulator.allows(self.asked).all(1)
            for i in np.flatnonzero(usable)[:1]:
                values = simulator.run(self.asked[[i]]).values
                if not same_values(values, self.rows.values[[i]], self.rows.values):
                    raise ValueError(
                        f"{self.file.source} is that of {self.note.get('problem')}: its row "
                        f"{i + 1} has {self.rows.values[i, :8].tolist()}, where this "
                        f"{identity['problem']} gives {values[0, :8].tolist()}. Name another file, "
                        f"or delete {path.name} if the difference is only noise."
                    )
        with self.file.locked():
            path.write_text(json.dumps(identity | {"seed": self.seed}), encoding="utf-8")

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

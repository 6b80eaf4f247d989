"""The note beside a journal, in JSON, which says from which problem and seed its rows are."""

import hashlib
import inspect
import json
import os
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.evaluation.rows import Rows, same_values
from pymoo_psl.evaluation.simulator import Simulator
from pymoo_psl.evaluation.tables.journal_file import JournalFile
from pymoo_psl.model.columns import listed


def _path(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.json")


def note_of(journal: Path) -> dict[str, Any]:
    """Nothing for a journal that was moved without its note."""
    try:
        return dict(json.loads(_path(journal).read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def write_note(file: JournalFile, simulator: Simulator, seed: Any) -> None:
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    note = _identity(simulator) | {"code": _code(simulator), "seed": seed}
    with file.locked():
        _path(file.path).write_text(json.dumps(note), encoding="utf-8")


def seed_for(journal: str | os.PathLike[str]) -> int:
    """For a run that was given no seed: that of the journal's last run, or else a new one."""
    path = Path(journal).expanduser().resolve()
    noted = note_of(path).get("seed") if path.is_file() else None
    return noted if isinstance(noted, int) else int(np.random.default_rng().integers(2**32))


def check_names(note: dict[str, Any], file: JournalFile) -> None:
    ours, noted = file.columns.places, set(note.get("columns", []))

    def is_foreign(name: str) -> bool:
        goes_on_counting = re.fullmatch(r"[xf]\d+", name) and f"{name[0]}0" in ours
        return bool(name in noted or goes_on_counting or re.fullmatch(r"[GH]\[\d+\]", name))

    if foreign := list(filter(is_foreign, file.other_names())):
        raise ValueError(
            f"{file.source} has the column {listed(foreign)}, which this problem lacks, so it is "
            "another problem's. Name another file."
        )


def check_values(
    note: dict[str, Any], file: JournalFile, simulator: Simulator, rows: Rows, asked: Floats
) -> None:
    """If the rows are from another class, or from other bounds, one of them is evaluated again and
    must come out the same. Changed code is not worth that: it is how a crash gets mended."""
    identity = _identity(simulator)
    usable = np.flatnonzero(np.isfinite(rows.values).all(1) & simulator.allows(asked).all(1))
    if not (simulator.can_run and len(usable)):
        return
    if any(note.get(key, own) != own for key, own in identity.items()):
        first = usable[:1]
        values = simulator.run(asked[first]).values
        if not same_values(values, rows.values[first], rows.values):
            raise ValueError(
                f"{file.source} is that of {note.get('problem')}: its row {first[0] + 1} has "
                f"{rows.values[first[0], :8].tolist()}, where this {identity['problem']} gives "
                f"{values[0, :8].tolist()}. Name another file, or delete {_path(file.path).name} "
                "if the difference is only noise."
            )
    elif len({note.get("code"), _code(simulator)} - {None}) > 1:
        warnings.warn(
            f"{file.source} was written before `_evaluate` was edited, and its {len(rows):,} rows "
            "are used as they are. If the edit changes their values, name another file.",
            stacklevel=2,
        )


def _identity(simulator: Simulator) -> dict[str, Any]:
    """The same in any order of variables, and with any catalogues."""
    columns, ends = simulator.columns, np.column_stack([simulator.xl, simulator.xu]).tolist()
    bounds = {name: ends[i] for i, name in enumerate(columns.variables) if i not in columns.options}
    kind = type(simulator.problem).__name__
    return {"problem": kind, "columns": sorted(columns.places), "bounds": bounds}


def _code(simulator: Simulator) -> str | None:
    """A digest of `_evaluate`, unless it has no source file."""
    try:
        return hashlib.sha256(inspect.getsource(simulator.problem._evaluate).encode()).hexdigest()
    except (OSError, TypeError):
        return None

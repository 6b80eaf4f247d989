"""Rows that the user has evaluated before the run: `evaluated=`, and values in `sampling=`."""

import io
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_psl.evaluation.answers import Answer
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.evaluator import Evaluator
from pymoo_psl.evaluation.populations import rows_of
from pymoo_psl.evaluation.rows import Rows, same_values
from pymoo_psl.evaluation.simulator import Simulator
from pymoo_psl.evaluation.tables.layout import opened
from pymoo_psl.evaluation.tables.reading import TableReader, check_file_size, check_size
from pymoo_psl.model.columns import Columns, label
from pymoo_psl.pareto_set import Solutions
from pymoo_psl.pareto_set.table import MODEL

# In box widths: a repair that moves a known row by less only makes up for its lost digits.
NEGLIGIBLE_REPAIR = 1e-3


def known_rows(evaluated: Any, simulator: Simulator) -> Rows:
    if isinstance(evaluated, str | os.PathLike):
        path = Path(evaluated).expanduser()
        if not path.is_file():
            raise ValueError(f"`evaluated` names {path}, but there is no such file.")
        check_file_size(str(path), path)
        with opened(path) as file:
            return TableReader(file, simulator.columns, str(path)).rows()
    if not (isinstance(evaluated, Population | Solutions) or hasattr(evaluated, "assign")):
        raise ValueError(
            f"`evaluated` is a {type(evaluated).__name__}. Pass the path of a CSV file, a "
            "DataFrame, a Population or Solutions. Rows without values go in `sampling`."
        )
    check_size("`evaluated`", len(evaluated), "rows")
    if isinstance(evaluated, Population):
        if not all(np.size(one.F) for one in evaluated):
            raise ValueError("`evaluated` has rows without F. Pass those as `sampling`.")
        return rows_of(list(filter(_has_values, evaluated)), simulator, "evaluated")
    columns = simulator.columns
    table = evaluated if isinstance(evaluated, Solutions) else _with_labels(evaluated, columns)
    return TableReader(io.StringIO(table.to_csv(), ""), columns, "`evaluated`").rows()


def _with_labels(frame: Any, columns: Columns) -> Any:
    """A DataFrame may hold options that are objects, such as functions."""
    names = [columns.variables[i] for i in np.flatnonzero(columns.unordered)]
    return frame.assign(
        **{name: frame[name].map(label, na_action="ignore") for name in names if name in frame}
    )


def _has_values(one: Individual) -> bool:
    """A model's prediction is none."""
    return np.size(one.F) > 0 and one.data.get("source") != MODEL


def without_unrepaired(rows: Rows, evaluator: Evaluator) -> Rows:
    """A known row that the repair would change must not become an answer."""
    simulator, space = evaluator.simulator, evaluator.space
    if simulator.repair is None:
        return rows
    inside = np.flatnonzero(simulator.allows(rows.X).all(1))
    X = np.clip(rows.X[inside], space.xl, space.xu)
    moves = np.abs(space.to_unit(simulator.repaired(X)) - space.to_unit(X))
    if len(changed := inside[(moves > NEGLIGIBLE_REPAIR * ~space.discrete).any(1)]):
        message = f"`repair` would change {len(changed):,} of the known rows, so they are left out."
        warnings.warn(message, stacklevel=2)
    return rows[np.delete(np.arange(len(rows)), changed)]


class Trust(Answer):
    """Evaluates two rows of a population again. Its values may be another problem's."""

    def __init__(self, rows: Rows, checked: Rows, has_values: np.ndarray) -> None:
        self.rows, self.checked, self.has_values = rows, checked, has_values
        self.earned: bool | None = None

    @classmethod
    def of(cls, sampling: Any, simulator: Simulator) -> "Trust | None":
        """None unless `sampling` has so many rows with values that a check saves evaluations."""
        if not isinstance(sampling, Population):
            return None
        has_values = np.array(list(map(_has_values, sampling)), dtype=bool)
        try:
            rows = rows_of(list(sampling[has_values]), simulator, "sampling")
        except ValueError:  # other outputs, so only its variables are of use
            return None
        usable = rows[np.isfinite(rows.values).all(1) & simulator.allows(rows.X).all(1)]
        if len(usable) <= 2:
            return None
        order = np.argsort(usable.values[:, 0])  # an end may be the same in many problems
        return cls(rows, usable[order[[len(order) // 3, 2 * len(order) // 3]]], has_values)

    def ask(self, evaluator: Evaluator) -> Batch | None:
        return Batch(self.checked.X) if self.earned is None else None

    def tell(self, evaluator: Evaluator, batch: Batch) -> None:
        self.fresh, pending, _ = batch.gathered(evaluator.n_values)
        self.earned = same_values(self.fresh.values, self.checked.values, self.rows.values)
        self.fresh = self.fresh if pending is None else self.fresh[~pending]

"""Answers to queries."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.csv_text import csv_text
from pymoo_psl.pareto_set.names import Key, Names

if TYPE_CHECKING:
    import pandas as pd
    from pymoo.core.population import Population

ARRAYS = ("weights", "X", "F", "G", "H", "feasible")


@dataclass(frozen=True, eq=False, repr=False)
class Solutions:
    """One row per solution; for a single solution, the fields have no row axis.

    `source` is "problem" if the rows were evaluated just now, and "table" if they are among those
    that the run evaluated and stored. ``solutions["cost"]`` gives an objective or a variable by
    name, and ``solutions[3]`` a row.
    """

    weights: Floats
    X: Floats
    F: Floats
    G: Floats
    H: Floats
    feasible: Mask
    source: str
    names: Names

    def __len__(self) -> int:
        return len(np.atleast_2d(self.F))

    def __getitem__(self, key: Key | slice | np.ndarray) -> Any:
        if isinstance(key, str):
            column, n_obj = self.names.column(key), self.F.shape[-1]
            return self.F.T[column] if column < n_obj else self.X.T[column - n_obj]
        return replace(self, **{name: getattr(self._rows, name)[key] for name in ARRAYS})

    @property
    def _rows(self) -> "Solutions":
        if self.F.ndim == 2:
            return self
        rows: dict[str, Any] = {name: np.asarray(getattr(self, name))[None] for name in ARRAYS}
        return replace(self, **rows)

    def columns(self) -> tuple[list[str], Floats]:
        """Names, and a row per solution: objectives, variables, G, H and then weights."""
        rows, names = self._rows, self.names
        header = [
            *names.objectives,
            *names.variables,
            *(f"{key}[{i}]" for key in "GH" for i in range(getattr(rows, key).shape[1])),
            *(f"weight[{name}]" for name in names.objectives),
        ]
        return header, np.hstack([rows.F, rows.X, rows.G, rows.H, rows.weights])

    def to_population(self) -> "Population":
        """An evaluated pymoo population, to plot, decide on, or start another run from."""
        rows = self._rows
        return evaluated_population(rows.X, rows.F, rows.G, rows.H)

    def to_dataframe(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("DataFrames need pandas: install the extra `pandas`.") from error
        header, values = self.columns()
        return pd.DataFrame(values, columns=header)

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The solutions as CSV text, which is also written to `path` if that is given."""
        header, values = self.columns()
        text = csv_text(header, values.tolist())
        if path is not None:
            Path(path).write_text(text, encoding="utf-8", newline="")
        return text

    def __repr__(self) -> str:
        source = {"problem": "evaluated", "table": "from the stored table"}[self.source]
        names = self.names
        if self.F.ndim == 2:
            ranges = (
                zip(names.objectives, self.F.min(0), self.F.max(0), strict=True)
                if len(self)
                else []
            )
            spans = "".join(f"\n  {name}: {low:.6g} to {high:.6g}" for name, low, high in ranges)
            return f"{len(self)} solutions ({source}){spans}"
        objectives, variables = (
            ", ".join(
                f"{name} = {value:.6g}" for name, value in zip(keys[:12], values, strict=False)
            )
            for keys, values in ((names.objectives, self.F), (names.variables, self.X))
        )
        more = ", ..." if len(self.X) > 12 else ""
        return f"Solution ({source})\n  {objectives}\n  {variables}{more}"


def evaluated_population(X: Floats, F: Floats, G: Floats, H: Floats) -> "Population":
    from pymoo.core.population import Population

    from pymoo_psl.evaluation.outputs import violation

    # pymoo would work the violation out row by row, which takes longer than a small run.
    population = Population.empty(len(X))
    for one, *values in zip(population, X.copy(), F, G, H, violation(G, H)[:, None], strict=True):
        one.X, one.F, one.G, one.H, one.CV = values
        one.evaluated.update("FGH")
    return population

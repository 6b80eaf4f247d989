"""Answers to queries, in the user's terms."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.csv_text import csv_text, write_csv
from pymoo_psl.evaluation.outputs import violation
from pymoo_psl.model.columns import Columns, Key, label, printed
from pymoo_psl.model.expansion import Expanded
from pymoo_psl.model.network import Network
from pymoo_psl.model.weights import weights_for
from pymoo_psl.pareto_set.table import MODEL, PROBLEM, SOURCES, TABLE, Table, flat_extras

if TYPE_CHECKING:
    import pandas as pd
    from pymoo.core.population import Population

# The most rows and variables that are printed.
MOST_PRINTED_ROWS, MOST_PRINTED_VARIABLES = 20, 12
DESCRIPTIONS = {PROBLEM: "evaluated", TABLE: "from the stored table", MODEL: "predicted by a model"}


@dataclass(frozen=True, eq=False, repr=False)
class Solutions:
    """One row per solution; for a single solution, the fields have no row axis.

    ``solutions["cost"]`` gives an objective, variable, constraint or extra output by name, and
    ``solutions[3]`` a row. `n_eval` is the number of evaluations that the query spent.
    """

    rows: Table
    row_weights: Floats
    columns: Columns
    n_eval: int = 0
    single: bool = False

    @classmethod
    def of(cls, rows: Table, network: Network, columns: Columns, n_eval: int = 0) -> "Solutions":
        return cls(rows, weights_for(network.scaled(rows.F)), columns, n_eval)

    def _shaped(self, values: np.ndarray) -> Any:
        return values[0] if self.single else values

    @property
    def weights(self) -> Floats:
        return self._shaped(self.row_weights)

    @property
    def X(self) -> Any:
        """As the problem takes them: arrays, or dicts if it declares `vars`."""
        return self._shaped(self.columns.to_user(self.rows.X))

    @property
    def F(self) -> Floats:
        """In the problem's own signs."""
        return self._shaped(self.rows.F * self.columns.signs)

    @property
    def F_error(self) -> Floats:
        """The standard error of `F`; zero where that is exact."""
        return self._shaped(self.rows.F_error)

    @property
    def G(self) -> Floats:
        return self._shaped(self.rows.G)

    @property
    def H(self) -> Floats:
        return self._shaped(self.rows.H)

    @property
    def feasible(self) -> Any:
        return self._shaped(self.rows.feasible)

    @property
    def sources(self) -> Any:
        """Per row, "problem" if it was evaluated just now, "table" if it was evaluated before and
        stored, and "model" if its values are a model's estimates."""
        return self._shaped(self.rows.sources)

    @property
    def source(self) -> str:
        """The least direct of the `sources`, so "model" if any row is an estimate."""
        return next((one for one in SOURCES[::-1] if (self.rows.sources == one).any()), TABLE)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Key | slice | np.ndarray | list[int]) -> Any:
        if isinstance(key, str):
            return self._shaped(self._column(key))
        rows = np.arange(len(self))[key]
        taken = np.atleast_1d(rows)
        single = np.ndim(rows) == 0
        return replace(
            self, rows=self.rows[taken], row_weights=self.row_weights[taken], single=single
        )

    def _column(self, name: str) -> np.ndarray:
        columns, extras = self.columns, self.rows.extras
        if name not in columns.places:
            if name not in (extras := flat_extras(extras) | extras):
                raise columns.unknown(name, list(self.rows.extras))
            return extras[name]
        part, index = columns.locate(name)
        values = getattr(self.rows, part)[:, index]
        if part == "F":
            return values * columns.signs[index]
        return columns.values(values, index) if part == "X" else values

    def grouped(self) -> dict[str, dict[str, np.ndarray]]:
        """The columns of `to_dict`, by their kind."""
        rows, columns = self.rows, self.columns
        own = columns.objectives, columns.variables, columns.constraints
        objectives, variables, constraints = ({n: self._column(n) for n in names} for names in own)
        outputs = {
            n: cells for n, cells in flat_extras(rows.extras).items() if n not in columns.places
        }

        def added(cells: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
            """A name that the user has taken gets brackets."""
            return {f"[{n}]" if n in columns.places or n in outputs else n: one for n, one in cells}

        def per_objective(kind: str, values: Floats) -> dict[str, np.ndarray]:
            return added(zip((f"{kind}[{name}]" for name in objectives), values.T, strict=True))

        has_estimates = self.source == MODEL or rows.F_error.any()
        return {
            "objective": objectives,
            "variable": variables,
            "constraint": constraints,
            "output": outputs,
            "weight": per_objective("weight", self.row_weights),
            "error": per_objective("error", rows.F_error) if has_estimates else {},
            "source": added([("source", rows.sources)]) if has_estimates else {},
        }

    def to_dict(self) -> dict[str, np.ndarray]:
        """Each column of the table, with a row axis: objectives, variables, constraints, extra
        outputs and weights. If any row is an estimate, its errors and the sources follow."""
        return {name: cells for group in self.grouped().values() for name, cells in group.items()}

    def to_population(self) -> "Population":
        """An evaluated pymoo population, to plot, decide on, or start another run from.

        Estimates count as not evaluated, so that another run does not take them for facts.
        """
        return population_of(self.rows, self.columns)

    def to_dataframe(self) -> "pd.DataFrame":
        try:
            import pandas as pd
        except ImportError as error:
            raise ImportError("DataFrames need pandas: install the extra `pandas`.") from error
        # A catalogue such as [1, 1.5] holds objects, so that its options keep their types.
        return pd.DataFrame(self.to_dict()).infer_objects()

    def to_csv(self, path: str | os.PathLike[str] | None = None) -> str:
        """The solutions as CSV text, which is also written to `path` if that is given."""
        cells = self.to_dict()
        text = csv_text(cells, zip(*map(csv_cells, cells.values()), strict=True))
        if path is not None:
            write_csv(path, text)
        return text

    def __repr__(self) -> str:
        columns, predicted = self.columns, self.rows.predicted
        source = DESCRIPTIONS[self.source]
        if predicted.any() and not predicted.all():
            source = f"{np.count_nonzero(predicted):,} {source}"
        if self.single:
            lines = [
                ", ".join(f"{name} = {text}" for name, (text,) in group.items())
                for group in self._texts()
            ]
            return "\n  ".join([f"Solution ({source})", *filter(None, lines)])
        heading = f"{len(self):,} solutions ({source})"
        if not 0 < len(self) <= MOST_PRINTED_ROWS:
            spans = zip(columns.objectives, self.F.T if len(self) else (), strict=False)
            return "\n  ".join(
                [heading, *(f"{name}: {f.min():.6g} to {f.max():.6g}" for name, f in spans)]
            )
        texts = [[name, *cells] for group in self._texts() for name, cells in group.items()]
        if predicted.any():
            texts.append(["source", *self.rows.sources])
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in texts]
        return "\n  ".join([heading, *map("  ".join, zip(*padded, strict=True))])

    def _texts(self) -> list[dict[str, list[str]]]:
        """The printed cells of the objectives, of the variables, and of the extra outputs."""
        columns, most = self.columns, MOST_PRINTED_VARIABLES
        # A model predicts no extra output unless that is limited.
        known = {
            name: [cell is not None for cell in csv_cells(cells)]
            for name, cells in self.rows.extras.items()
            if cells.ndim == 1 and name not in columns.places
        }
        groups = (
            columns.objectives,
            columns.variables[:most],
            [name for name, rows in known.items() if any(rows)][:most],
        )
        objectives, variables, outputs = (
            {name: list(map(printed, self._column(name).tolist())) for name in names}
            for names in groups
        )
        for cells, errors in zip(objectives.values(), self.rows.F_error.T, strict=True):
            cells[:] = [
                text + f" +- {error:.2g}" * bool(error)
                for text, error in zip(cells, errors, strict=True)
            ]
        for name, cells in outputs.items():
            cells[:] = np.where(known[name], cells, "-").tolist()
        if len(columns.variables) > most:
            variables["..."] = ["..."] * len(self)
        return [objectives, variables, outputs]


def csv_cells(column: np.ndarray) -> list[Any]:
    """Numbers and text; a value that is not known is an empty cell."""
    if column.dtype.kind == "f" and np.isnan(column).any():
        return np.where(np.isnan(column), np.array(None), column).tolist()
    if column.dtype != object:
        return column.tolist()
    return [
        cell if cell is None or isinstance(cell, int | float) else label(cell) for cell in column
    ]


def population_of(rows: Table, columns: Columns) -> "Population":
    from pymoo.core.population import Population

    from pymoo_psl.evaluation.expanded_population import ExpandedPopulation

    # pymoo would work the violation out row by row, which takes longer than a small run.
    population, CV = Population.empty(len(rows)), violation(rows.G, rows.H)[:, None]
    if isinstance(X := columns.to_user(rows.X.copy()), Expanded):
        population, X = population.view(ExpandedPopulation), X.each()
    fields = X, rows.F * columns.signs, rows.G, rows.H, CV
    for one, predicted, *values in zip(population, rows.predicted, *fields, strict=True):
        one.X, one.F, one.G, one.H, one.CV = values
        one.evaluated.update("" if predicted else "FGH")
    estimated = rows.predicted.any() or rows.F_error.any()
    estimates = {"F_error": rows.F_error, "source": rows.sources} if estimated else {}
    for name, column in (estimates | rows.extras).items():
        for one, cell in zip(population, column, strict=True):
            one.data[name] = cell
    return population

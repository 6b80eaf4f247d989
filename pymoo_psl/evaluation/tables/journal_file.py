"""The journal on disk: a table that any number of processes append whole lines to."""

import csv
import io
import os
import re
import shutil
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from pymoo_psl.arrays import Floats
from pymoo_psl.csv_text import guarded, unguarded, write_csv
from pymoo_psl.evaluation.rows import Rows
from pymoo_psl.evaluation.tables.layout import Layout, opened
from pymoo_psl.evaluation.tables.numbers import Notation
from pymoo_psl.evaluation.tables.reading import TableReader, check_file_size, names_of
from pymoo_psl.model.columns import Columns, label

# An extra output with more numbers per row than this is left out.
MOST_EXTRA_COLUMNS = 100
# The decimal mark is taken from this many rows.
SAMPLE_ROWS = 20
# The column that marks the rows of queries.
FOR_A_QUERY = "for a query"


@dataclass(frozen=True)
class JournalFile:
    """Beside the problem's own columns, it has those that a rerun needs in order to ask for the
    same rows: ``asked[x]`` where a design was changed, and ``d[f]/d[x]`` for exact gradients."""

    path: Path
    columns: Columns
    #: Whether it reads and writes the rows of queries, or else those of runs.
    of_queries: bool = False

    @property
    def source(self) -> str:
        return f"The journal {self.path}"

    def locked(self) -> FileLock:
        return FileLock(self.path.with_name(f"{self.path.name}.lock"))

    @property
    def _slopes(self) -> list[str]:
        outputs = [*self.columns.objectives, *self.columns.constraints]
        return [f"d[{y}]/d[{x}]" for y, x in product(outputs, self.columns.variables)]

    def create(self) -> bool:
        """Start the file if it holds no more than a part of its header. Tell whether it did."""
        header = _line(names_of(self.columns), ",")
        with self.locked():
            if self.path.exists():
                with opened(self.path) as file:
                    start = file.read(len(header))
                if start == header or not header.startswith(start.rstrip()):
                    return False
            labels = [label(o) for options in self.columns.options.values() for o in options]
            write_csv(self.path, header, "".join(labels))
        return True

    def read(self) -> tuple[Rows, Floats]:
        """The finished rows, and the variables that each was asked for with."""
        check_file_size(self.source, self.path)
        with self.locked(), opened(self.path) as file:
            rows = TableReader(file, self.columns, self.source, journal=True).rows()
        marks = rows.extras.pop(FOR_A_QUERY, np.zeros(len(rows)))
        rows = rows[(marks == 1) == self.of_queries]
        extras, asked, jacobian = dict(rows.extras), rows.X.copy(), None
        for i, name in enumerate(self.columns.variables):
            if (cells := extras.pop(f"asked[{name}]", None)) is not None:
                codes = self.columns.codes(cells, i)
                asked[:, i] = np.where(np.isnan(codes), asked[:, i], codes)
        if any(name.startswith("d[") for name in extras):
            slopes = [extras.pop(name, np.full(len(rows), np.nan)) for name in self._slopes]
            jacobian = np.column_stack(slopes).reshape(*rows.values.shape, rows.X.shape[1])
        return replace(rows, extras=_regrouped(extras), jacobian=jacobian), asked

    def other_names(self) -> list[str]:
        with self.locked(), opened(self.path) as file:
            return list(Layout.of(file, names_of(self.columns), self.source).others)

    def append(self, rows: Rows, asked: Floats) -> None:
        """The rows are on disk when this returns."""
        cells = self._cells(rows, asked)
        with self.locked():
            with opened(self.path) as file:
                layout = Layout.of(file, names_of(self.columns), self.source)
                sample = csv.reader(islice(file, SAMPLE_ROWS), delimiter=layout.delimiter)
                own = sorted(layout.places.values())
                seen = [row[i] for row in sample for i in own if i < len(row)]
            mark = Notation().seeing(seen).mark if "," in "".join(seen) else "."
            places = {unguarded(name): i for name, i in layout.others.items()} | layout.places
            new = [name for name in cells if name not in places]
            places |= {name: len(layout.header) + i for i, name in enumerate(new)}
            table: list[Any] = [[""] * len(rows)] * (len(layout.header) + len(new))
            for name, column in cells.items():
                table[places[name]] = column
            lines = [_line(row, layout.delimiter, mark) for row in zip(*table, strict=True)]
            if new:
                self._widen(layout, new)
            self._end_last_line(layout)
            with opened(self.path, "a") as file:
                file.write("".join(lines))
                file.flush()
                os.fsync(file.fileno())

    def _cells(self, rows: Rows, asked: Floats) -> dict[str, list[Any]]:
        columns = self.columns

        def variables(X: Floats, form: str) -> dict[str, list[Any]]:
            named = enumerate(columns.variables)
            return {form.format(name): _shown(columns, X[:, i], i) for i, name in named}

        outputs = [*columns.objectives, *columns.constraints]
        cells = variables(rows.X, "{}") | dict(zip(outputs, rows.values.T.tolist(), strict=True))
        for name, column in rows.extras.items():
            if column.ndim == 1:
                cells.setdefault(name, column.tolist())
            elif column.ndim == 2 and column.shape[1] <= MOST_EXTRA_COLUMNS:
                cells |= {f"{name}[{i}]": part for i, part in enumerate(column.T.tolist())}
        if (asked != rows.X).any():
            cells |= variables(asked, "asked[{}]")
        if rows.jacobian is not None and np.isfinite(rows.jacobian).any():
            slopes = rows.jacobian.reshape(len(rows), -1).T.tolist()
            cells |= dict(zip(self._slopes, slopes, strict=True))
        return cells | ({FOR_A_QUERY: [1] * len(rows)} if self.of_queries else {})

    def _widen(self, layout: Layout, names: list[str]) -> None:
        """Add columns to the header, in a copy that then takes the journal's place."""
        draft = self.path.with_name(f"{self.path.name}.tmp")
        with self.path.open(encoding="latin-1", newline="") as old, draft.open("wb") as new:
            *titles, header = (old.readline() for _ in range(layout.n_titles + 1))
            new.write("".join([*titles, header.rstrip("\r\n"), layout.delimiter]).encode("latin-1"))
            new.write(_line(names, layout.delimiter).encode())
            new.writelines(line.encode("latin-1") for line in old)
            new.flush()
            os.fsync(new.fileno())
        shutil.copymode(self.path, draft)
        os.replace(draft, self.path)

    def _end_last_line(self, layout: Layout) -> None:
        """Take off a row that a crash has cut short. A header only lacks its line break."""
        with self.path.open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            if file.read(1) in b"\r\n":
                return
            file.seek(0)
            lines = file.read().splitlines(keepends=True)
            if len(lines) == layout.n_titles + 1:
                file.write(b"\n")
            else:
                file.truncate(file.tell() - len(lines[-1]))


def _shown(columns: Columns, raw: Floats, variable: int) -> list[Any]:
    values = columns.values(raw, variable).tolist()
    return list(map(label, values)) if columns.unordered[variable] else values


def _line(cells: Any, delimiter: str, mark: str = ".") -> str:
    """One line, whatever the cells hold, so that the last line break ends the last whole row."""
    texts = [
        repr(cell).replace(".", mark) if isinstance(cell, float) else guarded(cell)
        for cell in cells
    ]
    line = io.StringIO()
    writer = csv.writer(line, delimiter=delimiter, lineterminator="\n")
    writer.writerow(re.sub(r"[\r\n]", " ", text) for text in texts)
    return line.getvalue()


def _regrouped(extras: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """With the columns ``name[0]``, ``name[1]``, ... as one array again."""
    for name in [name[:-3] for name in extras if name.endswith("[0]")]:
        parts: list[np.ndarray] = []
        while f"{name}[{len(parts)}]" in extras:
            parts.append(extras.pop(f"{name}[{len(parts)}]"))
        extras[name] = np.column_stack(parts)
    return extras

"""From a table's text to rows."""

import csv
import re
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from typing import TextIO

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.csv_text import unguarded
from pymoo_psl.evaluation.rows import Rows, as_column, joined
from pymoo_psl.evaluation.tables.layout import Layout, plain
from pymoo_psl.evaluation.tables.numbers import NO_VALUE, Notation
from pymoo_psl.model.columns import Columns, label, listed

LIMITS = {"rows": 1_000_000, "bytes": 1_000_000_000}
# Text is turned into numbers this many cells at a time, which bounds the memory.
CHUNK_CELLS = 500_000
# A last number that has this many characters fewer than is usual in its column was cut short.
CUT_CHARACTERS = 4
SUMMARIES = {"total", "totals", "sum", "mean", "average", "subtotal", "grandtotal"}

# A row's line in the file, and its cells.
Record = tuple[int, list[str]]


def names_of(columns: Columns) -> list[str]:
    return [*columns.objectives, *columns.variables, *columns.constraints]


def check_size(source: str, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise ValueError(
            f"{source} has {count:,} {unit}, past the limit of {LIMITS[unit]:,}. Thin it out."
        )


def check_file_size(source: str, path: Path) -> None:
    """Counting lines takes a hundredth of the time that reading them would."""
    check_size(source, path.stat().st_size, "bytes")
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(2**20), b"")
        check_size(source, sum(block.count(b"\n") for block in blocks) - 1, "rows")


class TableReader:
    """Every column that is not the problem's own comes back as an extra output.

    A last line without a line break may have been cut short. In a `journal` it always counts as
    that, and elsewhere if it lacks cells or digits.
    """

    def __init__(self, file: TextIO, columns: Columns, source: str, journal: bool = False) -> None:
        self.file, self.columns, self.source, self.journal = file, columns, source, journal
        self.layout, self.notation = Layout.of(file, names_of(columns), source), Notation()
        self.ended = True
        self.unknown_options: list[str] = []

    def rows(self) -> Rows:
        records, size = self._records(), max(1, CHUNK_CELLS // len(self.layout.header))
        parts = [self._converted(list(islice(records, size)))]
        while chunk := list(islice(records, size)):
            parts.append(self._converted(chunk))
        rows = joined(parts)
        if self.unknown_options:
            message = (
                f"{self.source} has {len(self.unknown_options):,} cells with an option that the "
                f"problem lacks, such as {self.unknown_options[0]}."
            )
            if not len(rows):
                raise ValueError(f"{message} No row is left. Use the problem's spelling.")
            warnings.warn(f"{message} Their rows are left out.", stacklevel=2)
        return rows

    # Lines

    def _lines(self) -> Iterator[str]:
        for line in self.file:
            self.ended = line.endswith(("\n", "\r"))
            yield line.replace("\0", "")

    def _records(self) -> Iterator[Record]:
        """The lines with a row, each with a cell per column."""
        layout, width = self.layout, len(self.layout.header)
        reader = csv.reader(self._lines(), delimiter=layout.delimiter, skipinitialspace=True)
        last_needed, lengths = max(layout.places.values()), list[int]()
        short: Record | None = None
        n_cells = 0
        try:
            for cells in reader:
                line = layout.n_titles + 1 + reader.line_num
                if not self.ended and (self.journal or self._is_cut(line, cells, n_cells, lengths)):
                    break
                if not self._is_row(cells) or (reader.line_num == 1 and self._are_units(cells)):
                    continue
                if any(cell.strip() for cell in cells[width:]):
                    raise ValueError(
                        f"{self.source}, line {line}, has {len(cells)} cells, but the header has "
                        f"{width}. If numbers have decimal commas, separate cells by semicolons."
                    )
                if short is not None:  # not the last, so it only leaves out its empty cells
                    yield short
                record, short = (line, cells + [""] * (width - len(cells))), None
                if len(cells) <= last_needed:
                    short = record
                else:
                    lengths += [len(cells[last_needed])] * (len(lengths) < 1000)
                    n_cells = len(cells)
                    yield record
        except csv.Error as error:
            line = layout.n_titles + 1 + reader.line_num
            raise ValueError(f"{self.source}, line {line}, is not CSV: {error}.") from None

    def _is_row(self, cells: list[str]) -> bool:
        """Not an empty line, a note, a line of totals, or the header again."""
        places, header = self.layout.places, self.layout.header
        filled = [i for i in places.values() if i < len(cells) and cells[i].strip()]
        if len(filled) < 2 or cells[filled[0]].strip() == header[filled[0]].strip():
            return False
        first = cells[0].strip()
        if not first or first.lstrip("-")[:1].isdigit():
            return True
        is_note = first.startswith("# ") or plain(first).rstrip(":") in SUMMARIES
        options = (label(o) for options in self.columns.options.values() for o in options)
        return not is_note or first in options

    def _are_units(self, cells: list[str]) -> bool:
        """Whether no cell starts as a number does, though some variable is one."""
        columns = self.columns
        has_numbers = (~columns.unordered).sum() > len(columns.binaries)
        return has_numbers and not any(re.match(r"\W*\d(?!/)", cell) for cell in cells)

    def _is_cut(self, line: int, cells: list[str], n_cells: int, lengths: list[int]) -> bool:
        """Beside the `n_cells` of the row before, and the `lengths` of the last needed cells."""
        last, cut = cells[-1], len(cells) < n_cells
        if lengths and len(cells) == max(self.layout.places.values()) + 1:
            # Programs write two digits in an exponent.
            cut |= (
                not last
                or bool(re.search(r"\d[eE][+-]?$|^[+-]$", last))
                or bool(re.search(r"\d{6}[eE][+-]\d$", last))
            )
            is_number = bool(re.fullmatch(r"[\d.,+-]+", last))
            cut |= is_number and len(last) <= median(lengths) - CUT_CHARACTERS
        if cut and self._is_row(cells):
            message = f"{self.source}, line {line}, seems cut short at {last!r}, and is left out."
            warnings.warn(f"{message} If it is whole, end it with a line break.", stacklevel=2)
        return cut

    # Cells

    def _converted(self, records: list[Record]) -> Rows:
        columns, places = self.columns, self.layout.places
        sources = [place for name, place in self.layout.others.items() if plain(name) == "source"]
        if sources and not self.journal:  # a set's table may hold predictions
            records = [r for r in records if plain(r[1][sources[0]]) != "model"]
        self.lines = [line for line, _ in records]
        self.cells = list(zip(*(cells for _, cells in records), strict=False))
        self.cells = self.cells or [()] * len(self.layout.header)
        labelled = {columns.variables[i] for i in np.flatnonzero(columns.unordered)}
        numeric = [self.cells[place] for name, place in places.items() if name not in labelled]
        if any("," in "".join(cells) for cells in numeric):
            self.notation = self.notation.seeing(cell for cells in numeric for cell in cells)
        X = np.column_stack(
            [self._codes(places[name], i) for i, name in enumerate(columns.variables)]
        )
        outputs = [*columns.objectives, *columns.constraints]
        values = np.column_stack([self._numbers(places[name]) for name in outputs])
        extras = {unguarded(name): self._extra(place) for name, place in self.layout.others.items()}
        return Rows(X, values, extras)[~np.isnan(X).any(1)]

    def _codes(self, place: int, variable: int) -> Floats:
        """NaN for an option that the problem does not have."""
        columns, cells = self.columns, self.cells[place]
        if columns.unordered[variable]:
            texts = [unguarded(cell) for cell in cells]
            codes = columns.codes(texts, variable)
            spellings: dict[str, float] = {}
            for code, option in enumerate(columns.options[variable]):
                spelling = plain(label(option))
                spellings[spelling] = np.nan if spelling in spellings else code
            # pandas writes an option such as None or "n/a" as an empty cell.
            if len(blank := spellings.keys() & NO_VALUE) == 1:
                spellings[""] = spellings[blank.pop()]
            for row in np.flatnonzero(np.isnan(codes)):
                codes[row] = spellings.get(plain(texts[row]), np.nan)
        else:
            codes = self._numbers(place)
            for row in np.flatnonzero(~np.isfinite(codes))[:1]:
                raise self._error(row, place, "is no value. Give each row all its variables")
            codes = columns.codes(codes, variable) if variable in columns.options else codes
        self.unknown_options += [
            f"{cells[row]!r} in line {self.lines[row]}, where {columns.variables[variable]!r} "
            f"takes {listed(columns.options[variable])}"
            for row in np.flatnonzero(np.isnan(codes))
        ]
        return codes

    def _numbers(self, place: int) -> Floats:
        cells = self.cells[place]
        try:
            if not self.notation.marks and "_" not in "".join(cells):
                return np.array(cells, dtype=float)
        except ValueError:
            pass
        numbers, notation = np.empty(len(cells)), self.notation
        if len(notation.marks) > 1 and (own := Notation().seeing(cells)).marks:
            notation = own
        for row, cell in enumerate(cells):
            try:
                numbers[row] = notation.number(cell)
            except ValueError as error:
                raise self._error(row, place, str(error)) from None
        return numbers

    def _extra(self, place: int) -> np.ndarray:
        cells = self.cells[place]
        # "failed" or "yes" is no number here, but what the problem said.
        if not any(cell.isalpha() and cell.lower() not in ("nan", "inf") for cell in set(cells)):
            try:
                return self._numbers(place)
            except ValueError:
                pass
        return as_column([unguarded(cell) or None for cell in cells])

    def _error(self, row: int, place: int, fault: str) -> ValueError:
        where = f"{self.source}, line {self.lines[row]}, column {self.layout.header[place]!r}"
        return ValueError(f"{where}: {self.cells[place][row][:40]!r} {fault}.")

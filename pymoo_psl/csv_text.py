"""CSV that keeps every digit of a number, and that a spreadsheet opens without running text."""

import csv
import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_text(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    """The table as CSV, with a line feed after each row.

    Numbers read back exactly, and `None` is an empty cell. Text that a spreadsheet would take for
    a formula, such as ``=1+1``, gets a leading apostrophe.
    """
    names = [guarded(name) for name in header]
    lines = [_line(names)]
    for index, row in enumerate(rows):
        cells = [guarded(value) for value in row]
        if len(cells) != len(names):
            raise ValueError(
                f"Row {index} has {len(cells)} cells, but the header has {len(names)}. "
                "Pass one cell per column."
            )
        lines.append(_line(cells))
    return "".join(lines)


def write_csv(path: str | os.PathLike[str], text: str, to_come: str = "") -> None:
    """Write UTF-8. Excel reads text beyond ASCII, now or `to_come`, only after a BOM."""
    encoding = "utf-8" if text.isascii() and to_come.isascii() else "utf-8-sig"
    Path(path).write_text(text, encoding=encoding, newline="")


def _line(cells: list[str]) -> str:
    line = io.StringIO()
    # Only the default terminator makes `csv` quote both kinds of line break inside a cell.
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def guarded(value: object) -> str:
    """A cell's text."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None:
        return ""
    text = str(value)
    if isinstance(value, int | float):
        return text
    runs = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if runs else text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return cell[1:] if cell.startswith("'") and guarded(cell[1:]) == cell else cell

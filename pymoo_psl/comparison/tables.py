"""A comparison's figures as rows, and those rows as text, Markdown and CSV."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pymoo_psl.comparison.running import Run
from pymoo_psl.comparison.scoring import REF_POINT, Reference
from pymoo_psl.csv_text import csv_text

Row = dict[str, Any]

# Each measure's key, heading and number format.
_MEASURES = {
    "hv": ("HV", ".4f"),
    "igd_plus": ("IGD+", ".4f"),
    "range": ("Range", ".3f"),
    "sparsity": ("Sparsity", ".2e"),
    "solutions": ("solutions", ".0f"),
    "n_eval": ("evaluations", ".0f"),
    "seconds": ("seconds", ".2f"),
}
_HEADINGS = ["problem", "algorithm", *(heading for heading, _ in _MEASURES.values()), "note"]
_CAPTION = (
    "Median over seeds (interquartile range). Objectives are scaled to [0, 1] by the reference "
    f"front; HV is taken to {REF_POINT}."
)


def run_row(run: Run, reference: Reference | None) -> Row:
    """One run's measures, which are `None` if it failed."""
    row: Row = {"problem": run.problem, "algorithm": run.algorithm, "seed": run.seed}
    row |= dict.fromkeys(_MEASURES)
    if run.error is None and reference is not None:
        row |= reference.scores(run.F)
        row |= {"solutions": len(run.F), "n_eval": run.n_eval, "seconds": run.seconds}
    return row | {"error": run.error}


def summary_rows(run_rows: Sequence[Row]) -> list[Row]:
    """Per problem and algorithm, the median and interquartile range of the runs that finished."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for run in run_rows:
        groups.setdefault((run["problem"], run["algorithm"]), []).append(run)

    rows = []
    for (problem, algorithm), runs in groups.items():
        errors = [run["error"] for run in runs if run["error"] is not None]
        row: Row = {"problem": problem, "algorithm": algorithm}
        row |= {"runs": len(runs), "failed": len(errors)}
        for key in _MEASURES:
            row[key] = row[f"{key}_iqr"] = None
            if values := [run[key] for run in runs if run["error"] is None]:
                lower, row[key], upper = np.percentile(values, [25, 50, 75]).tolist()
                row[f"{key}_iqr"] = upper - lower
        rows.append(row | {"error": "; ".join(dict.fromkeys(errors)) or None})
    return rows


def as_csv(rows: Sequence[Row]) -> str:
    return csv_text(rows[0], [row.values() for row in rows])


def as_text(summary: Sequence[Row]) -> str:
    table = [_HEADINGS, *map(_cells, summary)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    return "\n".join([*lines, "", _CAPTION])


def as_markdown(summary: Sequence[Row]) -> str:
    table = [_HEADINGS, ["---"] * len(_HEADINGS)]
    for row in summary:
        table.append([re.sub(r"[\\`*_\[\]<>|&~$@]", r"\\\g<0>", cell) for cell in _cells(row)])
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in table), "", _CAPTION, ""])


def _cells(row: Row) -> list[str]:
    cells = [row["problem"], row["algorithm"]]
    for key, (_, style) in _MEASURES.items():
        if row[key] is None:
            cells.append("-")
        elif row["runs"] - row["failed"] == 1:
            cells.append(f"{row[key]:{style}}")
        else:
            cells.append(f"{row[key]:{style}} ({row[f'{key}_iqr']:{style}})")
    note = f"FAILED {row['failed']} of {row['runs']}: {row['error']}" if row["failed"] else ""
    return [" ".join(cell.split()) for cell in (*cells, note)]

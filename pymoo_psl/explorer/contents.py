"""What the page holds of a set, and what it leaves out to stay small."""

import base64
import zlib
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.csv_text import csv_text
from pymoo_psl.model.columns import label
from pymoo_psl.model.spread import float_keys
from pymoo_psl.model.weights import AT_BEST, LEAST_MERIT, LEAST_RATIO
from pymoo_psl.pareto_set import ParetoSet, Report, Solutions
from pymoo_psl.pareto_set.limits import CONFIDENCE_SDS
from pymoo_psl.pareto_set.search import in_order, spread
from pymoo_psl.pareto_set.structure import movement, spans_decades
from pymoo_psl.pareto_set.table import MODEL, TABLE, flat_extras

MOST_SOLUTIONS, MOST_VARIABLES, MOST_CONSTRAINTS, MOST_OUTPUTS = 4000, 1000, 200, 200
# Numbers in the page, at 11 bytes each, and numbers in memory while the variables are picked.
MOST_NUMBERS, MOST_DECODED = 400_000, 20_000_000
# Text of an extra output, such as a log, is cut short after so many letters.
MOST_LETTERS = 200
# For so many solutions that the page has room for, it adds one that a query found off the front.
OFF_FRONT_PART = 20

Column = dict[str, Any]


def contents(pareto_set: ParetoSet) -> dict[str, Any]:
    """The data that `data.js` reads. Solutions are thinned before any variable is dropped."""
    m, n_var, report = pareto_set.n_obj, len(pareto_set.xl), pareto_set.report()
    n_constraints, n_outputs = len(pareto_set.constraint_names), len(flat_extras(pareto_set.extras))
    sizes = [n_var, n_constraints, n_outputs], [MOST_VARIABLES, MOST_CONSTRAINTS, MOST_OUTPUTS]
    width, front = 3 * m + int(np.minimum(*sizes).sum()), pareto_set.on_front()
    n = max(2 * m, min(MOST_SOLUTIONS, MOST_NUMBERS // width, MOST_DECODED // n_var))
    finds = np.arange(len(pareto_set.nodes), len(pareto_set.summary))
    shown, others = spread(pareto_set, front, n), np.setdiff1d(finds, front)[-n // OFF_FRONT_PART :]
    table = in_order(pareto_set, pareto_set.stored(np.r_[shown, others]))
    off_front = np.isin(float_keys(table.rows.F), float_keys(pareto_set.summary.F[others]))
    columns = _columns(pareto_set, table, report)
    values = np.array([column.pop("values") for column in columns], dtype="<f8").tobytes()

    cuts = {
        f"{n:,} evenly spread solutions of the {len(front):,} stored": n < len(front),
        f"the {MOST_VARIABLES:,} variables of {n_var:,} that move most": n_var > MOST_VARIABLES,
        f"the {MOST_CONSTRAINTS} most active constraints of {n_constraints:,}": (
            n_constraints > MOST_CONSTRAINTS
        ),
        f"the first {MOST_OUTPUTS} extra outputs of {n_outputs:,}": n_outputs > MOST_OUTPUTS,
    }
    notes = list(report.warnings)
    if kept := [text for text, applies in cuts.items() if applies]:
        notes.append(
            f"To stay small, this page and its CSV files hold only {' and '.join(kept)}. "
            "The rest is in the saved set."
        )
    header = csv_text([column["name"] for column in columns], [])
    return {
        "columns": columns,
        "nRows": len(table),
        "offFront": np.flatnonzero(off_front).tolist(),
        "values": base64.b64encode(values).decode(),
        "csvHeader": header,
        "fingerprint": zlib.crc32(header.encode() + values),
        "atBest": AT_BEST,
        "leastMerit": LEAST_MERIT,
        "leastRatio": LEAST_RATIO,
        "confidence": CONFIDENCE_SDS,
        "summary": _summary(table),
        "verdict": f"After {report.n_eval:,} evaluations, more budget {report.verdict}.",
        "report": [line for line in report.lines() if line[0] != "Warning"],
        "notes": notes,
    }


def _columns(pareto_set: ParetoSet, table: Solutions, report: Report) -> list[Column]:
    """The table's columns that the page keeps, each with its `values` as numbers."""
    network, names, space = pareto_set.network, pareto_set.columns, pareto_set.space
    groups = {group: list(cells.items()) for group, cells in table.grouped().items()}
    moves = space.widened(movement(space.to_unit(table.rows.X)), 0)
    activity = np.r_[(-pareto_set.G_tolerance <= table.G).mean(0), [0] * len(names.equalities)]
    kept = {
        "variable": _largest(moves, MOST_VARIABLES),
        "constraint": _largest(activity, MOST_CONSTRAINTS),
        "output": range(min(len(groups["output"]), MOST_OUTPUTS)),
    }
    columns = []
    for group, members in groups.items():
        for i in kept.get(group, range(len(members))):
            name, cells = members[i]
            column: Column = {"name": name, "group": group}
            if group == "objective":
                column["maximized"] = i in names.maximized
                column["ideal"] = pareto_set.ideal[i]
                column["scale"] = network.scale[i] * names.signs[i]
            elif group == "variable":
                column["discrete"] = bool(names.discrete[i])
                column["constant"] = name in report.constant_variables
                if cells.dtype == object and not names.unordered[i]:  # such as [1, 1.5]
                    cells = cells.astype(float)
            elif group == "constraint" and i < len(names.inequalities):
                column["activeFrom"] = -pareto_set.G_tolerance[i]
            if cells.dtype.kind in "fiu":
                columns.append(column | {"values": cells, "logarithmic": spans_decades(cells)})
            else:
                columns.append(column | _labelled(cells, group))
    return columns


def _labelled(cells: np.ndarray, group: str) -> Column:
    """Text as numbers into its `labels`, and into the `cells` that a CSV file has for those.

    None is an option like any other, but an extra output that is None is missing.
    """
    texts = [None if cell is None else label(cell) for cell in cells.tolist()]
    if group == "output":
        texts = [text and text[:MOST_LETTERS] + "…" * (len(text) > MOST_LETTERS) for text in texts]
    distinct = [text for text in dict.fromkeys(texts) if text is not None or group != "output"]
    codes = {text: code for code, text in enumerate(distinct)}
    shown = {MODEL: "predicted", TABLE: "evaluated"} if group == "source" else {}
    return {
        "values": [codes.get(text, np.nan) for text in texts],
        "labels": [shown.get(text, text) for text in map(str, distinct)],
        "cells": [csv_text([text], []).removesuffix("\n") for text in distinct],
    }


def _summary(table: Solutions) -> str:
    n_predicted = np.count_nonzero(table.rows.predicted)
    errors = " After ± stands one standard error, and a limit must hold by two."
    if not n_predicted:
        opening = "Every solution here was evaluated and is feasible."
    else:
        share = "All" if n_predicted == len(table) else f"{n_predicted:,}"
        opening = (
            f"{share} of the {len(table):,} solutions here are predicted by a model: their "
            "outputs, shown in italics, are estimates."
        )
    return opening + errors * bool(table.rows.F_error.any())


def _largest(scores: Floats, count: int) -> list[int]:
    """The places of the `count` largest scores, in their own order."""
    return sorted(np.argsort(-scores, kind="stable")[:count].tolist())

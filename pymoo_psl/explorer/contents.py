"""What the page holds of a set, and what it leaves out to stay small."""

import base64
from typing import Any

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.csv_text import csv_text
from pymoo_psl.model.achievement import AT_BEST, lean
from pymoo_psl.pareto_set import ParetoSet
from pymoo_psl.pareto_set.report import warnings_about
from pymoo_psl.pareto_set.structure import movement

MOST_SOLUTIONS, MOST_VARIABLES, MOST_CONSTRAINTS = 4000, 1000, 200
# Numbers in the page, at 11 bytes each, and numbers in memory while the variables are picked.
MOST_NUMBERS, MOST_DECODED = 400_000, 20_000_000


def contents(pareto_set: ParetoSet) -> dict[str, Any]:
    """The data that `data.js` reads. Solutions are thinned before any variable is dropped."""
    network, m, n_var = pareto_set.network, pareto_set.n_obj, len(pareto_set.xl)
    n_ieq, n_eq = pareto_set.nodes.G.shape[1], pareto_set.nodes.H.shape[1]
    width = 2 * m + min(n_var, MOST_VARIABLES) + min(n_ieq + n_eq, MOST_CONSTRAINTS)
    n = max(2 * m, min(MOST_SOLUTIONS, MOST_NUMBERS // width, MOST_DECODED // n_var))
    table = pareto_set.table(n)

    variables = _largest(
        pareto_set.space.widened(movement(pareto_set.space.to_unit(table.rows.X)), 0),
        MOST_VARIABLES,
    )
    thresholds = -pareto_set.G_tolerance
    activity = np.r_[(thresholds < table.G).mean(0), np.zeros(n_eq)]
    constraints = _largest(activity, MOST_CONSTRAINTS)
    header = [
        *pareto_set.columns.places,
        *(f"weight[{name}]" for name in pareto_set.objective_names),
    ]
    values = np.hstack([table.F, table.rows.X, table.G, table.H, table.weights])
    kept = np.r_[:m, m + variables, m + n_var + constraints, -m:0]
    names = [header[column] for column in kept]

    n_stored, left_out = len(network.F), []
    if len(table) == n < n_stored:
        left_out.append(f"{n:,} evenly spread solutions of the {n_stored:,} stored")
    if len(variables) < n_var:
        left_out.append(f"the {len(variables):,} variables of {n_var:,} that move most")
    if len(constraints) < n_ieq + n_eq:
        left_out.append(f"the {len(constraints):,} most active constraints of {n_ieq + n_eq:,}")
    notes = warnings_about(pareto_set.run, n_stored)
    if left_out:
        notes.append(
            f"To stay small, this page and its CSV files hold only {' and '.join(left_out)}. "
            "The rest is in the saved set."
        )
    return {
        "names": names,
        "csvHeader": csv_text(names, []),
        "values": base64.b64encode(values[:, kept].astype("<f8").tobytes()).decode(),
        "nVariables": len(variables),
        "activeAbove": [float(thresholds[i]) if i < n_ieq else None for i in constraints],
        "ideal": network.ideal.tolist(),
        "scale": network.scale.tolist(),
        "atBest": AT_BEST,
        "lean": lean(m),
        "notes": notes,
    }


def _largest(scores: Floats, count: int) -> Indices:
    """The places of the `count` largest scores, in their own order."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])

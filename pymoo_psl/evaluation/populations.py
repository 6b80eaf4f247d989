"""Rows from pymoo's individuals."""

from collections.abc import Sequence

import numpy as np
from pymoo.core.individual import Individual

from pymoo_psl.evaluation import routes
from pymoo_psl.evaluation.rows import Rows, extras_of
from pymoo_psl.evaluation.simulator import Simulator

# The key under which an individual carries the number that `ask` gave it.
TICKET = "__ticket__"


def rows_of(individuals: Sequence[Individual], simulator: Simulator, argument: str) -> Rows:
    """A row without objectives may leave out its constraints, and the other way round."""
    problem, k = simulator.problem, len(individuals)
    X = simulator.columns.to_raw([one.X for one in individuals], argument)
    out, absent = {}, {}
    for key, count in zip(routes.KEYS, routes.counts(problem), strict=True):
        cells = [np.ravel(getattr(one, key)) for one in individuals] if count else []
        absent[key] = np.array([not len(cell) or cell[0] is None for cell in cells], dtype=bool)
        out[key] = np.full((k, count), np.nan)
        for i in np.flatnonzero(~absent[key]):
            if len(cells[i]) != count:
                raise _misfit(argument, key, k, count, f"a row of length {len(cells[i])}")
            out[key][i] = cells[i]
    simulated = np.isfinite(out["F"]).all(1)
    for key, count in zip(routes.KEYS, routes.counts(problem), strict=True):
        if count and (absent[key] & simulated).any():
            raise _misfit(argument, key, k, count, "a row that has F but not that")
    names = dict.fromkeys(name for one in individuals for name in one.data)
    extras = extras_of({name: [one.data.get(name) for one in individuals] for name in names}, k)
    return Rows(X, simulator.rows(X, out).values, extras)


def _misfit(argument: str, key: str, k: int, count: int, found: str) -> ValueError:
    return ValueError(
        f"`{argument}` needs {key} of shape ({k}, {count}), but got {found}. "
        f"Call set({key!r}, values) on the population, with NaN for failures."
    )

"""Models of one neighbourhood of the front, for where those of the whole box are poor."""

from dataclasses import dataclass, replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.points import Points
from pymoo_psl.core.space import Space
from pymoo_psl.surrogate.kernel import squared_distances
from pymoo_psl.surrogate.models import Surrogate

# The rows in a neighbourhood, per variable, and the fewest and most.
ROWS_PER_VARIABLE, LEAST_ROWS, MOST_ROWS = 10, 30, 120
# How far it extends in each variable, in root mean square offsets of those rows.
REACH = 1.5


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The `rows` nearest to one, their models, and the part of the space in which those hold."""

    rows: Points
    surrogate: Surrogate
    space: Space

    @classmethod
    def around(cls, centre: Floats, rows: Points, space: Space) -> "Neighbourhood":
        count = int(np.clip(ROWS_PER_VARIABLE * space.n_var, LEAST_ROWS, MOST_ROWS))
        squares = squared_distances(rows.Z, centre[None], 1, space.unordered)[:, 0]
        rows = rows[np.argsort(squares, kind="stable")[:count]]
        offsets = (rows.Z - centre)[:, ~space.unordered]
        reach = np.full(space.n_var, REACH * np.sqrt((offsets**2).sum(1).mean() / space.n_var))
        reach = np.where(space.discrete, np.maximum(reach, 1 / space.width), reach)
        reach[space.unordered] = 1
        lower, upper = space.snap(np.stack([centre - reach, centre + reach]))
        surrogate = Surrogate(rows.n_obj, space.unordered, np.zeros(rows.Y.shape[1]))
        return cls(
            rows, surrogate.updated(rows.Z, rows.Y), replace(space, lower=lower, upper=upper)
        )

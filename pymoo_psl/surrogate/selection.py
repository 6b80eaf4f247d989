"""Which rows the models learn from."""

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.points import Points
from pymoo_psl.surrogate.kernel import squared_distances

# The fewest rows that count as leading, and the most that distances are measured to.
FEWEST_LEADERS, MOST_LEADERS = 6, 300
# The most rows that a selection is made from.
MOST_CONSIDERED = 3000
# The rows this share of the leaders' extent away are half as dense as those among them.
REACH = 0.1


def leaders(points: Points) -> Indices:
    """The feasible non-dominated rows; if those are few, the next best too."""
    feasible = np.flatnonzero(points.feasible & points.evaluated)
    ranks = moocore.pareto_rank(points.F[feasible]) if len(feasible) else np.zeros(0)
    count = max(FEWEST_LEADERS, int((ranks == ranks.min(initial=1)).sum()))
    rows = feasible[np.argsort(ranks, kind="stable")]
    if len(rows) < count and points.C.shape[1]:
        excess = np.nan_to_num(points.C, nan=0).clip(0)
        violation = (excess / (excess.mean(0) + 1e-300)).sum(1)
        broken = np.flatnonzero(violation > 0)
        rows = np.concatenate([rows, broken[np.argsort(violation[broken])]])
    return rows[:count] if len(rows) else np.arange(min(len(points), count))


def remoteness(Z: Floats, leading: Floats, unordered: Mask) -> Floats:
    """Each row's distance from the nearest of the `leading` rows."""
    leading = leading[:: 1 + len(leading) // MOST_LEADERS]
    parts = np.array_split(Z, 1 + len(Z) // MOST_CONSIDERED)
    return np.sqrt(
        np.concatenate([squared_distances(p, leading, 1, unordered).min(1) for p in parts])
    )


def spread_around(
    Z: Floats, leading: Floats, away: Floats, weights: Floats, most: int, unordered: Mask
) -> Indices:
    """At most `most` rows, spaced in proportion to how far `away` they are from the `leading`.

    Rows with larger `weights` are preferred. Every first part of the result is spaced likewise.
    """
    rows = np.argsort(away, kind="stable")
    rows = rows[np.linspace(0, len(Z) - 1, min(len(Z), MOST_CONSIDERED)).astype(int)]
    extent = np.linalg.norm(np.ptp(leading, axis=0))
    spacing = (away[rows] + REACH * extent + 1e-9) ** 2 / weights[rows]
    distances = squared_distances(Z[rows], Z[rows], 1, unordered)
    room, chosen = np.full(len(rows), np.inf), []
    for _ in range(min(most, len(rows))):
        chosen.append(room.argmax())
        np.minimum(room, distances[chosen[-1]] / spacing, out=room)
        room[chosen[-1]] = -1
    return rows[chosen]

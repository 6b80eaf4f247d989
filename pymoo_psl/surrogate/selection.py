"""Which rows the models learn from."""

from dataclasses import dataclass, field
from functools import cached_property

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.points import Points
from pymoo_psl.surrogate.kernel import squared_distances
from pymoo_psl.surrogate.sites import LOCAL_ROWS, Sites

# The fewest rows that count as leading, and the most that distances are measured to.
FEWEST_LEADERS, MOST_LEADERS = 6, 300
# The most rows that a selection is made from.
MOST_CONSIDERED = 3000
# The rows this share of the leaders' extent away are half as dense as those among them.
REACH = 0.1
# A value has exploded if it is this many times as large as two of the first sites' values:
# those of a design, and at least so many.
EXPLODED, FEWEST_FIRST = 1e4, 10
# A few leaders may all but tie, as along a floor. An output's range among them counts as at least
# this share of its usual deviation among all sites, or its warp would be a logarithm of rounding.
LEAST_RANGE = 0.3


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


@dataclass(frozen=True, eq=False)
class Focus:
    """The `sites`, as seen from those that lead by their `estimates`."""

    sites: Sites
    estimates: Points
    unordered: Mask
    _chosen: dict[int, Indices] = field(default_factory=dict)

    @cached_property
    def _leaders(self) -> Indices:
        return leaders(self.estimates)

    @cached_property
    def leading(self) -> Points:
        return self.estimates[self._leaders]

    @property
    def noise(self) -> Floats:
        """As the sites', but along the front if that has enough repeats to tell."""
        repeats = (self.sites.counts[self._leaders] - 1).clip(0).sum(0)
        local = np.sqrt(self.sites.scatter[self._leaders].sum(0) / repeats.clip(1))
        overall = self.sites.noise
        return np.where((repeats >= LOCAL_ROWS) & (local * overall > 0), local, overall)

    @cached_property
    def away(self) -> Floats:
        """Each site's distance from the nearest that leads."""
        leading = self.leading.Z[:: 1 + len(self.leading) // MOST_LEADERS]
        parts = np.array_split(self.sites.Z, 1 + len(self.sites.Z) // MOST_CONSIDERED)
        squares = [squared_distances(part, leading, 1, self.unordered).min(1) for part in parts]
        return np.sqrt(np.concatenate(squares))

    def range(self, output: int) -> float:
        """Of an output over the leading sites, or if it has none there, over all. Values that have
        exploded, as in an unstable simulation, do not count."""
        known = self.sites.Y[:, output]
        known = known[~np.isnan(known)]
        # Later sites may seek out a floor, where rounding leaves values of any smallness.
        design = known[: max(FEWEST_FIRST, 2 * self.sites.Z.shape[1] + 2)]
        first = np.unique(np.abs(design))
        most = EXPLODED * first[1] if len(first) > 1 else np.inf
        leading = self.leading.Y[:, output : output + 1]
        leading, known = (values[np.abs(values) <= most] for values in (leading, known))
        if not len(leading) or not np.ptp(leading):
            return float(np.ptp(known)) if len(known) else 0.0
        usual = np.median(np.abs(known - np.median(known)))
        return float(max(np.ptp(leading), LEAST_RANGE * usual))

    def near(self, rows: Indices) -> Mask:
        """The half of these sites that is nearest to the front."""
        return self.away[rows] <= np.median(self.away[rows]) + 1e-6

    def rows(self, output: int, most: int, few: int) -> Indices:
        """At most `most` sites that have this output, or any one if none has. Of more than a `few`,
        every first part is spread well too."""
        if most not in self._chosen:
            count = len(self.sites.Z)
            self._chosen[most] = self._spread(most) if count > few else np.arange(count)
        rows = self._chosen[most]
        known = rows[self.sites.counts[rows, output] > 0]
        return known if len(known) else rows[:1]

    def _spread(self, most: int) -> Indices:
        """Spaced in proportion to how far away they are. Sites with many repeats are preferred."""
        Z, rows = self.sites.Z, np.argsort(self.away, kind="stable")
        rows = rows[np.linspace(0, len(Z) - 1, min(len(Z), MOST_CONSIDERED)).astype(int)]
        extent = np.linalg.norm(np.ptp(self.leading.Z, axis=0))
        spacing = (self.away[rows] + REACH * extent + 1e-9) ** 2
        spacing /= self.sites.counts[rows].max(1).clip(1)
        distances = squared_distances(Z[rows], Z[rows], 1, self.unordered)
        room, chosen = np.full(len(rows), np.inf), []
        for _ in range(min(most, len(rows))):
            chosen.append(room.argmax())
            np.minimum(room, distances[chosen[-1]] / spacing, out=room)
            room[chosen[-1]] = -1
        return rows[chosen]

"""The store of all evaluations, the best of them, and the scale that those suggest."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.dominance import dominated_by, non_dominated
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points, among
from pymoo_psl.core.scale import LEAST_BULK, Scale
from pymoo_psl.model.network import has_range
from pymoo_psl.model.spread import lattice_cells

# A share of the range that is not worth replacing a node and its links for.
NEGLIGIBLE = 1e-6
# Among thousands of noisy rows, some look this many standard deviations better than they are.
NOISE_ALLOWANCE = 5
# The last scale is trusted if it came from this many rows, and no new row is this many ranges out.
ENOUGH_FOR_A_SCALE, FAR_OUT = 50, 100
# Extremes that differ by less than this share of the box, the search's precision, are one point.
ONE_POINT = 1e-6
# An exact floor is not worth more than this many ranges of another objective.
FARTHEST_FLOOR = 10
# The best rows are thinned beyond this many rows, or half of that with more than four
# objectives, where dominance takes quadratic time.
MOST_ROWS = 12_000
# The most numbers in the rows that are kept, which bounds the memory.
MOST_KEPT_NUMBERS = 4_000_000


class Data:
    """Every evaluated row: dominated, infeasible and failed ones, and difference probes.

    Past `MOST_KEPT_NUMBERS` the oldest are forgotten, but never the `best`: those that are feasible
    and non-dominated. These and their `scale` are as of the last `update`.
    """

    def __init__(self, domain: Domain, ideal: Floats | None, nadir: Floats | None) -> None:
        self.domain, self.given = domain, (ideal, nadir)
        #: Each output's spread over the first sample: the only scale before there is a front.
        self.spread, self.scaled = np.ones(domain.n_out), False
        self._unmeasured = np.arange(domain.n_out)
        #: The most that `Scale.bulk` may be. It falls when an objective turns out to span decades.
        self.most_bulk = np.ones(domain.n_obj)
        self.scale = Scale(np.zeros(domain.n_obj), np.ones(domain.n_obj))
        self.noise: Floats = np.zeros(domain.n_obj)
        self.best = Points.none(domain)
        self.extremes: Indices = np.empty(0, dtype=int)
        #: While no row is feasible: the least infeasible one, and each constraint's least value.
        self.closest = self.best
        self.least_violation = np.full(len(domain.room), np.inf)
        self._new: list[Points] = []
        self._chunks: deque[Points] = deque()
        self._n_kept = 0

    @property
    def rows(self) -> Points:
        """All that are kept, oldest first."""
        return Points.none(self.domain).joined(*self._chunks)

    def record(self, request: Request, reply: Reply) -> Points:
        """Add the rows of a reply, and return them."""
        points = Points(reply.rows(request), reply.Y, self.domain.n_obj)
        self.add(points if reply.pending is None else points[~reply.pending])
        self.keep_probes(reply)
        return points

    def keep_probes(self, reply: Reply) -> None:
        if reply.probes is not None:
            self._keep(Points(*reply.probes, self.domain.n_obj))

    def add_known(self, points: Points) -> Points:
        """Add rows from elsewhere, and return those within the space. Only they can be `best`."""
        allowed = self.domain.space.allows(points.Z)
        self._keep(points[~allowed])
        self.add(points[allowed])
        return points[allowed]

    def _keep(self, points: Points) -> None:
        most = max(1, MOST_KEPT_NUMBERS // (self.domain.n_var + self.domain.n_out))
        self._chunks.append(points if len(points) <= most else points[np.arange(-most, 0)])
        self._n_kept += len(self._chunks[-1])
        while self._n_kept > most:
            self._n_kept -= len(self._chunks.popleft())

    def add(self, points: Points) -> None:
        self._keep(points)
        if (failed := points.failed).any():
            points = points[~failed]
        if not len(points):
            return
        self._new = [*self._new, points]
        if len(self._unmeasured):
            self._measure(points)
        if not self.scaled or sum(map(len, self._new)) > min(self.domain.most_rows, 4 * MOST_ROWS):
            self.update()

    def add_again(self, points: Points) -> None:
        """Judge rows anew that the tilt has dropped, now that `most_bulk` is less."""
        self.scale = replace(self.scale, bulk=np.minimum(self.scale.bulk, self.most_bulk))
        self._new = [*self._new, points]
        self.update()

    def _measure(self, points: Points) -> None:
        """Each output's spread, from the first batch that has it. Its largest value counts once,
        since that may be a penalty."""
        Y = np.sort(points.Y[:, self._unmeasured], axis=0)
        counts = (np.fmax.reduce(Y) > Y).sum(0)
        low, high, top = np.take_along_axis(Y, np.outer([1, 9, 10], counts) // 10, axis=0)
        spread = np.where(high > low, high - low, top - Y[0])
        spread = np.where(spread > 0, spread, np.where(high == 0, 1.0, np.abs(high)))
        known, m = ~np.isnan(low), points.n_obj
        self.spread = self.spread.copy()
        self.spread[self._unmeasured[known]] = spread[known]
        if self._unmeasured[0] == 0 and known[0]:
            self.scale, self.scaled = Scale(low[:m], self.spread[:m]), False
        self._unmeasured = self._unmeasured[~known]

    def move_to(self, domain: Domain, moved: Callable[[Points], Points]) -> None:
        """Go on in other unit variables, whose next sample sets the spread anew."""
        self.update()
        self.domain, self.best, self.closest = domain, moved(self.best), moved(self.closest)
        self._chunks, self._unmeasured = deque(map(moved, self._chunks)), np.arange(domain.n_out)

    def updated(self) -> "Data":
        """An up-to-date copy. Looking at a run must not change its course."""
        data = copy.copy(self)
        data.update()
        return data

    @property
    def shortfall(self) -> float:
        """The least violation so far."""
        return float(self.violation(self.closest).min(initial=np.inf))

    def violation(self, points: Points) -> Floats:
        """Total violation in units of each constraint's spread; infinite for failed rows."""
        total = np.maximum(points.C, 0) @ (1 / self.spread[points.n_obj :])
        return np.where(points.failed, np.inf, total)

    def admits(self, points: Points) -> Mask:
        """Which of these feasible rows the best rows beat by nothing that counts."""
        admitted = among(points, self.best)
        if not admitted.all():
            doubtful = (
                self.scale.tilted(points.F[~admitted] - NOISE_ALLOWANCE * self.noise) - NEGLIGIBLE
            )
            admitted[~admitted] = ~dominated_by(doubtful, self.scale.tilted(self.best.F))
        return admitted

    def update(self) -> None:
        """Merge the new rows in, and measure the scale again."""
        if not self._new:
            return
        pool, self._new, self.scaled = self.best.joined(*self._new), [], True
        feasible = pool.feasible
        if not feasible.any():
            self.least_violation = np.fmin(self.least_violation, np.fmin.reduce(pool.C))
            pool = self.closest.joined(pool)
            self.closest = pool[self.violation(pool).argmin(0, keepdims=True)]
            return
        pool = pool if feasible.all() else pool[feasible]
        columns = np.ascontiguousarray(pool.F.T)  # reducing along rows is many times slower
        kept = self._rescale(pool, columns)
        extremes = self._extremes(pool.F, columns, kept)
        most = min(MOST_ROWS // (1 if pool.n_obj <= 4 else 2), self.domain.most_rows)
        if len(kept) > most:
            kept = kept[lattice_cells(self.scale.positions(pool.F[kept]), 2 * most // 3)[1]]
        chosen = np.zeros(len(pool), dtype=bool)
        chosen[kept] = chosen[extremes] = True
        kept = np.flatnonzero(chosen)
        self.best, self.extremes = pool[kept], kept.searchsorted(extremes)
        self._use_given_scale()

    def _use_given_scale(self) -> None:
        ideal, nadir = self.given
        if ideal is not None or nadir is not None:
            low = self.scale.ideal if ideal is None else ideal
            high = self.scale.ideal + self.scale.range if nadir is None else nadir
            self.scale = Scale(
                low, np.where(high > low, high - low, self.scale.range), self.scale.bulk
            )

    def _rescale(self, pool: Points, columns: Floats) -> Indices:
        """The non-dominated rows. Dropping outliers and measuring the scale depend on each other,
        so they take turns, from the last scale if that came from enough of a front."""
        F = pool.F
        within = (columns.max(1) - self.scale.ideal < FAR_OUT * self.scale.range).all()
        tilted = len(self.best) >= ENOUGH_FOR_A_SCALE and within
        kept = np.flatnonzero(non_dominated(self.scale.tilted(F) if tilted else F))
        for _ in range(8):
            remaining = columns.take(kept, axis=1)
            low, high = remaining.min(1), remaining.max(1)
            if np.ptp(pool.Z[kept[remaining.argmin(1)]], axis=0).max() < ONE_POINT:
                self.scale = Scale(low, self.scale.range)
                return kept[self.scale(F[kept]).sum(1).argmin(keepdims=True)]
            size = np.where(has_range(low, high), high - low, self.scale.range)
            stable = tilted and (size >= 0.9 * self.scale.range).all()
            bulk = np.minimum((self.spread[: pool.n_obj] / size).clip(LEAST_BULK), self.most_bulk)
            self.scale, tilted = Scale(low, size, bulk), True
            if stable:
                break
            kept = kept[non_dominated(self.scale.tilted(F[kept]))]
        return kept

    def _extremes(self, F: Floats, columns: Floats, kept: Indices) -> Indices:
        """Each objective's best row. A floor that several rows reach, such as a violation of zero,
        is worth reaching exactly, even for less gain than the tilt asks."""
        extremes = kept[columns.take(kept, axis=1).argmin(1)]
        for objective, column in enumerate(columns if len(kept) > 1 else ()):
            floor = np.flatnonzero(column == column.min())
            scaled = self.scale(F[floor])
            best = scaled.sum(1).argmin()
            shared = len(floor) > 1 or column[floor[0]] == 0
            if shared and scaled[best].max() < FARTHEST_FLOOR:
                extremes[objective] = floor[best]
        return extremes

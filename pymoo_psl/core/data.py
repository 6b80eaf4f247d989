"""The store of all evaluations, the best of them, and the scale that those suggest."""

import copy
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.core.dominance import dominated_by, non_dominated
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points, Tangents, among
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.tuning import (
    LEAST_BULK,
    LEAST_POPULATION,
    MOST_BEST_ROWS,
    MOST_FULLY_PROBED,
    MOST_NUMBERS,
    NOISE_ALLOWANCE,
    OTHER_SCALE,
    POPULATION,
    PRECISION,
)
from pymoo_psl.model.network import has_range
from pymoo_psl.model.spread import hashes, lattice_cells


class Data:
    """Every evaluated row: dominated, infeasible and failed ones, and difference probes.

    Past `MOST_NUMBERS` the oldest are forgotten, but never the `best`: those that are feasible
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
        #: The latest rows whose gradients were measured, if the problem is small enough.
        self.tangents = Tangents.at(self.best.Z, domain.n_out)
        #: Where rows can repeat, because variables are discrete: a hash of each that was added.
        self._seen: set[int] = set()

    @property
    def rows(self) -> Points:
        """All that are kept, oldest first."""
        return Points.none(self.domain).joined(*self._chunks)

    def recent(self, count: int) -> Points:
        """The last `count` rows."""
        chunks = islice(reversed(self._chunks), count // LEAST_POPULATION)
        return Points.none(self.domain).joined(*chunks)[:count]

    def unseen(self, Z: Floats) -> Floats:
        """The rows of `Z` that are new, each once."""
        if not self.domain.space.has_discrete:
            return Z
        first = {key: row for row, key in enumerate(hashes(Z).tolist()) if key not in self._seen}
        return Z[list(first.values())]

    @property
    def exhausted(self) -> bool:
        """Whether every row of the space has been evaluated."""
        return len(self._seen) >= self.domain.space.size

    def record(self, request: Request, reply: Reply) -> Points:
        """Add the rows of a reply, and return them."""
        points = Points(reply.rows(request), reply.Y, self.domain.n_obj)
        self.add(points if reply.pending is None else points[~reply.pending])
        self.keep_probes(reply)
        small = max(self.domain.n_var, self.domain.n_out) <= MOST_FULLY_PROBED
        if reply.jacobian is not None and small:
            self.tangents = self.tangents.joined(Tangents(points.Z, points.Y, reply.jacobian))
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
        most = max(1, MOST_NUMBERS // (self.domain.n_var + self.domain.n_out))
        self._chunks.append(points if len(points) <= most else points[np.arange(-most, 0)])
        self._n_kept += len(self._chunks[-1])
        while self._n_kept > most:
            self._n_kept -= len(self._chunks.popleft())

    def add(self, points: Points) -> None:
        self._keep(points)
        if self.domain.space.has_discrete:
            self._seen.update(hashes(points.Z).tolist())
        if (failed := points.failed).any():
            points = points[~failed]
        if not len(points):
            return
        self._new = [*self._new, points]
        if len(self._unmeasured):
            self._measure(points)
        if not self.scaled or sum(map(len, self._new)) > self.domain.most_rows // 2:
            self.update()

    def keep_tails(self, objectives: Indices, points: Points) -> None:
        """Tilt these objectives so much less that `points`, in their tails, are among the best."""
        self.most_bulk = self.most_bulk.copy()
        self.most_bulk[objectives] /= OTHER_SCALE**1.5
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
        self.tangents = self.tangents[np.arange(0)]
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
                self.scale.tilted(points.F[~admitted] - NOISE_ALLOWANCE * self.noise) - PRECISION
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
        most = min(MOST_BEST_ROWS // max(1, pool.n_obj - 3), self.domain.most_rows)
        if len(kept) > most:
            kept = kept[lattice_cells(self.scale.positions(pool.F[kept]), most // 2)[1]]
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
        within = (columns.max(1) - self.scale.ideal < OTHER_SCALE * self.scale.range).all()
        tilted = len(self.best) >= POPULATION and within
        kept, count = np.flatnonzero(non_dominated(self.scale.tilted(F) if tilted else F)), 0
        while len(kept) != count:
            count, remaining = len(kept), columns.take(kept, axis=1)
            low, high = remaining.min(1), remaining.max(1)
            if (np.ptp(pool.Z[kept[remaining.argmin(1)]], axis=0) < self.domain.space.grain).all():
                self.scale = Scale(low, self.scale.range)
                return kept[self.scale(F[kept]).sum(1).argmin(keepdims=True)]
            size = np.where(has_range(low, high), high - low, self.scale.range)
            stable = tilted and (size >= 0.9 * self.scale.range).all()
            bulk = np.minimum((self.spread[: pool.n_obj] / size).clip(LEAST_BULK), self.most_bulk)
            self.scale, tilted = Scale(low, size, bulk), True
            if not stable:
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
            if shared and scaled[best].max() < 10:  # but not at any price in the others
                extremes[objective] = floor[best]
        return extremes

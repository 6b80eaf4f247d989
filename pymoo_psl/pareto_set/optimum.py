"""Searching for single solutions, on the problem or on its models."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats, Mask
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.tuning import LEAST_BULK
from pymoo_psl.model.spread import float_keys
from pymoo_psl.pareto_set.limits import Limits
from pymoo_psl.pareto_set.moves import combined_moves, single_moves
from pymoo_psl.pareto_set.record import Record
from pymoo_psl.scalarizations import HV1
from pymoo_psl.solvers.base import Job
from pymoo_psl.solvers.evolution import offspring
from pymoo_psl.solvers.goals import Goals
from pymoo_psl.solvers.sqp.descent import SQP

# Steps from a start near the front and from any other, and the steps that a start is budgeted at.
NEAR_STEPS, FAR_STEPS, USUAL_STEPS = 25, 50, 10
# The most times that a descent which ends infeasible is taken up again, to restore it.
RESTORATIONS = 2
# As shares of the objectives' ranges: the gain that is left, and the distance from the aim.
TOLERANCE, SLACK = 1e-9, 1e-7
# Away from the front: the random rows, the starts picked among them, and the most rounds.
SAMPLE, STARTS, ROUNDS = 256, 32, 6
# Another round follows one that gains this share of the objective's range.
LEAST_GAIN = 1e-4
# The generations that discrete variables evolve for in each round.
GENERATIONS = 15
# The most choices of the discrete variables whose neighbours are tried, and the most that follow
# one without a gain.
MOST_WALKS, PATIENCE = 20, 3
# The most numbers in one batch of difference probes.
MOST_PROBE_NUMBERS = 5e7


class Optimizer(ABC):
    """Works for one query, within its limits. Subclasses say where the values come from."""

    domain: Domain
    #: False where descent would undo what the set stands for.
    descends = True

    def __init__(self, record: Record, limits: Limits) -> None:
        self.record, self.limits, self.rng = record, limits, np.random.default_rng(0)
        xl, xu = limits.box(record.network.xl, record.network.xu)
        self.space = replace(record.space.within(xl, xu), xl=xl, xu=xu)
        self._seen: dict[bytes, Floats] = {}

    @abstractmethod
    def serve(self, request: Request) -> Reply: ...

    @abstractmethod
    def price(self, request: Request) -> int: ...

    @property
    @abstractmethod
    def left(self) -> float:
        """The rows that may still be spent."""

    def towards(self, X: Floats, targets: Floats) -> Points:
        """From each row of `X`, the point of the front nearest to the scaled `targets`."""
        corners = np.zeros(targets.shape, dtype=bool)
        return self._descended(self.space.to_unit(X), HV1().aim(targets), corners, NEAR_STEPS)

    def least(self, objective: int, X: Floats, widely: bool) -> Points:
        """Feasible rows with ever less of one objective, the best first.

        The search starts from the rows `X`. It covers the whole box if told to go `widely`, or if
        those lead nowhere.
        """
        starts = self._allowed(self.space.to_unit(X))
        pool = self._least_from(starts, objective, NEAR_STEPS, 0.3 if widely else 1)
        if widely or not len(pool):
            pool = self._least_anywhere(objective, pool, starts)
        if self.space.has_discrete:
            pool = self._walked(objective, pool.joined(self._evaluated(starts[:1])))
        return self._ranked(pool[pool.feasible], objective)

    def _walked(self, objective: int, pool: Points) -> Points:
        """Try the neighbouring choices of the best row, each with its real variables solved
        again, for as long as that gains. Then those of its rivals, which may lead further."""
        visited: set[bytes] = set()
        solved: set[bytes] = set()
        pool, idle = self._ranked(pool, objective), 0
        for _ in range(MOST_WALKS):
            choices = self._choices(pool)
            fresh = np.array([choice not in visited for choice in choices], dtype=bool)
            if idle > PATIENCE or not fresh.any() or self.left <= 0:
                break
            # In turn, the rivals have other options, or are better but infeasible.
            if idle % 2:
                rivals = fresh & (pool.Z[0] != pool.Z)[:, self.space.unordered].any(1)
            else:
                rivals = fresh & (pool.F[:, objective] < pool.F[0, objective])
            row = (rivals if rivals.any() and not fresh[0] else fresh).argmax()
            visited.add(choices[row])
            near = self._neighbours(pool[row : row + 1], objective)
            new = [k for k, one in enumerate(self._choices(near)) if one not in solved][:STARTS]
            solved.update(self._choices(starts := near[np.array(new, dtype=int)]))
            found = self._least_from(starts.Z, objective, NEAR_STEPS, 0.7)
            pool = self._ranked(pool.joined(near, found), objective)
            idle = idle + 1 if self._choices(pool[:1]) == choices[:1] else 0
        return pool

    def _choices(self, points: Points) -> list[bytes]:
        return float_keys(points.Z[:, self.space.discrete]).tolist()

    def _neighbours(self, centre: Points, objective: int) -> Points:
        """Around one row, the likeliest first."""
        most = min(SAMPLE, self.domain.most_rows)
        Z = single_moves(centre.Z[0], self.space, self.limits, most, self.rng)
        moved = self._evaluated(Z, 0.5)
        Z = self.space.snap(combined_moves(centre, moved, objective))
        return self._evaluated(Z).joined(moved)

    def _least_anywhere(self, objective: int, pool: Points, starts: Floats) -> Points:
        """The first round descends from the best and from random rows of a sample. Later ones
        take up the best row again, with variations of it and with random rows around the front."""
        Z = np.concatenate([starts, self._sample(SAMPLE)])
        sample = self._evaluated(Z[: int(min(len(Z), self.left / 4))])
        pool, level = self._ranked(pool.joined(sample), objective), np.inf
        for count in range(ROUNDS if len(pool) else 0):
            for _ in range(GENERATIONS * self.space.has_discrete):
                children = offspring(pool.Z[:STARTS], STARTS, self.space, self.rng)
                pool = self._ranked(pool[:SAMPLE].joined(self._evaluated(children, 0.1)), objective)
            if count:
                varied = self.space.mutate(pool.Z[[0] * (STARTS // 2)], self.rng)
                others = np.concatenate([varied, self._around_front(STARTS)])
                starts = np.concatenate([pool.Z[:1], self._allowed(self.rng.permutation(others))])
            else:
                best, lucky = pool.Z[: STARTS // 2], sample.Z[::-1][: STARTS // 2]
                starts = np.insert(best, np.arange(1, len(lucky) + 1), lucky, axis=0)
            found = self._least_from(starts, objective, FAR_STEPS, 1 if count else 0.7)
            pool = self._ranked(found.joined(pool), objective)
            before, level = level, self.record.scale(pool.F[0])[objective]
            if count and not (pool.feasible[0] and level < before - LEAST_GAIN):
                break
            level = level if pool.feasible[0] else np.inf
        return pool

    def _sample(self, k: int) -> Floats:
        """Random rows within the limits, in a box no wider than the run's."""
        space, k = self.space, min(k, self.domain.most_rows)
        low = np.maximum(space.lower, np.minimum(space.upper - 1, 0))
        high = np.minimum(space.upper, low + 1)
        return self._allowed(space.snap(self.rng.uniform(low, high, (k, space.n_var))))

    def _around_front(self, k: int) -> Floats:
        """Random rows in twice the box that holds the front, which a generous one would miss."""
        rows = self.rng.integers(len(self.record.nodes), size=k)
        Z = self.space.to_unit(self.record.stored(rows).X, clip=False)
        return self.space.snap(Z + np.ptp(Z, axis=0) * self.rng.uniform(-0.5, 0.5, Z.shape))

    def _allowed(self, Z: Floats) -> Floats:
        if not self.space.has_discrete:
            return Z
        return self.space.to_unit(self.limits.with_allowed(self.space.to_raw(Z), self.rng))

    def _evaluated(self, Z: Floats, share: float = 1) -> Points:
        """Those rows that do not fail, and are known or fit in a `share` of what is left."""
        asked, seen = {z.tobytes(): z for z in self._allowed(Z)}, self._seen
        keys = [key for key in asked if key not in seen]
        if keys := keys[: int(min(len(keys), np.ceil(share * self.left)))]:
            reply = self.serve(request := Request(np.array([asked[key] for key in keys])))
            seen.update(zip(keys, np.hstack([reply.rows(request), reply.Y]), strict=True))
        n_var, n_out = self.domain.n_var, self.domain.n_out
        rows = np.reshape([seen[key] for key in asked if key in seen], (-1, n_var + n_out))
        points = Points(rows[:, :n_var], rows[:, n_var:], self.domain.n_obj)
        return points[~points.failed]

    def _ranked(self, points: Points, objective: int) -> Points:
        """Distinct rows: feasible ones by the objective, and then the others by violation."""
        if not len(points):
            return points
        points = points[np.unique(float_keys(points.Z), return_index=True)[1]]
        sizes = np.median(np.abs(points.C), axis=0).clip(1e-300)
        violation = np.minimum(np.maximum(points.C, 0), 1e6 * sizes) @ (1 / sizes)
        return points[self.record.order(points.F, objective, violation)]

    def _least_from(self, Z: Floats, objective: int, steps: int, share: float) -> Points:
        """Descend from as many of the first rows as a `share` of what is left affords."""
        if self.space.discrete.all() or not self.descends or not len(Z):
            return Points.none(self.domain)
        price = USUAL_STEPS * max(self.price(Request(Z[:1], gradients=True)), 1)
        Z = Z[: int(np.clip(share * self.left / price, 1, len(Z)))]
        corners = np.tile(np.arange(self.domain.n_obj) == objective, (len(Z), 1))
        return self._descended(Z, np.ones(corners.shape), corners, steps)

    def _descended(self, Z: Floats, directions: Floats, corners: Mask, steps: int) -> Points:
        """The feasible results only."""
        domain, price = self.domain, self.price(Request(Z[:1], gradients=True))
        most = min(MOST_PROBE_NUMBERS / (domain.n_var * (20 + price)), self.left / (price + 1))
        if not (k := int(min(len(Z), most))) or not self.descends or self.space.discrete.all():
            return Points.none(domain)
        margins = domain.margins(np.zeros((k, len(domain.room))))
        Z, goals, found = Z[:k], Goals(HV1(), directions[:k], corners[:k], margins), []
        reserve = min(price + 2, self.left / 4) if len(domain.room) else 0
        for _ in range(1 + RESTORATIONS):
            solver = self._solved(Z, goals, steps, reserve)
            found.append(solver.best[solver.best.evaluated])
            # A descent that is cut off just outside a constraint must not lose what it gained.
            F, C = np.split(solver.here.V, [domain.n_obj], axis=1)
            level = goals.level(np.arange(len(Z)), F)
            rows = np.flatnonzero(
                solver.alive & (goals.margins < C).any(1) & (level < solver.best_level)
            )
            rows = rows[np.argsort(level[rows])[: int(min(len(rows), self.left / (price + 2)))]]
            if not len(rows):
                break
            Z, goals, steps, reserve = solver.here.Z[rows], goals[rows], 0, 0
        return Points.none(domain).joined(*found)

    def _solved(self, Z: Floats, goals: Goals, steps: int, reserve: float) -> SQP:
        """It winds up in time to leave `reserve` rows."""
        # The user said what is wanted, so other objectives barely tilt it.
        scale = replace(self.record.scale, bulk=LEAST_BULK)
        solver = SQP(Job(Z, goals, self.domain, scale, steps, np.full(len(Z), TOLERANCE), SLACK))
        while (request := solver.ask()) is not None:
            if solver.started and self.price(request) + 2 * len(request.Z) + reserve > self.left:
                solver.wind_up()
                request = solver.ask()
            if request is None or self.price(request) > self.left:
                break
            solver.tell(self.serve(request))
        return solver

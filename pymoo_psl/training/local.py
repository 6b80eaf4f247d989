"""The default training: scout, descend and link, in ever finer rounds."""

import os

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.exchange import Reply, Request
from pymoo_psl.scalarizations import RayScalarization
from pymoo_psl.training import scout
from pymoo_psl.training.archive import Archive, Points, non_dominated
from pymoo_psl.training.base import Outcome, Task, Training
from pymoo_psl.training.budget import Budget, cost
from pymoo_psl.training.descent import Descent
from pymoo_psl.training.front import LEAST_SEPARATION, Front, distinct
from pymoo_psl.training.rounds import plan_round, probing_basis
from pymoo_psl.training.schedule import SUBSPACE, RoundSize, Schedule

E = lambda k, d=0: float(os.environ.get(k, d))
DEBUG = False

POPULATION, LEAST_POPULATION = 100, 16
# Scouting is judged after each burst of this many populations' worth of children.
BURST = 10
# Once scouting has beaten a descent, it goes on until this many populations bring no news.
PATIENCE = 60
# Beyond this many variables, random changes to a converged solution find nothing.
MOST_SCOUTED_VARIABLES = 300
# The shares of hypervolume that count as news, and as enough to shake the front.
NOTABLE_GAIN, SHAKING_GAIN = 1e-4, 3e-3
# A default run ends after this many rounds even if the front still moves.
MOST_ROUNDS = 10
# The most rows that measuring the noise and checking the gradients take.
CALIBRATION_ROWS = 60


class LocalTraining(Training):
    """Each of the network's features is local, so its weights are one solution, a *node*, and
    the loss separates into one small problem per node. A round solves them all by descent, then
    checks which neighbours may be blended. Between rounds, scouting looks for better basins."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        self.schedule = Schedule(task.domain)
        self.population = Points.none(task.domain)
        self.population_size = LEAST_POPULATION
        #: A loss that cannot be aimed keeps only the nodes that it trained itself.
        self.aimed = isinstance(task.scalarization, RayScalarization)
        self.trained = self.front
        self.spacing = 0.1
        self.rugged = self.calibrated = False
        self.scouted_gain = self.recent_gain = self.rescaling = 0.0
        self.descent: Descent | None = None

    @property
    def progress(self) -> float:
        return 0.9 * float(np.sqrt(min(1, self.schedule.nodes / self.schedule.ladder[2])))

    def resume(self) -> None:
        if self.schedule.nodes >= self.schedule.ladder[2]:
            self.schedule.fineness *= 2
        self.stage = self._start_scouting

    def outcome(self) -> Outcome:
        archive = self.archive.updated()
        front = self.front if self.stage is None else self._completed(archive)
        if not self.aimed and len(self.trained.nodes):
            front = self.trained
        complete = self.schedule.nodes >= self.schedule.full(self._noise) and not self._shaken
        gain = self.recent_gain if self.schedule.n_rounds else 1.0
        return Outcome(archive, front.pruned(archive.scale), (), gain, complete)

    def _completed(self, archive: Archive) -> Front:
        return self.front.completed(archive, self.spacing) if len(archive.best) else self.front

    # Scouting

    def _begin(self, budget: Budget) -> Request:
        self._size_population(budget)
        starts, most = self.task.starts, int(min(budget.rows / 3, self.domain.most_rows))
        if len(starts) > most:
            starts = starts[np.linspace(0, len(starts) - 1, most).astype(int)]
        Z = scout.random_rows(self.population_size, self.domain, self.rng)
        if len(starts) and (unbounded := np.isinf(self.domain.upper - self.domain.lower)).any():
            Z[::2] += unbounded * starts[self.rng.integers(len(starts), size=len(Z[::2]))]
        return self._asking("scout", Request(np.concatenate([starts, Z])), self._sampled)

    def _sampled(self, request: Request, reply: Reply) -> None:
        self._scouted(request, reply)
        if len(self.population):
            self.stage = self._start_scouting
        elif self.rows >= BURST * POPULATION:
            self.stage = None

    def _size_population(self, budget: Budget) -> None:
        most = min((self.rows + budget.rows) / 60, self.domain.most_rows / 10)
        self.population_size = int(np.clip(most, LEAST_POPULATION, POPULATION))

    def _start_scouting(self, budget: Budget) -> None:
        self._size_population(budget)
        self.scouted_gain, self._quiet_since = 0.0, self.rows
        first = not self.schedule.n_rounds
        # With no round to follow, a fixed budget has no better use than to keep looking.
        self._to_the_end = self._next_round(budget) is None and not budget.may_stop
        share = 1.0 if self._to_the_end else E("S1", 0.1) if first else E("S2", 0.4)
        most = np.inf if self._to_the_end else (BURST if first else 150) * POPULATION
        self._scout_until = self.rows + min(share * budget.rows, most)
        self._scout_generations = share * budget.generations
        futile = self.domain.n_var > MOST_SCOUTED_VARIABLES and not (first or self._to_the_end)
        self.stage = self._calibrate if futile else self._start_burst

    def _start_burst(self, budget: Budget) -> None:
        nodes, size = self.front.nodes, self.population_size
        if len(nodes):
            nodes = nodes[self.rng.permutation(len(nodes))[: 3 * size]]
            self.population = scout.survivors(self.population.joined(nodes), size, self.archive)
        # Around a converged front, children need no selection in between: take them at once.
        calm = self.schedule.n_rounds and not self.rugged
        self._brood, self._broods_left = size, BURST
        if calm and self._to_the_end and np.isinf(budget.generations):
            self._brood = int(min(20 * size, self.domain.most_rows))
        elif calm and not self._to_the_end:
            self._brood, self._broods_left = int(min(BURST * size / 2, 0.02 * budget.rows + 1)), 2
        self.stage = self._scout

    def _scout(self, budget: Budget) -> Request | None:
        k = int(
            min(self._brood, budget.rows - self._reserve(budget), self._scout_until - self.rows)
        )
        possible = k >= 1 and budget.generations > 2 and self._scout_generations >= 1
        if possible and self._broods_left:
            self._broods_left -= 1
            self._scout_generations -= 1
            return self._children(k)
        gain = self._take_news()
        if DEBUG:
            print(
                f"  scout rows {self.rows} gain {gain:.2e} nodes {len(self.front.nodes)} {self.archive.scale.ideal} {self.archive.scale.range}"
            )
        self.scouted_gain += gain
        self.recent_gain = gain
        if gain > max(NOTABLE_GAIN, 0.01 * self.spacing):
            self._quiet_since = self.rows
            self.rugged |= self.schedule.n_rounds > 0
        patience = self.rugged * min(PATIENCE * self.population_size, E("PAT", 0.15) * budget.rows)
        if self._to_the_end and self._next_round(budget) is None:
            self.stage = self._start_burst if possible else self._finish
        else:
            patient = self.rows - self._quiet_since <= patience
            self.stage = self._start_burst if possible and patient else self._calibrate
        return None

    def _children(self, k: int) -> Request:
        Z = scout.offspring(self.population.Z, k, self.domain, self.rng)
        return self._asking("scout", Request(Z), self._scouted)

    def _scouted(self, request: Request, reply: Reply) -> None:
        points = Points(request.Z, reply.Y, self.domain.n_obj)
        self.archive.add(points)
        pool = self.population.joined(points)
        self.population = scout.survivors(pool, self.population_size, self.archive)

    def _take_news(self) -> float:
        """Bring the archive's news into the front, and tell the share of hypervolume gained."""
        violation = self.archive.shortfall
        self.archive.update()
        if not len(self.archive.best):
            return 1 - self.archive.shortfall / violation
        self.front, gain = self.front.with_news(self.archive, self.spacing)
        self.history.append((self.rows, self.front.nodes.F.copy()))
        return gain

    def _reserve(self, budget: Budget) -> float:
        """Rows kept back for checking the links of solutions that scouting adds."""
        loose = len(self.archive.best) if self.rugged or not self.schedule.n_rounds else 20
        return min(0.05 * (self.rows + budget.rows), loose * self.schedule.links_per_node)

    # Descent

    @property
    def _noise(self) -> Floats:
        return self.conditions.noise[: self.domain.n_obj] / self.archive.scale.range

    @property
    def _shaken(self) -> bool:
        return self.scouted_gain > SHAKING_GAIN or self.rescaling > 0.3

    @property
    def _pool(self) -> Points:
        """Where descents start: the best solutions, or else the least infeasible."""
        return self.archive.best if len(self.archive.best) else self.population[:8]

    def _next_round(self, budget: Budget) -> RoundSize | None:
        if budget.may_stop and self.schedule.n_rounds >= MOST_ROUNDS:
            return None
        spendable = Budget(budget.rows - self._reserve(budget), budget.generations)
        probes = self.conditions.probes if self.calibrated else 0
        return self.schedule.next_round(spendable, probes, self._noise, self._shaken)

    def _calibrate(self, budget: Budget) -> Request | None:
        """Before the first round, and for an exact route again at the front that it led to."""
        self.stage = self._start_round
        due = not self.calibrated or (self.schedule.n_rounds == 1 and not self.conditions.probes)
        self.calibrated = True
        if not (due and budget.affords(2 * CALIBRATION_ROWS, 4)):
            return None
        pool = self._pool
        central = np.argsort(self.archive.scale(pool.F).max(1))[[0, len(pool) // 2]]
        return self._asking("calibrate", Request(pool.Z[central], calibrate=True), None)

    def _start_round(self, budget: Budget) -> None:
        if (size := self._next_round(budget)) is None:
            self.scouted_gain = self.rescaling = 0.0
            self.stage = self._finish if budget.may_stop else self._start_scouting
            return
        scale, first = self.archive.scale, not self.schedule.n_rounds
        # Two objectives leave so few directions that the holes can be tried again each round.
        everywhere = first or self._shaken or self.domain.n_obj == 2
        plan = plan_round(
            self.task,
            self.front,
            self._pool,
            size,
            None if everywhere else 0.7 * self.spacing,
            first,
            scale,
            self.rng,
        )
        starts, basis = plan.starts, None
        if not self.conditions.probes:  # an exact derivative may be infinite on a bound
            starts = np.clip(starts, self.domain.lower + 1e-12, self.domain.upper - 1e-12)
        if size.in_subspace:
            basis = probing_basis(
                self.front.nodes.joined(self.population[:1]).Z, SUBSPACE, self.rng
            )
        self.descent = Descent(
            starts, plan.goals, self.domain, scale, size.steps, plan.tolerance, plan.slack, basis
        )
        self._size, self._new_spacing, self._descend_until = (
            size,
            plan.spacing,
            self.rows + size.rows,
        )
        self.stage = self._descend

    def _descend(self, budget: Budget) -> Request | None:
        descent, probes = self.descent, self.conditions.probes
        assert descent is not None
        if (request := descent.ask()) is not None and descent.trial is not None:
            rows = min(budget.rows, self._descend_until - self.rows)
            if cost(request, probes) + 2 * len(request.Z) > rows:
                descent.wind_up()
                request = descent.ask()
        if request is not None and budget.affords(cost(request, probes), 2):
            return self._asking("descend", request, self._descended)
        self._end_round(descent)
        return self._link(budget, then=self._after_round)

    def _descended(self, request: Request, reply: Reply) -> None:
        assert self.descent is not None
        self.archive.add(Points(request.Z, reply.Y, self.domain.n_obj))
        self.descent.tell(reply)

    def _end_round(self, descent: Descent) -> None:
        """The descent's results replace the nodes."""
        archive, k = self.archive, len(descent.best)
        self.schedule.record(self._size, descent.n_gradients / k, 1 - descent.settled.mean())
        archive.update()
        self.rescaling = float(np.abs(np.log(archive.scale.range / descent.scale.range)).max())
        self.spacing, self.descent = self._new_spacing, None
        nodes = descent.best[descent.best.evaluated & (self.aimed | ~descent.goals.corners.any(1))]
        admitted = archive.admits(nodes)
        nodes = nodes[admitted if self.aimed or admitted.any() else non_dominated(nodes.F)]
        self.front = Front.of(
            nodes[distinct(archive.scale(nodes.F), LEAST_SEPARATION * self.spacing)]
        )
        if DEBUG:
            print(
                f"round {self.schedule.n_rounds} {self._size} k {k} rows {self.rows} steps {descent.n_gradients / k:.1f} left {descent.steps_left} unsettled {self.schedule.unsettled:.2f} nodes {len(self.front.nodes)} spacing {self.spacing:.4f}"
            )

    def _after_round(self, budget: Budget) -> None:
        if DEBUG:
            print(
                f"  links {self.front.holds.sum()}/{len(self.front.holds)}",
                self.archive.scale.ideal,
                self.archive.scale.range,
            )
        self.trained = self.front
        self._take_news()
        self.scouted_gain = self.recent_gain = 0.0
        self.stage = self._start_scouting

    # The end

    def _finish(self, budget: Budget) -> Request | None:
        """Link what scouting added, add what the network still misses, and link that too."""
        self._take_news()
        return self._link(budget, then=self._complete)

    def _complete(self, budget: Budget) -> Request | None:
        self.archive.update()
        self.front = self._completed(self.archive)
        self._completed_at = len(self.front.holds)
        return self._link(budget, then=self._use_up)

    def _use_up(self, budget: Budget) -> Request | None:
        """What a fixed budget has left goes to scouting, and what that finds is kept."""
        if not budget.may_stop and budget.affords(1) and not budget.timed:
            self._stale = True
            return self._children(int(min(budget.rows, self.population_size * BURST)))
        if getattr(self, "_stale", False) or not self.front.holds[self._completed_at :].all():
            self.archive.update()
            self.front, self._stale = self._completed(self.archive), False
        self.history.append((self.rows, self.front.nodes.F.copy()))
        self.stage = None
        return None

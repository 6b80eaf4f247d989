"""The default training: scout, descend and link, in ever finer rounds."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.archive import Archive
from pymoo_psl.core.budget import Budget, cost
from pymoo_psl.core.dominance import dominating, gained, non_dominated
from pymoo_psl.core.exchange import Conditions, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.front.graph import LEAST_SEPARATION, MOST_LATTICE_OBJECTIVES, Front, distinct
from pymoo_psl.front.merging import completed, with_news
from pymoo_psl.front.pruning import pruned
from pymoo_psl.phases.rounds import (
    COARSEST_SPACING,
    Round,
    plan_mending,
    plan_round,
    probing_basis,
)
from pymoo_psl.phases.scout import BURST, Scout
from pymoo_psl.plans.base import Outcome, Stage, Task, Training
from pymoo_psl.plans.schedule import FEWEST_STEPS, SUBSPACE, RoundSize, Schedule
from pymoo_psl.scalarizations import RayScalarization
from pymoo_psl.solvers.sqp.descent import Descent

# Without a budget, a run stops on evidence, and at the latest after this many rows.
DEFAULT_ROWS = 300_000
# A run gives up if this many first rows all fail.
MOST_FAILED_ROWS = 1000
# Beyond this many variables, random changes find nothing that descent does not.
MOST_SCOUTED_VARIABLES = 300
# Shares of hypervolume that scouting gains: enough to be news, and enough to shake the front.
NOTABLE_GAIN, SHAKING_GAIN = 1e-4, 3e-3
# So does a round that changes an objective's range by this much, as a logarithm.
SHAKING_RESCALING = 0.3
# The most rows that measuring the noise and checking the gradients take.
CALIBRATION_ROWS = 60
# The most of a budget that is kept back for the last links, and the generations that they take.
LINK_SHARE, LINK_GENERATIONS = 0.05, 2
# Each pass of linking may halve the gaps that are too long for one link.
LINK_PASSES = 5
# How far each pass of mending tries to move the ends of the front's pieces, in spacings.
MENDING_PUSHES = (0.4, 0.2)
# The fewest solutions that a result should have, and the most of a budget kept back for that.
LEAST_SOLUTIONS, FILL_SHARE = 100, 0.12
# The last part of a run, whose gain tells whether it has converged.
LATE_SHARE = 0.2


class LocalTraining(Training):
    """Each of the network's features is local, so its weights are one solution, a *node*, and
    the loss separates into one small problem per node. A round solves them all by descent, then
    checks which neighbours may be blended. Between rounds, scouting looks for better basins."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        super().__init__(task, rng)
        self.schedule, self.scout = Schedule(task.domain), Scout(task.domain, rng)
        #: A loss that cannot be aimed keeps only the nodes that it `trained` itself.
        self.aimed, self.trained = isinstance(task.scalarization, RayScalarization), self.front
        self.spacing, self.last_row = 0.1, DEFAULT_ROWS
        self.calibrated = False
        #: What scouting has gained since the last round, and how far that round moved the scale.
        self.scouted_gain = self.rescaling = 0.0
        self._pushes: tuple[float, ...] = ()

    @property
    def progress(self) -> float:
        return 0.9 * float(np.sqrt(min(1, self.schedule.nodes / self.schedule.ladder[2])))

    def ask(self, budget: Budget, conditions: Conditions) -> Request | None:
        self.archive.noise = conditions.noise[: self.domain.n_obj]
        if budget.may_stop:
            budget = replace(budget, rows=max(0, min(budget.rows, self.last_row - self.rows)))
        return super().ask(budget, conditions)

    def resume(self) -> None:
        self.last_row = self.rows + DEFAULT_ROWS
        self.schedule.extend()
        self.stage = self._start_scouting

    def outcome(self) -> Outcome:
        archive = self.archive.updated()
        front = self.front
        if self.stage is not None:
            front = self.trained if self._keeps_to_its_own else self._completed(archive)
        complete = self.schedule.nodes >= self.schedule.full(self._noise) and not self._shaken
        return Outcome(
            archive, pruned(front, archive.scale), (), self._late_gain(archive), complete
        )

    def _late_gain(self, archive: Archive) -> float:
        """The share of hypervolume by which the end of the run beat what came before."""
        if self.schedule.n_rounds and not (self.schedule.rough or self._shaken):
            return self.scouted_gain
        earlier = [F for rows, F in self.history if rows <= (1 - LATE_SHARE) * self.rows]
        if not earlier:
            return 1.0
        old, new = archive.scale(earlier[-1]), archive.scale(self.front.nodes.F)
        return gained(old, new[dominating(new, old)])

    def _completed(self, archive: Archive, seen: Points | None = None) -> Front:
        if self._keeps_to_its_own or not archive.best:
            return self.front
        return completed(self.front, archive, self.spacing, seen)

    @property
    def _keeps_to_its_own(self) -> bool:
        return not self.aimed and len(self.trained.nodes) > 0

    @property
    def _noise(self) -> Floats:
        return self.conditions.noise[: self.domain.n_obj] / self.archive.scale.range

    @property
    def _shaken(self) -> bool:
        return (
            self.scouted_gain > max(SHAKING_GAIN, self._notable)
            or self.rescaling > SHAKING_RESCALING
        )

    @property
    def _notable(self) -> float:
        """A coarse front leaves more to find that is no news, as do many objectives."""
        coarseness = min(self.spacing, COARSEST_SPACING) * max(1, self.domain.n_obj - 2) ** 2
        return max(NOTABLE_GAIN, 0.01 * coarseness)

    @property
    def _pool(self) -> Points:
        """Where descents start: the best solutions, or else the least infeasible."""
        return self.archive.best if len(self.archive.best) else self.scout.population[:8]

    def _spendable(self, budget: Budget) -> Budget:
        """The budget less what it takes to link the solutions that scouting adds."""
        loose = len(self.archive.best) if self.schedule.rough or self._shaken else 20
        rows = min(LINK_SHARE * (self.rows + budget.rows), loose * self.schedule.links_per_node)
        if self.domain.n_obj == 2 and self.schedule.nodes < self._enough:
            rows = max(rows, min(FILL_SHARE * (self.rows + budget.rows), 2 * self._enough))
        generations = budget.generations - LINK_GENERATIONS
        return replace(budget, rows=budget.rows - rows, generations=generations)

    def _next_round(self, budget: Budget) -> RoundSize | None:
        probes = self.conditions.probes if self.calibrated else 0
        return self.schedule.next_round(self._spendable(budget), probes, self._noise, self._shaken)

    def _take_news(self) -> float:
        """Bring the archive's news into the front, and tell the share of hypervolume gained; while
        nothing is feasible, the share of violation lost."""
        violation = self.archive.shortfall
        self.archive.update()
        if not len(self.archive.best):
            return 1 - self.archive.shortfall / violation
        self.front, gain = with_news(self.front, self.archive, self.spacing)
        self.history.append((self.rows, self.front.nodes.F.copy()))
        return gain

    # Scouting

    def _begin(self, budget: Budget) -> Request | None:
        self.scout.resize(self.rows + budget.rows)
        if len(self.scout.population):
            self.stage = self._start_scouting
            return None
        if self.rows >= MOST_FAILED_ROWS or not budget.affords(self.scout.size):
            self.stage = None
            return None
        starts = self.task.starts
        most = min(len(starts), (budget.rows - self.scout.size) / 3, self.domain.most_rows)
        starts = starts[np.linspace(0, len(starts) - 1, int(most)).astype(int)]
        return self._asking("scout", Request(self.scout.first_rows(starts)), self._scouted)

    def _scouted(self, request: Request, reply: Reply) -> None:
        points = Points(request.Z, reply.Y, self.domain.n_obj)
        self.archive.add(points)
        self.scout.select(points, self.archive)

    def _start_scouting(self, budget: Budget) -> None:
        first, self.scouted_gain = not self.schedule.n_rounds, 0.0
        # With no round to follow, a fixed budget has no better use than to keep looking.
        self._to_the_end = not budget.may_stop and self._next_round(budget) is None
        self.scout.resize(self.rows + budget.rows)
        self.scout.start_spell(budget, first, self._to_the_end)
        futile = self.domain.n_var > MOST_SCOUTED_VARIABLES and not self._to_the_end
        if futile and first:
            self._take_news()
        self.stage = self._calibrate if futile else self._start_burst

    def _start_burst(self, budget: Budget) -> None:
        calm = not self.schedule.rough and self.scouted_gain <= self._notable
        self.scout.start_burst(self.front.nodes, self.archive, calm, budget)
        self.stage = self._breed

    def _breed(self, budget: Budget) -> Request | None:
        if (Z := self.scout.next_brood(self._spendable(budget))) is not None:
            return self._asking("scout", Request(Z), self._scouted)
        gain = self._take_news() * (not self.schedule.sketchy)
        self.scouted_gain += gain
        if self.schedule.n_rounds and (gain > self._notable or not self.archive.best):
            self.scout.encourage(1, self.rows + budget.rows)
        possible = self.scout.can_breed(self._spendable(budget))
        if self._to_the_end and self._next_round(budget) is None:
            self.stage = self._start_burst if possible else self._finish
        else:
            going_on = possible and self.scout.patience > 0
            self.stage = self._start_burst if going_on else self._calibrate
        return None

    # Descent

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
            self.stage = self._finish if budget.may_stop else self._scout_to_the_end
            return
        first = not self.schedule.n_rounds
        # Two objectives leave so few directions that the holes can be tried again each round.
        everywhere = first or self._shaken or self.domain.n_obj == 2
        reach = None if everywhere else 0.7 * self.spacing
        restarts, scale = self.scout.restarts(size.restarts, not first), self.archive.scale
        plan = plan_round(self.task, self.front, self._pool, size, reach, restarts, scale, self.rng)
        self._start_descent(plan, size, then=self._end_round)

    def _scout_to_the_end(self, budget: Budget) -> None:
        self._to_the_end = True
        self.scout.start_spell(budget, False, True)
        self.stage = self._start_burst

    def _start_descent(self, plan: Round, size: RoundSize, then: Stage) -> None:
        domain, starts, basis = self.domain, plan.starts, None
        if not self.conditions.probes:  # an exact derivative may be infinite on a bound
            starts = np.clip(starts, domain.lower + 1e-12, domain.upper - 1e-12)
        if size.in_subspace:
            known = self.front.nodes.joined(self.scout.population[:1])
            basis = probing_basis(known.Z, SUBSPACE, self.rng)
        scale = self.archive.scale
        self._descent = Descent(
            starts, plan.goals, domain, scale, size.steps, plan.tolerance, plan.slack, basis
        )
        self._plan, self._size, self._descend_until = plan, size, self.rows + size.rows
        self.stage, self._after_descent = self._descend, then

    def _descend(self, budget: Budget) -> Request | None:
        descent, probes = self._descent, self.conditions.probes
        if (request := descent.ask()) is not None and descent.trial is not None:
            rows = min(budget.rows, self._descend_until - self.rows)
            if cost(request, probes) + 2 * len(request.Z) > rows or self._plan.dawdles(descent):
                descent.wind_up()
                request = descent.ask()
        if request is not None and budget.affords(cost(request, probes), 2):
            return self._asking("descend", request, self._descended)
        self.archive.update()
        self.stage = self._after_descent
        return None

    def _descended(self, request: Request, reply: Reply) -> None:
        self.archive.add(Points(request.Z, reply.Y, self.domain.n_obj))
        self._descent.tell(reply)

    def _end_round(self, budget: Budget) -> None:
        """The descent's results replace the nodes."""
        archive, descent, plan = self.archive, self._descent, self._plan
        del self._descent
        self.schedule.record(self._size, *plan.effort(descent), plan.found_other_optima(descent))
        self.rescaling = float(np.abs(np.log(archive.scale.range / descent.scale.range)).max())
        self.spacing, rows = plan.spacing, plan.winners(descent)
        self._corners = plan.unfinished_corners(descent)
        nodes = descent.best[rows[self.aimed | ~descent.goals.corners[rows].any(1)]]
        admitted = archive.admits(nodes)
        nodes = nodes[admitted if self.aimed or admitted.any() else non_dominated(nodes.F)]
        separate = distinct(archive.scale(nodes.F), LEAST_SEPARATION * self.spacing)
        self.front = Front.of(nodes[separate])
        self._link(then=self._judge_round)

    def _judge_round(self, budget: Budget) -> None:
        self.trained = self.front
        self.schedule.record_links(len(np.unique(self.front.links)), self.front.holds)
        if self.schedule.rough:
            self.scout.encourage(0.5, self.rows + budget.rows)
        self.stage = self._after_round
        size = self.schedule.corners(self._spendable(budget), self._size)
        price = (1 + self.conditions.probes * self.domain.n_var) * len(self._corners.starts)
        if not self.schedule.rough and 0 < FEWEST_STEPS * price <= size.rows and size.steps:
            self._start_descent(self._corners, size, then=self._after_round)

    def _after_round(self, budget: Budget) -> None:
        self._take_news()
        self.scouted_gain = 0.0
        worth_mending = self.aimed and self.front.holds.any() and self._next_round(budget) is None
        self._pushes = MENDING_PUSHES[: 1 + (self.domain.n_obj == 2)] if worth_mending else ()
        self.stage = self._start_mending

    def _start_mending(self, budget: Budget) -> None:
        """After the last round, add nodes at creases and at the ends of pieces."""
        size = self.schedule.mending(self._spendable(budget), self.conditions.probes, self._size)
        if not self._pushes or size is None or not self.front.holds.any():
            self.stage = self._start_scouting
            return
        push, self._pushes = self._pushes[0], self._pushes[1:]
        plan, self._replaced = plan_mending(
            self.task, self.front, size.nodes, self.spacing, push, self.archive.scale
        )
        if len(plan.starts):
            self._start_descent(plan, size, then=self._end_mending)

    def _end_mending(self, budget: Budget) -> None:
        nodes = self._descent.best[self._plan.winners(self._descent)]
        del self._descent
        nodes, separation = nodes[self.archive.admits(nodes)], 0.5 * LEAST_SEPARATION * self.spacing
        self.front = self.front.mended(nodes, self._replaced, self.archive.scale, separation)
        self._link(then=self._start_mending)

    # Links

    def _link(self, then: Stage) -> None:
        self.stage, self._after_links, self._passes_left = self._check_links, then, LINK_PASSES

    def _check_links(self, budget: Budget) -> Request | None:
        """Evaluate the middle of each new pair of neighbours, as far as the budget goes."""
        bridging = self.aimed and self.domain.n_obj <= MOST_LATTICE_OBJECTIVES
        pairs = self.front.unchecked_pairs(self.archive.scale, bridging)
        self._pairs = pairs[: int(min(budget.rows, len(pairs), self.domain.most_rows))]
        if len(self._pairs) and budget.generations >= 1:
            return self._asking("link", Request(self.front.midpoints(self._pairs)), self._linked)
        self.stage = self._after_links
        return None

    def _linked(self, request: Request, reply: Reply) -> None:
        self.archive.add(Points(request.Z, reply.Y, self.domain.n_obj))
        before, noise = len(self.front.nodes), self.conditions.noise
        self.front = self.front.with_checked(self._pairs, reply.Y, self.archive.scale, noise)
        self._passes_left -= 1
        if len(self.front.nodes) == before or not self._passes_left:
            self.stage = self._after_links

    # The end

    def _finish(self, budget: Budget) -> None:
        """Link what scouting added, add what the network still misses, and link that too."""
        self._take_news()
        self.front = self.trained if self._keeps_to_its_own else self.front
        self._link(then=self._fill)

    def _fill(self, budget: Budget) -> None:
        """A tight budget leaves few nodes, so the middles of their links become nodes too."""
        room = int(min(budget.rows / (2 * self.schedule.links_per_node), LEAST_SOLUTIONS))
        missing = min(self._enough - len(self.front.nodes), room)
        if missing > 0 and len(self.front.links) > 1 and budget.generations >= LINK_GENERATIONS:
            self.front = self.front.halved(self.archive.scale, missing)
            self._link(then=self._fill)
        else:
            self.stage = self._complete

    @property
    def _enough(self) -> int:
        """With two objectives, the result's table also has the middle of every link."""
        return LEAST_SOLUTIONS // 2 + 3 if self.domain.n_obj == 2 else LEAST_SOLUTIONS

    def _complete(self, budget: Budget) -> None:
        self.archive.update()
        self.front, self._seen = self._completed(self.archive), self.archive.best
        self._link(then=self._use_up)

    def _use_up(self, budget: Budget) -> Request | None:
        """What a fixed budget has left goes to scouting, and what that finds is kept."""
        if budget.affords(1) and not (budget.may_stop or budget.timed):
            Z = self.scout.children(int(min(budget.rows, BURST * self.scout.size)))
            return self._asking("scout", Request(Z), self._scouted)
        self.archive.update()
        self.front = self._completed(self.archive, self._seen)
        self.stage = None
        return None

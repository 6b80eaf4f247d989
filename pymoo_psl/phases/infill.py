"""The phases that evaluate rows for the models: a design, and then the rows that they favour."""

from dataclasses import dataclass, field
from math import ceil

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Domain, Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.noise import NoiseTest, notable_noise
from pymoo_psl.phases.state import State
from pymoo_psl.surrogate import Surrogate
from pymoo_psl.surrogate.choice import Chooser
from pymoo_psl.surrogate.selection import leaders
from pymoo_psl.surrogate.sites import Sites, unseen

# The fewest rows with values that models are fitted to.
FEWEST_ROWS = 3
# Without a batch size, a batch is at least this share of the budget, and this share of the rows
# past the first so many.
BUDGET_SHARE, ROWS_SHARE, SINGLE_ROWS = 1 / 150, 1 / 16, 80
# Rows that are still out are believed to come back, up to so many.
MOST_PENDING = 256
# Noise is tested for at this many rows, and again when they have grown by this factor.
FIRST_TEST, TEST_GROWTH = 20, 3
# Among whole numbers a test must repeat a row. It takes a model that misses this share of a range.
DISCRETE_SUSPICION = 0.03
# Under noise, each choice is evaluated once more for every so many rows that there are.
ROWS_PER_REPEAT = 100
# An evaluated row counts as feasible this many standard errors inside a noisy constraint.
CONFIDENCE = 1.645


@dataclass
class Knowledge:
    """What the models' phases share."""

    surrogate: Surrogate
    #: The last choice's best candidates, and the rows that were asked for but have no values yet.
    kept: Floats
    pending: Floats
    #: Rows that came back rounded or repaired, so that they are not asked for again.
    changed: Floats
    test: NoiseTest = field(default_factory=NoiseTest)
    last_test: int = 0

    @classmethod
    def none(cls, domain: Domain) -> "Knowledge":
        surrogate = Surrogate(domain.n_obj, domain.space.unordered, np.zeros(domain.n_out))
        return cls(surrogate, *np.empty((3, 0, domain.n_var)))

    @property
    def noisy(self) -> bool:
        return self.test.found or bool(self.surrogate.noise.any())


def estimated(state: State, surrogate: Surrogate, rows: Points) -> Data:
    """The evaluated rows, with the models' estimates in the place of noisy values."""
    if not surrogate.noise.any():
        return state.data.updated()
    points, errors = surrogate.estimates(Sites.of(rows.Z, rows.Y))
    allowed = state.domain.space.allows(points.Z)
    doubtful = points.feasible & (points.C + CONFIDENCE * errors[:, points.n_obj :] > 0).any(1)
    data = Data(state.domain, state.task.ideal, state.task.nadir)
    data.add(points[allowed & ~doubtful])
    return data.updated()


class Modelling(Phase):
    """Evaluates rows until the run has `last_row` of them."""

    def __init__(self, knowledge: Knowledge, last_row: float) -> None:
        self.knowledge, self.last_row = knowledge, last_row

    def rows_left(self, state: State, budget: Budget) -> int:
        fitting = (
            budget.generations * (state.task.batch_size or np.inf) if budget.generations else 0
        )
        return int(max(0, min(budget.rows, self.last_row - state.rows, fitting)))

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        known = self.knowledge
        state.data.record(request, reply)
        state.data.update()
        if reply.pending is not None:
            known.pending = np.concatenate([known.pending, reply.rows(request)[reply.pending]])
        if reply.Z is not None:
            known.changed = np.concatenate([known.changed, unseen(request.Z, reply.Z)])


class Design(Modelling):
    """The user's starts and a Latin hypercube, as far as known rows do not take their place."""

    activity = "sample"
    told = False

    def ask(self, state: State, budget: Budget) -> Request | None:
        space, starts, left = state.domain.space, state.task.starts, self.rows_left(state, budget)
        if self.told or not left:
            return None
        known = state.data.rows.Z
        starts = unseen(starts, known)
        starts = starts[
            np.linspace(0, len(starts) - 1, min(len(starts), ceil(left / 3))).astype(int)
        ]
        wanted = min(2 * space.n_var + 2, max(space.n_var + 1, left // 3))
        count = max(0, wanted - len(known) - len(starts))
        count += -(count + len(starts)) % (state.task.batch_size or 1)
        Z = np.concatenate([starts, space.sample(count, state.rng, starts)]) if count else starts
        return Request(Z) if len(Z := unseen(Z, known)[:left]) else None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        super().tell(state, request, reply)
        self.told = True


class Infill(Modelling):
    """Batch after batch of the rows that are expected to gain the most."""

    activity = "model"

    def ask(self, state: State, budget: Budget) -> Request | None:
        if not (left := self.rows_left(state, budget)):
            return None
        rows, known, space = state.data.rows, self.knowledge, state.domain.space
        known.pending = unseen(known.pending, rows.Z)[-MOST_PENDING:]
        size = int(max(BUDGET_SHARE * (state.rows + left), ROWS_SHARE * (state.rows - SINGLE_ROWS)))
        size = max(size, ceil(left / budget.generations), 1)
        size = min(state.task.batch_size or size, left)
        taken = np.concatenate([rows.Z, known.pending, known.changed])
        if (~rows.failed).sum() < FEWEST_ROWS:
            size = min(left, state.task.batch_size or max(size, state.rows // 10))
            Z = unseen(space.sample(size + 100, state.rng), taken)[:size]
            return Request(Z) if len(Z) else None
        known.surrogate = known.surrogate.updated(rows.Z, rows.Y)
        data = estimated(state, known.surrogate, rows)
        if len(data.best):
            state.history.append((state.rows, data.best.F))
        if known.noisy:
            repeats = min(1 + len(rows) // ROWS_PER_REPEAT, left)
            taken = np.concatenate([rows.Z[~rows.evaluated], known.pending, known.changed])
            Z = self._chosen(state, data, rows, taken, ceil(size / repeats), repeats)
            Z = np.tile(Z, (repeats, 1))
            Z = Z[: min(left, len(Z) - len(Z) % size or size)]
            return Request(Z, repeat=True) if len(Z) else None
        Z = test = self._test(state, rows, left)
        if len(test) < size:
            Z = np.concatenate([test, self._chosen(state, data, rows, taken, size - len(test), 1)])
        return Request(Z, repeat=len(test) > 0) if len(Z) else None

    def _chosen(
        self, state: State, data: Data, rows: Points, taken: Floats, k: int, repeats: int
    ) -> Floats:
        known, rng = self.knowledge, state.rng
        points = known.surrogate.estimates(Sites.of(rows.Z, rows.Y))[0] if known.noisy else rows
        chooser = Chooser.of(known.surrogate, data, points, taken, rng)
        shortlist = chooser.search(points.Z[leaders(points)], known.kept, k, rng)
        known.kept = shortlist.Z
        return chooser.batch(shortlist, k, known.pending, repeats)

    def _test(self, state: State, rows: Points, left: int) -> Floats:
        """A row for the test of noise, if one is due and the models miss enough; or no rows."""
        known, best = self.knowledge, state.data.best
        due = TEST_GROWTH * known.last_test or min(FIRST_TEST, state.rows + left - 2)
        if len(Z := known.test.follow_up(state, rows)) or state.rows < due or known.noisy:
            return Z
        suspect = known.surrogate.errors > notable_noise(state)
        if state.domain.space.discrete.all():
            unexplained = [m.floor**0.5 * m.parts.warp.width for m in known.surrogate.models]
            sizes = DISCRETE_SUSPICION * state.data.scale.range
            suspect = (unexplained[: rows.n_obj] > sizes) & (len(rows) > 2 * FIRST_TEST)
        if not suspect.any() or not len(tested := best or state.data.closest):
            return Z
        known.last_test = max(state.rows, 1)
        return known.test.start(state, tested.Z[state.rng.integers(len(tested))])

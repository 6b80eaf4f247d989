"""The phases that evaluate rows for the models: a design, and then the rows that they favour."""

from abc import abstractmethod
from dataclasses import replace
from math import ceil

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.model.spread import even_rows
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.knowledge import USABLE, Knowledge, Turn, estimated, is_accurate
from pymoo_psl.phases.noise import row_to_test
from pymoo_psl.phases.state import State
from pymoo_psl.surrogate.choice import Chooser
from pymoo_psl.surrogate.local import Neighbourhood
from pymoo_psl.surrogate.selection import leaders
from pymoo_psl.surrogate.sites import Sites, is_among, unseen

# Without a batch size, a batch is at least this share of the budget, and this share of the rows
# past the first so many. That bounds the models' own time.
BUDGET_SHARE, ROWS_SHARE, SINGLE_ROWS = 1 / 150, 1 / 16, 80
# In an opening, the budget counts up to this many rows.
OPENING_BUDGET = 500
# However large the batch size, the models get this many chances to learn.
FEWEST_BATCHES = 4
# This share of the choices is daring. A run with few batches would make too few, so each is then
# chosen in parts, every other of them daring: up to so many choices in all, and so many parts.
DARING_SHARE = 0.3
LEAST_CHOICES, MOST_PARTS = 40, 4
# From so many rows on, poor models leave this share of a batch to those of a few neighbourhoods,
# each around one of so many evenly spread solutions.
FIRST_LOCAL_ROW, LOCAL_SHARE = 100, 0.6
NEIGHBOURHOODS, CENTRES = 3, 8
# Rows that are still out are believed to come back, up to so many.
MOST_PENDING = 256
# Under noise, each choice is evaluated once more for every so many rows that there are. That keeps
# the distinct rows few enough for a model to hold them all.
ROWS_PER_REPEAT = 100


class Modelling(Phase):
    """One batch out of the `rows` that the models have left."""

    def __init__(self, known: Knowledge, rows: int) -> None:
        self.known, self.rows, self.asked = known, rows, False

    @abstractmethod
    def choose(self, state: State, budget: Budget) -> Request: ...

    def ask(self, state: State, budget: Budget) -> Request | None:
        if self.asked:
            return None
        self.asked, request = True, self.choose(state, budget)
        return request if len(request.Z) else None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        known, Z = self.known, reply.rows(request)
        state.data.record(request, reply)
        state.data.update()
        pending = np.zeros(len(Z), dtype=bool) if reply.pending is None else reply.pending
        known.pending = np.concatenate([known.pending, Z[pending]])
        if (repaired := ~(pending | is_among(request.Z, Z))).any():
            asked = Points(request.Z, reply.Y, state.domain.n_obj)
            known.unrepaired = known.unrepaired.joined(asked[repaired])

    def batch_size(self, state: State, budget: Budget) -> int | None:
        """As the user's batch size or a limit on generations alone has it."""
        size, least = state.task.batch_size, ceil(self.rows / budget.generations)
        if size is None:
            return least if least and budget.rows == np.inf else None
        return max(least, min(size, ceil((state.rows + self.rows) / FEWEST_BATCHES)))


class Design(Modelling):
    """The user's starts and a Latin hypercube, as far as known rows do not take their place."""

    activity = "sample"

    def choose(self, state: State, budget: Budget) -> Request:
        space, known, third = state.domain.space, state.data.rows.Z, ceil(self.rows / 3)
        self.known.turn = Turn.ON
        starts = unseen(state.task.starts, known)
        starts = starts[np.linspace(0, len(starts) - 1, min(len(starts), third)).astype(int)]
        wanted = np.clip(third, space.n_var + 1, 2 * space.n_var + 2)
        count = max(0, wanted - len(known) - len(starts))
        count += -(count + len(starts)) % (self.batch_size(state, budget) or 1)
        Z = np.concatenate([starts, space.sample(count, state.rng, starts)]) if count else starts
        return Request(unseen(Z, known)[: self.rows])


class Infill(Modelling):
    """The rows that are expected to gain the most."""

    activity = "model"

    def choose(self, state: State, budget: Budget) -> Request:
        known, rows = self.known, state.data.rows.joined(self.known.unrepaired)
        known.pending = unseen(known.pending, rows.Z)[-MOST_PENDING:]
        size, repeat = self._size(state, budget), False
        if known.can_model(state.data.rows):
            known.surrogate = known.surrogate.updated(rows.Z, rows.Y)
            Z = rows.Z[:0] if known.noisy else row_to_test(state, known, self.rows)
            repeat = known.noisy or len(Z) > 0
            if known.surrogate.noise.any():
                Z = self._repeated(state, rows, size)
            elif len(Z) < size:
                Z = np.concatenate([Z, self._promising(state, rows, size - len(Z))])
        else:
            Z, size = rows.Z[:0], max(size, min(self.rows, state.rows // 10))
        Z = Z if len(Z) else self._random(state, rows)[:size]
        known.exhausted = not len(Z)
        return Request(Z, repeat=repeat)

    def _size(self, state: State, budget: Budget) -> int:
        total = state.rows + max(
            self.rows, min(budget.rows, OPENING_BUDGET) * (not state.task.costly)
        )
        shares = BUDGET_SHARE * total, ROWS_SHARE * (state.rows - SINGLE_ROWS)
        size = self.batch_size(state, budget) or max(
            *shares, 1, ceil(self.rows / budget.generations)
        )
        return min(int(size), self.rows)

    def _repeated(self, state: State, rows: Points, size: int) -> Floats:
        """Whole batches of `size`, in which each row comes several times."""
        repeats = min(1 + len(rows) // ROWS_PER_REPEAT, self.rows)
        Z = np.tile(self._promising(state, rows, ceil(size / repeats), repeats), (repeats, 1))
        return Z[: min(self.rows, max(size, len(Z) - len(Z) % size))]

    def _promising(self, state: State, rows: Points, k: int, repeats: int = 1) -> Floats:
        known, surrogate, rng = self.known, self.known.surrogate, state.rng
        data, done = estimated(state, surrogate), rows
        if len(data.best):
            state.history.append((state.rows, data.best.F))
        if surrogate.noise.any():
            rows, done = surrogate.estimates(Sites.of(rows.Z, rows.Y))[0], rows[~rows.evaluated]
        good, picks = rows.Z[leaders(rows)], self._nearby(state, data, rows, k)
        if (k := k - len(picks)) < 1:
            return picks
        parts = min(k, MOST_PARTS, max(1, k * LEAST_CHOICES // (state.rows + self.rows)))
        for turn, part in enumerate(np.array_split(np.arange(k), parts)):
            daring = turn % 2 == 0 if parts > 1 else rng.random() < DARING_SHARE
            pending = np.concatenate([known.pending, picks])
            taken = np.concatenate([done.Z, pending])
            chooser = Chooser.of(surrogate, data, rows, taken, daring, rng)
            shortlist = chooser.search(good, known.shortlist, len(part), rng)
            known.shortlist = shortlist.Z
            picks = np.concatenate([picks, chooser.batch(shortlist, len(part), pending, repeats)])
        return picks

    def _nearby(self, state: State, data: Data, rows: Points, k: int) -> Floats:
        """Some of `k` rows, by models of a few neighbourhoods, if those of the whole are poor."""
        known, rng, picks = self.known, state.rng, rows.Z[:0]
        exact = len(data.best) > 0 and not known.surrogate.noise.any()
        if state.rows < FIRST_LOCAL_ROW or not exact or is_accurate(known.surrogate, data, USABLE):
            return picks
        count = int(LOCAL_SHARE * k + rng.random())
        centres = data.best.Z[even_rows(data.scale(data.best.F), CENTRES)]
        for size in np.bincount(np.arange(count) % NEIGHBOURHOODS):
            near = Neighbourhood.around(rng.choice(centres), rows, state.domain.space)
            pending = np.concatenate([known.pending, picks])
            taken = np.concatenate([rows.Z, pending])
            chooser = Chooser.of(near.surrogate, data, rows, taken, False, rng)
            chooser = replace(chooser, domain=replace(state.domain, space=near.space))
            shortlist = chooser.search(near.rows.Z[leaders(near.rows)], rows.Z[:0], size, rng)
            picks = np.concatenate([picks, chooser.batch(shortlist, size, pending, 1)])
        return picks

    def _random(self, state: State, rows: Points) -> Floats:
        """New rows; none only if the space has no more."""
        space, most = state.domain.space, state.domain.most_rows
        Z = space.every_row() if space.size <= most else space.sample(self.rows + 100, state.rng)
        return state.rng.permutation(unseen(Z, np.concatenate([rows.Z, self.known.pending])))


class HandOver(Phase):
    """The default plan goes on from the best rows."""

    def __init__(self, known: Knowledge) -> None:
        self.known = known

    def ask(self, state: State, budget: Budget) -> None:
        if self.known.turn is Turn.ON:
            state.population.resize(state.rows + budget.rows)
            state.select(state.data.best or state.data.closest)
        self.known.turn = Turn.OVER

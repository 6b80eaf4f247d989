"""Ask and tell: the rows that the caller holds, and matching what comes back to them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from pymoo.core.individual import Individual
from pymoo.core.population import Population
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.batch import Batch
from pymoo_psl.evaluation.memory import keys_of
from pymoo_psl.evaluation.populations import TICKET, rows_of
from pymoo_psl.evaluation.rows import Rows
from pymoo_psl.evaluation.simulator import Simulator

# In box widths: how far any told row may lie from the one that was asked for, and how far one may
# that is still the same individual. A row may also differ by the last digit that it has.
CLOSE, CLOSE_FOR_AN_INDIVIDUAL = 1e-3, 0.25


@dataclass(frozen=True, eq=False)
class Held:
    """A row of a batch, and the generation in which `ask` gave it out."""

    batch: Batch
    index: int
    generation: int

    @property
    def x(self) -> Floats:
        return self.batch.X[self.index]


class Caller:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator = simulator
        #: The rows that have not come back, by their tickets, which count up.
        self.held: dict[int, Held] = {}
        self.n_tickets = self.n_generations = 0
        self._tickets: dict[bytes, list[int]] = {}

    def hand_out(self, batch: Batch, indices: Indices) -> Population:
        X, first = batch.X[indices], self.n_tickets
        self.n_tickets, self.n_generations = first + len(X), self.n_generations + 1
        infills = Population.new(X=self.simulator.columns.to_user(X.copy()))
        for offset, key in enumerate(keys_of(X)):
            infills[offset].data[TICKET] = ticket = first + offset
            self.held[ticket] = Held(batch, int(indices[offset]), self.n_generations)
            self._tickets.setdefault(key, []).append(ticket)
        return infills

    def holds_the_latest(self) -> bool:
        return (
            bool(self.held) and next(reversed(self.held.values())).generation == self.n_generations
        )

    def match(self, infills: Population | Individual, space: Space) -> tuple[list[int], Rows]:
        """The told rows that have values and are news, with their tickets. It changes nothing."""
        told = [infills] if isinstance(infills, Individual) else list(infills)
        with_values = [one for one in told if any(map(np.size, (one.F, one.G, one.H)))]
        if told and not with_values:
            k, n_obj = len(told), self.simulator.problem.n_obj
            raise ValueError(
                f"`tell` needs F of shape ({k}, {n_obj}), but none of the {k} rows has values. "
                "Call infills.set('F', values), with NaN for failures."
            )
        rows = rows_of(with_values, self.simulator, "tell")
        tickets: dict[int, int] = {}
        repeated, own = set(), [one.data.get(TICKET, -1) for one in with_values]
        for i, key in enumerate(keys_of(rows.X)):
            if key in self._tickets:
                free = [t for t in self._tickets[key] if t in self.held and t not in tickets]
                if free:
                    tickets[own[i] if own[i] in free else free[0]] = i
                elif own[i] not in self.held or own[i] in tickets:
                    repeated.add(i)
        if len(tickets) + len(repeated) < len(rows):
            rest = sorted(set(range(len(rows))) - set(tickets.values()) - repeated)
            self._match_changed(rest, rows.X, with_values, tickets, space)
        return list(tickets), rows[np.array(list(tickets.values()), dtype=int)]

    def _match_changed(
        self,
        rest: list[int],
        X: Floats,
        told: list[Individual],
        tickets: dict[int, int],
        space: Space,
    ) -> None:
        """Add to `tickets` the rows that were rounded, or that the problem handed back."""
        real = ~self.simulator.columns.discrete
        widths = space.widened(space.stretch(X), 0.0)
        nearby = _Nearby(self.held, space)
        for i in rest:
            own = told[i].data.get(TICKET, -1)
            gap = np.abs(self.held[own].x - X[i]) if own in self.held else np.inf
            allowed = np.maximum(CLOSE * widths[i], _last_digits(X[i])) * real
            if own in self.held and ("X" in told[i].evaluated or np.all(gap <= allowed)):
                candidates: Iterator[int] = iter([own])
            elif 0 <= own < self.n_tickets and own not in self.held:
                continue  # told before
            else:
                candidates = nearby.within(X[i], allowed)
            ticket = next((t for t in candidates if t not in tickets), None)
            if ticket is None and own in tickets:
                ticket = next((t for t in nearby.within(X[i], allowed) if t not in tickets), None)
            elif ticket is None and np.all(gap <= CLOSE_FOR_AN_INDIVIDUAL * widths[i]):
                ticket = own
            if ticket is None:
                raise ValueError(
                    f"`tell` got the row X = {told[i].X}, which was never asked for, or "
                    "was told before. Tell the rows of `ask`, which may be rounded. To change them "
                    "further pass `repair=`, and to start from other rows `evaluated=`."
                )
            tickets[ticket] = i

    def take_back(self, tickets: list[int], rows: Rows) -> Iterator[tuple[Batch, Indices, Rows]]:
        """Per batch, the indices of these rows in it and the rows."""
        groups: dict[Batch, list[tuple[int, int]]] = defaultdict(list)
        for i, ticket in enumerate(tickets):
            held = self.held.pop(ticket)
            groups[held.batch].append((held.index, i))
        for batch, pairs in groups.items():
            indices, places = np.array(sorted(pairs)).T
            yield batch, indices, rows[places]


class _Nearby:
    """Finds the held rows around a point, nearest first."""

    def __init__(self, held: dict[int, Held], space: Space) -> None:
        self.held, self.space, self.tickets = held, space, list(held)
        self.tree: KDTree | None = None

    def within(self, x: Floats, allowed: Floats) -> Iterator[int]:
        if self.tickets and self.tree is None:
            X = np.array([row.x for row in self.held.values()])
            self.tree = KDTree(self.space.to_unit(X, clip=False))
        z, done = self.space.to_unit(x[None], clip=False)[0], 0
        while self.tree is not None and done < len(self.tickets):
            ranks = list(range(done + 1, min(4 * done + 8, len(self.tickets)) + 1))
            for i in self.tree.query(z, ranks)[1]:
                if (np.abs(self.held[self.tickets[i]].x - x) <= allowed).all():
                    yield self.tickets[i]
            done = ranks[-1]


def _last_digits(x: Floats) -> Floats:
    """The coarsest usual grid that each value lies on: 0.01 for 0.37, 0.25 for 0.75, 1 for 0."""
    steps = []
    for value in x.tolist():
        _, digits, exponent = Decimal(repr(value)).normalize().as_tuple()
        last = int("".join(map(str, digits[-2:])))
        factor = next(n for n in (25, 5, 2, 1) if last % n == 0) if value else 1
        steps.append(factor * 10.0 ** int(exponent))
    return np.array(steps)

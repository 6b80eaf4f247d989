"""After training: evaluating the network on a table of directions, and linking that table."""

from dataclasses import replace

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.dominance import non_dominated
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.space import Space
from pymoo_psl.evaluation.answers import as_numpy
from pymoo_psl.front.graph import Front, distinct, links_per_node
from pymoo_psl.neural.state import NeuralState
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.link import Link
from pymoo_psl.phases.state import State

# The largest share of the budget for the table and its links.
TABLE_SHARE = 0.15
# Nodes closer than this share of the ranges count as one.
SAME_NODE = 1e-5


def table_rows(state: NeuralState) -> int:
    """For the whole table, its links, and on a noisy problem its nodes beside the links."""
    per_node = 1 + links_per_node(state.domain.n_obj) + state.conditions.resamples
    return int(state.recipe.table_size * state.repeats * per_node)


def front_of(points: Points, scale: Scale) -> Front:
    nodes = points[points.feasible]
    nodes = nodes[non_dominated(nodes.F)]
    return Front.of(nodes[distinct(scale(nodes.F), SAME_NODE)])


def _by_length(inputs: Floats, Z: Floats) -> Floats:
    """Inputs along a line, spaced mostly by how far their solutions move. Otherwise half of a
    short table may rest on a bound."""
    steps = np.linalg.norm(np.diff(Z, axis=0), axis=1)
    along = np.r_[0, np.cumsum(steps + (0.1 * steps.mean() or 1))]
    even = np.linspace(0, along[-1], len(along))
    return np.column_stack([np.interp(even, along, column) for column in inputs.T])


class Averaging(Phase):
    """Evaluates the rows `Z` as often as the state says, and keeps the outputs."""

    def __init__(self) -> None:
        self.Z: Floats = np.empty((0, 0))
        self.outputs: list[Floats] = []

    def again(self, state: NeuralState, budget: Budget) -> Request | None:
        if len(self.outputs) < state.repeats and budget.affords(len(self.Z)):
            return Request(self.Z, repeat=state.conditions.resamples)
        return None

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        self.outputs.append(reply.Y)

    def averaged(self) -> tuple[Floats, Floats]:
        """Each row's mean over the repeats that did not fail, and its standard error."""
        Y = np.ma.masked_invalid(self.outputs)
        return Y.mean(0).filled(np.nan), Y.std(0).filled(0) / np.sqrt(max(len(Y) - 1, 1))


class Tabulate(Averaging):
    """Evaluates evenly spread directions. A short budget saves on their number and repeats."""

    activity = "table"

    def __init__(self) -> None:
        super().__init__()
        self.inputs: Floats = np.empty((0, 0))

    def ask(self, state: NeuralState, budget: Budget) -> Request | None:  # type: ignore[override]
        if not self.outputs:
            share = min(1, budget.rows / table_rows(state))
            repeats = max(1, round(state.repeats * share**0.75))
            size = int(state.recipe.table_size * min(1, share * state.repeats / repeats))
            state.repeats, state.layers = repeats, state.learner.layers()
            self.inputs = state.recipe.table(max(2, size), state.rng)
            solutions = state.solutions if state.layers else state.learner.solutions
            self.Z = as_numpy(solutions(self.inputs))
            if state.conditions.resamples and state.domain.n_obj == 2:
                self.inputs = _by_length(self.inputs, self.Z)
                self.Z = as_numpy(solutions(self.inputs))
        if (request := self.again(state, budget)) is None:
            self._conclude(state)
        return request

    def tell(self, state: NeuralState, request: Request, reply: Reply) -> None:  # type: ignore[override]
        super().tell(state, request, reply)
        Y, errors = self.averaged()
        if not np.isnan(Y[:, 0]).all():
            state.latest = reply.rows(request), Y
            state.latest_errors = errors if len(self.outputs) > 1 else None

    def _conclude(self, state: NeuralState) -> None:
        if state.latest is None:
            return
        rows, Y = state.latest
        task, domain, rows = state.task, state.domain, as_numpy(rows)
        # The layers stand for the table only if its rows were evaluated as they were asked for.
        if state.layers and np.array_equal(rows, self.Z):
            rows, unbounded = self.inputs, np.full(self.inputs.shape[1], np.inf)
            task = replace(task, domain=replace(domain, space=Space.of(-unbounded, unbounded)))
        else:
            state.layers = ()
        state.table, points = State(task, state.rng), Points(rows, Y, domain.n_obj)
        state.table.data.add(points)
        state.table.front = front_of(points, state.table.data.scale)
        state.history.append((state.rows, state.table.front.nodes.F))


class LinkTable(Averaging):
    """The usual `Link`, on the table. On a noisy problem the nodes go along with the midpoints, to
    tell how much harder these mini-batches are than the table's."""

    activity = "link"

    def __init__(self) -> None:
        super().__init__()
        self.link = Link()
        self.midpoints: Request | None = None

    def ask(self, state: NeuralState, budget: Budget) -> Request | None:  # type: ignore[override]
        if (table := state.table) is None:
            return None
        if self.outputs:
            if (request := self.again(state, budget)) is not None:
                return request
            self._conclude(state, table)
        nodes, noisy = table.front.nodes, state.conditions.resamples
        rows = max(0, budget.rows / state.repeats - noisy * len(nodes))
        self.midpoints = self.link.ask(table, Budget(rows, budget.generations / state.repeats))
        if self.midpoints is None:
            return None
        ends = np.unique(self.link.pairs)[: None if noisy else 0]
        self.Z = state.solutions(np.vstack([self.midpoints.Z, nodes.Z[ends]]))
        return self.again(state, budget)

    def _conclude(self, state: NeuralState, table: State) -> None:
        assert self.midpoints is not None
        (Y, error), self.outputs, pairs = self.averaged(), [], self.link.pairs
        middles, again = np.split(Y, [len(pairs)])
        if len(again):
            ends = np.unique(pairs)
            shifts = np.nan_to_num(again - table.front.nodes.Y[ends])
            middles = middles - shifts[ends.searchsorted(pairs)].mean(1)
        noise = np.maximum(error.mean(0), state.conditions.noise)
        table.conditions = replace(state.conditions, noise=noise)
        self.link.tell(table, self.midpoints, Reply(middles))

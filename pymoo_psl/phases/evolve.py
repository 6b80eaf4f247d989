"""Epochs of the population search."""

from math import inf

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import is_many
from pymoo_psl.core.tuning import (
    BLUR,
    COPIED_SHARE,
    EPOCH,
    FITTED_ROWS,
    LEAST_POPULATION,
    NEIGHBOURS,
    SCREENING,
    SIDE_SHARE,
    VARIED_POWERS,
)
from pymoo_psl.model.spread import even_rows
from pymoo_psl.phases.base import Search
from pymoo_psl.phases.spending import only_searches_remain
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.evolution import offspring, survivors
from pymoo_psl.solvers.regression import Regression


class Evolve(Search):
    """Breeds from the population and the nodes."""

    activity = "evolve"

    def __init__(self) -> None:
        #: The size of the generations, and how many are left.
        self.children, self.generations = 0, EPOCH

    def ask(self, state: State, budget: Budget) -> Request | None:
        if not self.children:
            self._begin(state, budget)
        if not (self.generations and budget.affords(1)):
            return None
        Z = self.breed(state, int(min(self.children, budget.rows)))
        return Request(Z) if len(Z) else None

    def breed(self, state: State, k: int) -> Floats:
        if is_many(state.domain.n_obj) or not (state.converged and len(state.front.links)):
            return state.children(k)
        # A piece of the front may go on beyond its end, behind a barrier in one variable.
        ends = state.front.nodes.Z[state.front.mesh(state.data.scale).on_edge]
        ends = ends if len(ends) else state.front.nodes.Z  # a ring has none
        Z = state.domain.space.mutate(ends[state.rng.integers(len(ends), size=k // 2)], state.rng)
        return np.concatenate([state.children(k - len(Z)), Z])

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        children = state.data.record(request, reply)
        if not state.converged:
            state.select(children)
        self.generations -= 1

    def _begin(self, state: State, budget: Budget) -> None:
        """Around a converged front, children need no selection in between, so they come in two
        large generations."""
        size, nodes = state.population.size, state.front.nodes
        if len(nodes):
            state.select(nodes[state.rng.permutation(len(nodes))[: 2 * size]])
        self.children = size
        if not state.has_solved:  # a round needs only rough starts
            self.generations = EPOCH // 2
        if state.converged:
            self.generations = 2
            self.children = int(min(EPOCH * size / 2, max(SIDE_SHARE / 2 * budget.rows, size)))
            if budget.generations == inf and only_searches_remain(state, budget):
                self.children = min(2 * EPOCH * size, state.domain.most_rows)
                self.generations = EPOCH


class MoveBest(Evolve):
    """Breeds from the best rows. Those take time to update, so generations are few and large."""

    def _begin(self, state: State, budget: Budget) -> None:
        self.children, self.generations = 4 * state.population.size, EPOCH // 4


class Shift(MoveBest):
    """Moves the best solutions by the differences between their neighbours on the front.

    Those point along the valleys, at any slant, and shrink as the solutions close in.
    """

    activity = "shift"

    @staticmethod
    def suits(state: State) -> bool:
        enough = len(state.data.best) >= LEAST_POPULATION
        return enough and state.schedule.rough and not state.domain.space.discrete.all()

    @staticmethod
    def is_promising(state: State) -> bool:
        return False

    def breed(self, state: State, k: int) -> Floats:
        data, rng = state.data, state.rng
        data.update()
        best = data.best[even_rows(data.scale(data.best.F), 2 * k)]
        if len(best) < 3:
            return state.children(k)
        F, parents = data.scale(best.F), rng.integers(len(best), size=k)
        near = KDTree(F).query(F[parents], min(len(best), NEIGHBOURS))[1]
        # Half of the differences lead from a neighbour to the parent itself, and so outwards.
        one = rng.integers(near.shape[1], size=k) * (rng.random(k) < 0.5)
        other = (one + rng.integers(1, near.shape[1], k)) % near.shape[1]
        steps = best.Z[near[np.arange(k), one]] - best.Z[near[np.arange(k), other]]
        steps += BLUR * steps.std(1, keepdims=True) * rng.standard_normal(steps.shape)
        steps *= 10 ** rng.uniform(-1, 0.5, (k, 1))
        return data.unseen(state.domain.space.snap(best.Z[parents] + steps))


class Vary(MoveBest):
    """Changes one real variable of a best solution, by a step of any size.

    Other children seldom keep all counts and choices, and so leave the real variables unrefined.
    """

    activity = "vary"

    @staticmethod
    def suits(state: State) -> bool:
        return state.domain.space.is_mixed and len(state.data.best) > 0

    def breed(self, state: State, k: int) -> Floats:
        data, space, rng = state.data, state.domain.space, state.rng
        data.update()
        best = data.best.Z[even_rows(data.scale(data.best.F), k)]
        Z, other = best[rng.integers(len(best), size=(2, k))]
        at = np.arange(k), rng.choice(np.flatnonzero(~space.discrete), k)
        steps = rng.standard_normal(k) * 10 ** rng.uniform(*VARIED_POWERS, k)
        Z[at] = np.where(rng.random(k) < COPIED_SHARE, other[at], Z[at] + steps)
        return data.unseen(space.snap(Z))


class Screen(Evolve):
    """Breeds far more children than it evaluates, and picks among them by a regression.

    Counts and choices have no gradients, but their effects often add up.
    """

    activity = "screen"

    @staticmethod
    def suits(state: State) -> bool:
        fits = state.domain.n_var <= FITTED_ROWS / 2
        return fits and state.domain.space.has_discrete and len(state.data.best) > 0

    def __init__(self) -> None:
        super().__init__()
        self.model: Regression | None = None

    def breed(self, state: State, k: int) -> Floats:
        data, space, rng = state.data, state.domain.space, state.rng
        if self.model is None or self.generations % 4 == 0:
            rows = data.recent(FITTED_ROWS)
            self.model = Regression(state.population.members.joined(rows[rows.evaluated]), space)
        chosen, parents = state.population.members[:0], state.population.members.Z
        for _ in range(3):
            Z = offspring(parents, SCREENING * k // 3, space, rng)
            Z = data.unseen(np.vstack([chosen.Z, space.mutate(Z, rng, np.arange(0, len(Z), 2))]))
            chosen = survivors(Points(Z, self.model.predict(Z), chosen.n_obj), k, data)
            parents = np.vstack([chosen.Z, state.population.members.Z])[
                rng.permutation(len(chosen) + len(state.population.members))
            ]
        return chosen.Z

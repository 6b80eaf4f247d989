"""The search that ends a fixed budget on a rough landscape."""

import math

import moocore
import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.data import Data
from pymoo_psl.core.exchange import Reply, Request
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import is_many
from pymoo_psl.core.tuning import CLEAR_LEAD, EPOCH, MOST_DENSE_VARIABLES, SURGING_GAIN
from pymoo_psl.model.spread import even_rows, hashes
from pymoo_psl.phases.evolve import Evolve
from pymoo_psl.phases.state import State
from pymoo_psl.solvers.interpolant import Interpolant
from pymoo_psl.surrogate.kernel import squared_distances

# The models in a generation, and the children that each picks.
CENTRES, PICKS = 6, 6
# Neighbours come from so many of the latest rows, and lie at least about this far apart.
MOST_POOLED, GRAIN = 20_000, 3e-5
# A model's neighbours: the fewest, so many more for each term of a quadratic, and the most.
LEAST_NEIGHBOURS, PER_TERM, MOST_NEIGHBOURS = 30, 1.4, 160
# It rates so many rounds of so many candidates, against so many of the nearest best rows.
ROUNDS, CANDIDATES, RIVALS = 3, 64, 40
# Their steps are between these powers of ten, in the neighbours' spread.
STEP_POWERS = -1.3, -0.1


class Interpolate(Evolve):
    """Around best rows with much room beside them, models of their neighbours pick the children.

    That makes the most of the basins that are known, but finds no others, so it comes late, and
    never while evolution still surges.
    """

    activity = "interpolate"
    begins = 0.5

    @staticmethod
    def suits(state: State) -> bool:
        space = state.domain.space
        fits = space.n_var <= MOST_DENSE_VARIABLES and not space.discrete.all()
        evolving = state.accounts[Evolve.activity].rate * EPOCH * state.population.size
        return (
            fits and state.schedule.rough and len(state.data.best) > 1 and evolving < SURGING_GAIN
        )

    def __init__(self) -> None:
        super().__init__()
        self.pool: Points | None = None

    def _begin(self, state: State, budget: Budget) -> None:
        rows = state.data.recent(MOST_POOLED).joined(state.data.best)
        rows = rows[rows.evaluated]
        # Difference probes would crowd out the other neighbours.
        cells = hashes(np.rint(rows.Z / GRAIN))
        self.pool, self.children = rows[np.unique(cells, return_index=True)[1]], CENTRES * PICKS
        self.generations = min(EPOCH, state.population.size // 3)

    def tell(self, state: State, request: Request, reply: Reply) -> None:
        assert self.pool is not None
        children = state.data.record(request, reply)
        state.select(children)
        self.pool = self.pool.joined(children[children.evaluated])
        self.generations -= 1

    def breed(self, state: State, k: int) -> Floats:
        assert self.pool is not None
        data, space, rng = state.data, state.domain.space, state.rng
        data.update()
        front = data.scale(data.best.F)
        centres = _with_room(front, CENTRES, rng)
        distances = squared_distances(data.best.Z[centres], self.pool.Z, 1, space.unordered)
        count = LEAST_NEIGHBOURS + int(PER_TERM * math.comb(space.n_var + 2, 2))
        count, children = min(count, MOST_NEIGHBOURS, len(self.pool)), []
        for centre, order in zip(centres, distances.argpartition(count - 1), strict=True):
            rivals = front[np.abs(front - front[centre]).sum(1).argsort()[:RIVALS]]
            near = self.pool[order[:count]]
            children.append(_picks(data.best[centre : centre + 1], near, rivals, data, rng))
        return data.unseen(np.concatenate(children)[:k])


def _with_room(F: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Rows of scaled objectives, drawn by the hypervolume that each alone dominates."""
    if is_many(F.shape[1]):
        return rng.choice(even_rows(F, RIVALS), count)
    room = moocore.hv_contributions(F, ref=F.max(0) + CLEAR_LEAD).clip(1e-300)
    return rng.choice(len(F), count, p=room / room.sum())


def _picks(
    centre: Points, near: Points, rivals: Floats, data: Data, rng: np.random.Generator
) -> Floats:
    """The rows around `centre` that are predicted to lead the `rivals` and each other most."""
    space, m = data.domain.space, centre.n_obj
    steps = np.where(space.unordered, near.Z != centre.Z, near.Z - centre.Z)
    units = np.r_[data.scale.range, data.spread[m:]]
    model = Interpolant(steps, (near.Y - centre.Y) / units)
    own = np.c_[data.scale(centre.F), centre.C / units[m:]]
    size, parents = 10 ** rng.uniform(*STEP_POWERS) * ~space.unordered, centre.Z
    Z, Y, leads = centre.Z[:0], own[:0], np.empty(0)
    for _ in range(ROUNDS):
        new = parents[rng.integers(len(parents), size=CANDIDATES)]
        new = space.snap(new + size * model.random_steps(CANDIDATES, rng))
        values = own + model.predict(new - centre.Z)
        Z, Y = np.vstack([Z, new]), np.vstack([Y, values])
        leads = np.r_[leads, _leads(values, rivals)]
        parents = Z[np.argsort(-leads)[:PICKS]]
    picks = []
    for _ in range(PICKS):
        picks.append(pick := leads.argmax())
        leads = np.minimum(leads, (Y[pick, :m] - Y[:, :m]).max(1))
        leads[pick] = -np.inf
    return Z[picks]


def _leads(Y: Floats, rivals: Floats) -> Floats:
    """How far each row is from being dominated. One that breaks a constraint is far behind."""
    F, C = np.split(Y, [rivals.shape[1]], axis=1)
    ahead = np.maximum.reduce(rivals.T[:, :, None] - F.T[:, None]).min(0)
    return np.where((C > 0).any(1), -1 - C.clip(0).sum(1), ahead.clip(-1))

"""Where a round of descent puts its nodes, and where each starts from."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.points import Points
from pymoo_psl.core.scale import Scale
from pymoo_psl.core.task import Task
from pymoo_psl.front.graph import MOST_LATTICE_OBJECTIVES, Front
from pymoo_psl.model.mesh import LEAST_LEAN
from pymoo_psl.model.spread import lattice_cells, scattered_around
from pymoo_psl.model.weights import positions_for, positions_of
from pymoo_psl.phases.schedule import RoundSize
from pymoo_psl.scalarizations import LEAST_WEIGHT, RayScalarization
from pymoo_psl.solvers.base import Solver
from pymoo_psl.solvers.goals import Goals, corner_masks

# Nodes farther apart than this are still trained as precisely as at this spacing.
COARSEST_SPACING = 0.15
# Among many objectives most of a lattice would miss the front, so this share of the directions
# goes through known solutions.
OWN_SHARE = 0.7
# A start is chosen among at most this many known solutions.
MOST_RIVALS = 128
# Random positions per lattice cell that is looked for, so that hardly any is missed.
OVERSAMPLING = 12
# The share of a round's directions that may get a second start from across a seam.
SEAM_SHARE = 0.25
# A descent ends when, after this many steps (twice as many for second starts), no more than
# this share of its first starts still move.
STRAGGLING_STEPS, STRAGGLING_SHARE = 5, 0.01
# A link cuts across a crease if its middle strays this many times as far as is usual, and as
# this share of the spacing.
CREASE, LEAST_DEVIATION = 4, 0.005


@dataclass(frozen=True, eq=False)
class Round:
    """Rows to descend. Each pursues the goal `aims[row]`; a goal's first row has its own number."""

    starts: Floats
    goals: Goals
    aims: Indices
    spacing: float

    @property
    def tolerance(self) -> Floats:
        """Well under what a straight link loses. Corners must also follow the faint tilt."""
        return np.where(
            self.goals.corners.any(1), 1e-8, np.clip(0.003 * self._detail**2, 1e-7, 1e-5)
        )

    @property
    def slack(self) -> float:
        return 0.05 * self._detail

    @property
    def _detail(self) -> float:
        return min(self.spacing, COARSEST_SPACING)

    def stalled(self, solver: Solver) -> bool:
        """Whether only stragglers are left, which would cost a generation each step."""
        moving = solver.moving
        first = moving[self.aims[moving] == moving]
        steps = solver.n_steps.max()
        return (
            steps >= (STRAGGLING_STEPS if len(first) == len(moving) else 2 * STRAGGLING_STEPS)
            and len(first) <= STRAGGLING_SHARE * len(self.aims)
            and not self.goals.corners[first].any()
        )

    def effort(self, solver: Solver) -> tuple[float, float]:
        """The gradients per goal that first starts took, and the share that did not settle."""
        first = self.aims == np.arange(len(self.aims))
        return float(solver.n_steps[first].mean()), 1 - float(solver.settled[first].mean())

    def found_other_optima(self, solver: Solver) -> bool:
        """Whether two starts for one goal settled on clearly different levels."""
        first, level = self.aims, np.where(solver.settled, solver.best_level, np.nan)
        with np.errstate(invalid="ignore"):
            return bool((np.abs(level - level[first]) > 2 * self.slack).any())

    def unfinished_corners(self, solver: Solver) -> "Round":
        """The corners that were still on their way, as along a winding valley."""
        rows = self.winners(solver)
        rows = rows[self.goals.corners[rows].any(1) & ~solver.settled[rows]]
        return Round(solver.best.Z[rows], self.goals[rows], np.arange(len(rows)), self.spacing)

    def winners(self, solver: Solver) -> Indices:
        """Each goal's best feasible row. A tie goes to the first, which is like its neighbours."""
        handicap = 0.1 * self.slack * (self.aims != np.arange(len(self.aims)))
        order = np.argsort(solver.best_level + handicap, kind="stable")
        rows = order[np.unique(self.aims[order], return_index=True)[1]]
        return rows[solver.best.evaluated[rows]]


def plan_round(
    task: Task,
    front: Front,
    pool: Points,
    round_size: RoundSize,
    reach: float | None,
    restarts: Floats,
    scale: Scale,
    rng: np.random.Generator,
) -> Round:
    """The corners and the nodes' directions, some of them also from `restarts`.

    The directions cover the known front and `reach` beyond it, or everything if that is None. Each
    starts from the network's answer or, before there is a network, from the best of `pool`.
    """
    domain, m, size = task.domain, task.domain.n_obj, round_size.nodes
    second = int(SEAM_SHARE * size * round_size.generous)
    scalarization = task.scalarization.in_units(scale.ideal, scale.range)
    corners = corner_masks(m)
    own = pool[:0]
    if m > MOST_LATTICE_OBJECTIVES and isinstance(scalarization, RayScalarization):
        own = pool[lattice_cells(scale.positions(pool.F), int(OWN_SHARE * size) + 1)[1][:size]]
    reach = reach if len(front.nodes) else None
    targets, spacing = _targets(front, max(1, size - len(own)), reach, scale, rng)
    if len(own):
        targets = np.concatenate([targets, scale.positions(own.F)])
        spacing = float(np.quantile(KDTree(targets).query(targets, 2)[0][:, 1], 0.75)) or spacing
    heights, margins = np.full((len(targets), 1), 0.5), np.zeros((1, len(domain.room)))
    answers = second_starts = pool.Z[:0]
    doubled = np.empty(0, dtype=int)
    if len(front.nodes):
        mesh = front.mesh(scale)
        nearest = mesh.tree.query(targets)[1]
        blend = mesh.features(targets, nearest)
        heights = (blend @ scale(front.nodes.F)).mean(1, keepdims=True)
        margins = front.margins(scale, spacing)[nearest]
    if not isinstance(scalarization, RayScalarization):
        directions, margins = _simplex_lattice(m, size, rng), np.median(margins, axis=0)
    else:
        directions = scalarization.aim((targets + heights) @ scale.tilt)
        answers = own.Z
        if len(front.pairs):
            answers, across = blend @ front.nodes.Z, front.across_seams(scale)[nearest]
            answers[len(answers) - len(own) :] = own.Z
            doubled = rng.permutation(np.flatnonzero(across >= 0))[:second]
            second_starts = front.nodes.Z[across[doubled]]

    margins = np.broadcast_to(margins, (len(directions), len(domain.room)))
    goals = Goals(
        scalarization,
        np.concatenate([np.full(corners.shape, 1 / m), directions]),
        np.concatenate([corners, np.zeros(directions.shape, dtype=bool)]),
        domain.margins(np.pad(margins, [(len(corners), 0), (0, 0)])),
    )
    count = len(goals.directions)
    again = np.r_[np.arange(m), m + rng.permutation(count - m)][: len(restarts)]
    aims = np.concatenate([np.arange(count), len(corners) + doubled, again])
    chosen = _best_suited(pool, goals, count - len(answers), scale, rng)
    starts = np.concatenate([chosen, answers, second_starts, restarts[: len(again)]])
    return Round(np.clip(starts, domain.lower, domain.upper), goals[aims], aims, spacing)


def plan_mending(
    task: Task, front: Front, size: int, spacing: float, push: float, scale: Scale
) -> tuple[Round, Indices]:
    """Up to `size` more nodes where links lose the most, and the pairs that they replace.

    They go in the middle of links that cut across a crease, and `push` spacings beyond the nodes
    where a piece of the front seems to end.
    """
    mesh, F, Z = front.mesh(scale), scale(front.nodes.F), front.nodes.Z
    deviations = front.deviations(scale)
    creased = np.argsort(-deviations)[: size // 2]
    creased = creased[
        deviations[creased] > CREASE * max(float(np.median(deviations)), LEAST_DEVIATION * spacing)
    ]
    one, other = front.links[creased].T
    outward = mesh.outward
    lean = np.linalg.norm(outward, axis=1)
    lean[F.argmin(0)] = 0  # the corners have been pushed already
    ends = np.argsort(-lean)[: size - len(creased)]
    ends = ends[lean[ends] > LEAST_LEAN]
    beyond = F[ends] + push * spacing * outward[ends] / lean[ends, None]
    targets = np.concatenate([0.5 * (F[one] + F[other]), beyond])
    scalarization = task.scalarization.in_units(scale.ideal, scale.range)
    assert isinstance(scalarization, RayScalarization)
    goals = Goals(
        scalarization,
        scalarization.aim(targets @ scale.tilt),
        np.zeros(targets.shape, dtype=bool),
        task.domain.margins(front.margins(scale, spacing)[np.concatenate([one, ends])]),
    )
    starts = np.concatenate([0.5 * (Z[one] + Z[other]), Z[ends]])
    return Round(starts, goals, np.arange(len(starts)), spacing), np.flatnonzero(front.holds)[
        creased
    ]


def _best_suited(
    pool: Points, goals: Goals, count: int, scale: Scale, rng: np.random.Generator
) -> Floats:
    """For each of the first `count` goals, the row of `pool` that does best on it."""
    if not pool.feasible.any():  # then the pool is ordered by violation
        return pool.Z[np.arange(count) % len(pool)]
    if len(pool) > MOST_RIVALS:
        pool = pool[np.r_[pool.F.argmin(0), rng.choice(len(pool), MOST_RIVALS, replace=False)]]
    rows, F = np.repeat(np.arange(count), len(pool)), np.tile(scale.tilted(pool.F), (count, 1))
    return pool.Z[goals.level(rows, F).reshape(count, -1).argmin(1)]


def _targets(
    front: Front, size: int, reach: float | None, scale: Scale, rng: np.random.Generator
) -> tuple[Floats, float]:
    """About `size` positions on a lattice, and the distance between neighbours."""
    m, count = len(scale.ideal), OVERSAMPLING * size
    if reach is None:
        near = positions_for(rng.exponential(1, (count, m)))
    else:
        positions = scale.positions(front.nodes.F)
        if len(positions) > size:  # or crowded places would take all of the random positions
            positions = positions[lattice_cells(positions, size)[1]]
        near = scattered_around(positions, np.full(len(positions), reach), count, rng)[0]
    # A new offset each time, so that no part of the front is always between nodes.
    offset = positions_of(rng.random(m))
    centres, _, spacing = lattice_cells(near + offset, size)
    return centres[: int(1.1 * size)] - offset, spacing * np.sqrt(2)


def _simplex_lattice(n_obj: int, size: int, rng: np.random.Generator) -> Floats:
    """Weights for a loss that cannot be aimed. They crowd at the edges, where fronts are steep."""
    weights = rng.dirichlet(np.ones(n_obj), OVERSAMPLING * size)
    weights = (lattice_cells(positions_of(weights), size)[0][:size] + 1 / n_obj).clip(0) ** 2
    weights = np.vstack([np.eye(n_obj), weights / weights.sum(1, keepdims=True)])
    return weights.clip(0.01 * LEAST_WEIGHT)


def probing_basis(Z: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Orthonormal directions for cheap gradients: those that the known solutions `Z` span, which
    hold most of a Pareto set, and a few variables at random."""
    Z = Z[rng.permutation(len(Z))[: 4 * size]]
    _, sizes, directions = np.linalg.svd(Z - Z.mean(0), full_matrices=False)
    spanned = directions[sizes > 1e-6][: 2 * size // 3]
    variables = np.zeros((size - len(spanned), Z.shape[1]))
    variables[np.arange(len(variables)), rng.choice(Z.shape[1], len(variables), replace=False)] = 1
    return np.linalg.qr(np.vstack([spanned, variables]).T)[0].T

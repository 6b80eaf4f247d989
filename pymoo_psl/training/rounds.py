"""Where a round of descent puts its nodes, and where each starts from."""

from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.model.spread import lattice_cells, scattered_around
from pymoo_psl.model.weights import positions_for, positions_of
from pymoo_psl.scalarizations import LEAST_WEIGHT, RayScalarization
from pymoo_psl.training.archive import Points, Scale
from pymoo_psl.training.base import Task
from pymoo_psl.training.front import Front
from pymoo_psl.training.goals import Goals, corner_masks
from pymoo_psl.training.schedule import RoundSize
from pymoo_psl.training.scout import random_rows

# Each start is compared with at most this many solutions from elsewhere on the front.
MOST_RIVALS = 128


@dataclass(frozen=True, eq=False)
class Round:
    starts: Floats
    goals: Goals
    spacing: float

    @property
    def tolerance(self) -> Floats:
        """Well under what a straight link loses. Corners must also follow the faint tilt."""
        return np.where(self.goals.corners.any(1), 1e-8, max(1e-7, 0.003 * self.spacing**2))

    @property
    def slack(self) -> float:
        return 0.05 * self.spacing


def plan_round(
    task: Task,
    front: Front,
    pool: Points,
    round_size: RoundSize,
    reach: float | None,
    first: bool,
    scale: Scale,
    rng: np.random.Generator,
) -> Round:
    """The corners, the nodes' directions, and some of both again from random points.

    The directions cover the known front and `reach` beyond it, or everything if that is None.
    Each starts from the network's answer; in the `first` round, from the best solution in `pool`.
    """
    domain, size, restarts = task.domain, round_size.nodes, round_size.restarts
    m, scalarization = domain.n_obj, task.scalarization.in_units(scale.ideal, scale.range)
    aimed = isinstance(scalarization, RayScalarization)
    if not aimed or not len(front.nodes):
        reach = None
    targets, spacing = _targets(front, size, reach, scale, rng)
    F, starts = targets + 0.5, None
    margins = np.zeros((len(targets), len(domain.room)))
    if len(front.nodes):
        mesh = front.mesh(scale)
        nearest = mesh.tree.query(targets)[1]
        blend = mesh.features(targets, nearest)
        answers, starts = blend @ scale(front.nodes.F), blend @ front.nodes.Z
        F = targets + answers.mean(1, keepdims=True)
        margins = front.margins(scale, spacing)[nearest]
    if isinstance(scalarization, RayScalarization):
        directions = scalarization.aim(F @ scale.tilt)
    else:
        directions = _simplex_lattice(m, size, rng)
        margins, starts = np.tile(np.median(margins, axis=0), (len(directions), 1)), None

    corners = corner_masks(m)
    goals = Goals(
        scalarization,
        np.concatenate([np.full(corners.shape, 1 / m), directions]),
        np.concatenate([corners, np.zeros(directions.shape, dtype=bool)]),
        np.concatenate([np.zeros((len(corners), len(domain.room))), margins]),
    )
    rows = np.arange(len(goals.directions))
    if len(pool) > MOST_RIVALS:
        pool = pool[np.r_[pool.F.argmin(0), rng.choice(len(pool), MOST_RIVALS, replace=False)]]
    compared = rows if starts is None or first else rows[: len(corners)]
    levels = goals.level(
        np.repeat(compared, len(pool)), np.tile(scale.tilted(pool.F), (len(compared), 1))
    ).reshape(len(compared), -1)
    Z = pool.Z[levels.argmin(1)]
    if len(compared) < len(rows):
        Z = np.concatenate([Z, starts])

    again = np.r_[np.arange(m), m + rng.permutation(len(rows) - m)][:restarts]
    rows = np.concatenate([rows, again])
    Z = np.concatenate([Z, random_rows(len(again), domain, rng)]) if len(again) else Z
    margins = np.where(np.isinf(domain.room), goals.margins[rows], 0.9 * domain.room)
    goals = Goals(scalarization, goals.directions[rows], goals.corners[rows], margins)
    return Round(np.clip(Z, domain.lower, domain.upper), goals, spacing)


def _targets(
    front: Front, size: int, reach: float | None, scale: Scale, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Positions on a lattice, and its spacing."""
    m = len(scale.ideal)
    if reach is None:
        near = positions_for(rng.dirichlet(np.ones(m), 20 * size))
    else:
        positions = scale.positions(front.nodes.F)
        positions = (
            positions[lattice_cells(positions, 2 * size)[1]]
            if len(positions) > 4 * size
            else positions
        )
        radii = np.full(len(positions), reach)
        near = np.concatenate([positions, scattered_around(positions, radii, 8 * size, rng)[0]])
    # A new offset each time, so that no part of the front is always between nodes.
    offset = positions_of(rng.random(m))
    centres, _, spacing = lattice_cells(near + offset, size)
    return centres[: int(1.1 * size)] - offset, spacing * np.sqrt(2)


def _simplex_lattice(n_obj: int, size: int, rng: np.random.Generator) -> Floats:
    """Weights for a loss that cannot be aimed. They crowd at the edges, where fronts are steep."""
    weights = rng.dirichlet(np.ones(n_obj), 20 * size)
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

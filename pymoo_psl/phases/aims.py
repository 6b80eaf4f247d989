"""Where a round puts its nodes, and where each starts from."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.core.scale import is_many
from pymoo_psl.core.space import latin_hypercube
from pymoo_psl.core.tuning import OWN_SHARE, POPULATION, PRECISION
from pymoo_psl.model.spread import OVERSAMPLING, lattice_cells, scattered_around
from pymoo_psl.model.weights import positions_of
from pymoo_psl.phases.schedule import RoundSize
from pymoo_psl.phases.state import State
from pymoo_psl.scalarizations import HV1, LEAST_WEIGHT, Linear, RayScalarization
from pymoo_psl.solvers.goals import Goals, corner_masks


def plan_round(state: State, size: RoundSize) -> tuple[Floats, Goals, Indices, float]:
    """Each row's start and goal, the number of that goal, and the spacing between the goals.

    The goals are the corners and the nodes' directions, and some get a second start. A direction
    starts from the mesh's answer or, before there is a mesh, from the best known solution for it.
    """
    domain, front, scale, rng = state.domain, state.front, state.data.scale, state.rng
    m, corners, own = domain.n_obj, corner_masks(domain.n_obj), state.starts[:0]
    scalarization = state.task.scalarization.in_units(scale.ideal, scale.range)
    if is_many(m) and state.aimed and state.data.best:
        cells = lattice_cells(scale.positions(state.starts.F), int(OWN_SHARE * size.nodes) + 1)[1]
        own = state.starts[cells[: size.nodes]]
    targets, spacing = _targets(state, max(1, size.nodes - len(own)))
    if len(own):
        targets = np.concatenate([targets, scale.positions(own.F)])
        spacing = float(np.median(KDTree(targets).query(targets, 2)[0][:, 1])) or spacing
    heights, margins = np.full((len(targets), 1), 0.5), np.zeros((1, len(domain.room)))
    if len(front.nodes):
        mesh = front.mesh(scale)
        nearest = mesh.tree.query(targets)[1]
        blend = mesh.features(targets, nearest)
        heights = (blend @ scale(front.nodes.F)).mean(1, keepdims=True)
        margins = front.margins(scale, spacing)[nearest]
    answers = own.Z
    if isinstance(scalarization, RayScalarization):
        directions = scalarization.aim((targets + heights) @ scale.tilt)
        if len(front.pairs):
            answers = np.vstack([(blend @ front.nodes.Z)[: len(targets) - len(own)], own.Z])
    else:
        directions, margins = _simplex_lattice(m, size.nodes, rng), np.median(margins, axis=0)

    margins = np.broadcast_to(margins, (len(directions), len(domain.room)))
    goals = Goals(
        scalarization,
        np.concatenate([np.full(corners.shape, 1 / m), directions]),
        np.concatenate([corners, np.zeros(directions.shape, dtype=bool)]),
        domain.margins(np.pad(margins, [(len(corners), 0), (0, 0)])),
    )
    count = len(goals.directions)
    again = np.r_[np.arange(m), m + rng.permutation(count - m)][: size.restarts]
    # Second starts are random points, and later also children, for the basins nearby.
    restarts = domain.space.sample(len(again), rng)
    if state.schedule.n_rounds:
        children = state.children(len(again) // 2)
        restarts[1::2][: len(children)] = children
    aims, chosen = np.r_[np.arange(count), again], best_suited(state, goals, count - len(answers))
    return np.concatenate([chosen, answers, restarts]), goals[aims], aims, spacing


def best_suited(state: State, goals: Goals, count: int) -> Floats:
    """For each of the first `count` goals, the known solution that does best on it."""
    pool, most = state.starts, 2 * POPULATION
    if not state.data.best:  # then the pool is ordered by violation
        return pool.Z[np.arange(count) % len(pool)]
    if len(pool) > most:
        pool = pool[np.r_[pool.F.argmin(0), state.rng.choice(len(pool), most, replace=False)]]
    rows = np.repeat(np.arange(count), len(pool))
    levels = goals.level(rows, np.tile(state.data.scale.tilted(pool.F), (count, 1)))
    return pool.Z[levels.reshape(count, len(pool)).argmin(1)]


def _targets(state: State, size: int) -> tuple[Floats, float]:
    """About `size` positions on a lattice, and the distance between neighbours.

    They cover the known front and a little beyond, or everything while it moves. Two objectives
    leave so few directions that the holes can be tried again each round.
    """
    m, count, rng = state.domain.n_obj, 2 * OVERSAMPLING * size, state.rng
    if m == 2 or state.moving or not (state.schedule.n_rounds and state.front.nodes):
        near = _positions_for(rng.exponential(1, (count, m)))
    else:
        positions = state.data.scale.positions(state.front.nodes.F)
        if len(positions) > size:  # or crowded places would take all of the random positions
            positions = positions[lattice_cells(positions, size)[1]]
        reach = np.full(len(positions), state.spacing / np.sqrt(2))
        near = scattered_around(positions, reach, count, rng)[0]
    # A new offset each time, so that no part of the front is always between nodes.
    offset = positions_of(rng.random(m))
    centres, _, spacing = lattice_cells(near + offset, size)
    return centres[: size + size // 10] - offset, spacing * np.sqrt(2)


def _simplex_lattice(n_obj: int, size: int, rng: np.random.Generator) -> Floats:
    """Weights for a loss that cannot be aimed. They crowd at the edges, where fronts are steep."""
    weights = rng.dirichlet(np.ones(n_obj), 2 * OVERSAMPLING * size)
    weights = (lattice_cells(positions_of(weights), size)[0][:size] + 1 / n_obj).clip(0) ** 2
    weights = np.vstack([np.eye(n_obj), weights / weights.sum(1, keepdims=True)])
    return weights.clip(LEAST_WEIGHT**2)


def probing_basis(Z: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Orthonormal directions for cheap gradients: those that the known solutions `Z` span, which
    hold most of a Pareto set, and a few variables at random."""
    Z = Z[rng.permutation(len(Z))[: 2 * POPULATION]]
    _, sizes, directions = np.linalg.svd(Z - Z.mean(0), full_matrices=False)
    spanned = directions[sizes > PRECISION][: 2 * size // 3]
    variables = np.zeros((size - len(spanned), Z.shape[1]))
    variables[np.arange(len(variables)), rng.choice(Z.shape[1], len(variables), replace=False)] = 1
    return np.linalg.qr(np.vstack([spanned, variables]).T)[0].T


def goals_through(state: State, targets: Floats) -> Goals:
    """Goals whose rays pass through these scaled objectives."""
    scale, domain = state.data.scale, state.domain
    loss = state.task.scalarization.in_units(scale.ideal, scale.range)
    loss = loss if isinstance(loss, RayScalarization) else HV1()
    margins = domain.margins(np.zeros((len(targets), len(domain.room))))
    return Goals(loss, loss.aim(targets @ scale.tilt), np.zeros(targets.shape, dtype=bool), margins)


def spread_goals(state: State, count: int, linear: bool) -> Goals:
    """Goals from end to end of the front. Linear ones miss concave parts, but have no ridge."""
    cuts = np.sort(latin_hypercube(count, state.domain.n_obj - 1, state.rng))
    weights = np.diff(cuts, prepend=0, append=1)
    goals = goals_through(state, _positions_for(weights) + 0.5)
    return replace(goals, scalarization=Linear(), directions=weights) if linear else goals


def _positions_for(weights: Floats) -> Floats:
    """Where each objective gives way by as much as its weight falls short of the largest."""
    return positions_of(1 - weights / weights.max(1, keepdims=True))

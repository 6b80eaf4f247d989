"""Rows that may be worth evaluating: near good rows, and downhill of them on the models."""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.exchange import Domain
from pymoo_psl.core.space import Space
from pymoo_psl.surrogate.kernel import squared_distances
from pymoo_psl.surrogate.models import Surrogate

# Steps are between these powers of ten, in box widths.
STEP_POWERS = -3.0, -0.3
# Candidates aim this many standard errors inside a constraint, in so many Newton steps.
INSIDE, RESTORING_STEPS = 2.0, 3


def varied(parents: Floats, k: int, space: Space, rng: np.random.Generator) -> Floats:
    """`k` blends and mutations of `parents`, some of them pushed to the bounds."""
    first, second, third = parents[rng.integers(len(parents), size=(3, k))]
    distances = squared_distances(first, parents, 1, space.unordered)
    distances[distances < 1e-14] = np.inf
    neighbour = parents[(distances * rng.exponential(size=distances.shape) ** 2).argmin(1)]
    kind, share = rng.integers(6, size=(k, 1)), rng.uniform(-0.5, 1, (k, 1))
    some = rng.random(first.shape) < rng.random((k, 1))
    step = 10 ** rng.uniform(*STEP_POWERS, (k, 1))
    bound = np.where(first + rng.normal(0, 0.3, first.shape) < 0.5, space.lower, space.upper)
    moves = [
        share * (neighbour - first),
        share * (second - first),
        some * (second - first),
        2 * step * (second - third),
        step * some * rng.standard_normal(first.shape),
        some * np.where(np.isfinite(bound), bound - first, 0),
    ]
    Z = np.where(space.unordered, np.where(some, second, first), first + np.choose(kind, moves))
    return space.mutate(Z, rng, np.flatnonzero(rng.random(k) < 0.3))


def descended(Z: Floats, surrogate: Surrogate, space: Space, rng: np.random.Generator) -> Floats:
    """A step of random length from each row, down a random blend of the objectives."""
    J = surrogate.cautious(Z, np.zeros(surrogate.n_obj), gradients=True).jacobian
    assert J is not None
    J /= np.linalg.norm(J, axis=2, keepdims=True) + 1e-300
    # Equal weights improve every objective.
    weights = np.exp(rng.standard_normal(J.shape[:2]) * 10 ** rng.uniform(-2, 0.5, (len(Z), 1)))
    direction = -np.einsum("km,kmn->kn", weights, J)
    direction *= np.where(direction < 0, space.lower < Z, space.upper > Z)
    direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
    return space.snap(Z + 10 ** rng.uniform(*STEP_POWERS, (len(Z), 1)) * direction)


def restored(Z: Floats, surrogate: Surrogate, domain: Domain) -> Floats:
    """The rows moved, by their real variables, to where the constraints are likely to hold."""
    space, m, equality = domain.space, domain.n_obj, np.isfinite(domain.room)
    Z, rows = Z.copy(), np.arange(len(Z))
    active = np.zeros((len(Z), len(equality)), dtype=bool)
    for _ in range(RESTORING_STEPS if active.size else 0):
        here, J = Z[rows], np.empty((len(rows), len(equality), domain.n_var))
        excess = np.empty(J.shape[:2])
        for i, model in enumerate(surrogate.models[m : domain.n_out]):
            excess[:, i], J[:, i] = model.bound_with_gradient(here, 0 if equality[i] else INSIDE)
        excess += np.where(equality, domain.room, 0)
        # Of an equality's two sides, only the broken one pulls.
        active[rows] = (excess > 0) | (active[rows] & ~equality)
        J *= ((space.lower < here) & (here < space.upper) & ~space.discrete)[:, None]
        sizes = np.linalg.norm(J, axis=2)
        weights = np.divide(active[rows], sizes, out=np.zeros_like(sizes), where=sizes > 1e-100)
        J *= weights[..., None]
        gram = J @ J.transpose(0, 2, 1) + 1e-6 * np.eye(len(equality))
        pulls = np.linalg.solve(gram, (excess * weights)[..., None])
        Z[rows] = space.snap(here - (pulls * J).sum(1).clip(-0.3, 0.3))
        if not len(rows := rows[active[rows].any(1)]):
            break
    return Z

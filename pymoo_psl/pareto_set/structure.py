"""What stays the same along a front: variables that do not move, and constraints that bind."""

import numpy as np

from pymoo_psl.arrays import Floats, Indices
from pymoo_psl.model.network import Network

# A variable is constant if it moves by less than this share of its box, and a constraint is
# active within this share of its spread over the box.
CONSTANT_SHARE, ACTIVE_SHARE = 1e-3, 2e-4
# Near a smooth optimum a variable hardly changes the objectives, so training leaves it scattered.
# Scatter is within this share of the largest movement, and this many times as rough as the front.
SCATTER_SHARE, SCATTER_ROUGHNESS = 0.15, 4


def movement(X: Floats, xl: Floats, xu: Floats) -> Floats:
    """How far each variable moves over the rows of `X`, outliers aside, as a share of its box."""
    low, middle, high = np.quantile(X, [0.01, 0.5, 0.99], axis=0)
    box = xu - xl
    size = np.where(np.isfinite(box), box, np.maximum(np.abs(middle), (high - low).max()))
    return (high - low) / np.where(size > 0, size, 1)


def constant_columns(network: Network) -> dict[int, float]:
    """The variables that do not move, or only scatter around one value, with that value."""
    X = network.decode(network.codes)
    share = movement(X, network.xl, network.xu)
    # In a box that is far too wide, everything would look constant.
    constant = share <= min(CONSTANT_SHARE, 0.01 * share.max())
    doubtful = ~constant & (share <= SCATTER_SHARE * share.max())
    if doubtful.any() and len(network.links):
        usual = _roughness(network.mesh.positions, network.links).mean()
        rough = _roughness(X[:, doubtful], network.links) > SCATTER_ROUGHNESS * usual
        # A variable that rests on a bound and leaves it steeply is rough too, but not scattered.
        constant[doubtful] = rough & (np.ptp(np.quantile(X[:, doubtful], [0.25, 0.75], 0), 0) > 0)
    columns = np.flatnonzero(constant)
    return dict(zip(columns.tolist(), np.median(X[:, columns], axis=0).tolist(), strict=True))


def _roughness(values: Floats, links: Indices) -> Floats:
    """How much each column differs between neighbours, against how much it does overall."""
    between = np.abs(values[links[:, 0]] - values[links[:, 1]]).mean(0)
    return between / np.abs(values - np.median(values, axis=0)).mean(0).clip(1e-300)


def active_above(G_spread: Floats) -> Floats:
    """The value of each inequality above which it counts as active."""
    return -ACTIVE_SHARE * G_spread

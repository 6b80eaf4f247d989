"""Rows that were evaluated more than once, and what they say about the noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pymoo_psl.arrays import Floats, Indices, Mask
from pymoo_psl.surrogate.kernel import squared_distances

# Rows are the same if they agree in so many bits of the box, and hardly differ in so many.
SAME_BITS, ALIKE_BITS = 40, 24
# Scatter below this share of an output's spread is rounding. The spread is that of all sites or
# of the first so many, since later ones crowd where a constraint is zero.
LEAST_NOISE, FIRST_SITES = 1e-6, 16
# The noise at a site is measured on the nearest sites that have this many rows together, and the
# noise of all sites counts as so many rows more.
LOCAL_ROWS, GLOBAL_ROWS = 40, 4


@dataclass(frozen=True, eq=False)
class Sites:
    """Distinct rows `Z`, in the order of their first evaluation. Per output, `Y` is the mean of
    their `counts` values, and `scatter` the sum of the squared differences from it."""

    Z: Floats
    Y: Floats
    counts: Floats
    scatter: Floats

    @classmethod
    def of(cls, Z: Floats, Y: Floats) -> "Sites":
        _, first, site = np.unique(_keys(Z, SAME_BITS), return_index=True, return_inverse=True)
        site, known = first.argsort().argsort()[site], ~np.isnan(Y)

        def totals(values: Floats) -> Floats:
            return np.column_stack([np.bincount(site, c) for c in np.where(known, values, 0).T])

        counts = totals(np.ones(Y.shape))
        means = totals(Y) / np.where(counts > 0, counts, np.nan)
        return cls(Z[np.sort(first)], means, counts, totals((Y - means[site]) ** 2))

    @property
    def noise(self) -> Floats:
        """Each output's standard deviation between repeats; zero if it is exact."""
        noise = np.sqrt(self.scatter.sum(0) / (self.counts - 1).clip(0).sum(0).clip(1))
        if noise.any():
            Y = np.nan_to_num(self.Y)
            spreads = [
                np.median(np.abs(y - np.median(y, axis=0)), axis=0) for y in (Y, Y[:FIRST_SITES])
            ]
            noise *= noise > LEAST_NOISE * np.maximum(*spreads)
        return noise


def local_noise(Z: Floats, squares: Floats, counts: Floats, unordered: Mask) -> Floats:
    """Each site's noise variance over the usual one, from its sum of `counts` squared misses."""
    order = squared_distances(Z, Z, 1, unordered).argsort(1)[:, :LOCAL_ROWS]
    near = (counts[order].cumsum(1) - counts[order] < LOCAL_ROWS) | (np.arange(order.shape[1]) < 4)
    usual = np.median(squares / counts) + 1e-300
    local = ((squares[order] * near).sum(1) + GLOBAL_ROWS * usual) / (
        (counts[order] * near).sum(1) + GLOBAL_ROWS
    )
    return local / np.exp(np.log(local).mean())


def unseen(Z: Floats, others: Floats) -> Floats:
    """The rows of `Z`, each once, that are not among the `others`."""
    first = np.unique(_keys(np.concatenate([others, Z]), ALIKE_BITS), return_index=True)[1]
    return Z[np.sort(first[first >= len(others)]) - len(others)]


def is_among(Z: Floats, others: Floats) -> Mask:
    return np.isin(_keys(Z, SAME_BITS), _keys(others, SAME_BITS))


def _keys(Z: Floats, bits: int) -> Indices:
    """One integer per row; rows that differ in `bits` all but surely get different ones."""
    rounded = np.rint(Z * 2.0**bits) + 0.0  # no negative zeros
    # Overflow drops high bits, which is where floats differ most.
    return rounded.view(np.int64).byteswap() @ _factors(Z.shape[1])


@cache
def _factors(n_var: int) -> Indices:
    return np.random.default_rng(0).integers(2**62, size=n_var) * 2 + 1

"""The linear programme of exact Pareto optimal search, solved for a whole batch at once.

Mahapatra and Rajan, "Multi-Task Learning with User Preferences: Gradient Descent with Controlled
Ascent in Pareto Optimization", ICML 2020.
"""

import numpy as np

from pymoo_psl.arrays import Floats, Mask

# A row whose weighted objectives are this close to equal (in KL divergence) only descends.
BALANCED_BELOW = 1e-4
# Weights and objectives are raised to this, since the programme takes their logarithms.
FLOOR = 1e-6
# On the Pareto set the feasible region is one point, which rounding must not remove.
_RIDGE = 1e-6
_TOLERANCE = 1e-10
_PIVOTS_PER_OBJECTIVE = 20


def epo_coefficients(F: Floats, weights: Floats, gram: Floats) -> Floats:
    """The mix ``alpha`` (k, m), on the simplex, in which to descend the objectives' gradients.

    `F` (k, m) holds non-negative objectives, `weights` (k, m) lies on the simplex, and `gram`
    (k, m, m) holds the gradients' inner products C, so that objective j falls at the rate
    ``(C alpha)_j``. With the shares ``p = w f / sum(w f)``, the imbalance is
    ``mu = sum(p log(m p))`` and the adjustment is ``a = r (log(m p) - mu)``. The paper
    leaves the scale of its preference r open. Here ``r = w / (m min(w))``, since a small entry of r
    would all but stop a row from moving along the front.

    - Balance mode maximises ``a C alpha``. The objective with the largest share may not rise. Any
      other with ``(C a)_j <= 0`` rises no faster than under ``a``, and none rises if that is true
      of all.
    - Descent mode, for a balanced row, maximises ``sum(C alpha)`` while no objective rises.

    A row that holds a NaN or an infinity has no programme, and gets its weights back.
    """
    F, weights, gram = (np.asarray(array, dtype=float) for array in (F, weights, gram))
    if F.ndim != 2 or weights.shape != F.shape or gram.shape != (*F.shape, F.shape[1]):
        raise ValueError(
            f"`F`, `weights` and `gram` have shapes {F.shape}, {weights.shape} and {gram.shape}. "
            "Pass shapes (k, m), (k, m) and (k, m, m)."
        )
    if not (np.isfinite(F).all() and np.isfinite(gram).all()):
        finite = np.isfinite(F).all(axis=1) & np.isfinite(gram).all(axis=(1, 2))
        alpha = weights.copy()
        alpha[finite] = epo_coefficients(F[finite], weights[finite], gram[finite])
        return alpha

    # The batch goes last: NumPy reduces short leading axes much faster than short trailing ones.
    F, weights = (np.maximum(array.T, FLOOR, order="C") for array in (F, weights))
    gram = np.ascontiguousarray(gram.transpose(1, 2, 0))
    return _solve(gram, *_programme(F, weights, gram)).T


def _programme(F: Floats, weights: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """The gain to maximise and the least rate at which each objective must fall, both (m, k)."""
    shares = weights * F
    shares /= shares.sum(axis=0)
    log_ratio = np.log(len(F) * shares)
    imbalance = (shares * log_ratio).sum(axis=0)
    preference = weights / (len(F) * weights.min(axis=0))
    adjusted_rate = (gram * (preference * (log_ratio - imbalance))).sum(axis=1)

    balancing = imbalance > BALANCED_BELOW
    falls = adjusted_rate > 0
    may_rise = balancing & falls.any(axis=0) & (shares < shares.max(axis=0))
    least_rate = np.where(may_rise, np.where(falls, -np.inf, adjusted_rate), 0.0)
    return np.where(balancing, adjusted_rate, gram.sum(axis=1)), least_rate


def _solve(gram: Floats, gain: Floats, least_rate: Floats) -> Floats:
    """Maximise ``gain @ alpha`` on the simplex with ``gram @ alpha >= least_rate``.

    The dual simplex method: start at the best corner and repair the worst violation until none is
    left. The tableau's rows are the m coefficients, the m slacks and the gain. Its first column is
    the current point, and the others are the edges that leave it.
    """
    m, k = gain.shape
    index, batch = np.arange(m), np.arange(k)
    # Rows are in units of their gradient's length, so that one tolerance suits them all.
    length = np.sqrt(np.maximum(gram[index, index], 0.0))
    length = np.where(length > 0, length, np.where(length.any(axis=0), length.max(axis=0), 1.0))
    coefficients = np.eye(m)[:, :, None] * length
    corners = np.concatenate(
        [coefficients, gram / length[:, None] + _RIDGE * coefficients, gain[None]]
    )
    best_first = (gain.argmax(axis=0) + index[:, None]) % m
    tableau = corners.reshape(2 * m + 1, m * k).take(best_first * k + batch, axis=1)
    tableau[:, 1:] -= tableau[:, :1]
    tableau[m:-1, 0] -= np.where(np.isfinite(least_rate), least_rate / length, 0.0)
    tableau[m:-1] *= np.isfinite(least_rate)[:, None]

    alpha = np.empty((m, k))
    for _ in range(_PIVOTS_PER_OBJECTIVE * m):
        alpha[:, batch] = tableau[:m, 0]
        noise = _TOLERANCE * np.abs(tableau[:m]).sum(axis=0)
        worst = tableau[tableau[:-1, 0].argmin(axis=0), :, np.arange(len(batch))].T
        repairs = worst[1:] > noise[1:]
        unsolved = np.flatnonzero((worst[0] < -noise[0]) & repairs.any(axis=0))
        if not len(unsolved):
            break
        tableau, batch = tableau.take(unsolved, axis=2), batch[unsolved]
        _pivot(tableau, worst[:, unsolved], repairs[:, unsolved])

    alpha = np.maximum(alpha / length, 0.0)
    return alpha / alpha.sum(axis=0)


def _pivot(tableau: Floats, violated: Floats, repairs: Mask) -> None:
    """Follow, in place, the edge that repairs the `violated` row for the least loss of gain."""
    batch = np.arange(tableau.shape[2])
    price = np.divide(
        -tableau[-1, 1:], violated[1:], out=np.full(repairs.shape, np.inf), where=repairs
    )
    column = 1 + price.argmin(axis=0)
    edge = tableau[:, column, batch] / violated[column, batch]
    tableau -= edge[:, None] * violated
    tableau[:, column, batch] = edge

"""Tells values from the ways in which a simulation says that it has none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymoo_psl.arrays import Floats, Mask

# A round number is outlying this many spreads away from an output's usual values.
OUTLYING = 300
# A number that only programmers write, such as 1e10, is a marker this many spreads away.
MARKER_DISTANCE = 3000
# The least round number, the least that is outlying with nothing to compare it to, the least marker
# among powers of ten and nines, and the least among other round numbers.
LEAST_ROUND, LEAST_PENALTY, LEAST_MARKER, LEAST_ODD_MARKER = 9999, 999_999, 999_999_999, 1e12
TYPE_LIMITS = (2.0**31 - 1, 2.0**32 - 1, 2.0**63, float(np.finfo(np.float32).max))
# No measurement is this large, and its square would still be a float.
HUGE = 1e150
# The first rows with values, which tell what is usual.
USUAL_ROWS = 100


@dataclass(frozen=True, eq=False)
class Verdict:
    """About `values`: the objectives, to be minimised, and then the constraints."""

    values: Floats
    n_obj: int
    #: NaN, infinity or a marker.
    marked: Mask
    #: Round and far from the usual values. It may be a price, but the step to it is no slope.
    outlying: Mask

    def missing(self, infeasible: Callable[[Floats], Mask]) -> Mask:
        """Which entries are no values: the marked ones, and penalties that cannot be on the front.

        A row that is outlying and high in every objective loses to any usual row that is feasible.
        It could only be the price of feasibility, which is not the same number in all objectives.
        """
        values, n_obj, missing = self.values, self.n_obj, self.marked.copy()
        F = values[:, :n_obj]
        penalised = (missing | (self.outlying & (values > 0)))[:, :n_obj].all(1)
        if values.shape[1] > n_obj:
            penalised &= (F[:, :1] == F).all(1) | infeasible(np.where(missing, 0, values))
        without_objectives = penalised | missing[:, :n_obj].any(1)
        missing[without_objectives] |= self.outlying[without_objectives]
        missing[without_objectives, :n_obj] = True
        return missing


@dataclass
class FailureDetector:
    """Judges values against those of the first rows."""

    n_obj: int
    #: The first rows with some usual value, and the first different ones that have none.
    usual_rows: Floats
    round_rows: Floats

    @classmethod
    def of(cls, n_obj: int, n_values: int) -> "FailureDetector":
        return cls(n_obj, *np.empty((2, 0, n_values)))

    def learn(self, values: Floats) -> None:
        if len(self.usual_rows) < USUAL_ROWS:
            all_round = _is_round(np.abs(values)).all(1)
            self.usual_rows = np.concatenate([self.usual_rows, values[~all_round]])[:USUAL_ROWS]
            if len(finite := values[all_round & np.isfinite(values).all(1)]):
                both = np.concatenate([self.round_rows, finite])
                self.round_rows = np.unique(both, axis=0)[:USUAL_ROWS]

    def judge(self, values: Floats) -> Verdict | None:
        """None if all are ordinary values."""
        size = np.abs(values)
        if size.max(initial=0) < LEAST_ROUND or not (is_round := _is_round(size)).any():
            return None
        marked, outlying = ~(size < HUGE), np.zeros(values.shape, dtype=bool)
        for i in np.flatnonzero((is_round & ~marked).any(0)):
            rows = np.flatnonzero(is_round[:, i] & ~marked[:, i])
            seen = self.usual_rows, self.round_rows, values[:USUAL_ROWS]
            centre, spread = _usual(np.concatenate([part[:, i] for part in seen]))
            distance = np.abs(values[rows, i] - np.nan_to_num(centre))
            if np.isnan(centre):
                outlying[rows, i] = far = distance >= LEAST_PENALTY
            else:
                outlying[rows, i] = distance > OUTLYING * spread
                # Beside nothing but zero, any number may be a price.
                far = (distance > MARKER_DISTANCE * spread) & (spread > 0)
            # A constraint may hold by any margin.
            counts = (values[rows, i] > 0) | (i < self.n_obj)
            marked[rows, i] = far & counts & _is_marker(values[rows, i])
        return Verdict(values, self.n_obj, marked, outlying)


def _usual(column: Floats) -> tuple[float, float]:
    """An output's centre and spread; NaN if it has shown nothing but one round number."""
    size = np.abs(column)
    is_round = _is_round(size)
    usual, levels = np.sort(column[~is_round]), np.unique(size[is_round & (size < HUGE)])
    step = levels[0] if len(levels) > 1 else 0.0  # a price list is its own scale
    if not len(usual):
        return (0.0, step) if step else (np.nan, np.nan)
    low, centre, high = usual[np.array([1, 2, 3]) * len(usual) // 4]
    return centre, high - low or usual[-1] - usual[0] or abs(centre) or step


def _is_round(size: Floats) -> Mask:
    """Not finite, huge, or large and with two significant digits at most (1e12, 5e8, 999999)."""
    found = ~(size < LEAST_ROUND) & ~(size > np.floor(size))
    size = size[found]
    with np.errstate(all="ignore"):
        digits = size / 10 ** (np.floor(np.log10(size)) - 1)
        two_digits = np.abs(digits - np.rint(digits)) < 1e-6
    found[found] = ~(size < HUGE) | two_digits | _is_power(size + 1) | np.isin(size, TYPE_LIMITS)
    return found


def _is_marker(values: Floats) -> Mask:
    """Among round numbers, those that no quantity takes: 1e10, 5e14, 2**31 - 1, or -9999."""
    size = np.abs(values)
    nines = _is_power(size + 1)
    conventional = (size >= LEAST_MARKER) & (_is_power(size) | nines | np.isin(size, TYPE_LIMITS))
    return np.asarray(conventional | (size >= LEAST_ODD_MARKER) | (nines & (values < 0)))


def _is_power(size: Floats) -> Mask:
    with np.errstate(all="ignore"):
        return np.asarray(size == 10 ** np.rint(np.log10(size)))

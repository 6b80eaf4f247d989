"""Finding out whether a row gives the same values each time.

A test evaluates a row right next to a known one. Only if the two differ is that row repeated, so
an exact problem hardly ever pays twice.
"""

import numpy as np

from pymoo_psl.arrays import Floats
from pymoo_psl.core.budget import Budget
from pymoo_psl.core.exchange import Request
from pymoo_psl.phases.base import Phase
from pymoo_psl.phases.knowledge import Knowledge, NoiseTest, Turn
from pymoo_psl.phases.state import Stage, State

# A step that no smooth output notices, in box widths.
NUDGE = 1e-7
# Noise counts from this share of an objective's range, or of a constraint's spread.
NOTABLE_NOISE = 3e-4
# While models miss, they test at this many rows, and again when those have grown by this factor.
FIRST_TEST, TEST_GROWTH = 20, 3
# Among whole numbers a test must repeat a row, so it waits for a model that cannot explain this
# share of a range.
DISCRETE_SUSPICION = 0.03
# A run with fewer generations than this leaves it to the calibration to suspect noise.
LEAST_TESTING_GENERATIONS = 20


class CheckNoise(Phase):
    """The default plan's test, near the middle of the front. Noise brings the models in."""

    activity = "calibrate"

    @staticmethod
    def is_due(state: State, budget: Budget, known: Knowledge) -> bool:
        """After the first sample, and once more if the calibration finds the values rough."""
        if state.stage in (Stage.NEW, Stage.DONE) or state.domain.space.discrete.all():
            return False
        if not budget.affords(2):
            return False
        if (state.conditions.noise > _notable(state)).any():
            return known.test.last_row < state.rows and known.test.count < 2
        return not known.test.count and budget.generations >= LEAST_TESTING_GENERATIONS

    def __init__(self, known: Knowledge) -> None:
        self.known, self.begun = known, False

    def ask(self, state: State, budget: Budget) -> Request | None:
        test = self.known.test
        Z = _follow_up(test, state) if self.begun else _start(test, state, state.central.Z[0])
        self.begun = True
        if test.found:
            self.known.turn = Turn.DUE
        return Request(Z, repeat=True) if len(Z) and budget.affords(1) else None


def row_to_test(state: State, known: Knowledge, rows_left: int) -> Floats:
    """The models' test: a row if one is due and they miss enough, or else no rows."""
    test, data, surrogate = known.test, state.data, known.surrogate
    due = TEST_GROWTH * test.last_row or min(FIRST_TEST, state.rows + rows_left - 2)
    if len(Z := _follow_up(test, state)) or state.rows < due or test.found:
        return Z
    suspect = surrogate.errors > _notable(state)
    if state.domain.space.discrete.all():
        unexplained = np.array([model.unexplained for model in surrogate.models[: surrogate.n_obj]])
        suspect = (unexplained > DISCRETE_SUSPICION * data.scale.range) & (state.rows > 2 * due)
    if not suspect.any() or not len(rows := data.best or data.closest):
        return Z
    return _start(test, state, rows.Z[state.rng.integers(len(rows))])


def _notable(state: State) -> Floats:
    """Per output, the least noise that counts."""
    data = state.data
    return NOTABLE_NOISE * np.concatenate([data.scale.range, data.spread[state.domain.n_obj :]])


def _start(test: NoiseTest, state: State, row: Floats) -> Floats:
    """The row to evaluate, (1, n_var)."""
    space, nudged = state.domain.space, row.copy()
    test.row, test.asked, test.count, test.last_row = row, 1, test.count + 1, max(state.rows, 1)
    if not space.discrete.all():
        at = np.where(space.discrete, -1, np.minimum(row - space.lower, space.upper - row)).argmax()
        nudged[at] += NUDGE if row[at] + NUDGE <= space.upper[at] else -NUDGE
    return nudged[None]


def _follow_up(test: NoiseTest, state: State) -> Floats:
    """Judge what has come back. Returns the row to repeat, or no rows."""
    row, none = test.row, np.empty((0, state.domain.n_var))
    if row is None:
        return none
    rows = state.data.rows
    distance = np.abs(rows.Z - row).max(1)
    if (distance < 2 * NUDGE).sum() <= test.asked:
        return none

    def differ(Y: Floats) -> bool:
        return len(Y) > 1 and bool((np.fmax.reduce(Y) - np.fmin.reduce(Y) > _notable(state)).any())

    test.found = differ(rows.Y[distance < 1e-12])
    if test.found or test.asked > 1 or not differ(rows.Y[distance < 2 * NUDGE]):
        test.row = None
        return none
    test.asked += 1
    return row[None]
